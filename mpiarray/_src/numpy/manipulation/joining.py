"""Putting arrays side by side. Each is one exchange into an evenly split result."""

import itertools
import operator
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...devices.base import DType
from ...dispatch.arguments import (
    any_array,
    is_distributed,
    stacked,
    unsupported,
    with_axes,
    without_boxes,
)
from ...layout.caching import cached
from ...layout.layout import Layout
from ...layout.region import Shape
from ...layout.strides import Order
from ...ops.joining import join
from ..creation.ranges import arange, linspace
from ..declaring import implements
from ..variants import variant
from .axes import along
from .shorthands import atleast_3d


def _operands(arrays: Iterable[Any]) -> list[Any]:
    """Each array in a box layout moves to the default one once, before any axis is added to it."""
    arrays = list(without_boxes(arrays))
    distinct = {id(array): array for array in arrays}
    moved = {key: without_boxes(array) for key, array in distinct.items()}
    return [moved[id(array)] for array in arrays]


@implements(np.concatenate)
def concatenate(
    arrays: Any,
    /,
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Any = "same_kind",
    layout: Layout | None = None,
) -> DistArray:
    """Join arrays along an axis. Collective: one `Alltoallv` of the elements that change rank."""
    given = _operands(arrays)
    arrays = list(map(any_array, given))
    dtype = _joined_dtype(given, arrays, out, dtype, casting)
    shapes = tuple([(array.size,) if axis is None else array.shape for array in arrays])
    axis, offsets, shape = _side_by_side(shapes, 0 if axis is None else operator.index(axis))
    parts = list(zip(arrays, offsets, strict=True))
    return join(parts, shape, (axis,), dtype, _shared_order(given, shape), len(parts), out, layout)


