"""The route primitive: send indices to the ranks that hold them, then values one way or the other.

It works in rounds, so that its memory is bounded whatever the indices are.
"""

import functools
import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..array.share import TiledShare
from ..comm.channel import Channel
from ..comm.mesh import channel_along
from ..comm.predicting import predict
from ..devices import Block, Device
from ..devices.base import Indices
from ..diagnostics.recording import Load, dry_runs
from ..layout.caching import cached, charge
from ..layout.grid import Grid, group_size, position_of
from ..layout.plans.forecast import sizes_by_rank
from ..layout.plans.packing import Table
from ..layout.region import Span, ravelled, unravelled
from ..layout.split import Split
from ..layout.tiling import Tiling
from ..rules.routing import Lookup, index_tiling, key_itemsize
from .swap import runs, swap_rows

MESSAGE_ELEMENTS = 64
"""In a large job a round grows, so that its average message is no shorter than this."""
ROUNDS = 16
"""Beyond so many, rounds grow up to fourfold, since each makes the ranks wait for each other."""
INBOX_ROUNDS = 2
"""A rank takes in at most so many times what one rank sends in a round."""
_FEW_RUNS = 3
"""Dividing once for each run of equal blocks beats a binary search up to here."""


class Directory:
    """Finds the ranks that hold indices. `ranks` has one for each occupied block of `split`."""

    def __init__(self, split: Split, ranks: Sequence[int], group_size: int, device: Device) -> None:
        self._device, self._runs = device, []
        starts, stops = split.starts[split.occupied], split.stops[split.occupied]
        first = 0
        for size, run in itertools.groupby((stops - starts)[:-1].tolist()):
            self._runs.append((int(starts[first]), size, count := len(list(run))))
            first += count
        self._stops = device.from_host(stops)
        # A narrow dtype sorts fastest.
        self._ranks = device.from_host(np.array(ranks, np.min_scalar_type(group_size)))

    def ranks_of(self, indices: Block) -> Block:
        if 0 < len(self._runs) <= _FEW_RUNS:
            blocks = self._blocks_passed(indices, *self._runs[0])
            for run in self._runs[1:]:
                blocks += self._blocks_passed(indices, *run)
        else:
            blocks = self._device.xp.searchsorted(self._stops, indices, side="right")
        return self._device.take(self._ranks, (blocks,))

    def _blocks_passed(self, indices: Block, start: int, size: int, count: int) -> Block:
        """How many of `count` blocks of `size`, from `start` on, end before each index."""
        xp = self._device.xp
        passed = (xp.maximum(indices - start, 0) if start else indices) // size
        return xp.minimum(passed, count, out=passed)


class Delivery(NamedTuple):
    """Some of this rank's entries on their way out, and other ranks' on their way in."""

    entries: Block
    """The numbers of the outgoing ones, by owner."""
    outgoing: Table
    incoming: Table
    """The run of entries for, and from, each rank."""
    places: Indices
    """Where the incoming ones are in this rank's block, in their senders' order."""


class _Group(NamedTuple):
    """The ranks that divide the searched axes of a table among them."""

    mesh_axes: tuple[int, ...]
    size: int
    rank: int
    steps: dict[int, list[int]]
    """For each such axis, what holding each of its occupied blocks adds to a rank's number."""
    senders: list[int]
    """The ranks in the order of their entries, if one split axis gives them one."""


