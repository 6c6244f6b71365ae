"""The route primitive: send indices to the ranks that hold them, then values one way or the other.

It works in rounds, so that its memory is bounded whatever the indices are.
"""

import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..array.share import TiledShare
from ..comm.channel import Channel
from ..comm.mesh import channel_along
from ..comm.predicting import predict
from ..devices import Block
from ..devices.base import Indices
from ..diagnostics.recording import Load, dry_runs
from ..layout.grid import group_size, position_of
from ..layout.plans.forecast import sizes_by_rank
from ..layout.plans.traffic import Routine
from ..layout.region import Span, ravelled, unravelled
from ..layout.split import Split
from ..layout.tiling import Tiling
from ..rules.routing import Lookup, index_tiling, key_itemsize
from .directory import Directory
from .swap import runs, swap_rows

MESSAGE_ELEMENTS = 64
"""In a large job a round grows, so that its average message is no shorter than this."""
ROUNDS = 16
"""Beyond so many, rounds grow up to fourfold, since each makes the ranks wait for each other."""
INBOX_ROUNDS = 2
"""A rank takes in at most so many times what one rank sends in a round."""


class Delivery(NamedTuple):
    """Some of this rank's entries on their way out, and other ranks' on their way in."""

    entries: Block
    """The numbers of the outgoing ones, by owner."""
    sent: list[int]
    received: list[int]
    """How many for and from each rank."""
    places: Indices
    """Where the incoming ones are in this rank's block, in their senders' order."""


