"""Finding "the same view" of another array: of a storage's adjoint, or of its earlier values.

A view may have been made anywhere, even by NumPy. So it is rebuilt from its nominal extent.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...array.distarray import DistArray
from ...layout.caching import cached
from ...layout.extent import Extent
from ...layout.region import Shape
from ...layout.strides import Strides, dense_strides
from ...numpy.composing import on_axis
from ...numpy.creation.ranges import arange
from ...ops import views
from ...ops.reshaping import reshaped_copy, reshaped_view

Move = tuple[Callable[[DistArray, Any], Any], Any]
"""A function that gives a part of an array, and its second argument."""


class Place(NamedTuple):
    shape: Shape
    kept: Shape
    """`shape`, with 1 along the axes that are broadcast."""
    moves: tuple[Move, ...]
    """From the whole memory to an array of the shape `kept`."""

    def read(self, whole: DistArray) -> DistArray:
        for move, how in self.moves:
            whole = move(whole, how)
        return whole if whole.shape == self.shape else views.broadcast(whole, self.shape)

    def update(self, whole: DistArray, change: Callable[[Any], Any], is_sum: bool = False) -> Any:
        """Let `change` write to the part. If it only adds, the part may have repeated elements."""
        return _update(whole, self.moves, change, is_sum)


def _update(array: Any, moves: Sequence[Move], change: Callable[[Any], Any], is_sum: bool) -> Any:
    if not moves:
        return change(array)
    (move, how), *later = moves
    if move is _gathered and is_sum:
        indices = _indices(array, how)
        result = change(part := np.zeros_like(indices, array.dtype))
        np.add.at(array, indices, part)
        return result
    result = _update(part := move(array, how), later, change, is_sum)
    if move is _gathered:
        array[_indices(array, how)] = part
    elif part._storage is not array._shared_storage():
        array[...] = reshaped(part, array.shape)
    return result


def reshaped(array: DistArray, shape: Shape) -> DistArray:
    """A view or a copy, but never a mirror."""
    view = reshaped_view(array, shape) if array.size else None
    return reshaped_copy(array, shape, None) if view is None else view


def _gathered(vector: DistArray, extent: Extent) -> DistArray:
    return vector[_indices(vector, extent)]


def _indices(vector: DistArray, extent: Extent) -> Any:
    indices: Any = extent.offset // extent.itemsize
    with vector.mesh:
        for axis, (length, stride) in enumerate(zip(extent.shape, extent.strides, strict=True)):
            steps = arange(length, device=vector.device) * (stride // extent.itemsize)
            indices = indices + on_axis(steps, axis, len(extent.shape))
    return indices


def extent_at(offset: int, shape: Shape, strides: Strides | None, itemsize: int) -> Extent:
    return Extent(offset, shape, strides or dense_strides(shape, itemsize), itemsize)


def extent_of(array: DistArray) -> Extent:
    """In its own storage, even if that is a mirror."""
    share = array._share
    return extent_at(array._offset, share.tiling.shape, array._strides, share.dtype.itemsize)


def owner_of(array: DistArray) -> DistArray:
    """All of its storage, as an explicit array."""
    storage, device = array._shared_storage(), array._share.device
    share = storage.share if storage.share.device is device else storage.share.on(device)
    owner = DistArray(share, storage.strides)
    owner._storage = storage
    return owner


@cached
def place_in(memory: Extent, extent: Extent) -> Place | None:
    """None for a view that cuts the elements up otherwise than into real and imaginary parts."""
    pairs = zip(extent.shape, extent.strides, strict=True)
    kept = tuple(n if stride else min(n, 1) for n, stride in pairs)
    if extent == memory or (memory.shape == () and extent.itemsize == memory.itemsize):
        return Place(extent.shape, memory.shape, ())
    moves: list[Move] = []
    shape, rest = extent.shape, extent.offset % memory.itemsize
    if extent.itemsize != memory.itemsize:
        moves.append((views.component, "imag" if rest else "real"))
    extent = Extent(extent.offset - rest, kept, extent.strides, memory.itemsize)
    if min(memory.strides, default=0) < 0:
        moves.append(
            (views.index, tuple(slice(None, None, -1 if s < 0 else 1) for s in memory.strides))
        )
        extent = extent._replace(offset=extent.offset - memory.bounds[0])
        memory = memory._replace(strides=tuple(map(abs, memory.strides)))
    found = _by_slices(memory, extent)
    found = _by_reshaping(memory, extent) if found is None else found
    return None if found is None else Place(shape, kept, (*moves, *found))


def _by_slices(memory: Extent, extent: Extent) -> list[Move] | None:
    """For a view each of whose long axes runs along its own axis of the memory."""
    if (first := _index_at(memory, extent.offset)) is None:
        return None
    key: list[Any] = list(first)
    along: dict[int, int] = {}
    for own in (own for own, length in enumerate(extent.shape) if length > 1):
        second = _index_at(memory, extent.offset + extent.strides[own]) or first
        axis, *others = [a for a, at in enumerate(first) if second[a] != at] or [0, 0]
        step = second[axis] - first[axis]
        last = first[axis] + step * (extent.shape[own] - 1)
        if others or axis in along.values() or not 0 <= last < memory.shape[axis]:
            return None
        key[axis] = slice(first[axis], last + step if last + step >= 0 else None, step)
        along[own] = axis
    if len(extent.shape) == len(key) and all(own == axis for own, axis in along.items()):
        key = [slice(at, at + 1, 1) if type(at) is int else at for at in key]
        return (
            [] if extent.shape == memory.shape and _is_forward(key) else [(views.index, tuple(key))]
        )
    order = tuple(map(sorted(along.values()).index, along.values()))
    units = tuple(slice(None) if length > 1 else None for length in extent.shape)
    return [(views.index, (*key, ...)), (views.permute, order), (views.index, (*units, ...))]


def _is_forward(key: Sequence[slice]) -> bool:
    return all(cut.step == 1 for cut in key)


def _index_at(memory: Extent, offset: int) -> list[int] | None:
    index = [0] * len(memory.shape)
    for axis in _outermost_first(memory):
        if memory.shape[axis] > 1 and memory.strides[axis]:
            index[axis], offset = divmod(offset, memory.strides[axis])
    is_inside = all(0 <= at < length for at, length in zip(index, memory.shape, strict=True))
    return index if is_inside and not offset else None


def _outermost_first(extent: Extent) -> tuple[int, ...]:
    return tuple(sorted(range(len(extent.shape)), key=lambda axis: -abs(extent.strides[axis])))


def _by_reshaping(memory: Extent, extent: Extent) -> list[Move] | None:
    """As slices of a run of the flat memory in another shape; or else by an array of indices."""
    unit, size = memory.itemsize, math.prod(memory.shape)
    axes = [axis for axis in _outermost_first(extent) if extent.shape[axis] > 1]
    if memory.bounds[1] != memory.nbytes or any(extent.strides[axis] % unit for axis in axes):
        return None
    flat: list[Move] = [(views.permute, _outermost_first(memory)), (reshaped, (size,))]
    steps = [abs(extent.strides[axis]) // unit for axis in axes[:-1]]
    shape = (
        (size,)
        if not steps
        else (extent.shape[axes[0]], *map(int.__floordiv__, steps, [*steps[1:], 1]))
    )
    start = min(extent.bounds[0] // unit, size - math.prod(shape))
    moved = extent._replace(offset=extent.offset - start * unit)
    if start < 0 or (found := _by_slices(extent_at(0, shape, None, unit), moved)) is None:
        return [*flat, (_gathered, extent)]
    return [*flat, (views.index, slice(start, start + math.prod(shape))), (reshaped, shape), *found]
