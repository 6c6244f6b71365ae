"""Views that take an array apart or rearrange its axes. None of them communicates."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...array.distarray import DistArray
from ...dispatch.arguments import placeholder_like
from ...layout.region import ShapeLike, as_shape
from ...layout.split import even_sizes
from ...ops.arrays import as_view, fresh_copy
from ...ops.views import broadcast
from ..declaring import extension, implements

Axes = int | Sequence[int]


def along(axis: int, entry: Any) -> tuple[Any, ...]:
    """The key that applies `entry` to one axis."""
    return (*(slice(None),) * axis, entry)


def _each_axis(ndim: int, axes: Sequence[int], entry: Any) -> tuple[Any, ...]:
    return (*(entry if axis in axes else slice(None) for axis in range(ndim)), ...)


@implements(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[DistArray]:
    """Views of nearly equal parts, or of those between indices, which are gathered if need be."""
    ary = as_view(ary)
    length = ary.shape[axis]
    if isinstance(indices_or_sections, DistArray) and indices_or_sections.ndim:
        indices_or_sections = indices_or_sections.to_numpy()  # every rank lists all the parts
    if np.ndim(indices_or_sections):
        edges = [0, *np.asarray(indices_or_sections).tolist(), length]
    elif int(indices_or_sections) > 0:
        edges = [0, *even_sizes(length, int(indices_or_sections)).cumsum().tolist()]
    else:
        raise ValueError("number sections must be larger than 0.")
    return [ary[along(axis % ary.ndim, slice(*part))] for part in itertools.pairwise(edges)]


@implements(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[DistArray]:
    """Views of equal parts, or of the parts between the given indices.

    It moves what `array_split` does.
    """
    if not np.ndim(indices_or_sections) and ary.shape[axis] % int(indices_or_sections):
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, indices_or_sections, axis)


@implements(getattr(np, "unstack", None))  # NumPy has it from 2.1
def unstack(x: DistArray, /, *, axis: int = 0) -> tuple[DistArray, ...]:
    """A view for each index along `axis`. Of a vector, the scalars, which are collective."""
    if not x.ndim:
        raise ValueError("Input array must be at least 1-d.")
    return tuple(moveaxis(x, axis, 0))


@implements(np.flip)
def flip(m: DistArray, axis: Axes | None = None) -> DistArray:
    """A view in reverse order along these axes. No communication."""
    axes = normalize_axis_tuple(range(m.ndim) if axis is None else axis, m.ndim)
    return m[_each_axis(m.ndim, axes, slice(None, None, -1))[:-1]]


@implements(np.squeeze)
def squeeze(a: DistArray, axis: int | tuple[int, ...] | None = None) -> DistArray:
    """A view without axes of length 1. Where one was sharded, its holder is the `Owner`.

    No communication.
    """
    placeholder_like(a).squeeze(axis)
    if not a.ndim:
        return a
    units = [number for number, length in enumerate(a.shape) if length == 1]
    return a[_each_axis(a.ndim, normalize_axis_tuple(units if axis is None else axis, a.ndim), 0)]


@implements(np.expand_dims)
def expand_dims(a: DistArray, axis: Axes) -> DistArray:
    """A view with new axes of length 1. No communication."""
    ndim = np.expand_dims(placeholder_like(a), axis).ndim
    return a[_each_axis(ndim, normalize_axis_tuple(axis, ndim), None)]


@implements(np.moveaxis)
def moveaxis(a: DistArray, source: Axes, destination: Axes) -> DistArray:
    """A view with some axes in new places. No communication."""
    numbered = np.broadcast_to(0, range(a.ndim))  # each axis is as long as its number
    return a.transpose(np.moveaxis(numbered, source, destination).shape)


@implements(np.swapaxes)
def swapaxes(a: DistArray, axis1: int, axis2: int) -> DistArray:
    """A view with two axes exchanged. No communication."""
    return a.transpose(np.broadcast_to(0, range(a.ndim)).swapaxes(axis1, axis2).shape)


@implements(np.broadcast_to)
def broadcast_to(array: DistArray, shape: ShapeLike, subok: bool = False) -> DistArray:
    """A read-only view that repeats the array. Results made from it take the default layout.

    No communication.
    """
    return broadcast(array, np.broadcast_to(placeholder_like(array), as_shape(shape)).shape)


@extension
def slice_scatter(
    x: Any,
    src: Any,
    axis: int = 0,
    start: int | None = None,
    stop: int | None = None,
    step: int = 1,
) -> DistArray:
    """A copy of `x`, in its layout, with `src` in a slice. Collective; only `src` moves."""
    result = fresh_copy(x, src)
    result[along(normalize_axis_index(axis, result.ndim), slice(start, stop, step))] = src
    return result
