"""The steps that have one right result, as LLVM's instructions on vectors.

Floating-point ones are *constrained*: none is contracted, dropped or made up, and no comparison
raises a flag, so both the bits and the errors are NumPy's.
"""

from collections.abc import Sequence

import numpy as np

from ...devices.base import DType
from ..program import Basic, Step
from .ir import Code

Value = tuple[str, ...]
"""A vector, or two for the parts of complex numbers. Booleans are bits."""

CODES = "?bBhHiIlLqQfdFD"
_STRICT = "metadata", '!"fpexcept.strict"'
_ROUNDED = ("metadata", '!"round.tonearest"'), _STRICT
_ORDERS = {
    "less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge", "equal": "eq",
    "not_equal": "ne",
}  # fmt: skip
_BITWISE = {"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor"}
_INSTRUCTIONS = {
    "f": {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv", "sqrt": "sqrt"},
    "i": {"add": "add", "subtract": "sub", "multiply": "mul", **_BITWISE},
    "b": {
        "add": "or", "multiply": "and", "maximum": "or", "minimum": "and", "logical_and": "and",
        "logical_or": "or", "logical_xor": "xor", **_BITWISE,
    },
}  # fmt: skip
_INSTRUCTIONS["u"] = _INSTRUCTIONS["i"]
_SIGNS = "negative", "positive", "conjugate"
_INTEGER = *_ORDERS, *_SIGNS, "square", "invert", "maximum", "minimum"
_COMPOSED = {
    "f": (*_ORDERS, *_SIGNS, "square", "reciprocal", "absolute", "isnan"),
    "i": _INTEGER,
    "u": _INTEGER,
    "b": (*_ORDERS, "invert", "logical_not"),
    "c": (*_SIGNS, "add", "subtract"),
}


def is_inline(step: Step, dtypes: Sequence[DType]) -> bool:
    """For arguments of these dtypes."""
    kind = dtypes[0].kind
    if step.function is Basic.CAST:  # what is out of range for a narrower integer is up to C
        return kind not in "fc" or step.dtypes[0].kind in "bfc" or step.dtypes[0].char in "ilq"
    if isinstance(step.function, Basic):
        return True
    name = step.function.__name__
    is_known = name in _INSTRUCTIONS.get(kind, ()) or name in _COMPOSED[kind]
    return is_known and len(set(dtypes)) == 1 and getattr(np, name) is step.function


def real_of(dtype: DType) -> DType:
    return np.dtype(dtype.char.lower()) if dtype.kind == "c" else dtype


def element_type(dtype: DType, in_memory: bool = False) -> str:
    dtype = real_of(dtype)
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return "i1" if dtype.kind == "b" and not in_memory else f"i{8 * dtype.itemsize}"


class Lanes:
    """Writes instructions on `width` elements at once."""

    def __init__(self, code: Code, width: int) -> None:
        self.code, self.width = code, width

    def vector(self, element: str) -> str:
        return element if self.width == 1 else f"<{self.width} x {element}>"

    def type(self, dtype: DType) -> str:
        return self.vector(element_type(dtype))

    def splat(self, value: Value, dtype: DType) -> Value:
        """A single element in all lanes."""
        if self.width == 1:
            return value
        kind, element = self.type(dtype), element_type(dtype)
        firsts = [
            self.code.value(f"insertelement {kind} poison, {element} {v}, i32 0") for v in value
        ]
        return tuple(self.shuffle(kind, first, "poison", [0] * self.width) for first in firsts)

    def shuffle(self, kind: str, first: str, second: str, lanes: Sequence[int]) -> str:
        mask = f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
        return self.code.value(f"shufflevector {kind} {first}, {kind} {second}, {mask}")

    def lane(self, value: Value, dtype: DType, lane: int) -> Value:
        if self.width == 1:
            return value
        return tuple(
            self.code.value(f"extractelement {self.type(dtype)} {v}, i32 {lane}") for v in value
        )

    def constant(self, number: object, dtype: DType) -> Value:
        array = np.array(number, dtype)
        parts = [array.real, array.imag] if dtype.kind == "c" else [array]
        if dtype.kind in "fc":  # LLVM spells both precisions as the bits of a double
            texts = [f"0x{int(np.array(part, np.float64).view(np.uint64)):016X}" for part in parts]
        else:
            texts = [str(int(array.view(f"i{dtype.itemsize}")))]
        element = element_type(dtype)
        return tuple(text if self.width == 1 else f"splat ({element} {text})" for text in texts)

    def step(self, step: Step, arguments: Sequence[Value], dtypes: Sequence[DType]) -> Value:
        """One that `is_inline`."""
        function, result = step.function, step.dtypes[0]
        if function is Basic.CAST:
            return self.cast(arguments[0], dtypes[0], result)
        if function is Basic.WHERE:
            return self.select(arguments[0][0], arguments[1], arguments[2], result)
        if isinstance(function, Basic):
            return (arguments[0][function is Basic.IMAG],)
        return self.apply(function.__name__, arguments, dtypes[0])

    def apply(self, name: str, arguments: Sequence[Value], dtype: DType) -> Value:
        """NumPy's ufunc of this name. Of floats, `maximum` and `minimum` only reduce."""
        if dtype.kind != "c":
            return (self._real(name, [part for (part,) in arguments], dtype),)
        real, imag = zip(*arguments, strict=True)
        other = "negative" if name == "conjugate" else name
        return self._real(name, real, real_of(dtype)), self._real(other, imag, real_of(dtype))

    def _real(self, name: str, values: Sequence[str], dtype: DType) -> str:
        kind, x = self.type(dtype), values[0]
        if instruction := _INSTRUCTIONS[dtype.kind].get(name):
            if dtype.kind == "f":
                return self._strict(instruction, kind, [kind], values, _ROUNDED)
            return self.code.value(f"{instruction} {kind} {x}, {values[1]}")
        if name in _ORDERS:
            return self._compare(_ORDERS[name], x, values[1], dtype)
        if name in ("maximum", "minimum"):
            wins = self._compare("gt" if name == "maximum" else "lt", x, values[1], dtype)
            if dtype.kind == "f":
                is_nan = self._compare("ne", x, x, dtype)
                wins = self.code.value(f"or {self.vector('i1')} {wins}, {is_nan}")
            return self.select(wins, (x,), (values[1],), dtype)[0]
        return self._unary(name, x, dtype)

    def _unary(self, name: str, x: str, dtype: DType) -> str:
        kind = self.type(dtype)
        match name:
            case "square":
                return self._real("multiply", [x, x], dtype)
            case "reciprocal":
                return self._real("divide", [*self.constant(1, dtype), x], dtype)
            case "isnan":
                return self._compare("ne", x, x, dtype)
            case "absolute":
                return self.code.call(kind, f"llvm.fabs.{self._suffix(kind)}", (kind, x))
            case "negative" if dtype.kind == "f":
                return self.code.value(f"fneg {kind} {x}")
            case "negative":
                return self.code.value(f"sub {kind} zeroinitializer, {x}")
            case "invert" | "logical_not":
                (ones,) = self.constant(~np.zeros((), dtype), dtype)
                return self.code.value(f"xor {kind} {x}, {ones}")
        return x

    def _compare(self, order: str, x: str, y: str, dtype: DType) -> str:
        kind = self.type(dtype)
        if dtype.kind == "f":
            predicate = "metadata", f'!"{"u" if order == "ne" else "o"}{order}"'
            return self._strict("fcmp", self.vector("i1"), [kind], [x, y], [predicate, _STRICT])
        sign = "" if order in ("eq", "ne") else "s" if dtype.kind == "i" else "u"
        return self.code.value(f"icmp {sign}{order} {kind} {x}, {y}")

    def select(self, condition: str, first: Value, second: Value, dtype: DType) -> Value:
        kind, start = self.type(dtype), f"select {self.vector('i1')} {condition}"
        pairs = zip(first, second, strict=True)
        return tuple(self.code.value(f"{start}, {kind} {x}, {kind} {y}") for x, y in pairs)

    def cast(self, value: Value, source: DType, target: DType) -> Value:
        if target.kind == "b" and source.kind != "b":
            first, *other = (
                self._compare("ne", x, "zeroinitializer", real_of(source)) for x in value
            )
            return (self._real("logical_or", [first, *other], target) if other else first,)
        count = 2 if target.kind == "c" else 1
        parts = [self._converted(x, real_of(source), real_of(target)) for x in value[:count]]
        return (*parts, "zeroinitializer")[:count]

    def _converted(self, x: str, source: DType, target: DType) -> str:
        old, new = self.type(source), self.type(target)
        if old == new:
            return x
        is_wider, sign = target.itemsize >= source.itemsize, "s" if source.kind == "i" else "u"
        if source.kind == "f":
            name = "fptosi" if target.kind != "f" else "fpext" if is_wider else "fptrunc"
            return self._strict(name, new, [new, old], [x], _ROUNDED[name != "fptrunc" :])
        if source.kind == "b" and target.kind == "f":
            return self.select(x, self.constant(1, target), self.constant(0, target), target)[0]
        if target.kind == "f":
            return self._strict(f"{sign}itofp", new, [new, old], [x], _ROUNDED)
        name = "trunc" if not is_wider else "sext" if sign == "s" else "zext"
        return self.code.value(f"{name} {old} {x} to {new}")

    def _strict(
        self,
        name: str,
        result: str,
        kinds: Sequence[str],
        values: Sequence[str],
        notes: Sequence[tuple[str, str]],
    ) -> str:
        """The name of the intrinsic has `kinds`. The last is that of the values."""
        name = ".".join(["llvm.experimental.constrained", name, *map(self._suffix, kinds)])
        return self.code.call(result, name, *((kinds[-1], value) for value in values), *notes)

    def _suffix(self, kind: str) -> str:
        element = kind.strip("<>").split()[-1].replace("float", "f32").replace("double", "f64")
        return element if self.width == 1 else f"v{self.width}{element}"
