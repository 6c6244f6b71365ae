"""NumPy's shorthands for views and joins. They communicate as what they stand for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..core.array import DistArray
from ..core.table import takes_boxes
from .dispatch import implements, is_distributed
from .grids import mgrid
from .operands import Home, outline, with_axes


def _at_least(namesake: Any, ndim: int) -> Any:
    def function(*arys: Any) -> Any:
        results = tuple(
            _widened(a, ndim) if isinstance(a, DistArray) else namesake(a) for a in arys
        )
        return results[0] if len(results) == 1 else results

    function.__name__ = function.__qualname__ = namesake.__name__
    function.__doc__ = f"Each array, or a view of it, with {ndim} or more axes. No communication."
    return implements(namesake)(takes_boxes(function))


def _widened(a: Any, ndim: int) -> Any:
    if a.ndim >= ndim:
        return a
    return with_axes(a, 2)[..., None] if ndim == 3 else with_axes(a, ndim)


atleast_1d = _at_least(np.atleast_1d, 1)
atleast_2d = _at_least(np.atleast_2d, 2)
atleast_3d = _at_least(np.atleast_3d, 3)


@implements(np.broadcast_arrays)
@takes_boxes
def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[DistArray, ...]:
    """Views of one shape. No communication."""
    arrays: list[Any] = list(map(Home.of(args).view, args))
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    return tuple(a if a.shape == shape else np.broadcast_to(a, shape) for a in arrays)  # type: ignore[misc]


@implements(np.matrix_transpose)
@takes_boxes
def matrix_transpose(x: DistArray, /) -> DistArray:
    """A view with the last two axes exchanged. No communication."""
    return x.mT


@implements(np.flipud)
@takes_boxes
def flipud(m: DistArray) -> DistArray:
    """A view in reverse order along axis 0. No communication."""
    np.flipud(outline(m))
    return m[::-1]


@implements(np.fliplr)
@takes_boxes
def fliplr(m: DistArray) -> DistArray:
    """A view in reverse order along axis 1. No communication."""
    np.fliplr(outline(m))
    return m[:, ::-1]


@implements(np.rot90)
@takes_boxes
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> DistArray:
    """A view that is turned `k` times, from the first of `axes` towards the second.

    No communication.
    """
    np.rot90(outline(m), k, axes)
    first, second = normalize_axis_tuple(axes, m.ndim)
    for _ in range(k % 4):
        m = np.flip(m, second).swapaxes(first, second)
    return m[...]


@implements(np.hsplit)
@takes_boxes
def hsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    """Views that `split` axis 1, or the only axis of a vector."""
    np.hsplit(outline(ary), 1)
    return np.split(ary, indices_or_sections, min(ary.ndim - 1, 1))


@implements(np.vsplit)
@takes_boxes
def vsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    """Views that `split` axis 0."""
    np.vsplit(outline(ary), 1)
    return np.split(ary, indices_or_sections, 0)


@implements(np.column_stack)
@takes_boxes
def column_stack(tup: Sequence[Any]) -> Any:
    """`concatenate` columns, of which a vector is one. Collective."""
    return np.concatenate([a if np.ndim(a) > 1 else with_axes(a, 2).T for a in tup], 1)


@implements(np.dstack)
@takes_boxes
def dstack(tup: Sequence[Any]) -> Any:
    """`concatenate` along axis 2. Collective."""
    return np.concatenate([atleast_3d(array) for array in tup], 2)


@implements(np.block)
@takes_boxes
def block(arrays: Any) -> Any:
    """`concatenate` nested lists, the innermost along the last axis. Collective."""
    ndim = np.block(_nested(arrays, lambda array: np.empty((1,) * np.ndim(array)))).ndim

    def joined(item: Any) -> tuple[Any, int]:
        if type(item) is not list:
            return with_axes(item, ndim), 0
        parts, depths = zip(*map(joined, item), strict=True)
        return np.concatenate(parts, -1 - depths[0]), depths[0] + 1

    result, depth = joined(arrays)
    return result if depth else result.copy()


def _nested(item: Any, function: Any) -> Any:
    """Only a list's first entry is kept: stand-ins would not fit together as the arrays do."""
    return (
        [_nested(entry, function) for entry in item[:1]] if type(item) is list else function(item)
    )


class _Joiner:
    """``r_[...]`` joins arrays, numbers and ranges given as slices; ``c_[...]`` as columns.

    Collective, as `concatenate`.
    """

    def __init__(self, namesake: Any, join: Any) -> None:
        self._namesake, self._join = namesake, join

    def __getitem__(self, key: Any) -> Any:
        entries = key if isinstance(key, tuple) else (key,)
        if not (is_distributed(entries) or slice in map(type, entries)):
            return self._namesake[key]
        if isinstance(entries[0], str):
            raise TypeError("with a DistArray or a range, r_ and c_ take no directive in a string")
        parts = [mgrid[entry] if isinstance(entry, slice) else entry for entry in entries]
        dtype = np.result_type(*(p if np.isscalar(p) else with_axes(p, 0).dtype for p in parts))
        return self._join([with_axes(part, 1).astype(dtype, copy=False) for part in parts])


r_, c_ = _Joiner(np.r_, np.concatenate), _Joiner(np.c_, np.column_stack)
