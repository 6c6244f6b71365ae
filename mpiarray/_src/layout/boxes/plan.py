"""One rank's part in a transfer between two box tilings on one grid."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..caching import cached
from ..plans.packing import Packing, Piece, choose_unit, pack
from ..plans.traffic import Routine
from ..plans.transfer import Plan
from .hyperslab import common, key_of
from .tiling import BoxTiling, Column, Part, shared_sizes


@cached
def plan_parts(
    source: BoxTiling, target: BoxTiling, itemsize: int, rank: int, routine: Routine
) -> Plan:
    """The plan of `rank` for copying `source` to `target` by `routine`, or locally if all can."""
    grid, replicas = source.grid, replicas_of(source)
    in_replica = replicas == replicas[rank]
    held, wanted = source.parts(rank), target.parts(rank)
    kept, sends = [], []
    for peer, block, row in _overlaps(held, target, in_replica):
        piece = _piece(peer, block, held[block], target.part(row), itemsize)
        if peer == rank:
            into = row - target.rows_of(rank).start
            kept.append((piece, _piece(rank, into, wanted[into], held[block], itemsize)))
        else:
            sends.append(piece)
    in_replica[rank] = False
    receives = [
        _piece(peer, block, wanted[block], source.part(row), itemsize)
        for peer, block, row in _overlaps(wanted, source, in_replica)
    ]
    unit = choose_unit(_largest_buffer(source, target) * itemsize, grid.size)

    def packed(pieces: list[Piece], parts: Sequence[Part], box_tiling: BoxTiling) -> Packing:
        blocks = [] if box_tiling.repeats else [tuple(c.span for c in part) for part in parts]
        return pack(pieces, blocks, unit, grid.size)

    return Plan(
        Routine.LOCAL if _needs_no_message(source, target, replicas) else routine,
        grid,
        tuple(range(grid.ndim)),
        tuple(kept),
        packed(sends, held, source),
        packed(receives, wanted, target),
        ((source, target, itemsize),),
        has_fancy_keys=source.repeats or target.repeats,
    )


def replicas_of(source: BoxTiling) -> Column:
    """For each rank, the number of the replica that it holds a part of."""
    return np.array(source.replicas or (0,) * source.grid.size)


def _needs_no_message(source: BoxTiling, target: BoxTiling, replicas: Column) -> bool:
    """Whether each rank that wants anything holds the whole of its replica."""
    holders, takers = np.unique(source.table.ranks), target.table.ranks
    if source.replicas is None and source.grid.size > 1:
        return not source.size
    is_one_per_replica = len(np.unique(replicas[holders])) == len(holders)
    return is_one_per_replica and bool(np.isin(takers, holders).all())


def _largest_buffer(source: BoxTiling, target: BoxTiling) -> int:
    """A bound on the elements in any rank's buffer.

    Loose parts overlap, so a rank may send more to them than any block holds.
    """
    loose = (sum(end.sizes_by_rank.tolist()) for end in (source, target) if end.is_loose)
    return max(source.largest, target.largest, *loose)


def _overlaps(
    parts: Sequence[Part], other: BoxTiling, peers: Any
) -> Iterator[tuple[int, int, int]]:
    """For each overlap: the rank of the part of `other`, the index in `parts`, and its row."""
    for index, part in enumerate(parts):
        rows = other.rows_near(part)
        rows = rows[peers[other.table.ranks[rows]]]
        found = rows[shared_sizes(part, other.table.taken(rows)) > 0]
        for peer, row in zip(other.table.ranks[found].tolist(), found.tolist(), strict=True):
            yield peer, index, row


def _piece(peer: int, block: int, own: Part, other: Part, itemsize: int) -> Piece:
    """What `own` shares with `other`. Both ends give it one region, and sort a message by that."""
    axes = list(map(common, own, other))
    key: Any = key_of(own, other)
    hull, shape = tuple(axis.hull for axis in axes), tuple(axis.size for axis in axes)
    return Piece(peer, hull, block, key, shape, itemsize)
