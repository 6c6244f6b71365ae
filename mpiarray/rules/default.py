"""How to split an array when nothing else decides."""

from collections.abc import Iterable, Sequence

from ..layout.caching import cached
from ..layout.grid import Grid
from ..layout.region import Shape
from ..layout.tiling import Tiling, replicated


@cached
def default_tiling(grid: Grid, shape: Shape) -> Tiling:
    return spread(replicated(grid, shape), range(grid.ndim), range(len(shape)))


def spread(tiling: Tiling, mesh_axes: Iterable[int], axes: Sequence[int]) -> Tiling:
    """Let each of `mesh_axes` split the first unsplit one of `axes` that is at least a quarter as
    long as the longest, or nest if none is left.

    Early axes keep blocks contiguous. The rank count plays no part, so a small run shows the
    placements of a large one.
    """
    for mesh_axis in mesh_axes if axes else ():
        free = [axis for axis in axes if not tiling.splits[axis].mesh_axes] or axes
        longest = max(tiling.shape[axis] for axis in free)
        axis = next(axis for axis in free if 4 * tiling.shape[axis] >= longest)
        split = tiling.splits[axis].nested(mesh_axis, tiling.grid.shape[mesh_axis])
        tiling = tiling.with_split(axis, split)
    return tiling
