"""Where the messages of one rank lie in a flat buffer."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..region import Key, Region, Shape, flat_hull

MAX_COUNT = 2**31 - 1
"""MPI libraries without large-count support take counts and offsets as C ints."""
ALIGNMENT = 16
"""Enough for any dtype."""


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


class Message(NamedTuple):
    peer: int
    offset: int
    count: int  # type: ignore[assignment]


@dataclass(eq=False)
class Messages:
    """At most one message for each of `group_size` peers, measured in units of `unit` bytes."""

    items: tuple[Message, ...]
    unit: int
    group_size: int

    @cached_property
    def vectors(self) -> tuple[list[int], list[int]]:
        """The counts and the offsets of all peers, as MPI's vector collectives take them."""
        counts, offsets = [0] * self.group_size, [0] * self.group_size
        for peer, offset, count in self.items:
            counts[peer], offsets[peer] = count, offset
        return counts, offsets

    @cached_property
    def nbytes(self) -> int:
        return sum(message.count for message in self.items) * self.unit

    @cached_property
    def each(self) -> tuple[tuple[int, slice, int], ...]:
        """The peer, the bytes in the buffer, and the count of each message."""
        return tuple((m.peer, self.bytes_at(m.offset, m.count), m.count) for m in self.items)

    def bytes_of(self, peer: int) -> slice | None:
        return next((where for other, where, _ in self.each if other == peer), None)

    def bytes_at(self, offset: int, count: int) -> slice:
        return slice(offset * self.unit, (offset + count) * self.unit)


class Packing(NamedTuple):
    """The sends, or the receives, of one rank."""

    slots: tuple[tuple[Piece, slice], ...]
    """Each piece with its bytes in a packed buffer."""
    buffer_size: int
    packed: Messages
    in_place: Messages | None
    """The same messages within `block`, taken as C-contiguous, if each is one run of it."""
    block: int = 0
    pieces: Sequence[Piece] = ()
    """The pieces of all peers. `slots` lists only once those that several peers get."""


def bytes_sent(sends: Messages, receives: Messages, own: int) -> int:
    """The bytes that the rank `own` sends. In a gather, its own receive slot goes to all others."""
    shared = sum(count for peer, _, count in receives.items if peer == own)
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
    runs = _runs(pieces, blocks, unit) if len(pieces) == len(messages) else None
    in_place = None if runs is None else Messages(runs, unit, peers)
    packed, block = Messages(tuple(messages), unit, peers), pieces[0].block if pieces else 0
    return Packing(tuple(slots), end, packed, in_place, block, pieces)


def _alignment(piece: Piece) -> int:
    return math.gcd(piece.itemsize, ALIGNMENT)


def _runs(pieces: list[Piece], blocks: Sequence[Region], unit: int) -> tuple[Message, ...] | None:
    """The messages within the block, if the pieces are all runs of one."""
    if not blocks or len({piece.block for piece in pieces}) != 1:
        return None
    runs = []
    for piece in pieces:
        start, stop = flat_hull(piece.region, blocks[piece.block])
        offset, nbytes = start * piece.itemsize, (stop - start) * piece.itemsize
        if stop - start != math.prod(piece.shape) or offset % unit or nbytes % unit:
            return None
        runs.append(Message(piece.peer, offset // unit, nbytes // unit))
    return tuple(runs)
