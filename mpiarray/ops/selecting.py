"""Finding, choosing and comparing elements."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..core.array import DistArray
from ..core.masks import flat_positions
from ..core.redistribute import aligned
from ..core.share import Share
from ..devices import Block
from ..layout.layout import Layout
from ..layout.tiling import replicated
from .advanced import copy_where, nonzero_of
from .aligning import Elementwise
from .assignment import broadcastable
from .dispatch import implements, plain
from .operands import SCALARS, Home, as_mask, plain_array, unstretched
from .reshaping import ravel
from .results import assign, destination, relocated
from .slicing import along

MAX_TABLE_SIZE = 2**22
"""The most elements that `searchsorted` and `digitize` copy to every rank."""


@implements(np.flatnonzero)
def flatnonzero(a: DistArray) -> DistArray:
    """The flat indices of the nonzero elements. Collective.

    They stay where they are found. An array sharded past its first axis is flattened first.
    """
    return DistArray(flat_positions(_truth(a)))


@implements(np.nonzero)
def nonzero(a: DistArray) -> tuple[DistArray, ...]:
    """`flatnonzero`, as one array of indices for each axis."""
    if not a.ndim:
        raise ValueError("Calling nonzero on 0d arrays is not allowed.")
    return tuple(map(DistArray, nonzero_of(_truth(a))))


def _truth(a: DistArray) -> Share:
    return Home.of((a,)).values(a.astype(bool, copy=False))


@implements(np.where)
def where(condition: Any, x: Any = ..., y: Any = ..., /, *, layout: Layout | None = None) -> Any:
    """Elements of `x` where `condition` holds, else of `y`; alone, `nonzero`. Collective."""
    home = Home.of((condition, x, y), layout)
    if x is ... and y is ...:
        return nonzero(home.view(condition))
    if x is ... or y is ...:
        raise ValueError("either both or neither of x and y should be given")
    x, y = plain(x), plain(y)
    dtype = np.where([], *(_sample(home, value) for value in (x, y))).dtype
    x, y = (np.where(True, v, np.zeros((), dtype)) if isinstance(v, SCALARS) else v for v in (x, y))
    result = Elementwise(home, (condition, x, y)).mapped(home.device.xp.where, dtype, layout)
    return result[...]


def _sample(home: Home, value: Any) -> Any:
    return value if isinstance(value, SCALARS) else np.empty(0, home.share(value).dtype)


@implements(np.compress)
def compress(
    condition: Any,
    a: Any,
    axis: int | None = None,
    out: Any = None,
    *,
    layout: Layout | None = None,
) -> Any:
    """The slices along `axis` for which `condition` holds. Collective; they stay where they are."""
    home = Home.of((condition, a, out), layout)
    a, mask = (
        home.view(a),
        condition if isinstance(condition, DistArray) else plain_array(condition),
    )
    if mask.ndim != 1:
        raise ValueError("condition must be a 1-d array")
    a, axis = (ravel(a), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))
    mask, length = mask.astype(bool, copy=False), a.shape[axis]
    if mask.size > length and mask[length:].any():
        raise IndexError(f"condition is true past the end of axis {axis} with size {length}")
    return relocated(a[along(axis, slice(mask.size))][along(axis, mask[:length])], out, layout)


@implements(np.isclose)
def isclose(
    a: Any,
    b: Any,
    rtol: Any = 1e-05,
    atol: Any = 1e-08,
    equal_nan: bool = False,
    *,
    layout: Layout | None = None,
) -> Any:
    """Whether `a` is within the tolerances of `b`, element by element. Collective."""
    home = Home.of((a, b, rtol, atol), layout)
    samples = [_sample(home, value) for value in (a, b)]
    np.isclose(*samples)
    # As in NumPy, a Python number takes the precision of the arrays.
    dtype = np.result_type(*samples, 1.0)
    values = [np.array(v, dtype) if type(v) in (int, float) else v for v in (a, b, rtol, atol)]

    def close(a: Block, b: Block, rtol: Block, atol: Block) -> Block:
        xp, b = home.device.xp, b.astype(np.result_type(b.dtype, 1.0), copy=False)
        with np.errstate(invalid="ignore"):
            near = (xp.absolute(a - b) <= atol + rtol * xp.absolute(b)) & xp.isfinite(b) | (a == b)
        return near | (xp.isnan(a) & xp.isnan(b)) if equal_nan else near

    return Elementwise(home, values).mapped(close, np.dtype(bool), layout)


@implements(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> bool:
    """Whether `isclose` holds everywhere, on every rank. Collective."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Whether shapes and elements are equal, on every rank. Collective."""
    first, second = (a1, a2) if isinstance(a1, DistArray) else (a2, a1)
    if first.shape != np.shape(second):
        return False
    same = first == second
    if equal_nan and first.dtype.kind in "fcmM":
        same |= np.isnan(first) & np.isnan(second)
    return bool(same.all())


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    """Assign with broadcasting. Collective; between equal layouts, `Partial` too, it is local."""
    home = Home.of((dst, src, where))
    source = home.operand(src)
    natural = source.tiling if type(source) is Share else replicated(home.mesh, ())
    if not hasattr(dst, "dtype"):
        raise TypeError(f"copyto() argument 1 must be an array, not {type(dst).__name__}")
    target = destination(natural, dst.dtype, home.device, dst, None).share
    mask = as_mask(where)
    np.copyto(np.empty(0, dst.dtype), _sample(home, src), casting, np.empty(0, mask.dtype))
    if type(source) is not Share:
        np.copyto(src := np.empty((), dst.dtype), source, casting)
    src = broadcastable(src if hasattr(src, "dtype") else np.asarray(src), dst.shape)
    if where is True:
        assign(target, home.share(unstretched(src)))
    else:
        copy_where(target, src, mask, home)


