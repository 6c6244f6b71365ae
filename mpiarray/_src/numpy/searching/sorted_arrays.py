"""Looking values up in a sorted table."""

from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...dispatch.arguments import SCALARS, dtype_sample, is_true
from ...layout.layout import Layout
from ...ops.arrays import as_array, as_view, move_result
from ...ops.searching import find_sorted, replicated_if_small
from ..declaring import implements


@implements(np.searchsorted)
def searchsorted(
    a: Any, v: Any, side: Any = "left", sorter: Any = None, *, layout: Layout | None = None
) -> DistArray:
    """Where each of `v` belongs in the sorted table `a`, in the layout of `v`. Collective.

    A small table is copied to every rank. To a larger one, the values are routed.
    """
    if sorter is not None and np.shape(sorter) != np.shape(a):
        raise ValueError("sorter.size must equal a.size")
    table = as_view(a, v, sorter, layout=layout)
    table = table if sorter is None else table[sorter]
    sought = v if isinstance(v, SCALARS) else np.zeros(1, dtype_sample(v).dtype)
    np.searchsorted(np.zeros((1,) * table.ndim, table.dtype), sought, side)
    return find_sorted(table, v, side, layout)


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False, *, layout: Layout | None = None) -> DistArray:
    """The bin of each element. Collective, as `searchsorted`."""
    edges = as_array(bins, x, layout=layout)
    np.digitize(dtype_sample(x), np.empty((0,) * edges.ndim, edges.dtype))
    edges = replicated_if_small(edges)  # then one exchange serves the check and the search
    side = "left" if right else "right"
    if not is_true((edges[1:] < edges[:-1]).any()):
        return searchsorted(edges, x, side, layout=layout)
    if (edges[1:] > edges[:-1]).any():
        raise ValueError("bins must be monotonically increasing or decreasing")
    return move_result(edges.size - searchsorted(edges[::-1].copy(), x, side), None, layout)
