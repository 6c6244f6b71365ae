"""Where to work on whole lines along one axis."""

import numpy as np

from ..layout.caching import cached
from ..layout.grid import group_size
from ..layout.split import Sizes, Split, even_sizes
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


def first_ranks(lines: int, ranks: int) -> Sizes:
    """Where the ranks of each line begin and end, if there are no more lines than ranks."""
    return np.arange(lines + 1) * ranks // lines


@cached
def end_to_end(tiling: Tiling) -> Tiling:
    """The lines along the last axis as one vector. A rank has whole lines, or a part of one."""
    length, mesh_axes = tiling.shape[-1], tiling.shard_axes
    lines, ranks = tiling.size // length, group_size(tiling.grid, mesh_axes)
    if lines >= ranks:
        return tiling.with_splits([Split.of_sizes(mesh_axes, even_sizes(lines, ranks) * length)])
    firsts = first_ranks(lines, ranks)
    line = np.repeat(np.arange(lines), np.diff(firsts))
    sharers, turn = np.diff(firsts)[line], np.arange(ranks) - firsts[line]
    sizes = length // sharers + (turn < length % sharers)
    return tiling.with_splits([Split.of_sizes(mesh_axes, sizes)])
