"""NumPy's shorthands for views. None of them communicates."""

from typing import Any, Protocol, overload

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...array.distarray import DistArray
from ...dispatch.arguments import placeholder_like, stacked, with_axes
from ...ops.arrays import as_view
from ..declaring import implements
from ..variants import variant
from .axes import broadcast_to, split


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
