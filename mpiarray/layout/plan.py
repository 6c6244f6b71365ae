"""One rank's part in a transfer: what it keeps, sends and receives."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .caching import cached
from .grid import Grid, coords_of, group_size, position_of, rank_map
from .packing import Packing, Piece, choose_unit, pack
from .region import Region, Shape, intersection, key_within, shape_of
from .tiling import Geometry, Tiling, window
from .traffic import Routine, choose_pattern


class Plan(NamedTuple):
    routine: Routine
    grid: Grid
    mesh_axes: tuple[int, ...]
    """Peers are numbered along these axes of `grid`."""
    kept: tuple[tuple[Piece, Piece], ...]
    """What the rank has already, as a piece of the source and of the target."""
    sends: Packing
    receives: Packing
    """`Bcast` and `Allgatherv` work in one buffer, so there the kept piece is listed too."""
    ends: tuple[tuple[Any, Any], ...]
    """Each source's geometry with its target's, from which a dry run forecasts all ranks."""


@cached
def plan_transfer(source: Geometry, target: Geometry, itemsize: int, rank: int) -> Plan:
    """The plan of `rank` (of the source's mesh) for copying `source` to `target`."""
    routine, mesh_axes = choose_pattern(source, target)
    ends = _Ends(source, target, source.grid, rank, mesh_axes)
    kept = tuple(ends.kept())
    sends: list[Piece] = []
    receives: list[Piece] = []
    if routine in (Routine.BCAST, Routine.ALLGATHERV):
        receives = sorted([*ends.receives(), *(piece for _, piece in kept)])
    elif routine is not Routine.LOCAL:
        sends, receives = sorted(ends.sends()), sorted(ends.receives())
    peers = group_size(source.grid, mesh_axes)
    unit = choose_unit(max(source.largest, target.largest) * itemsize, peers)
    return Plan(
        routine,
        source.grid,
        mesh_axes,
        kept,
        pack(sends, ends.held, itemsize, unit, peers),
        pack(receives, ends.wanted, itemsize, unit, peers),
        ((source, target),),
    )


@cached
def plan_join(
    parts: tuple[tuple[Tiling, Shape], ...], target: Tiling, itemsize: int, rank: int
) -> Plan:
    """The plan of `rank` (of the target's mesh) for copying each part to its offset in `target`."""
    grid, block = target.grid, target.regions(rank)
    windows = [window(target, offset, source.shape) for source, offset in parts]
    mesh_axes = _crossed_by_any([source for source, _ in parts], windows)
    kept, sends, receives = [], [], []
    for index, ((source, offset), into) in enumerate(zip(parts, windows, strict=True)):
        ends = _Ends(source, into, grid, rank, mesh_axes)
        for held, wanted in ends.kept():
            kept.append((held._replace(block=index), _shifted(wanted, offset, block[0])))
        if mesh_axes:
            sends += [_shifted(piece, offset)._replace(block=index) for piece in ends.sends()]
            receives += [_shifted(piece, offset, block[0]) for piece in ends.receives()]
    peers = group_size(grid, mesh_axes)
    largest = max(sum(source.largest for source, _ in parts), target.largest)
    unit = choose_unit(largest * itemsize, peers)
    return Plan(
        Routine.ALLTOALLV if mesh_axes else Routine.LOCAL,
        grid,
        mesh_axes,
        tuple(kept),
        pack(sorted(sends), (), itemsize, unit, peers),
        pack(sorted(receives), block, itemsize, unit, peers),
        tuple(zip((source for source, _ in parts), windows, strict=True)),
    )


def _crossed_by_any(sources: Sequence[Tiling], targets: Sequence[Tiling]) -> tuple[int, ...]:
    crossed: set[int] = set()
    for source, target in zip(sources, targets, strict=True):
        axes = choose_pattern(source, target).mesh_axes
        crossed.update(range(target.grid.ndim) if axes and source.grid is not target.grid else axes)
    return tuple(sorted(crossed))


def _shifted(piece: Piece, offset: Shape, block: Region | None = None) -> Piece:
    """A piece of a window as one of the whole array and, if given, of its `block`."""
    region = tuple(
        (a + shift, b + shift) for (a, b), shift in zip(piece.region, offset, strict=True)
    )
    return piece._replace(
        region=region, key=piece.key if block is None else key_within(region, block)
    )


class _Ends:
    """Intersects the boxes of one rank of `grid` with those at the other end."""

    def __init__(
        self, source: Geometry, target: Geometry, grid: Grid, rank: int, mesh_axes: Sequence[int]
    ) -> None:
        self.source, self.target, self.grid = source, target, grid
        self.rank, self.mesh_axes = rank, mesh_axes
        self.held = source.regions(rank_map(grid, source.grid)[rank])
        self.wanted = target.regions(rank_map(grid, target.grid)[rank])
        self.replica = self._replica_of(rank)

    def kept(self) -> Iterator[tuple[Piece, Piece]]:
        for i, held in enumerate(self.held):
            for j, wanted in enumerate(self.wanted):
                both = intersection(held, wanted)
                if both is not None:
                    yield (
                        self._piece(self.rank, both, i, held),
                        self._piece(self.rank, both, j, wanted),
                    )

    def sends(self) -> Iterator[Piece]:
        return self._pieces(self.held, self.target)

    def receives(self) -> Iterator[Piece]:
        return self._pieces(self.wanted, self.source)

    def _pieces(self, blocks: Sequence[Region], other: Geometry) -> Iterator[Piece]:
        ranks = rank_map(other.grid, self.grid)
        for index, block in enumerate(blocks):
            for holder, part in other.holders(block):
                rank = ranks[holder]
                if rank != self.rank and self._replica_of(rank) == self.replica:
                    yield self._piece(rank, part, index, block)

    def _replica_of(self, rank: int) -> list[int]:
        """Of the source's replicas, each serves the ranks at its own coordinates."""
        if not self.source.replica_axes:
            return []
        coords = coords_of(self.source.grid, rank_map(self.grid, self.source.grid)[rank])
        return [coords[axis] for axis in self.source.replica_axes]

    def _piece(self, rank: int, part: Region, index: int, block: Region) -> Piece:
        peer = position_of(self.grid, coords_of(self.grid, rank), self.mesh_axes)
        return Piece(peer, part, index, key_within(part, block), shape_of(part))
