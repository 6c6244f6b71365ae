"""Packing for a rank that has a piece for each of very many peers.

The pieces are the columns of arrays, and no line of Python runs once for each.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..region import Region
from .packing import Band, Messages, Packing, Piece, Slots, Table, many, pack, runs_in_place

FEW_PIECES = 8
"""Up to so many are packed, and copied, one by one."""


class Pieces(NamedTuple):
    peers: Table
    blocks: Table
    spans: Table
    """By axis, start or stop, and piece."""
    origins: Table
    """Of their blocks, by axis and piece."""
    itemsize: int

    def taken(self, chosen: Any) -> "Pieces":
        peers, blocks, spans, origins = (column[..., chosen] for column in self[:4])
        return Pieces(peers, blocks, spans, origins, self.itemsize)

    @property
    def shapes(self) -> Table:
        return self.spans[:, 1] - self.spans[:, 0]

    @property
    def regions(self) -> Table:
        return self.spans.reshape(2 * len(self.spans), len(self.peers))

    def each(self) -> Iterator[Piece]:
        regions = _by_piece(*(_by_piece(*axis) for axis in self.spans.tolist()))
        slices = (map(slice, *axis) for axis in (self.spans - self.origins[:, None]).tolist())
        keys, shapes = _by_piece(*slices, itertools.repeat(...)), _by_piece(*self.shapes.tolist())
        peers, blocks = self.peers.tolist(), self.blocks.tolist()
        return many(Piece, peers, regions, blocks, keys, shapes, itertools.repeat(self.itemsize))


def _by_piece(*axes: Iterable[Any]) -> Iterable[tuple[Any, ...]]:
    return zip(*axes, strict=False) if axes else itertools.repeat(())


def pack_columns(
    parts: Sequence[Pieces], blocks: Sequence[Region], unit: int, group_size: int
) -> Packing:
    """What `pack` gives, in bands. The other end of a message may well use `pack` itself."""
    if sum(len(part.peers) for part in parts) <= FEW_PIECES:
        return pack((piece for part in parts for piece in part.each()), blocks, unit, group_size)
    pieces = _in_order(parts)
    is_first, originals = np.diff(pieces.peers, prepend=-1) > 0, _first_of_equals(pieces.regions)
    is_stored, sizes = originals == np.arange(len(originals)), pieces.shapes.prod(0)
    if not (is_first.all() or is_stored.all()):  # peers that share several pieces
        return pack(pieces.each(), blocks, unit, group_size)

    firsts, message = np.flatnonzero(is_first), is_first.cumsum() - 1
    counts = -(-np.add.reduceat(sizes, firsts) * pieces.itemsize // unit)
    stops = (counts * is_stored[firsts]).cumsum()
    offsets = stops[message[originals[firsts]]] - counts
    packed = Messages(np.array([pieces.peers[firsts], offsets, counts]), unit, group_size)
    before = (sizes.cumsum() - sizes) * pieces.itemsize
    starts = offsets[message] * unit + before - before[firsts[message]]

    in_place, block = None, int(pieces.blocks[0])
    if is_first.all() and len(parts) == 1:
        in_place = runs_in_place(packed, pieces.spans, sizes, blocks[block], pieces.itemsize)
    stored = pieces.taken(is_stored), starts[is_stored]
    size, bands = int(stops[-1]) * unit, _bands(*stored)
    return Packing(size, packed, in_place, block, bands, lambda: _slots(*stored), pieces.each)


def _in_order(parts: Sequence[Pieces]) -> Pieces:
    peers, blocks, spans, origins = (np.concatenate([p[n] for p in parts], -1) for n in range(4))
    pieces = Pieces(peers, blocks, spans, origins, parts[0].itemsize)
    return pieces.taken(np.lexsort((*pieces.regions[::-1], peers)))


def _first_of_equals(columns: Table) -> Table:
    order = np.lexsort((*columns, np.zeros(columns.shape[1], bool)))
    is_new = np.append(True, np.diff(columns[:, order]).any(0))
    firsts = np.empty_like(order)
    firsts[order] = order[np.flatnonzero(is_new)[is_new.cumsum() - 1]]
    return firsts


def _slots(pieces: Pieces, starts: Table) -> Slots:
    stops = starts + pieces.shapes.prod(0) * pieces.itemsize
    return tuple(zip(pieces.each(), map(slice, starts.tolist(), stops.tolist()), strict=True))


def _bands(pieces: Pieces, starts: Table) -> tuple[Band, ...]:
    """Among the pieces of one block and shape, each run in which they move by the same steps."""
    kinds = np.array([pieces.blocks, *pieces.shapes])
    order = np.lexsort(kinds)
    kinds, places = kinds[:, order], np.array([*pieces.spans[:, 0], starts])[:, order]
    steps = np.diff(places, append=places[:, -1:])
    is_new = np.append(True, np.diff(kinds).any(0))
    is_new[2:] |= np.diff(steps[:, :-1]).any(0)
    counts = np.diff(np.flatnonzero(is_new), append=len(order))
    is_new |= (counts < FEW_PIECES).repeat(counts)
    heads = np.flatnonzero(is_new)
    slots = _slots(pieces.taken(order[heads]), starts[order[heads]])
    rows = zip(
        slots, np.diff(heads, append=len(order)).tolist(), steps[:, heads].T.tolist(), strict=True
    )
    return tuple(Band(*slot, count, tuple(step[:-1]), step[-1]) for slot, count, step in rows)
