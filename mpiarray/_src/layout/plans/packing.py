"""Where the messages of one rank lie in a flat buffer."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..caching import charge
from ..region import Key, Region, Shape, flat_hull

MAX_COUNT = 2**31 - 1
"""MPI libraries without large-count support take counts and offsets as C ints."""
ALIGNMENT = 16
"""Enough for any dtype."""
_BYTES_PER_PIECE, _BYTES_PER_MESSAGE, _BYTES_PER_PEER = 900, 200, 16
"""About what Python's objects take."""

Row = TypeVar("Row", bound=tuple[Any, ...])
Table = NDArray[np.int64]


def many(kind: type[Row], *columns: Iterable[Any]) -> Iterator[Row]:
    """Named tuples, at the speed of C. The shortest column ends them."""
    return map(tuple.__new__, itertools.repeat(kind), zip(*columns, strict=False))


class Piece(NamedTuple):
    """A box that travels as a whole, as one of its two ends sees it."""

    peer: int
    region: Region
    """Where it is in the whole array. A piece of a block-cyclic array has gaps in that."""
    block: int
    """Which of this rank's blocks it is part of."""
    key: Key
    shape: Shape
    itemsize: int


class Pieces(NamedTuple):
    """Pieces of one block, as columns: there may be one for each rank."""

    peers: Table
    boxes: Table
    """A number for each, which is the same for equal regions."""
    spans: Table
    """By axis, start or stop, and piece."""
    block: int
    stored: Region
    """The block's region."""
    itemsize: int

    def taken(self, rows: Table) -> "Pieces":
        return Pieces(self.peers[rows], self.boxes[rows], self.spans[..., rows], *self[3:])

    def each(self) -> Iterator[Piece]:
        def by_piece(*axes: Iterable[Any]) -> Iterable[tuple[Any, ...]]:
            return zip(*axes, strict=False) if axes else itertools.repeat(())

        origins = np.array([start for start, _ in self.stored], np.int64)[:, None, None]
        regions = by_piece(*(by_piece(*axis) for axis in self.spans.tolist()))
        slices = (map(slice, *axis) for axis in (self.spans - origins).tolist())
        keys = by_piece(*slices, itertools.repeat(...))
        shapes = by_piece(*(self.spans[:, 1] - self.spans[:, 0]).tolist())
        blocks, sizes = itertools.repeat(self.block), itertools.repeat(self.itemsize)
        return many(Piece, self.peers.tolist(), regions, blocks, keys, shapes, sizes)


class Message(NamedTuple):
    peer: int
    offset: int
    count: int  # type: ignore[assignment]


@dataclass(eq=False)
class Messages:
    """At most one message for each of `group_size` peers, measured in units of `unit` bytes."""

    table: Table
    """A row for each field of `Message`."""
    unit: int
    group_size: int

    @staticmethod
    def of(items: Sequence[Message], unit: int, group_size: int) -> "Messages":
        fields = np.fromiter(itertools.chain.from_iterable(items), np.int64, 3 * len(items))
        return Messages(fields.reshape(-1, 3).T, unit, group_size)

    @property
    def items(self) -> tuple[Message, ...]:
        return tuple(many(Message, *self.table.tolist()))

    @cached_property
    def vectors(self) -> tuple[list[int], list[int]]:
        """The counts and the offsets of all peers, as MPI's vector collectives take them."""
        vectors = np.zeros((2, self.group_size), np.int64)
        vectors[:, self.table[0]] = self.table[1:]
        offsets, counts = vectors.tolist()
        return counts, offsets

    @cached_property
    def nbytes(self) -> int:
        return int(self.table[2].sum()) * self.unit

    @cached_property
    def each(self) -> tuple[tuple[int, slice, int], ...]:
        """The peer, the bytes in the buffer, and the count of each message."""
        return tuple((m.peer, self.bytes_at(m.offset, m.count), m.count) for m in self.items)

    def bytes_at(self, offset: int, count: int) -> slice:
        return slice(offset * self.unit, (offset + count) * self.unit)


Slots = tuple[tuple[Piece, slice], ...]


@dataclass(eq=False)
class Packing:
    """The sends, or the receives, of one rank."""

    buffer_size: int
    packed: Messages
    in_place: Messages | None
    """The same messages within `block`, taken as C-contiguous, if each is one run of it."""
    block: int = 0
    list_slots: Callable[[], Slots] = tuple
    list_pieces: Callable[[], Iterable[Piece]] = tuple
    """The pieces of all peers. `slots` lists only once those that several peers get."""

    @cached_property
    def slots(self) -> Slots:
        """Each piece with its bytes in a packed buffer. Messages in place do not need them."""
        charge(_BYTES_PER_PIECE * len(slots := self.list_slots()))
        return slots

    @cached_property
    def buffered(self) -> "Packing":
        """For blocks in which MPI cannot work."""
        return replace(self, in_place=None)


