"""Where to work on whole lines along one axis."""

from ..layout.caching import cached
from ..layout.grid import group_size
from ..layout.split import Split
from ..layout.tiling import Tiling, balanced, evenly_split

_TOLERABLE_SHARES = 2


@cached
def with_whole_lines(tiling: Tiling, axis: int) -> Tiling | None:
    """A tiling in which `axis` is whole, or None if the other axes are too short to divide."""
    mesh_axes, grid = tiling.splits[axis].mesh_axes, tiling.grid
    if group_size(grid, mesh_axes) == 1:
        return tiling
    result = tiling.with_split(axis, Split.whole(tiling.shape[axis]))
    others = [other for other in range(tiling.ndim) if other != axis]
    for mesh_axis in mesh_axes if others else ():
        widest = max(others, key=[split.longest for split in result.splits].__getitem__)
        split = result.splits[widest].nested(mesh_axis, grid.shape[mesh_axis])
        result = result.with_split(widest, split)
    is_spread = others and result.largest <= _TOLERABLE_SHARES * tiling.largest
    return result if is_spread else None


@cached
def evened_along(tiling: Tiling, axis: int) -> Tiling:
    return tiling.with_split(axis, balanced(tiling).splits[axis])


@cached
def in_rank_order(vector: Tiling) -> Tiling:
    """A vector's tiling, changed only if its blocks do not follow each other as their ranks do."""
    (split,) = vector.splits
    mesh_axes = tuple(sorted(split.mesh_axes))
    if split.mesh_axes == mesh_axes and not split.descending:
        return vector
    return vector.with_split(0, evenly_split(vector.grid, split.length, mesh_axes))
