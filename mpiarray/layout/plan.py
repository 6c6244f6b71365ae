"""One rank's part in a transfer: what it keeps, sends and receives."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .caching import cached
from .grid import coords_of, group_size, position_of, rank_map
from .packing import Packing, Piece, choose_unit, pack
from .region import Region, intersection, key_within, shape_of
from .tiling import Geometry
from .traffic import Routine, choose_pattern


class Plan(NamedTuple):
    routine: Routine
    mesh_axes: tuple[int, ...]
    """Peers are numbered along these axes of the source's mesh."""
    kept: tuple[tuple[Piece, Piece], ...]
    """What the rank has already, as a piece of the source and of the target."""
    sends: Packing
    receives: Packing
    """`Bcast` and `Allgatherv` work in one buffer, so there the kept piece is listed too."""


@cached
def plan_transfer(source: Geometry, target: Geometry, itemsize: int, rank: int) -> Plan:
    """The plan of `rank` (of the source's mesh) for copying `source` to `target`."""
    routine, mesh_axes = choose_pattern(source, target)
    grid = source.grid
    ends = _Ends(source, target, rank, mesh_axes)
    kept = tuple(ends.kept())
    sends: list[Piece] = []
    receives: list[Piece] = []
    if routine in (Routine.BCAST, Routine.ALLGATHERV):
        receives = sorted([*ends.receives(), *(piece for _, piece in kept)])
    elif routine is not Routine.LOCAL:
        sends, receives = sorted(ends.sends()), sorted(ends.receives())
    peers = group_size(grid, mesh_axes)
    unit = choose_unit(max(source.largest, target.largest) * itemsize, peers)
    return Plan(
        routine,
        mesh_axes,
        kept,
        pack(sends, ends.held, itemsize, unit, peers),
        pack(receives, ends.wanted, itemsize, unit, peers),
    )


class _Ends:
    """Intersects one rank's boxes with those at the other end."""

    def __init__(
        self, source: Geometry, target: Geometry, rank: int, mesh_axes: Sequence[int]
    ) -> None:
        self.source, self.target, self.rank, self.mesh_axes = source, target, rank, mesh_axes
        self.coords = coords_of(source.grid, rank)
        self.held = source.regions(rank)
        self.wanted = target.regions(rank_map(source.grid, target.grid)[rank])

    def kept(self) -> Iterator[tuple[Piece, Piece]]:
        peer = position_of(self.source.grid, self.coords, self.mesh_axes)
        for i, held in enumerate(self.held):
            for j, wanted in enumerate(self.wanted):
                both = intersection(held, wanted)
                if both is not None:
                    yield (
                        Piece(peer, both, i, key_within(both, held), shape_of(both)),
                        Piece(peer, both, j, key_within(both, wanted), shape_of(both)),
                    )

    def sends(self) -> Iterator[Piece]:
        return self._pieces(self.held, self.target)

    def receives(self) -> Iterator[Piece]:
        return self._pieces(self.wanted, self.source)

    def _pieces(self, blocks: Sequence[Region], other: Geometry) -> Iterator[Piece]:
        grid = self.source.grid
        ranks = rank_map(other.grid, grid)
        for index, block in enumerate(blocks):
            for holder, part in other.holders(block):
                coords = coords_of(grid, ranks[holder])
                # Of the source's replicas, each serves the ranks at its own coordinates.
                serves = all(coords[axis] == self.coords[axis] for axis in self.source.replica_axes)
                if serves and coords != self.coords:
                    peer = position_of(grid, coords, self.mesh_axes)
                    yield Piece(peer, part, index, key_within(part, block), shape_of(part))
