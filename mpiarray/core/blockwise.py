"""The blockwise primitive: align the operands, then run a local function on them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ..devices import Block, Device
from ..layout.boxes.views import projected
from ..layout.cells import Patchwork, cut_into_cells
from ..layout.region import Region
from ..layout.tiling import Tiling, settled
from ..layout.traffic import is_shift
from ..rules.elementwise import operand_tiling
from .redistribute import aligned
from .share import BoxShare, Share
from .transfer import moved, patches, safe_to_read

Kernel = Callable[[list[Any], tuple[Block, ...]], None]
"""Takes the inputs, which broadcast to the outputs, and fills the outputs."""

Patches = list[tuple[Region, Block]]


def blockwise(kernel: Kernel, inputs: Sequence[Any], outputs: Sequence[Share]) -> None:
    """Run an elementwise `kernel` into `outputs`, which share one tiling that is not `Partial`.

    Inputs other than shares are passed on as they are. A shifted input is not realigned: the
    kernel runs once on the part that is here already, and once on each part that was received.
    """
    tiling, device = outputs[0].tiling, outputs[0].device
    places = [place for place, value in enumerate(inputs) if isinstance(value, Share)]
    if type(outputs[0]) is BoxShare:
        _part_by_part(kernel, inputs, places, outputs)
        return
    fetched = [_fetch(inputs[place], tiling, device) for place in places]
    if not outputs[0].block.size:
        return
    arguments, blocks = list(inputs), tuple(output.block for output in outputs)
    if all(len(found) == 1 for found in fetched):
        for place, found in zip(places, fetched, strict=True):
            arguments[place] = found[0][1]
        kernel(arguments, blocks)
        return
    fetched = [_apart_from(blocks, found, device) for found in fetched]
    operands = tuple(
        Patchwork(inputs[place].tiling.shape, tuple(region for region, _ in found))
        for place, found in zip(places, fetched, strict=True)
    )
    for cell in cut_into_cells(tiling, operands):
        for place, found, (index, key) in zip(places, fetched, cell.sources, strict=True):
            arguments[place] = found[index][1][key]
        kernel(arguments, tuple(block[cell.key] for block in blocks))


def _part_by_part(
    kernel: Kernel, inputs: Sequence[Any], places: Sequence[int], outputs: Sequence[Share]
) -> None:
    fetched = [_beside_parts(inputs[place], outputs) for place in places]
    arguments = list(inputs)
    for part, blocks in enumerate(zip(*(output.blocks for output in outputs), strict=True)):
        if blocks[0].size:
            for place, (share, numbers) in zip(places, fetched, strict=True):
                arguments[place] = share.blocks[numbers[part]]
            kernel(arguments, blocks)


def _beside_parts(share: Share, outputs: Sequence[Any]) -> tuple[Share, Sequence[int]]:
    """An operand where the outputs' parts need it, and which of its blocks each part reads."""
    wanted, numbers = projected(outputs[0].tiling, share.tiling.shape)
    share = moved(aligned(share, settled(share.tiling)), wanted).on(outputs[0].device)
    return functools.reduce(safe_to_read, outputs, share), numbers


def broadcast_block(share: Share, result: Tiling, device: Device) -> Block:
    """The part of `share` that broadcasts to this rank's block of `result`, for reading."""
    return aligned(share, operand_tiling(result, share.tiling.shape)).on(device).block


def _fetch(share: Share, result: Tiling, device: Device) -> Patches:
    wanted = operand_tiling(result, share.tiling.shape)
    is_here = share.device is device and type(share) is Share
    if share.tiling is not wanted and is_here and is_shift(share.tiling, wanted):
        return patches(share, wanted)
    return [(wanted.region or (), aligned(share, wanted).on(device).block)]


def _apart_from(outputs: Sequence[Block], found: Patches, device: Device) -> Patches:
    """Copy what one cell's writes could change before the next cell reads it."""

    def is_at_risk(block: Block) -> bool:
        return any(
            device.may_overlap(block, output) and not device.is_same_view(block, output)
            for output in outputs
        )

    return [(region, device.clone(b) if is_at_risk(b) else b) for region, b in found]
