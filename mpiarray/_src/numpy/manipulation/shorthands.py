"""NumPy's shorthands for views and joins. They communicate as what they stand for."""

import re
from collections.abc import Sequence
from typing import Any, Protocol, overload

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...array.distarray import DistArray
from ...dispatch.arguments import is_distributed, placeholder_like, stacked, unsupported, with_axes
from ...ops.arrays import as_view
from ..creation.ranges import arange, linspace
from ..declaring import implements
from ..variants import variant
from .axes import broadcast_to, split
from .joining import concatenate


class _AtLeast(Protocol):
    @overload
    def __call__(self, array: Any, /) -> DistArray: ...
    @overload
    def __call__(self, first: Any, second: Any, /, *arys: Any) -> tuple[DistArray, ...]: ...


def _at_least(namesake: Any, ndim: int) -> _AtLeast:
    def function(*arys: Any) -> Any:
        arrays = map(stacked, arys)
        results = [_widened(a, ndim) if isinstance(a, DistArray) else namesake(a) for a in arrays]
        return results[0] if len(results) == 1 else tuple(results)

    function.__name__ = function.__qualname__ = namesake.__name__
    function.__doc__ = f"Each array, or a view of it, with {ndim} or more axes. No communication."
    return implements(namesake)(function)


def _widened(a: Any, ndim: int) -> Any:
    if a.ndim >= ndim:
        return a
    return with_axes(a, 2)[..., None] if ndim == 3 else with_axes(a, ndim)


atleast_1d = _at_least(np.atleast_1d, 1)
atleast_2d = _at_least(np.atleast_2d, 2)
atleast_3d = _at_least(np.atleast_3d, 3)


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[DistArray, ...]:
    """Views of one shape. No communication."""
    arrays = [as_view(array, *args) for array in args]
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    return tuple(a if a.shape == shape else broadcast_to(a, shape) for a in arrays)


@implements(np.matrix_transpose)
def matrix_transpose(x: DistArray, /) -> DistArray:
    """A view with the last two axes exchanged. No communication."""
    return x.mT


@implements(np.flipud)
def flipud(m: DistArray) -> DistArray:
    """A view in reverse order along axis 0. No communication."""
    np.flipud(placeholder_like(m))
    return m[::-1]


@implements(np.fliplr)
def fliplr(m: DistArray) -> DistArray:
    """A view in reverse order along axis 1. No communication."""
    np.fliplr(placeholder_like(m))
    return m[:, ::-1]


@implements(np.rot90)
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> DistArray:
    """A view that is turned `k` times, from the first of `axes` towards the second.

    No communication.
    """
    np.rot90(placeholder_like(m), k, axes)
    first, second = normalize_axis_tuple(axes, m.ndim)
    for _ in range(k % 4):
        m = np.flip(m, second).swapaxes(first, second)
    return m[...]


def _split_along(name: str, ary: Any, indices_or_sections: Any) -> list[DistArray]:
    """Views that `split` axis {}."""
    getattr(np, name)(placeholder_like(ary), 1)
    return split(ary, indices_or_sections, min("vhd".index(name[0]), ary.ndim - 1))


vsplit = variant(_split_along, "vsplit", "0", implements(np.vsplit))
hsplit = variant(_split_along, "hsplit", "1, or the only axis of a vector", implements(np.hsplit))
dsplit = variant(_split_along, "dsplit", "2", implements(np.dsplit))


@implements(np.rollaxis)
def rollaxis(a: DistArray, axis: int, start: int = 0) -> DistArray:
    """A view with `axis` moved to before `start`. No communication."""
    numbered = np.broadcast_to(0, range(a.ndim))  # each axis is as long as its number
    return a.transpose(np.rollaxis(numbered, axis, start).shape)


@implements(np.column_stack)
def column_stack(tup: Sequence[Any]) -> DistArray:
    """`concatenate` columns, of which a vector is one. Collective."""
    return concatenate([a if np.ndim(a) > 1 else with_axes(a, 2).T for a in tup], 1)


@implements(np.dstack)
def dstack(tup: Sequence[Any]) -> DistArray:
    """`concatenate` along axis 2. Collective."""
    return concatenate([atleast_3d(array) for array in tup], 2)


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
        parts = [_upgraded(with_axes(part, 0), ndim, position) for part in parts]
        return concatenate([part.astype(dtype, copy=False) for part in parts], axis)


def _range(key: slice) -> Any:
    """An imaginary step is a number of points."""
    if np.iscomplexobj(key.step):
        return linspace(key.start or 0, key.stop, int(abs(key.step)))
    return arange(key.start or 0, key.stop, key.step)


def _upgraded(part: Any, ndim: int, position: int) -> Any:
    """With axes of length 1 around its own, which begin at `position`, or end there if negative."""
    added = max(ndim - part.ndim, 0)
    before = min(position if position >= 0 else added + position + 1, added)
    return part[(*[None] * before, ..., *[None] * (added - before))]


r_, c_ = _Joiner(np.r_), _Joiner(np.c_)
