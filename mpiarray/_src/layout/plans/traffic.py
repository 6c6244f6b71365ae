"""What a transfer asks of all ranks together: how much moves, and by which MPI routine.

Every rank must reach the same answer alone, so it is worked out from the two tilings, for the
whole mesh at once, in arrays that broadcast to the mesh's shape.
"""

from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..caching import cached
from ..grid import Grid, group_size, rank_map
from ..placements import Owner
from ..tiling import Geometry, Tiling

PerRank = NDArray[Any]


class Routine(Enum):
    LOCAL = "local"
    NEIGHBOURS = "Isend/Irecv"
    BCAST = "Bcast"
    ALLGATHERV = "Allgatherv"
    ALLTOALLV = "Alltoallv"

    __hash__ = object.__hash__  # an Enum's own is written in Python


GATHERS = Routine.BCAST, Routine.ALLGATHERV
"""These work in the receive buffer alone."""


class Pattern(NamedTuple):
    routine: Routine
    mesh_axes: tuple[int, ...]
    """Messages cross only these axes of the source's mesh."""


@cached
def choose_pattern(source: Geometry, target: Geometry) -> Pattern:
    dividing = tuple(axis for axis in range(source.grid.ndim) if axis not in source.replica_axes)
    if group_size(source.grid, dividing) == 1:
        return Pattern(Routine.LOCAL, ())
    everywhere = Pattern(Routine.ALLTOALLV, dividing)
    if not (isinstance(source, Tiling) and isinstance(target, Tiling)):
        return everywhere
    if source.grid is not target.grid:
        return everywhere if elements_moved(source, target) else Pattern(Routine.LOCAL, ())
    crossed, reach = _crossings(source, target) if target.size else ((), 0)
    if not crossed:
        return Pattern(Routine.LOCAL, ())
    if set(crossed) <= set(target.replica_axes):
        one_sender = not set(crossed) & set(source.shard_axes)
        return Pattern(Routine.BCAST if one_sender else Routine.ALLGATHERV, crossed)
    near = is_shift(source, target) and reach <= 1
    return Pattern(Routine.NEIGHBOURS if near else Routine.ALLTOALLV, crossed)


@cached
def is_shift(source: Tiling, target: Tiling) -> bool:
    """Whether the two differ only in their bounds and in which rank is an `Owner`."""
    return source.grid is target.grid and _structure(source) == _structure(target)


def _structure(tiling: Tiling) -> object:
    return [split.mesh_axes for split in tiling.splits], [type(role) for role in tiling.roles]


@cached
def elements_moved(source: Tiling, target: Tiling) -> int:
    """How many elements the ranks need and do not hold, all ranks together."""
    grid, order = source.grid, np.asarray(rank_map(source.grid, target.grid))
    needed = by_rank(target.grid, _holds(target))[order].astype(np.int64)
    held = needed * by_rank(grid, _holds(source))
    for axis in range(source.ndim):
        own_start, own_stop = (by_rank(grid, edge) for edge in bounds(source, axis))
        start, stop = (by_rank(target.grid, edge)[order] for edge in bounds(target, axis))
        needed *= stop - start
        held *= np.maximum(np.minimum(stop, own_stop) - np.maximum(start, own_start), 0)
    return int((needed - held).sum())


def _crossings(source: Tiling, target: Tiling) -> tuple[tuple[int, ...], int]:
    """The mesh axes that some message crosses, and how many blocks away a sender can be."""
    grid, needs = source.grid, _holds(target)
    crossed = [
        axis
        for axis, role in enumerate(source.roles)
        if isinstance(role, Owner) and np.any(needs & (positions(grid, (axis,)) != role.coord))
    ]
    reach = 0
    for axis, split in enumerate(source.splits):
        if not split.mesh_axes or split is target.splits[axis]:
            continue
        start, stop = bounds(target, axis)
        own = positions(grid, split.mesh_axes)
        # Spans are ordered, so the senders lie between those of the first and the last index.
        ends = [np.where(needs, split.holders(index), own) for index in (start, stop - 1)]
        reach = max(reach, *(int(np.abs(end - own).max()) for end in ends))
        inner = len(split.spans)
        for mesh_axis in split.mesh_axes:
            inner //= grid.shape[mesh_axis]
            if grid.shape[mesh_axis] > 1 and any(np.any(e // inner != own // inner) for e in ends):
                crossed.append(mesh_axis)
    return tuple(sorted(crossed)), reach


def by_rank(grid: Grid, values: PerRank) -> PerRank:
    """Values that broadcast to the mesh's shape, as a vector with an entry for each rank."""
    return np.broadcast_to(values, grid.shape).ravel()


def positions(grid: Grid, mesh_axes: tuple[int, ...]) -> PerRank:
    """Each rank's `position_of` along `mesh_axes`."""
    found = np.zeros((1,) * grid.ndim, np.int64)
    for axis in mesh_axes:
        coords = np.arange(grid.shape[axis]).reshape((-1,) + (1,) * (grid.ndim - axis - 1))
        found = found * grid.shape[axis] + coords
    return found


def bounds(tiling: Tiling, axis: int) -> tuple[PerRank, PerRank]:
    split = tiling.splits[axis]
    places = positions(tiling.grid, split.mesh_axes)
    return split.table[0][places], split.table[1][places]


def owns(tiling: Tiling) -> PerRank:
    """Whether each rank has a box, be it empty."""
    found = np.ones((1,) * tiling.grid.ndim, bool)
    for axis, role in enumerate(tiling.roles):
        if isinstance(role, Owner):
            found = found & (positions(tiling.grid, (axis,)) == role.coord)
    return found


def _holds(tiling: Tiling) -> PerRank:
    """Whether each rank holds any element."""
    holds = owns(tiling)
    for axis in range(tiling.ndim):
        start, stop = bounds(tiling, axis)
        holds = holds & (start < stop)
    return holds