@implements(np.searchsorted)
def searchsorted(
    a: Any, v: Any, side: Any = "left", sorter: Any = None, *, layout: Layout | None = None
) -> Any:
    """Where each of `v` belongs in the sorted table `a`, which is copied to every rank."""
    home = Home.of((a, v, sorter), layout)
    table = _table(a if sorter is None else home.view(a)[sorter], home)
    np.searchsorted(np.empty((0,) * table.ndim, table.dtype), _sample(home, v), side)
    return _searched(
        v, lambda values: home.device.xp.searchsorted(table, values, side=side), home, layout
    )


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False, *, layout: Layout | None = None) -> Any:
    """The bin of each element. The `bins` are copied to every rank."""
    home = Home.of((x, bins), layout)
    edges, xp = _table(bins, home), home.device.xp
    np.digitize(_sample(home, x), np.empty((0,) * edges.ndim, edges.dtype))
    side = "left" if right else "right"
    if not xp.count_nonzero(edges[1:] < edges[:-1]):
        return _searched(x, lambda values: xp.searchsorted(edges, values, side=side), home, layout)
    if xp.count_nonzero(edges[1:] > edges[:-1]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    rising = home.device.clone(edges[::-1])
    return _searched(x, lambda v: edges.size - xp.searchsorted(rising, v, side=side), home, layout)


def _table(value: Any, home: Home) -> Block:
    share = home.share(value)
    if share.tiling.shard_axes and share.tiling.size > MAX_TABLE_SIZE:
        raise ValueError(
            f"a sharded table is copied to every rank, so it may have at most {MAX_TABLE_SIZE} "
            f"elements, not {share.tiling.size}"
        )
    return aligned(share, replicated(share.tiling.grid, share.tiling.shape)).on(home.device).block


def _searched(
    values: Any, search: Callable[[Block], Block], home: Home, layout: Layout | None
) -> Any:
    return Elementwise(home, [values]).mapped(search, np.dtype(np.intp), layout)