class Router:
    """Takes this rank's entries of a lookup to the ranks that hold them in `table`.

    `entries` is their tiling. `indices` has a vector for each indexed axis, in their C order.
    """

    def __init__(
        self, lookup: Lookup, table: TiledShare, entries: Tiling, indices: Indices
    ) -> None:
        self.lookup, self.table, self.entries, self.indices = lookup, table, entries, indices
        self.device, self.listed = table.device, index_tiling(entries, lookup)
        self.group = _group_of(lookup, table.tiling, self.listed)
        self.row_shape = table.tiling.local_shape[len(indices) :]
        row_size, least = max(math.prod(self.row_shape), 1), self.device.chunk_size
        most = 4 * least if len(indices) == 1 else least  # each index has its own temporaries
        chunk = min(max(self.listed.largest * row_size // ROUNDS, least), most)
        self.round_size = max(max(chunk, MESSAGE_ELEMENTS * self.group.size) // row_size, 1)
        most_incoming = min(self.listed.largest, self.round_size) * self.group.size
        self._can_overflow = most_incoming > INBOX_ROUNDS * self.round_size
        self.is_one_delivery = self.listed.largest <= self.round_size and not self._can_overflow

    @functools.cached_property
    def channel(self) -> Channel:
        return channel_along(self.table.tiling.grid, self.group.mesh_axes)

    def in_own_block(self) -> Iterator[tuple[slice, Indices]]:
        """No routing: in chunks, the entries and their places relative to this rank's block."""
        device, tiling = self.device, self.table.tiling
        if tiling.region is None or not self.table.block.size:
            return
        for part in device.chunks((self.indices[0].size, *self.row_shape)):
            axes = zip(self.indices, tiling.shape, tiling.region, strict=False)
            places = (device.wrapped_indices(i[part], n) - start for i, n, (start, _) in axes)
            yield part, tuple(places)

    def deliveries(self, itemsize: int, in_turn: bool = False) -> Iterator[Delivery]:
        """Collective at each step. With `in_turn`, one rank sends at a time.

        Without values there are none. The calls are predicted instead, for a caller that moves
        `itemsize` bytes for each element.
        """
        if not self.entries.size:
            return
        if not self.device.has_values:
            self._predict(itemsize, in_turn)
        elif 0 not in self.row_shape:  # which is the same in the whole group
            directories = {
                axis: Directory(self.table.tiling.splits[axis], steps, self.group.size, self.device)
                for axis, steps in self.group.steps.items()
            }
            for start, stop in self._schedule(in_turn):
                yield from self._round(start, stop, directories)

    def to_owners(self, delivery: Delivery, rows: Block) -> Block:
        """Send a row for each outgoing entry, and get one for each incoming."""
        return swap_rows(self.channel, self.device, rows, delivery.outgoing, delivery.incoming)

    def from_owners(self, delivery: Delivery, rows: Block) -> Block:
        return swap_rows(self.channel, self.device, rows, delivery.incoming, delivery.outgoing)

    def _schedule(self, in_turn: bool) -> Iterator[Span]:
        """This rank's entries in each round."""
        for sender in self.group.senders if in_turn else [self.group.rank]:
            for start in range(0, self.listed.largest, self.round_size):
                yield start, start + self.round_size * (sender == self.group.rank)

    def _round(
        self, start: int, stop: int, directories: dict[int, Directory]
    ) -> Iterator[Delivery]:
        device, shape = self.device, self.table.tiling.shape
        indices = list(map(device.wrapped_indices, [i[start:stop] for i in self.indices], shape))
        steps = (directory.ranks_of(indices[axis]) for axis, directory in directories.items())
        order, sent = device.grouped(functools.reduce(operator.add, steps), self.group.size)
        received = self.channel.swap_counts(sent)
        keys = ravelled(indices, shape).astype(f"i{key_itemsize(self.lookup)}", copy=False)
        parts = 1
        if self._can_overflow:  # as when all indices point at one rank
            fullest = self.channel.largest(sum(received))
            parts = math.ceil(fullest / (INBOX_ROUNDS * self.round_size))
        for part in range(parts):
            chosen = order if parts == 1 else _part_of(device.xp, order, sent, part, parts)
            outgoing = runs(_counts_in(sent, part, parts))
            incoming = runs(_counts_in(received, part, parts), self.group.senders)
            arrived = swap_rows(
                self.channel, device, device.take(keys, (chosen,)), outgoing, incoming
            )
            yield Delivery(chosen + start, outgoing, incoming, self._places(arrived))

    def _places(self, keys: Block) -> Indices:
        region = self.table.tiling.region
        assert region is not None
        shape = self.table.tiling.shape[: len(self.indices)]
        indices = unravelled(keys.astype(np.intp, copy=False), shape, self.device.xp.divmod)
        return tuple([index - start for index, (start, _) in zip(indices, region, strict=False)])

    def _predict(self, itemsize: int, in_turn: bool) -> None:
        """Without values there are no counts for an `Exchange`, so assume uniform indices."""
        size, row_bytes = self.group.size, math.prod(self.row_shape) * itemsize
        log = functools.partial(predict, self.device, self.table.tiling.grid)
        for start, stop in self._schedule(in_turn) if dry_runs else ():
            log("Alltoall", 8 * (size - 1))
            if self._can_overflow:
                log("Allreduce", 8)
            for nbytes in filter(None, (key_itemsize(self.lookup), row_bytes)):
                own = len(range(self.listed.local_size)[start:stop]) * (size - 1) // size
                load = functools.partial(self._load, start, nbytes, size if in_turn else 1)
                log("Alltoallv", own * nbytes, load)

    def _load(self, start: int, nbytes: int, turns: int) -> Load:
        entries = np.clip(sizes_by_rank(self.listed) - start, 0, self.round_size)
        sent = entries * (self.group.size - 1) // self.group.size * nbytes // turns
        return Load(sent, 2 * entries * nbytes, True)


@cached
def _group_of(lookup: Lookup, table: Tiling, listed: Tiling) -> _Group:
    grid, mesh_axes = table.grid, tuple(sorted(table.mesh_axes_of(lookup.searched)))
    size, first = group_size(grid, mesh_axes), []
    for split in listed.splits:
        if mesh_axes and tuple(sorted(split.mesh_axes)) == mesh_axes:
            first = _rank_steps(grid, split, mesh_axes)
    divided = [axis for axis in lookup.searched if table.splits[axis].mesh_axes]
    steps = {axis: _rank_steps(grid, table.splits[axis], mesh_axes) for axis in divided}
    charge(40 * size * (1 + len(steps)))
    senders = first + sorted(set(range(size)) - set(first))
    return _Group(mesh_axes, size, position_of(grid, grid._coords, mesh_axes), steps, senders)


def _rank_steps(grid: Grid, split: Split, mesh_axes: tuple[int, ...]) -> list[int]:
    """What holding each occupied block of `split` adds to a rank's number along `mesh_axes`."""
    coords = np.zeros((grid.ndim, split.occupancy), np.intp)
    lengths = [grid.shape[axis] for axis in split.mesh_axes]
    coords[list(split.mesh_axes)] = np.unravel_index(split.occupied, lengths)
    return np.asarray(position_of(grid, tuple(coords), mesh_axes)).tolist()


def _counts_in(counts: Sequence[int], part: int, parts: int) -> list[int]:
    return [n * (part + 1) // parts - n * part // parts for n in counts]


def _part_of(xp: Any, order: Block, counts: Sequence[int], part: int, parts: int) -> Block:
    """The same fraction of each owner's entries."""
    cuts = [
        (at + n * part // parts, at + n * (part + 1) // parts) for _, at, n in runs(counts).tolist()
    ]
    return xp.concatenate([order[:0], *(order[a:b] for a, b in cuts if a < b)])
