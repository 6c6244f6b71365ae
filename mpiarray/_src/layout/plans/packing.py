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
_BYTES_PER_PIECE, _BYTES_PER_MESSAGE, _BYTES_PER_PEER = 1000, 150, 16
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


class Band(NamedTuple):
    """A piece and its bytes in a buffer, repeated at even distances: one strided copy for many."""

    piece: Piece
    where: slice
    count: int = 1  # type: ignore[assignment]
    steps: Shape = ()
    """From one piece to the next in the block, along each axis."""
    stride: int = 0
    """The same in the buffer, in bytes."""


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

    def start_of(self, peer: int) -> int:
        """Where its message is in the buffer, in bytes."""
        return int(self.table[1, self.table[0].searchsorted(peer)]) * self.unit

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
    bands: tuple[Band, ...] = ()
    """The `slots`, in as few copies as may be."""
    list_slots: Callable[[], Slots] = tuple
    list_pieces: Callable[[], Iterable[Piece]] = tuple
    """The pieces of all peers. `slots` lists only once those that several peers get."""

    def __post_init__(self) -> None:
        peers, messages = self.packed.group_size, self.packed.table.shape[1]
        if self.bands:
            charge(_BYTES_PER_PIECE * len(self.bands) + _BYTES_PER_MESSAGE * messages)
            charge(_BYTES_PER_PEER * peers)

    @cached_property
    def slots(self) -> Slots:
        """Each piece with its bytes in a packed buffer."""
        charge(_BYTES_PER_PIECE * len(slots := self.list_slots()))
        return slots

    @cached_property
    def single_bands(self) -> tuple[Band, ...]:
        return tuple(itertools.starmap(Band, self.slots))

    @cached_property
    def buffered(self) -> "Packing":
        """For blocks in which MPI cannot work."""
        return replace(self, in_place=None)


def bytes_sent(sends: Messages, receives: Messages, own: int) -> int:
    """The bytes that the rank `own` sends. In a gather, its own receive slot goes to all others."""
    peers, _, counts = receives.table
    shared = int(counts[peers == own].sum())
    return sends.nbytes + shared * receives.unit * (receives.group_size - 1)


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
        in_place = runs_in_place(packed, spans.transpose(1, 2, 0), sizes, blocks[block], itemsize)
    bands = tuple(itertools.starmap(Band, slots))
    return Packing(end, packed, in_place, block, bands, lambda: tuple(slots), lambda: pieces)


def _alignment(piece: Piece) -> int:
    return math.gcd(piece.itemsize, ALIGNMENT)


def runs_in_place(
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
