"""Putting arrays side by side. Each is one exchange into an evenly split result."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...devices.base import DType
from ...dispatch.arguments import plain_array, stacked, with_axes, without_boxes
from ...layout.layout import Layout
from ...layout.region import Shape
from ...layout.strides import Order
from ...ops.joining import join
from ..declaring import implements
from ..variants import variant
from .axes import expand_dims


def _operands(arrays: Iterable[Any]) -> list[Any]:
    """Each array in a box layout moves to the default one once, before any axis is added to it."""
    arrays = list(arrays)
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
    arrays = [a if isinstance(a, DistArray) else plain_array(a) for a in map(stacked, given)]
    dtype = _joined_dtype(given, arrays, out, dtype, casting)
    shapes = [(array.size,) if axis is None else array.shape for array in arrays]
    if () in shapes:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = normalize_axis_index(0 if axis is None else axis, len(shapes[0]))
    if len(set(map(len, shapes))) > 1:
        raise ValueError(f"all the input arrays must have same number of dimensions: {shapes}")
    if len({(shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise ValueError(f"the arrays must agree in shape except on axis {axis}, but have {shapes}")
    *starts, length = itertools.accumulate((shape[axis] for shape in shapes), initial=0)
    offsets = [_with((0,) * len(shapes[0]), axis, start) for start in starts]
    parts, shape = list(zip(arrays, offsets, strict=True)), _with(shapes[0], axis, length)
    return join(parts, shape, (axis,), dtype, _shared_order(given, shape), len(parts), out, layout)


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


def _with(values: Shape, axis: int, value: int) -> Shape:
    return (*values[:axis], value, *values[axis + 1 :])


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
    arrays = [with_axes(array, 0) for array in _operands(arrays)]
    if len({array.shape for array in arrays}) > 1:
        raise ValueError("all input arrays must have the same shape")
    slabs = [expand_dims(array, axis) for array in arrays]
    return concatenate(slabs, axis, out, dtype=dtype, casting=casting, layout=layout)


def _stacked_in_plane(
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


vstack = variant(_stacked_in_plane, "vstack", "rows", implements(np.vstack))
hstack = variant(
    _stacked_in_plane, "hstack", "columns, or vectors end to end", implements(np.hstack)
)
