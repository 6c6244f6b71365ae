"""Looking values up in a small sorted table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.redistribute import aligned
from ..devices import Block
from ..layout.layout import Layout
from ..layout.tiling import replicated
from .aligning import Elementwise
from .dispatch import implements
from .operands import Home

MAX_TABLE_SIZE = 2**22
"""The most elements that `searchsorted` and `digitize` copy to every rank."""


@implements(np.searchsorted)
def searchsorted(
    a: Any, v: Any, side: Any = "left", sorter: Any = None, *, layout: Layout | None = None
) -> Any:
    """Where each of `v` belongs in the sorted table `a`, which is copied to every rank."""
    home = Home.of((a, v, sorter), layout)
    if sorter is not None and np.shape(sorter) != np.shape(a):
        raise ValueError("sorter.size must equal a.size")
    table = _table(a if sorter is None else home.view(a)[sorter], home)
    np.searchsorted(np.empty((0,) * table.ndim, table.dtype), home.sample(v), side)
    return _searched(
        v, lambda values: home.device.xp.searchsorted(table, values, side=side), home, layout
    )


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False, *, layout: Layout | None = None) -> Any:
    """The bin of each element. The `bins` are copied to every rank."""
    home = Home.of((x, bins), layout)
    edges, xp = _table(bins, home), home.device.xp
    np.digitize(home.sample(x), np.empty((0,) * edges.ndim, edges.dtype))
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