@cached
def _side_by_side(shapes: tuple[Shape, ...], axis: int) -> tuple[int, list[Shape], Shape]:
    """The axis counted from the first, each array's offset in the result, and its shape."""
    if () in shapes:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = normalize_axis_index(axis, len(shapes[0]))
    if len(set(map(len, shapes))) > 1:
        raise ValueError(f"all the input arrays must have same number of dimensions: {shapes}")
    if len({(shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise ValueError(f"the arrays must agree in shape except on axis {axis}, but have {shapes}")
    *starts, length = itertools.accumulate((shape[axis] for shape in shapes), initial=0)
    before, after = shapes[0][:axis], shapes[0][axis + 1 :]
    offsets = [(0,) * len(before) + (start,) + (0,) * len(after) for start in starts]
    return axis, offsets, (*before, length, *after)


def _shared_order(arrays: Sequence[Any], shape: Shape) -> Order | None:
    """Like NumPy, Fortran's order if some array has it, and none has any other."""
    if len(shape) < 2 or not all(hasattr(a, "strides") for a in arrays):
        return None
    steps = [[abs(s) for s, n in zip(a.strides, a.shape, strict=True) if n > 1] for a in arrays]
    telling = [strides for strides in steps if len(strides) > 1]
    is_fortran = telling and all(a < b for s in telling for a, b in itertools.pairwise(s))
    return tuple(reversed(range(len(shape)))) if is_fortran else None


def _joined_dtype(given: list[Any], arrays: list[Any], out: Any, dtype: Any, casting: Any) -> DType:
    samples = [
        value if type(value) in (int, float, complex) else np.empty(0, array.dtype)
        for value, array in zip(given, arrays, strict=True)
    ]
    room = np.empty(sum(map(np.size, samples)), out.dtype) if hasattr(out, "dtype") else out
    return np.concatenate(samples, None, room, dtype=dtype, casting=casting).dtype


@implements(np.stack)
def stack(
    arrays: Any,
    axis: int = 0,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Any = "same_kind",
    layout: Layout | None = None,
) -> DistArray:
    """Join arrays along a new axis. Collective; nothing moves if they have one layout."""
    arrays = list(map(any_array, _operands(arrays)))
    if len({array.shape for array in arrays}) > 1:
        raise ValueError("all input arrays must have the same shape")
    slabs = [array[along(normalize_axis_index(axis, array.ndim + 1), None)] for array in arrays]
    return concatenate(slabs, axis, out, dtype=dtype, casting=casting, layout=layout)


def _stack_2d(
    name: str,
    tup: Any,
    *,
    dtype: DTypeLike | None = None,
    casting: Any = "same_kind",
    layout: Layout | None = None,
) -> DistArray:
    """`concatenate` {}. Collective."""
    parts = [with_axes(array, 2 if name == "vstack" else 1) for array in _operands(tup)]
    axis = 0 if name == "vstack" else min(parts[0].ndim - 1, 1)
    return concatenate(parts, axis, dtype=dtype, casting=casting, layout=layout)


vstack = variant(_stack_2d, "vstack", "rows", implements(np.vstack))
hstack = variant(_stack_2d, "hstack", "columns, or vectors end to end", implements(np.hstack))


@implements(np.column_stack)
def column_stack(tup: Sequence[Any]) -> DistArray:
    """`concatenate` columns, of which a vector is one. Collective."""
    return concatenate([a if np.ndim(a) > 1 else with_axes(a, 2).T for a in _operands(tup)], 1)


@implements(np.dstack)
def dstack(tup: Sequence[Any]) -> DistArray:
    """`concatenate` along axis 2. Collective."""
    return concatenate([atleast_3d(array) for array in _operands(tup)], 2)


@implements(np.block)
def block(arrays: Any) -> DistArray:
    """`concatenate` nested lists, the innermost along the last axis. Collective."""
    ndim = _block_ndim(arrays)

    def joined(item: Any) -> tuple[Any, int]:
        if type(item) is not list:
            return with_axes(item, ndim), 0
        parts, depths = zip(*map(joined, item), strict=True)
        if len(set(depths)) > 1:
            raise ValueError("List depths are mismatched")
        return concatenate(parts, -1 - depths[0]), depths[0] + 1

    result, depth = joined(arrays)
    return result if depth else result.copy("K")


def _block_ndim(item: Any, depth: int = 0) -> int:
    """The most axes of any array, or the depth of the lists."""
    if type(item) is tuple or (type(item) is list and not item):
        np.block(item)  # for NumPy's own message
    if type(item) is list:
        return max(_block_ndim(entry, depth + 1) for entry in item)
    return max(np.ndim(item), depth)


class _Joiner:
    """``r_[...]`` joins arrays, numbers and ranges given as slices; ``c_[...]`` as columns.

    A first entry such as ``"1,2,0"`` gives the axis, the fewest axes of a part, and where a part
    with fewer puts its own. Collective, as `concatenate`.
    """

    def __init__(self, namesake: Any) -> None:
        self._namesake = namesake

    def __getitem__(self, key: Any) -> DistArray:
        entries = key if isinstance(key, tuple) else (key,)
        if not (is_distributed(entries) or slice in map(type, entries)):
            return self._namesake[key]
        settings = [self._namesake.axis, self._namesake.ndmin, self._namesake.trans1d]
        if isinstance(entries[0], str):
            if entries[0] in ("r", "c"):
                raise unsupported("numpy.matrix")
            if not re.fullmatch(r" *-?\d+ *(, *-?\d+ *){0,2}", entries[0]):
                raise ValueError(f"unknown special directive {entries[0]!r}")
            given = [int(number) for number in entries[0].split(",")]
            settings[: len(given)], entries = given, entries[1:]
        if str in map(type, entries):
            raise ValueError("special directives must be the first entry.")
        axis, ndim, position = settings
        parts = [_range(entry) if isinstance(entry, slice) else stacked(entry) for entry in entries]
        dtype = np.result_type(*(p if np.isscalar(p) else with_axes(p, 0).dtype for p in parts))
        parts = [_with_unit_axes(with_axes(part, 0), ndim, position) for part in parts]
        return concatenate([part.astype(dtype, copy=False) for part in parts], axis)


def _range(key: slice) -> Any:
    """An imaginary step is a number of points."""
    if np.iscomplexobj(key.step):
        return linspace(key.start or 0, key.stop, int(abs(key.step)))
    return arange(key.start or 0, key.stop, key.step)


def _with_unit_axes(part: Any, ndim: int, position: int) -> Any:
    """With axes of length 1 around its own, which begin at `position`, or end there if negative."""
    added = max(ndim - part.ndim, 0)
    before = min(position if position >= 0 else added + position + 1, added)
    return part[(*[None] * before, ..., *[None] * (added - before))]


r_, c_ = _Joiner(np.r_), _Joiner(np.c_)
