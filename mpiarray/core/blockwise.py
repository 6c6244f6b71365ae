"""The blockwise primitive: align the operands, then run a local function on them."""

from collections.abc import Callable, Sequence
from typing import Any

from ..devices import Block, Device
from ..layout.cells import Patchwork, cut_into_cells
from ..layout.region import Region
from ..layout.tiling import Tiling
from ..layout.traffic import is_shift
from ..rules.elementwise import operand_tiling
from .redistribute import aligned
from .share import Share
from .transfer import patches

Kernel = Callable[[list[Any], tuple[Block, ...]], None]
"""Takes the inputs, which broadcast to the outputs, and fills the outputs."""

Patches = list[tuple[Region, Block]]


def blockwise(kernel: Kernel, inputs: Sequence[Any], outputs: Sequence[Share]) -> None:
    """Run an elementwise `kernel` into `outputs`, which share one tiling that is not `Partial`.

    Inputs other than shares are passed on as they are. A shifted input is not realigned: the
    kernel runs once on the part that is here already, and once on each part that was received.
    """
    tiling, device = outputs[0].tiling, outputs[0].device
    places = [place for place, value in enumerate(inputs) if type(value) is Share]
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


def broadcast_block(share: Share, result: Tiling, device: Device) -> Block:
    """The part of `share` that broadcasts to this rank's block of `result`, for reading."""
    return aligned(share, operand_tiling(result, share.tiling.shape)).on(device).block


def _fetch(share: Share, result: Tiling, device: Device) -> Patches:
    wanted = operand_tiling(result, share.tiling.shape)
    if share.tiling is not wanted and share.device is device and is_shift(share.tiling, wanted):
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