class Router:
    """Routes the entries of a lookup among the ranks that divide the searched axes of `table`.

    Those ranks all have rows of one shape. If it is empty, they need not call.
    """

    def __init__(
        self, lookup: Lookup, table: TiledShare, entries: Tiling, indices: Indices
    ) -> None:
        self.lookup, self.table, self.indices = lookup, table, indices
        self.device, self.listed = table.device, index_tiling(entries, lookup)
        self.mesh_axes = tuple(sorted(table.tiling.mesh_axes_of(lookup.searched)))
        self.grid = grid = table.tiling.grid
        self.size = group_size(grid, self.mesh_axes)
        self.rank = position_of(grid, grid._coords, self.mesh_axes)
        self.row_shape = table.tiling.local_shape[len(indices) :]
        row_size, least = max(math.prod(self.row_shape), 1), self.device.chunk_size
        most = 4 * least if len(indices) == 1 else least  # each index has its own temporaries
        chunk = min(max(self.listed.largest * row_size // ROUNDS, least), most)
        self.round_size = max(max(chunk, MESSAGE_ELEMENTS * self.size) // row_size, 1)
        self.senders = self._senders_in_order()
        self._directories = {
            axis: Directory(split, self._rank_steps(split), self.size, self.device)
            for axis in lookup.searched
            if (split := table.tiling.splits[axis]).mesh_axes
        }

    @functools.cached_property
    def channel(self) -> Channel:
        return channel_along(self.grid, self.mesh_axes)

    @property
    def is_one_delivery(self) -> bool:
        return self.listed.largest <= self.round_size and not self._can_overflow

    @property
    def _can_overflow(self) -> bool:
        most = min(self.listed.largest, self.round_size) * self.size
        return most > INBOX_ROUNDS * self.round_size

    def deliveries(self, one_sender_at_a_time: bool = False) -> Iterator[Delivery]:
        """Collective at each step."""
        for start, stop in self._schedule(one_sender_at_a_time):
            yield from self._round([index[start:stop] for index in self.indices], start)

    def to_owners(self, delivery: Delivery, rows: Block) -> Block:
        """Send a row for each outgoing entry, and get one for each incoming."""
        return swap_rows(
            self.channel,
            self.device,
            rows,
            runs(delivery.sent),
            runs(delivery.received, self.senders),
        )

    def from_owners(self, delivery: Delivery, rows: Block) -> Block:
        return swap_rows(
            self.channel,
            self.device,
            rows,
            runs(delivery.received, self.senders),
            runs(delivery.sent),
        )

    def pretend(self, itemsize: int, one_sender_at_a_time: bool) -> None:
        """Log the calls for indices that point at all ranks alike."""
        size, row_bytes = self.size, math.prod(self.row_shape) * itemsize
        foresee = functools.partial(predict, self.device, self.grid)
        turns = size if one_sender_at_a_time else 1
        for start, stop in self._schedule(one_sender_at_a_time) if dry_runs else ():
            foresee("Alltoall", 8 * (size - 1))
            if self._can_overflow:
                foresee("Allreduce", 8)
            for nbytes in filter(None, (key_itemsize(self.lookup), row_bytes)):
                own = len(range(self.listed.local_size)[start:stop]) * (size - 1) // size
                load = functools.partial(self._load, start, nbytes, turns)
                foresee(Routine.ALLTOALLV.value, own * nbytes, load)

    def _load(self, start: int, nbytes: int, turns: int) -> Load:
        entries = np.clip(sizes_by_rank(self.listed) - start, 0, self.round_size)
        return Load(
            entries * (self.size - 1) // self.size * nbytes // turns, 2 * entries * nbytes, True
        )

    def _schedule(self, one_sender_at_a_time: bool) -> Iterator[Span]:
        """This rank's entries in each round."""
        for sender in self.senders if one_sender_at_a_time else [self.rank]:
            for start in range(0, self.listed.largest, self.round_size):
                yield start, start + self.round_size * (sender == self.rank)

    def _round(self, indices: Sequence[Block], start: int) -> Iterator[Delivery]:
        xp, size = self.device.xp, self.size
        indices = list(map(self.device.wrapped_indices, indices, self.table.tiling.shape))
        order, sent = self.device.grouped(self._owners(indices), size)
        received = self.channel.swap_counts(sent)
        keys = self._keys(indices)
        parts = 1
        if self._can_overflow:  # as when all indices point at one rank
            parts = math.ceil(
                self.channel.largest(sum(received)) / (INBOX_ROUNDS * self.round_size)
            )
        for part in range(parts):
            chosen = order if parts == 1 else _part_of(xp, order, sent, part, parts)
            counts = [
                [n * (part + 1) // parts - n * part // parts for n in c] for c in (sent, received)
            ]
            delivery = Delivery(chosen + start, counts[0], counts[1], ())
            arrived = self.to_owners(delivery, self.device.take(keys, (chosen,)))
            yield delivery._replace(places=self._places(arrived))

    def _owners(self, indices: Sequence[Block]) -> Block:
        steps = (found.ranks_of(indices[axis]) for axis, found in self._directories.items())
        return functools.reduce(operator.add, steps)

    def _rank_steps(self, split: Split) -> list[int]:
        """What holding each occupied block of `split` adds to a rank's number in the channel."""
        grid = self.table.tiling.grid
        coords = np.zeros((grid.ndim, len(split.occupied)), np.intp)
        lengths = [grid.shape[axis] for axis in split.mesh_axes]
        coords[list(split.mesh_axes)] = np.unravel_index(np.array(split.occupied, np.intp), lengths)
        numbers: Any = position_of(grid, tuple(coords), self.mesh_axes)
        return numbers.tolist()

    def _senders_in_order(self) -> list[int]:
        """The channel's ranks in the order of their entries, if one split axis gives them one."""
        for split in self.listed.splits:
            if tuple(sorted(split.mesh_axes)) == self.mesh_axes:
                occupied = self._rank_steps(split)
                return occupied + sorted(set(range(self.size)) - set(occupied))
        return list(range(self.size))

    def _keys(self, indices: Sequence[Block]) -> Block:
        keys = ravelled(indices, self.table.tiling.shape)
        return keys.astype(f"i{key_itemsize(self.lookup)}", copy=False)

    def _places(self, keys: Block) -> Indices:
        region = self.table.tiling.region
        assert region is not None
        shape = self.table.tiling.shape[: len(self.indices)]
        indices = unravelled(keys.astype(np.intp, copy=False), shape, self.device.xp.divmod)
        return tuple(index - start for index, (start, _) in zip(indices, region, strict=False))


def _part_of(xp: Any, order: Block, counts: Sequence[int], part: int, parts: int) -> Block:
    """The same fraction of each owner's entries."""
    cuts = [(at + n * part // parts, at + n * (part + 1) // parts) for _, at, n in runs(counts)]
    return xp.concatenate([order[:0], *(order[a:b] for a, b in cuts if a < b)])
