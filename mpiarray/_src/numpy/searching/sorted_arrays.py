"""Looking values up in a sorted table."""

from typing import Any

import numpy as np

from ...algorithms.search import search_sharded
from ...array.distarray import DistArray
from ...dispatch.arguments import SCALARS, is_true
from ...dispatch.operands import Context
from ...dispatch.regularising import takes_boxes
from ...dispatch.results import destination
from ...layout.layout import Layout, layout_of
from ...layout.tiling import replicated
from ...ops.arrays import move_result
from ...ops.elementwise.aligning import Elementwise
from ...primitives.redistribute import aligned
from ...rules.routing import SMALL_TABLE, is_worth_replicating
from ..declaring import implements


@implements(np.searchsorted)
def searchsorted(
    a: Any, v: Any, side: Any = "left", sorter: Any = None, *, layout: Layout | None = None
) -> Any:
    """Where each of `v` belongs in the sorted table `a`, in the layout of `v`. Collective.

    A small table is copied to every rank. To a larger one, the values are routed.
    """
    context = Context.of((a, v, sorter), layout)
    if sorter is not None and np.shape(sorter) != np.shape(a):
        raise ValueError("sorter.size must equal a.size")
    table = context.values(a if sorter is None else context.view(a)[sorter])
    sought = v if isinstance(v, SCALARS) else np.zeros(1, context.sample(v).dtype)
    np.searchsorted(np.zeros((1,) * table.tiling.ndim, table.dtype), sought, side)
    aligning = Elementwise(context, [v])
    natural: Any = aligning.natural_tiling()
    if is_worth_replicating(table.tiling, natural):
        whole = aligned(table, replicated(table.tiling.grid, table.tiling.shape)).block
        search = context.device.xp.searchsorted
        return aligning.mapped(
            lambda part: search(whole, part, side=side), np.dtype(np.intp), layout
        )
    values = context.array(v)
    found = DistArray(search_sharded(table, (values if values.ndim else values[None])._share, side))
    if layout is None and found._share.tiling is natural:
        return found
    target, result = destination(natural, found.dtype, context.device, None, layout)
    DistArray(target)[...] = found
    return result


@implements(np.digitize)
@takes_boxes
def digitize(x: Any, bins: Any, right: bool = False, *, layout: Layout | None = None) -> Any:
    """The bin of each element. Collective, as `searchsorted`."""
    context = Context.of((x, bins), layout)
    edges: Any = context.array(bins)
    np.digitize(context.sample(x), np.empty((0,) * edges.ndim, edges.dtype))
    if edges.size <= SMALL_TABLE:  # then one exchange serves the check and the search
        edges = edges.redistribute(layout_of(replicated(edges.mesh, edges.shape)))
    side = "left" if right else "right"
    if not is_true((edges[1:] < edges[:-1]).any()):
        return searchsorted(edges, x, side, layout=layout)
    if (edges[1:] > edges[:-1]).any():
        raise ValueError("bins must be monotonically increasing or decreasing")
    return move_result(edges.size - searchsorted(edges[::-1].copy(), x, side), None, layout)
