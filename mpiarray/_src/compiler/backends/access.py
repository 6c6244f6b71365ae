"""Loading and storing the elements of a row in compiled code."""

from enum import Enum
from typing import NamedTuple

from ...devices.base import DType
from .arithmetic import Lanes, Value, element_type, real_of


class Spacing(Enum):
    """How an operand's elements lie along the innermost loop. Kernels are compiled for it."""

    DENSE, EVERY_SECOND, EVERY_THIRD, EVERY_FOURTH = 1, 2, 3, 4
    STRIDED = "by an argument"
    REPEATED = "one element in this loop"
    SINGLE = "one element in all loops"
    """A number, or the result of a whole reduction."""

    @property
    def step(self) -> int | None:
        """In elements, if it is compiled in."""
        return self.value if isinstance(self.value, int) else None


class Row(NamedTuple):
    pointer: str
    stride: object
    spacing: Spacing
    dtype: DType

    def load(self, lanes: Lanes, position: str) -> Value:
        code, dtype, single = lanes.code, self.dtype, Lanes(lanes.code, 1)
        if self.spacing in (Spacing.REPEATED, Spacing.SINGLE):
            return lanes.splat(_load_dense(single, self.pointer, dtype), dtype)
        pointer = code.at(self.pointer, position, self.stride)
        if self.spacing is Spacing.DENSE or lanes.width == 1:
            return _load_dense(lanes, pointer, dtype)
        if (step := self.spacing.step) and dtype.kind in "iuf":
            span = step * (lanes.width - 1) + 1
            every = code.load(kind := f"<{span} x {element_type(dtype)}>", pointer)
            return (lanes.shuffle(kind, every, "poison", range(0, span, step)),)
        kind, element, value = lanes.type(dtype), element_type(dtype), ["poison"] * 2
        for lane in range(lanes.width):
            parts = _load_dense(single, code.at(pointer, lane, self.stride), dtype)
            pairs = zip(value, parts, strict=False)
            value = [
                code.value(f"insertelement {kind} {v}, {element} {x}, i32 {lane}") for v, x in pairs
            ]
        return tuple(value)

    def store(self, lanes: Lanes, position: str, value: Value) -> None:
        code, dtype = lanes.code, self.dtype
        pointer = code.at(self.pointer, position, self.stride)
        if self.spacing is Spacing.DENSE or lanes.width == 1:
            _store_dense(lanes, pointer, value, dtype)
            return
        for lane in range(lanes.width):
            place = code.at(pointer, lane, self.stride)
            _store_dense(Lanes(code, 1), place, lanes.lane(value, dtype, lane), dtype)


def _load_dense(lanes: Lanes, pointer: str, dtype: DType) -> Value:
    code, width, element = lanes.code, lanes.width, element_type(dtype, in_memory=True)
    if dtype.kind != "c":
        value = code.load(kind := lanes.vector(element), pointer)
        if dtype.kind == "b":
            value = code.value(f"icmp ne {kind} {value}, zeroinitializer")
        return (value,)
    if width == 1:
        return code.load(element, pointer), code.load(element, pointer, real_of(dtype).itemsize)
    both = code.load(kind := f"<{2 * width} x {element}>", pointer)
    return tuple(lanes.shuffle(kind, both, "poison", range(part, 2 * width, 2)) for part in (0, 1))


def _store_dense(lanes: Lanes, pointer: str, value: Value, dtype: DType) -> None:
    code, width, element = lanes.code, lanes.width, element_type(dtype, in_memory=True)
    kind = lanes.vector(element)
    if dtype.kind == "b":
        code.store(kind, code.value(f"zext {lanes.type(dtype)} {value[0]} to {kind}"), pointer)
    elif dtype.kind != "c" or width == 1:
        for number, part in enumerate(value):
            code.store(kind, part, pointer, number * real_of(dtype).itemsize)
    else:
        order = [lane + part * width for lane in range(width) for part in (0, 1)]
        both = lanes.shuffle(kind, value[0], value[1], order)
        code.store(f"<{2 * width} x {element}>", both, pointer)