def bytes_sent(sends: Messages, receives: Messages, own: int) -> int:
    """The bytes that the rank `own` sends. In a gather, its own receive slot goes to all others."""
    peers, _, counts = receives.table
    return sends.nbytes + int(counts[peers == own].sum()) * receives.unit * (
        receives.group_size - 1
    )


def choose_unit(nbytes: int, group_size: int) -> int:
    """The smallest power of two that, as a unit, measures a buffer of `nbytes` in a C int."""
    unit = 1
    while nbytes // unit + group_size > MAX_COUNT:  # padding adds under one unit per peer
        unit *= 2
    return unit


def pack(
    pieces: Iterable[Piece], blocks: Sequence[Region], unit: int, peers: int, apart: bool = False
) -> Packing:
    """Lay out `pieces` in an order that both ends find alone, and in which all are aligned.

    Peers that get the same regions share one copy, unless their values are to be kept `apart`.
    `blocks` are the regions of this rank's blocks, if MPI may work in those.
    """
    pieces = sorted(pieces, key=lambda piece: (piece.peer, -_alignment(piece), piece.region))
    slots, messages = [], []
    stored: dict[tuple[Region, ...], tuple[int, int]] = {}
    end = 0
    for peer, group in itertools.groupby(pieces, key=lambda piece: piece.peer):
        content = list(group)
        regions = tuple(piece.region for piece in content)
        if apart or regions not in stored:
            start = end = end + -end % _alignment(content[0])
            for piece in content:
                begin, end = end, end + math.prod(piece.shape) * piece.itemsize
                slots.append((piece, slice(begin, end)))
            end += -end % unit
            stored[regions] = start // unit, (end - start) // unit
        messages.append(Message(peer, *stored[regions]))
    packed, in_place, block = Messages.of(messages, unit, peers), None, 0
    if blocks and len(pieces) == len(messages) and len({piece.block for piece in pieces}) == 1:
        block, itemsize = pieces[0].block, pieces[0].itemsize
        spans = np.array([piece.region for piece in pieces], np.int64).reshape(len(pieces), -1, 2)
        sizes = np.array([math.prod(piece.shape) for piece in pieces])
        in_place = _runs(packed, spans.transpose(1, 2, 0), sizes, blocks[block], itemsize)
    _charge(packed)
    charge(_BYTES_PER_PIECE * len(pieces))
    return Packing(end, packed, in_place, block, lambda: tuple(slots), lambda: pieces)


def pack_columns(
    columns: Sequence[Pieces], blocks: Sequence[Region], unit: int, peers: int
) -> Packing:
    """`pack`. For one piece to each peer, no line of Python runs once for each."""
    if len(columns) != 1 or np.bincount(columns[0].peers).max() > 1:
        return pack((piece for pieces in columns for piece in pieces.each()), blocks, unit, peers)
    pieces = columns[0].taken(columns[0].peers.argsort(kind="stable"))
    sizes = (pieces.spans[:, 1] - pieces.spans[:, 0]).prod(0)
    nbytes, rows = sizes * pieces.itemsize, np.arange(len(sizes))
    firsts = np.empty(pieces.boxes.max() + 1, np.int64)
    firsts[pieces.boxes[::-1]] = rows[::-1]
    firsts, counts = firsts[pieces.boxes], -(-nbytes // unit)
    stored = np.flatnonzero(firsts == rows)
    stops = (counts * (firsts == rows)).cumsum()
    packed = Messages(np.array([pieces.peers, stops[firsts] - counts, counts]), unit, peers)
    starts, lengths = packed.table[1, stored] * unit, nbytes[stored]

    def list_slots() -> Slots:
        places = map(slice, starts.tolist(), (starts + lengths).tolist())
        return tuple(zip(pieces.taken(stored).each(), places, strict=True))

    in_place = _runs(packed, pieces.spans, sizes, pieces.stored, pieces.itemsize)
    packing = Packing(
        int(stops[-1]) * unit, packed, in_place, pieces.block, list_slots, pieces.each
    )
    _charge(packed)
    if in_place is None:  # then they are certain to be needed
        _ = packing.slots
    return packing


def _charge(messages: Messages) -> None:
    charge(_BYTES_PER_MESSAGE * messages.table.shape[1] + _BYTES_PER_PEER * messages.group_size)


def _alignment(piece: Piece) -> int:
    return math.gcd(piece.itemsize, ALIGNMENT)


def _runs(
    packed: Messages, spans: Any, sizes: Table, block: Region, itemsize: int
) -> Messages | None:
    """The messages within the block, if their pieces are all runs of it."""
    starts, stops = flat_hull(spans, block)
    table = np.empty_like(packed.table)
    table[0], table[1], table[2] = packed.table[0], starts * itemsize, sizes * itemsize
    if np.any(stops - starts != sizes) or (table[1:] % packed.unit).any():
        return None
    table[1:] //= packed.unit
    return Messages(table, packed.unit, packed.group_size)
