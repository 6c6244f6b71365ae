"""Any geometry as a mosaic, on its own grid or on one that includes it."""

import numpy as np

from ..caching import cached
from ..grid import Grid, group_size, rank_map
from ..plans.traffic import bounds, owns, positions
from ..tiling import Geometry, Tiling
from .comb import ONCE, Comb
from .mosaic import Column, Mosaic, Table


@cached
def as_mosaic(geometry: Geometry | Mosaic, grid: Grid | None = None) -> Mosaic:
    """A tiling keeps its empty boxes, so that each holder has one part, as it has one block."""
    own, grid = geometry.grid, grid or geometry.grid
    if isinstance(geometry, Mosaic) and grid is own:
        return geometry
    table, teams = _table_and_teams(geometry)
    ranks = np.asarray(rank_map(own, grid, partly=True))
    table = table._replace(ranks=ranks[table.ranks])
    if teams is not None:  # the ranks outside the array's grid take turns among the replicas
        spread = np.arange(grid.size) % (teams.max() + 1)
        spread[ranks] = teams
        teams = spread
    table = table.taken(np.argsort(table.ranks, kind="stable"))
    is_loose = isinstance(geometry, Mosaic) and geometry.is_loose
    return Mosaic.of(grid, table, None if teams is None else tuple(teams.tolist()), is_loose)


def _table_and_teams(geometry: Geometry | Mosaic) -> tuple[Table, Column | None]:
    if isinstance(geometry, Mosaic):
        return geometry.table, None
    grid, teams = geometry.grid, None
    if group_size(grid, geometry.replica_axes) > 1:
        teams = _for_each_rank(grid, positions(grid, geometry.replica_axes))
    return _of_tiling(geometry) if isinstance(geometry, Tiling) else _of_regions(geometry), teams


def _of_tiling(tiling: Tiling) -> Table:
    grid, axes = tiling.grid, []
    for axis, length in enumerate(tiling.shape):
        start, stop = (_for_each_rank(grid, edge) for edge in bounds(tiling, axis))
        axes.append(Comb(start, stop - start, ONCE, length))
    return Table.of(np.arange(grid.size), axes).taken(_for_each_rank(grid, owns(tiling)))


def _of_regions(geometry: Geometry) -> Table:
    held = [geometry.regions(rank) for rank in range(geometry.grid.size)]
    ranks, shape = np.repeat(np.arange(len(held)), list(map(len, held))), geometry.shape
    spans = np.array([r for regions in held for r in regions], np.int64)
    starts, stops = np.moveaxis(spans.reshape(len(ranks), len(shape), 2), -1, 0)
    return Table(shape, (ONCE,) * len(shape), ranks, starts, stops - starts)


def _for_each_rank(grid: Grid, values: np.ndarray) -> np.ndarray:
    return np.broadcast_to(values, grid.shape).ravel()
