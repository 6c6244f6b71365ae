"""How to split an array when nothing else decides."""

import math
from collections.abc import Iterable, Sequence

from ..layout.caching import cached
from ..layout.grid import Grid
from ..layout.region import Shape
from ..layout.tiling import Tiling, replicated

_SHORT = 28
_FIRST_STEP = 1.35
"""Lengths are rounded to its doublings, such as 346 and 692, which no usual length is near."""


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
        tiling = _nested(tiling, axis, mesh_axis)
    return tiling


def spread_over_widest(tiling: Tiling, mesh_axes: Iterable[int], axes: Sequence[int]) -> Tiling:
    """Let each of `mesh_axes` split that one of `axes` whose blocks are longest."""
    for mesh_axis in mesh_axes:
        axis = max(axes, key=[split.longest for split in tiling.splits].__getitem__)
        tiling = _nested(tiling, axis, mesh_axis)
    return tiling


def _nested(tiling: Tiling, axis: int, mesh_axis: int) -> Tiling:
    split = tiling.splits[axis].nested(mesh_axis, tiling.grid.shape[mesh_axis])
    return tiling.with_split(axis, split)


def rounded_down(length: int) -> int:
    """One value for all the lengths within a factor of two that are taken to be alike."""
    if length < _SHORT:
        return length
    return max(math.ceil(_FIRST_STEP * 2 ** math.floor(math.log2(length / _FIRST_STEP))), _SHORT)


@cached
def automatic_tiling(grid: Grid, shape: Shape) -> Tiling:
    """The default for automatic arrays: each mesh axis splits the first long axis that has a part
    for each of its ranks, or else the one with most room.

    Lengths count only roughly, so that the arrays of a staggered grid are split alike.
    """
    tiling, room = replicated(grid, shape), list(map(rounded_down, shape))
    for mesh_axis, parts in enumerate(grid.shape if shape else ()):
        unsplit = [axis for axis, split in enumerate(tiling.splits) if not split.mesh_axes]
        fitting = [axis for axis in unsplit if room[axis] >= parts]
        longest = max((room[axis] for axis in fitting), default=0)
        least = max(longest / 4.1, min(longest, _SHORT))
        axis = next((a for a in fitting if room[a] >= least), room.index(max(room)))
        tiling = _nested(tiling, axis, mesh_axis)
        room[axis] //= parts
    return tiling
