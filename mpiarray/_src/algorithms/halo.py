"""Blocks with ghost cells, and the exchanges that fill and empty them."""

from functools import cached_property

from ..array.share import BoxShare, Share
from ..devices import Block, Device
from ..devices.base import DType
from ..layout.boxes.conversion import as_box_tiling
from ..layout.boxes.ghosts import Widths, ghosts_of, in_boxes, padded
from ..layout.boxes.plan import plan_parts
from ..layout.boxes.tiling import BoxTiling
from ..layout.plans.traffic import Routine
from ..layout.tiling import Tiling
from ..primitives.exchange import Exchange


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
        tiling = geometry if isinstance(geometry, Tiling) else self.boxes
        self.interior = whole.viewed_as(tiling, views)

    def exchange(self) -> None:
        self._filling.run()

    def accumulate(self) -> None:
        self._adding.run()
        for block in self._ghost_blocks:
            block.fill(0)

    @cached_property
    def _ghost_blocks(self) -> list[Block]:
        places = self.ghosts.places if self.device.has_values else ()
        return [self.whole.blocks[block][key] for block, key in places]

    @cached_property
    def _filling(self) -> Exchange:
        boxes, images, dtype = self.boxes, self.ghosts.images, self.dtype
        plan = plan_parts(boxes, images, dtype.itemsize, boxes.grid._rank, Routine.NEIGHBOURS)
        inner, ghosts = self.interior.blocks, self._ghost_blocks
        return Exchange(plan, inner, ghosts, dtype, self.device, persistent=True)

    @cached_property
    def _adding(self) -> Exchange:
        return self._filling.reverse()
