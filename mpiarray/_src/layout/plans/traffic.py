"""What a transfer asks of all ranks together: how much moves, and by which MPI routine.

Every rank must reach the same answer alone, so it is worked out from the two tilings, for the
whole mesh at once, in arrays that broadcast to the mesh's shape.
"""

from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..caching import cached
from ..grid import Grid, group_size, renumbered
from ..placements import Owner
from ..split import Split
from ..strides import inverse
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
    crossed, is_near = _crossings(source, target) if target.size else ((), True)
    if not crossed:
        return Pattern(Routine.LOCAL, ())
    if set(crossed) <= set(target.replica_axes):
        one_sender = not set(crossed) & set(source.shard_axes)
        return Pattern(Routine.BCAST if one_sender else Routine.ALLGATHERV, crossed)
    is_between_neighbours = is_near and is_shift(source, target)
    return Pattern(Routine.NEIGHBOURS if is_between_neighbours else Routine.ALLTOALLV, crossed)


@cached
def is_shift(source: Tiling, target: Tiling) -> bool:
    """Whether the two differ only in their bounds and in which rank is an `Owner`."""
    return source.grid is target.grid and _structure(source) == _structure(target)


def _structure(tiling: Tiling) -> object:
    return [split.mesh_axes for split in tiling.splits], [type(role) for role in tiling.roles]


@cached
def elements_moved(source: Tiling, target: Tiling) -> int:
    """How many elements the ranks need and do not hold, all ranks together."""
    if source is target:
        return 0
    grid = source.grid

    def of_target(values: PerRank) -> PerRank:
        if target.grid is grid:
            return values
        order = renumbered(grid, target.grid, np.arange(grid.size))
        return by_rank(target.grid, values)[order].reshape(grid.shape)

    held, factor = owns(source) & of_target(owns(target)), 1
    for axis, split in enumerate(source.splits):
        if not (split.mesh_axes or target.splits[axis].mesh_axes):
            factor *= split.length
            continue
        (own_start, own_stop), (start, stop) = (
            bounds(source, axis),
            map(of_target, bounds(target, axis)),
        )
        held = held * np.maximum(np.minimum(stop, own_stop) - np.maximum(start, own_start), 0)
    copies = group_size(target.grid, target.replica_axes + target.partial_axes)
    return target.size * copies - int(held.sum()) * factor * (grid.size // held.size)


def _crossings(source: Tiling, target: Tiling) -> tuple[tuple[int, ...], bool]:
    """The mesh axes that some message crosses, and whether all senders are adjacent blocks."""
    grid, needs = source.grid, _holds(target)
    crossed = [
        axis
        for axis, role in enumerate(source.roles)
        if isinstance(role, Owner) and np.any(needs & (positions(grid, (axis,)) != role.coord))
    ]

    def reaches_past(axis: int, low: PerRank, high: PerRank) -> bool:
        """Whether a rank needs more than its span of these, which are in the array's order."""
        split, (start, stop) = source.splits[axis], bounds(target, axis)
        low, high = (
            _on_mesh(grid, split, e[:: -1 if split.descending else 1]) for e in (low, high)
        )
        return bool((needs & ((start < low) | (stop > high))).any())

    is_near = True
    for axis, split in enumerate(source.splits):
        if not split.mesh_axes or split is target.splits[axis]:
            continue
        edges, inner = split.edges, split.parts
        before, after = np.append(0, edges[:-2]), np.append(edges[2:], split.length)
        is_near = is_near and not reaches_past(axis, before, after)
        for mesh_axis in split.mesh_axes:
            inner //= grid.shape[mesh_axis]
            ends = edges[:-1:inner], edges[inner::inner]
            low, high = (end.repeat(inner) if inner > 1 else end for end in ends)
            if grid.shape[mesh_axis] > 1 and reaches_past(axis, low, high):
                crossed.append(mesh_axis)
    return tuple(sorted(crossed)), is_near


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
    return _on_mesh(tiling.grid, split, split.starts), _on_mesh(tiling.grid, split, split.stops)


def _on_mesh(grid: Grid, split: Split, by_position: PerRank) -> PerRank:
    """A view with the mesh's axes."""
    order = [*split.mesh_axes, *(axis for axis in range(grid.ndim) if axis not in split.mesh_axes)]
    lengths = [grid.shape[axis] if axis in split.mesh_axes else 1 for axis in order]
    return by_position.reshape(lengths).transpose(inverse(tuple(order)))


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
    for axis, split in enumerate(tiling.splits):
        if not split.shortest:
            holds = holds & np.less(*bounds(tiling, axis))
    return holds
