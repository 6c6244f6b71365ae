"""One rank's part in a transfer: what it keeps, sends and receives."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..caching import cached
from ..grid import Grid, coords_of, group_size, position_of, rank_map, renumbered
from ..region import Region, Shape, intersection, key_within, shape_of, size_of
from ..tiling import Geometry, Tiling, window
from .columns import Pieces, pack_columns
from .packing import (
    ALIGNMENT,
    Messages,
    Packing,
    Piece,
    Table,
    choose_unit,
    pack,
)
from .traffic import GATHERS, Routine, choose_pattern

Move = tuple[Any, Any, int]
"""An array's source geometry, its target geometry, and its item size."""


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
    moves: tuple[Move, ...]
    """From these a dry run works out the bytes of all ranks."""
    has_fancy_keys: bool = False
    """Whether some piece's key may be a `FancyKey`."""


@cached
def digest_of_moves(moves: tuple[Move, ...]) -> int:
    """The same on every rank."""
    return hash(tuple([(source.digest, target.digest, size) for source, target, size in moves]))


@cached
def plan_transfer(source: Geometry, target: Geometry, itemsize: int, rank: int) -> Plan:
    """The plan of `rank` (of the source's mesh) for copying `source` to `target`."""
    routine, mesh_axes = choose_pattern(source, target)
    overlaps = _Overlaps((source, target, itemsize), source.grid, rank, mesh_axes)
    is_gather, is_local = routine in GATHERS, routine is Routine.LOCAL
    sends = [] if is_local or is_gather else overlaps.sent_columns()
    receives = [] if is_local else overlaps.received_columns(with_own=is_gather)
    peers = group_size(source.grid, mesh_axes)
    unit = choose_unit(max(source.largest, target.largest) * itemsize, peers)
    return Plan(
        routine,
        source.grid,
        mesh_axes,
        tuple(overlaps.kept()),
        pack_columns(sends, overlaps.held, unit, peers),
        pack_columns(receives, overlaps.wanted, unit, peers),
        ((source, target, itemsize),),
    )


@cached
def plan_join(
    parts: tuple[tuple[Tiling, Shape], ...], target: Tiling, itemsize: int, rank: int
) -> Plan:
    """The plan of `rank` (of the target's mesh) for copying each part to its offset in `target`."""
    grid, block = target.grid, target.regions(rank)
    moves = tuple((part, window(target, offset, part.shape), itemsize) for part, offset in parts)
    mesh_axes = _crossed_by_any(moves)
    kept, sends, receives = [], [], []
    for index, ((_, offset), move) in enumerate(zip(parts, moves, strict=True)):
        overlaps = _Overlaps(move, grid, rank, mesh_axes)
        for held, wanted in overlaps.kept():
            kept.append((held._replace(block=index), _shifted(wanted, offset, block[0])))
        if mesh_axes:
            sends += [_shifted(piece, offset)._replace(block=index) for piece in overlaps.sends()]
            receives += [_shifted(piece, offset, block[0]) for piece in overlaps.receives()]
    blocks = [_moved_by(_own_region(source, grid, rank), offset) for source, offset in parts]
    peers = group_size(grid, mesh_axes)
    largest = max(sum(source.largest for source, _ in parts), target.largest)
    unit = choose_unit(largest * itemsize, peers)
    return Plan(
        Routine.ALLTOALLV if mesh_axes else Routine.LOCAL,
        grid,
        mesh_axes,
        tuple(kept),
        pack(sends, blocks, unit, peers),
        pack(receives, block, unit, peers),
        moves,
    )


def plan_shifts(grid: Grid, shifts: Mapping[int, Move]) -> Plan:
    """One exchange for arrays that each move by a shift. What the rank keeps is left out.

    A piece's `block` is the number of its array, among the receives too.
    """
    mesh_axes = _crossed_by_any(shifts.values())
    sends: list[Piece] = []
    receives: list[Piece] = []
    routines = {choose_pattern(source, target).routine for source, target, _ in shifts.values()}
    for index, move in shifts.items():
        overlaps = _Overlaps(move, grid, grid._rank, mesh_axes)
        if overlaps.source is not overlaps.target:
            sends += [piece._replace(block=index) for piece in overlaps.sends()]
            receives += [piece._replace(block=index) for piece in overlaps.receives()]
    peers = group_size(grid, mesh_axes)
    largest = sum(max(a.largest, b.largest) * size for a, b, size in shifts.values())
    unit = choose_unit(largest + peers * ALIGNMENT, peers)
    return Plan(
        next(r for r in (Routine.ALLTOALLV, Routine.NEIGHBOURS, Routine.LOCAL) if r in routines),
        grid,
        mesh_axes,
        (),
        pack(sends, (), unit, peers, apart=True),
        pack(receives, (), unit, peers, apart=True),
        tuple(end for end in shifts.values() if end[0] is not end[1]),
    )


