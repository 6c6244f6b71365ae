"""Where to work on whole lines along one axis."""

from ..layout.caching import cached
from ..layout.grid import group_size
from ..layout.split import Split
from ..layout.tiling import Tiling, balanced, evenly_split
from .default import spread_over_widest

_TOLERABLE_SHARES = 2


@cached
def with_whole_lines(tiling: Tiling, axis: int) -> Tiling | None:
    """A tiling in which `axis` is whole, or None if the other axes are too short to divide."""
    mesh_axes = tiling.splits[axis].mesh_axes
    if group_size(tiling.grid, mesh_axes) == 1:
        return tiling
    if not (others := [other for other in range(tiling.ndim) if other != axis]):
        return None
    lines = tiling.with_split(axis, Split.whole(tiling.shape[axis]))
    lines = spread_over_widest(lines, mesh_axes, others)
    return lines if lines.largest <= _TOLERABLE_SHARES * tiling.largest else None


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
