"""Reading and writing along one axis, or at flat positions."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...array.distarray import DistArray
from ...array.share import Share
from ...dispatch.arguments import stacked
from ...dispatch.operands import Context
from ...layout.layout import Layout
from ...layout.region import Shape, unravelled
from ...ops.arrays import move_result
from ...primitives import lookup
from ...primitives.scatter import scatter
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
) -> Any:
    """The elements at `indices` along `axis`. Collective; the result follows the index."""
    context = Context.of((a, indices, out), layout)
    a = context.view(a)
    a = a if a.ndim else a[None]
    if axis is None:
        key = flat_key(indices, a.shape, mode, context)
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


def flat_key(indices: Any, shape: Shape, mode: str, context: Context) -> tuple[Any, ...]:
    """The key that selects what `indices` do of the flattened array, which is left as it is."""
    size = math.prod(shape)
    indices = _within(indices, size, mode)
    if len(shape) == 1:
        return (indices,)
    lookup.check_indices([(index_array(indices, context), size, 0)])
    return tuple(unravelled(indices % max(size, 1), shape))


class AlongAxis:
    """A lookup in which the other axes of the array and of the index correspond."""

    def __init__(self, array: DistArray, indices: Any, axis: int, context: Context) -> None:
        axis = normalize_axis_index(axis, array.ndim)
        index = index_array(indices, context)
        if index.dtype.kind == "b":
            raise IndexError("`indices` must be an integer array")
        if index.tiling.ndim != array.ndim:
            raise ValueError("`indices` and `arr` must have the same number of dimensions")
        try:
            self.shape = np.broadcast_shapes(
                index.tiling.shape, (*array.shape[:axis], 1, *array.shape[axis + 1 :])
            )
        except ValueError as error:
            raise IndexError(f"`indices` do not fit the other axes: {error}") from None
        if math.prod(self.shape):
            lookup.check_indices([(index, array.shape[axis], axis)])
        others = [other for other in range(array.ndim) if other != axis]
        self.table, self.indices, self.batch = array._share, [index], tuple(others)
        if any(array.shape[other] != self.shape[other] for other in others):
            # The array is broadcast, so its elements no longer belong to one line each.
            self.indices = [_positions(array, other, context) for other in others]
            self.indices.insert(axis, index)
            self.batch = ()

    def read(self) -> DistArray:
        return DistArray(lookup.gather(self.table, self.indices, self.shape, self.batch))

    def update(self, ufunc: np.ufunc | None, values: Share) -> None:
        scatter(self.table, self.indices, self.shape, values, ufunc, self.batch)


def _positions(array: DistArray, axis: int, context: Context) -> Share:
    return context.share(
        np.arange(array.shape[axis]).reshape((-1,) + (1,) * (array.ndim - axis - 1))
    )


@implements(np.take_along_axis)
def take_along_axis(
    arr: Any, indices: Any, axis: int | None = -1, *, layout: Layout | None = None
) -> DistArray:
    """For each line along `axis`, the elements at that line's `indices`. Collective."""
    context = Context.of((arr, indices), layout)
    if axis is None:
        return take(context.view(arr), checked_flat(indices), layout=layout)
    return move_result(AlongAxis(context.view(arr), indices, axis, context).read(), None, layout)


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
    context = Context.of((x, index), layout)
    index = index if hasattr(index, "dtype") else np.asarray(index)
    x = cropped_to(context.view(x), index.shape, "x", axis)
    return move_result(AlongAxis(x, index, axis, context).read(), None, layout)


def cropped_to(array: Any, shape: Shape, name: str, axis: int | None = None) -> Any:
    """The corner of `array` that an index of this shape covers; along `axis`, all of it."""
    axis = None if axis is None else normalize_axis_index(axis, array.ndim)
    lengths = [None if number == axis else length for number, length in enumerate(shape)]
    if len(shape) != array.ndim or any(
        (n or 0) > m for n, m in zip(lengths, array.shape, strict=True)
    ):
        raise ValueError(f"an index of shape {shape} does not fit {name} of shape {array.shape}")
    return array[(*map(slice, lengths), ...)]
