"""Reading along one axis, or at flat positions."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...array.distarray import DistArray
from ...dispatch.arguments import stacked, without_boxes
from ...layout.layout import Layout
from ...layout.region import Shape, unravelled
from ...ops.arrays import as_view, move_result
from ...ops.indexing import check_indices, gather_entries
from ..composing import on_axis
from ..declaring import extension, implements
from ..manipulation.axes import along
from .advanced import index_array


@implements(np.take)
def take(
    a: Any,
    indices: Any,
    axis: int | None = None,
    out: Any = None,
    mode: str = "raise",
    *,
    layout: Layout | None = None,
) -> DistArray:
    """The elements at `indices` along `axis`. Collective; the result follows the index."""
    a = as_view(a, indices, out, layout=layout)
    a = a if a.ndim else a[None]
    if axis is None:
        key = flat_key(a, indices, mode)
    else:
        axis = normalize_axis_index(axis, a.ndim)
        key = along(axis, _within(indices, a.shape[axis], mode))
    return move_result(a[key], out, layout)


def _within(indices: Any, length: int, mode: str) -> Any:
    """`indices` as an array of integers, wrapped or clipped if `mode` says so."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"clipmode must be one of 'clip', 'raise', or 'wrap' (got {mode!r})")
    indices = stacked(indices)
    indices = indices if hasattr(indices, "dtype") else np.array(indices, np.intp)
    if not np.can_cast(indices.dtype, np.intp, "same_kind"):
        raise TypeError(f"indices must be integers, not {indices.dtype}")
    indices = indices[...].astype(np.intp, copy=False)
    if mode == "raise" or not length:
        return indices
    within = indices % length if mode == "wrap" else np.minimum(np.maximum(indices, 0), length - 1)
    return within[...]


def flat_key(array: DistArray, indices: Any, mode: str) -> tuple[Any, ...]:
    """The key that selects what `indices` do of the flattened array, which is left as it is."""
    indices = _within(indices, array.size, mode)
    if array.ndim == 1:
        return (indices,)
    indices = index_array(without_boxes(indices))
    check_indices(array, (indices, array.size, 0))
    return tuple(unravelled(indices % max(array.size, 1), array.shape))


def along_axis(array: DistArray, indices: Any, axis: int) -> tuple[list[Any], Shape, Shape, Shape]:
    """The last four arguments of `gather_entries`, for indices as `take_along_axis` has them."""
    axis, index = normalize_axis_index(axis, array.ndim), index_array(indices)
    if index.dtype.kind == "b":
        raise IndexError("`indices` must be an integer array")
    if index.ndim != array.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    try:
        shape = np.broadcast_shapes(index.shape, (*array.shape[:axis], 1, *array.shape[axis + 1 :]))
    except ValueError as error:
        raise IndexError(f"`indices` do not fit the other axes: {error}") from None
    if math.prod(shape):
        check_indices(array, (index, array.shape[axis], axis))
    axes = tuple(range(array.ndim))
    others = axes[:axis] + axes[axis + 1 :]
    if all(array.shape[other] == shape[other] for other in others):
        return [index], axes, shape, others
    # The array is broadcast, so its elements no longer belong to one line each.
    every = [index if a == axis else on_axis(np.arange(array.shape[a]), a, len(axes)) for a in axes]
    return every, axes, shape, ()


@implements(np.take_along_axis)
def take_along_axis(
    arr: Any, indices: Any, axis: int | None = -1, *, layout: Layout | None = None
) -> DistArray:
    """For each line along `axis`, the elements at that line's `indices`. Collective."""
    arr = as_view(arr, indices, layout=layout)
    if axis is None:
        return take(arr, checked_flat(indices), layout=layout)
    return move_result(gather_entries(arr, *along_axis(arr, indices, axis)), None, layout)


def checked_flat(indices: Any) -> Any:
    if indices.ndim != 1:
        raise ValueError("when axis=None, `indices` must have a single dimension.")
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    return indices


@extension
def gather(x: Any, axis: int, index: Any, *, layout: Layout | None = None) -> DistArray:
    """PyTorch's `gather`: `take_along_axis` where `index` may be smaller on the other axes.

    Collective: the indices go to their owners, and the values come back.
    """
    index = index if hasattr(index, "dtype") else np.asarray(index)
    x = cropped_to(as_view(x, index, layout=layout), index.shape, "x", axis)
    return move_result(gather_entries(x, *along_axis(x, index, axis)), None, layout)


def cropped_to(array: Any, shape: Shape, name: str, axis: int | None = None) -> Any:
    """The corner of `array` that an index of this shape covers; along `axis`, all of it."""
    axis = None if axis is None else normalize_axis_index(axis, array.ndim)
    lengths = [None if number == axis else length for number, length in enumerate(shape)]
    is_longer = any((n or 0) > m for n, m in zip(lengths, array.shape, strict=False))
    if len(shape) != array.ndim or is_longer:
        raise ValueError(f"an index of shape {shape} does not fit {name} of shape {array.shape}")
    return array[(*map(slice, lengths), ...)]