def plan_rows(grid: Grid, sends: Table, receives: Table, row_bytes: int) -> Plan:
    """An `Alltoallv` of runs of rows between two C-contiguous blocks. It keeps nothing."""
    rank, sides = grid._rank, []
    for messages in sends, receives:
        is_sent = messages[:, 2] > 0
        is_sent[rank] = False
        remote = Messages(messages[is_sent].T, row_bytes, grid.size)
        sides.append(Packing(0, remote, remote))
    return Plan(Routine.ALLTOALLV, grid, tuple(range(grid.ndim)), (), sides[0], sides[1], ())


def reversed_plan(plan: Plan) -> Plan:
    """The same messages the other way, for one array. Each peer's answer gets its own slot."""
    assert plan.routine not in GATHERS and not plan.has_fancy_keys
    ((source, target, itemsize),), sent = plan.moves, plan.sends.packed
    return plan._replace(
        kept=tuple((wanted, held) for held, wanted in plan.kept),
        sends=plan.receives,
        receives=pack(plan.sends.list_pieces(), (), sent.unit, sent.group_size, apart=True),
        moves=((target, source, itemsize),),
    )


def _crossed_by_any(moves: Iterable[Move]) -> tuple[int, ...]:
    crossed: set[int] = set()
    for source, target, _ in moves:
        axes = choose_pattern(source, target).mesh_axes
        crossed.update(range(target.grid.ndim) if axes and source.grid is not target.grid else axes)
    return tuple(sorted(crossed))


def _shifted(piece: Piece, offset: Shape, block: Region | None = None) -> Piece:
    """A piece of a window as one of the whole array and, if given, of its `block`."""
    region = _moved_by(piece.region, offset)
    key = piece.key if block is None else key_within(region, block)
    return piece._replace(region=region, key=key)


def _moved_by(region: Region, offset: Shape) -> Region:
    return tuple((a + shift, b + shift) for (a, b), shift in zip(region, offset, strict=False))


def _own_region(tiling: Tiling, grid: Grid, rank: int) -> Region:
    return next(iter(tiling.regions(rank_map(grid, tiling.grid)[rank])), ())


class _Overlaps:
    """The overlaps of one rank's source boxes with all target boxes, and the other way round."""

    def __init__(self, move: Move, grid: Grid, rank: int, mesh_axes: Sequence[int]) -> None:
        self.source, self.target, self.itemsize = source, target, _ = move
        self.grid, self.rank, self.mesh_axes = grid, rank, mesh_axes
        self.held = source.regions(rank_map(grid, source.grid)[rank])
        self.wanted = target.regions(rank_map(grid, target.grid)[rank])
        self.replica = self._replica_of(rank)

    def kept(self) -> Iterator[tuple[Piece, Piece]]:
        own = self._peers(self.rank)
        pairs = itertools.product(enumerate(self.held), enumerate(self.wanted))
        for (i, held), (j, wanted) in pairs:
            if (both := intersection(held, wanted)) is not None:
                piece = Piece(own, both, i, key_within(both, held), shape_of(both), self.itemsize)
                yield piece, piece._replace(block=j, key=key_within(both, wanted))

    def sends(self) -> Iterator[Piece]:
        return (piece for pieces in self.sent_columns() for piece in pieces.each())

    def receives(self) -> Iterator[Piece]:
        return (piece for pieces in self.received_columns() for piece in pieces.each())

    def sent_columns(self) -> list[Pieces]:
        return list(self._pieces(self.held, self.target, False))

    def received_columns(self, with_own: bool = False) -> list[Pieces]:
        return list(self._pieces(self.wanted, self.source, with_own))

    def _pieces(
        self, blocks: Sequence[Region], other: Geometry, with_own: bool
    ) -> Iterator[Pieces]:
        for index, block in enumerate(blocks):
            if not size_of(block):
                continue
            spans, holders = other.cover(block)
            ranks = renumbered(other.grid, self.grid, holders)
            is_peer = (ranks != self.rank) | with_own
            for theirs, own in zip(self._replica_of(ranks), self.replica, strict=True):
                is_peer &= theirs == own
            if (boxes := is_peer.nonzero()[0]).size:
                corner = np.array([index, *(start for start, _ in block)])[:, None].repeat(
                    len(boxes), 1
                )
                peers = self._peers(ranks[is_peer])
                yield Pieces(peers, corner[0], spans[..., boxes], corner[1:], self.itemsize)

    def _replica_of(self, ranks: Any) -> list[Any]:
        """Of the source's replicas, each serves the ranks at its own coordinates."""
        if not self.source.replica_axes:
            return []
        coords = coords_of(self.source.grid, renumbered(self.grid, self.source.grid, ranks))
        return [coords[axis] for axis in self.source.replica_axes]

    def _peers(self, ranks: Any) -> Any:
        """Their numbers along the mesh axes that messages cross."""
        return position_of(self.grid, coords_of(self.grid, ranks), self.mesh_axes)
