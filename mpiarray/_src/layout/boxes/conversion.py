"""Any geometry as a box tiling, on its own grid or on one that includes it."""

import numpy as np

from ..caching import cached
from ..grid import Grid, group_size, rank_map
from ..plans.traffic import bounds, by_rank, owns, positions
from ..tiling import Geometry, Tiling
from .hyperslab import ONCE, Hyperslab
from .tiling import BoxTiling, Column, Table


@cached
def as_box_tiling(geometry: Geometry | BoxTiling, grid: Grid | None = None) -> BoxTiling:
    """`geometry` as a table on `grid`. A tiling's empty boxes stay, so each block is one part."""
    own, grid = geometry.grid, grid or geometry.grid
    if isinstance(geometry, BoxTiling) and grid is own:
        return geometry
    table, replicas = _table_and_replicas(geometry)
    ranks = np.asarray(rank_map(own, grid, partly=True))
    table = table._replace(ranks=ranks[table.ranks])
    numbers = None
    if replicas is not None:  # the ranks outside the array's grid take turns among the replicas
        spread = np.arange(grid.size) % (replicas.max() + 1)
        spread[ranks] = replicas
        numbers = tuple(spread.tolist())
    table = table.taken(np.argsort(table.ranks, kind="stable"))
    is_loose = isinstance(geometry, BoxTiling) and geometry.is_loose
    return BoxTiling.of(grid, table, numbers, is_loose)


def _table_and_replicas(geometry: Geometry | BoxTiling) -> tuple[Table, Column | None]:
    if isinstance(geometry, BoxTiling):
        return geometry.table, None
    grid, replicas = geometry.grid, None
    if group_size(grid, geometry.replica_axes) > 1:
        replicas = by_rank(grid, positions(grid, geometry.replica_axes))
    return _of_tiling(geometry) if isinstance(geometry, Tiling) else _of_regions(geometry), replicas


def _of_tiling(tiling: Tiling) -> Table:
    grid, axes = tiling.grid, []
    for axis, length in enumerate(tiling.shape):
        start, stop = (by_rank(grid, edge) for edge in bounds(tiling, axis))
        axes.append(Hyperslab(start, stop - start, ONCE, length))
    return Table.of(np.arange(grid.size), axes).taken(by_rank(grid, owns(tiling)))


def _of_regions(geometry: Geometry) -> Table:
    held = [geometry.regions(rank) for rank in range(geometry.grid.size)]
    ranks, shape = np.repeat(np.arange(len(held)), list(map(len, held))), geometry.shape
    spans = np.array([r for regions in held for r in regions], np.int64)
    starts, stops = np.moveaxis(spans.reshape(len(ranks), len(shape), 2), -1, 0)
    return Table(shape, (ONCE,) * len(shape), ranks, starts, stops - starts)
