"""What every rank holds, sends and receives, for a dry run of the whole job in one process."""

import numpy as np

from ..boxes.conversion import as_box_tiling
from ..boxes.plan import replicas_of
from ..boxes.tiling import BoxTiling, Column, shared_sizes
from ..caching import cached
from ..grid import Grid
from ..tiling import Geometry
from .traffic import GATHERS
from .transfer import Plan


def sizes_by_rank(geometry: Geometry | BoxTiling, grid: Grid | None = None) -> Column:
    return as_box_tiling(geometry, grid).sizes_by_rank


def bytes_by_rank(plan: Plan) -> tuple[Column, Column]:
    """What each rank sends, and the size of its buffers if it needs them where this rank does."""
    flows = [np.array(flow_between(a, b, plan.grid)) * size for a, b, size in plan.moves]
    sent, received = np.sum(flows, axis=0)
    buffers = received * (plan.receives.in_place is None)
    if plan.sends.in_place is None and plan.routine not in GATHERS:
        held = sum(sizes_by_rank(source, plan.grid) * size for source, _, size in plan.moves)
        buffers = buffers + np.minimum(sent, held)  # peers that get the same data share one copy
    return sent, buffers


@cached
def flow_between(
    source: Geometry | BoxTiling, target: Geometry | BoxTiling, grid: Grid
) -> tuple[Column, Column]:
    """How many elements each rank sends, and how many it receives."""
    held, wanted = as_box_tiling(source, grid), as_box_tiling(target, grid)
    replicas, ranks = replicas_of(held), wanted.table.ranks
    # Then each element goes to a known number of ranks, and only what stays has to be found.
    is_even = held.replicas is None and not wanted.is_loose
    given, kept = np.zeros((2, grid.size), np.int64)
    for row, rank in enumerate(held.table.ranks.tolist()):
        own = wanted.rows_of(rank)
        part = held.part(row)
        kept[rank] += shared_sizes(part, wanted.table.taken(slice(own.start, own.stop))).sum()
        if not is_even:
            given[rank] += shared_sizes(part, wanted.table)[replicas[ranks] == replicas[rank]].sum()
    if is_even and wanted.size:
        given = held.sizes_by_rank * (sum(wanted.sizes_by_rank.tolist()) // wanted.size)
    return given - kept, np.maximum(wanted.sizes_by_rank - kept, 0)
