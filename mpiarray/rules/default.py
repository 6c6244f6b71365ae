"""The layout of an array that nobody chose one for."""

from ..layout.binding import bind
from ..layout.caching import cached
from ..layout.grid import Grid
from ..layout.placements import Shard
from ..layout.region import Shape
from ..layout.tiling import Tiling, replicated


@cached
def default_tiling(grid: Grid, shape: Shape) -> Tiling:
    """Each mesh axis takes the first unsplit axis at least a quarter as long as the longest.

    Early axes keep blocks contiguous. The rank count plays no part, so a small run shows the
    placements of a large one.
    """
    if not shape:
        return replicated(grid, shape)
    chosen: list[int] = []
    for _ in grid.shape:
        free = [axis for axis in range(len(shape)) if axis not in chosen] or range(len(shape))
        longest = max(shape[axis] for axis in free)
        chosen.append(next(axis for axis in free if 4 * shape[axis] >= longest))
    return bind(grid, tuple(map(Shard, chosen)), shape)
