"""One exchange that brings each rank the parts of other ranks' blocks that its loops read.

Reads of one array that overlap, as a stencil's do, travel once. Each rank finds both its sends and
its receives from its own boxes, so planning takes no longer on a larger mesh.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..comm.channel import Pending
from ..comm.mesh import channel_along
from ..comm.predicting import predict
from ..compiler.indices import FIXED, Index, image, preimage
from ..devices import Block, Device
from ..diagnostics.recording import Load
from ..layout.grid import coords_of
from ..layout.plans.packing import ALIGNMENT, Packing, Piece, choose_unit, pack
from ..layout.plans.traffic import Routine, bounds, owns
from ..layout.region import Region, hull, intersection, shape_of, size_of
from ..layout.tiling import Tiling

SENT, RECEIVED = 0, 1
"""The numbers of the two buffers among the blocks of a pass."""

_NEIGHBOURS = Routine.NEIGHBOURS
_RANKS_PREDICTED = 64
_Needs = dict[tuple[int, int], list[Region]]
"""For a peer and an array, the regions that travel."""


class Footprint(NamedTuple):
    """What a box of some loops reads of an array. Both tilings are on one mesh."""

    array: int
    held: Tiling
    itemsize: int
    index: Index  # type: ignore[assignment]
    box: Region
    loops: Tiling

    def is_remote(self) -> bool:
        """Whether any rank reads what it does not hold."""
        spans = [
            (np.maximum(start, edges[0]), np.minimum(stop, edges[1]) - 1)
            for (start, stop), edges in zip(self.box, _all_bounds(self.loops), strict=True)
        ]
        is_busy, is_served = owns(self.loops), owns(self.held)
        for first, last in spans:
            is_busy = is_busy & (first <= last)
        held = _all_bounds(self.held)
        for (loop, start, step), (low, high) in zip(self.index, held, strict=True):
            for end in (0,) if loop == FIXED else spans[loop]:
                is_served = is_served & (low <= start + step * end) & (start + step * end < high)
        return bool((is_busy & ~is_served).any())

    def received_by(self, rank: int) -> Iterator[tuple[int, Region]]:
        for own in self.loops.regions(rank):
            if (box := intersection(own, self.box)) is not None:
                for peer, part in self.held.holders(image(self.index, box)):
                    taking = preimage(self.index, part, box)
                    if taking is not None and self._serves(peer, rank):
                        yield peer, image(self.index, taking)

    def sent_by(self, rank: int) -> Iterator[tuple[int, Region]]:
        for own in self.held.regions(rank):
            if (taking := preimage(self.index, own, self.box)) is not None:
                for peer, box in self.loops.holders(taking):
                    if self._serves(rank, peer):
                        yield peer, image(self.index, box)

    def _serves(self, holder: int, reader: int) -> bool:
        """Of an array's replicas, each serves the ranks at its own coordinates."""
        first, second = (coords_of(self.held.grid, rank) for rank in (holder, reader))
        return holder != reader and all(first[a] == second[a] for a in self.held.replica_axes)


def _all_bounds(tiling: Tiling) -> list[Any]:
    return [bounds(tiling, axis) for axis in range(tiling.ndim)]


class Borders:
    """The plan for footprints that are remote. A piece's `block` is the number of its array."""

    def __init__(self, footprints: Sequence[Footprint], device: Device) -> None:
        self._footprints, self._device, self._grid = footprints, device, footprints[0].held.grid
        self._arrays = {footprint.array: footprint for footprint in footprints}
        most = sum(_most_bytes(footprint) + ALIGNMENT for footprint in footprints)
        self._unit = choose_unit(most, self._grid.size)
        rank = self._grid._rank
        self.sends = self._packed(_needs(footprints, Footprint.sent_by, rank))
        self.receives = self._packed(_needs(footprints, Footprint.received_by, rank))
        forms = [(f.held.digest, f.itemsize, f.index, f.box, f.loops.digest) for f in footprints]
        self._digest = hash(tuple(forms))
        self.subject = 0
        """A digest of the arrays of the next exchange, for the guard."""
        self._known_load: Load | None = None

    def _packed(self, needs: _Needs) -> Packing:
        pieces = [
            Piece(peer, region, array, (), shape_of(region), self._arrays[array].itemsize)
            for (peer, array), regions in sorted(needs.items())
            for region in regions
        ]
        return pack(pieces, (), self._unit, self._grid.size, apart=True)

    def start(self, blocks: Sequence[Block]) -> Pending:
        """Collective. The packed pieces are in the block `SENT`."""
        send, receive = (blocks[SENT], self.sends.packed), (blocks[RECEIVED], self.receives.packed)
        self._channel = channel = channel_along(self._grid)
        return channel.start(_NEIGHBOURS, send, receive, self._device, self._digest, self.subject)

    def finish(self, started: Pending) -> None:
        self._channel.finish(started)

    def predict(self) -> None:
        predict(self._device, self._grid, _NEIGHBOURS.value, self.sends.packed.nbytes, self._load)

    def _load(self) -> Load:
        """On a large mesh, all ranks are taken to send the most that any of a sample does."""
        if self._known_load is None:
            size = self._grid.size
            ranks = np.linspace(0, size - 1, min(size, _RANKS_PREDICTED)).round().astype(int)
            needs = (_needs(self._footprints, Footprint.sent_by, rank) for rank in ranks.tolist())
            sent = np.array([self._packed(own).packed.nbytes for own in needs])
            is_sample = size > _RANKS_PREDICTED
            sent = sent.max() if is_sample else sent
            self._known_load = Load(sent, 2 * sent, is_sample)
        return self._known_load


def _most_bytes(footprint: Footprint) -> int:
    """A bound on what any rank sends or receives."""
    held, gaps = footprint.held, math.prod(abs(axis.step) or 1 for axis in footprint.index)
    return max(held.largest, min(footprint.loops.largest * gaps, held.size)) * footprint.itemsize


def _needs(footprints: Iterable[Footprint], pieces: Any, rank: int) -> _Needs:
    found = defaultdict(set)
    for footprint in footprints:
        for peer, region in pieces(footprint, rank):
            found[peer, footprint.array].add(region)
    return {key: _merged(regions) for key, regions in found.items()}


def _merged(regions: Iterable[Region]) -> list[Region]:
    """Two become the box around them if that is no larger. Both ends of a message do this alike."""
    merged: list[Region] = []
    for region in sorted(regions):
        for other in merged[::-1]:
            if size_of(both := hull(region, other)) <= size_of(region) + size_of(other):
                merged.remove(other)
                region = both
        merged.append(region)
    return merged
