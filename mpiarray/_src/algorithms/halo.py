"""Blocks with ghost cells, and the exchanges that fill and empty them."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from ..array.share import BoxShare, Share
from ..comm.mesh import channel_along
from ..comm.staging import Parcel
from ..devices import Block, Device
from ..devices.base import DType, from_bytes
from ..layout.boxes.conversion import as_box_tiling
from ..layout.boxes.ghosts import Widths, ghosts_of, in_boxes, padded
from ..layout.boxes.plan import plan_parts
from ..layout.boxes.tiling import BoxTiling
from ..layout.plans.packing import Packing
from ..layout.plans.traffic import Routine
from ..layout.tiling import Tiling
from ..primitives.rehearsal import rehearse


class PaddedShare:
    """Fresh memory for an array that is not `Partial`, with zeroed ghost cells around each box."""

    def __init__(
        self,
        geometry: Tiling | BoxTiling,
        dtype: DType,
        device: Device,
        widths: Widths,
        periodic: tuple[bool, ...],
    ) -> None:
        self.device, self.dtype = device, dtype
        self.boxes = in_boxes(as_box_tiling(geometry))
        self.ghosts = ghosts_of(self.boxes, widths, periodic)
        whole = Share.empty(padded(self.boxes, widths), dtype, device, zeroed=True)
        assert isinstance(whole, BoxShare)
        self.whole = whole
        inside = tuple(slice(before, -after or None) for before, after in widths)
        views = (block[inside] for block in whole.blocks)
        self.interior = whole.viewed_as(
            geometry if isinstance(geometry, Tiling) else self.boxes, views
        )

    def exchange(self) -> None:
        self._filling.run(self.device.copy)

    def accumulate(self) -> None:
        device = self.device
        self._emptying.run(lambda own, other: device.apply(np.add, (own, other), (own,), {}))
        for block in self._ghost_blocks:
            block.fill(0)

    @cached_property
    def _ghost_blocks(self) -> list[Block]:
        places = self.ghosts.places if self.device.has_values else ()
        return [self.whole.blocks[block][key] for block, key in places]

    @cached_property
    def _filling(self) -> "_Standing":
        return _Standing(
            self, self.boxes, self.ghosts.images, self.interior.blocks, self._ghost_blocks
        )

    @cached_property
    def _emptying(self) -> "_Standing":
        return _Standing(
            self, self.ghosts.images, self.boxes, self._ghost_blocks, self.interior.blocks
        )


class _Standing:
    """A transfer that keeps its buffers and views from one run to the next."""

    def __init__(
        self,
        share: PaddedShare,
        source: BoxTiling,
        target: BoxTiling,
        held: Sequence[Block],
        wanted: Sequence[Block],
    ) -> None:
        self.device, self.dtype = share.device, share.dtype
        self.plan = plan = plan_parts(
            source, target, self.dtype.itemsize, source.grid._rank, Routine.NEIGHBOURS
        )
        if not self.device.has_values:
            return
        self.send, self.outgoing = self._buffer(plan.sends, held)
        self.receive, self.incoming = self._buffer(plan.receives, wanted)
        # Between two views of one block, NumPy would allocate a temporary each time.
        for own, into in plan.kept:
            slot = self.device.empty(own.shape, self.dtype)
            self.outgoing.append((held[own.block][own.key], slot))
            self.incoming.append((wanted[into.block][into.key], slot))

    def _buffer(
        self, packing: Packing, blocks: Sequence[Block]
    ) -> tuple[Parcel, list[tuple[Block, Block]]]:
        buffer = self.device.empty((packing.buffer_size,), np.dtype(np.uint8))
        pairs = [
            (blocks[piece.block][piece.key], from_bytes(buffer[where], piece.shape, self.dtype))
            for piece, where in packing.slots
        ]
        return Parcel(buffer, packing.packed), pairs

    def run(self, store: Callable[[Block, Block], None]) -> None:
        plan, device = self.plan, self.device
        if not device.has_values:
            rehearse(plan, device)
            return
        for view, slot in self.outgoing:
            device.copy(slot, view)
        if plan.routine is not Routine.LOCAL:
            channel_along(plan.grid).exchange(plan.routine, self.send, self.receive, device)
        for view, slot in self.incoming:
            store(view, slot)
