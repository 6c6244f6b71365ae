"""The blockwise primitive: align the operands, then run a local function on them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ..devices import Block, Device
from ..layout.boxes.views import projected
from ..layout.caching import cached
from ..layout.cells import Cutting, cut_into_cells
from ..layout.tiling import Tiling, settled
from ..layout.traffic import is_shift
from ..rules.elementwise import operand_tiling
from ..rules.engine import Operand
from .redistribute import aligned
from .share import BoxShare, Share
from .transfer import moved, received_pieces, safe_to_read

Kernel = Callable[[list[Any], tuple[Block, ...]], None]
"""Takes the inputs, which broadcast to the outputs, and fills the outputs."""

Task = tuple[list[Any], tuple[Block, ...]]
"""The arguments for one call of a kernel."""


def blockwise(kernel: Kernel, inputs: Sequence[Any], outputs: Sequence[Share]) -> None:
    """Run an elementwise `kernel` into `outputs`, which share one tiling that is not `Partial`.

    Inputs other than shares are passed on as they are. Shifted inputs share one exchange, and are
    not realigned: the kernel runs on the part that is here already, and on each received part.
    """
    for task in local_tasks(inputs, outputs, protect=True):
        kernel(*task)


def local_tasks(inputs: Sequence[Any], outputs: Sequence[Share], protect: bool) -> list[Task]:
    """Collective. With `protect`, no task reads what another one writes."""
    first = outputs[0]
    places = [place for place, value in enumerate(inputs) if isinstance(value, Share)]
    if type(first) is BoxShare:
        return _tasks_by_part(inputs, places, outputs)
    tiling, device = first.tiling, first.device
    shares = [_within_a_shift(inputs[place], tiling, device) for place in places]
    blocks, written = [share.block for share in shares], tuple([out.block for out in outputs])
    cutting = _cutting(tiling, *[(share.tiling, share.block.itemsize) for share in shares])
    if cutting is None:
        return [(_replaced(inputs, places, blocks), written)] if first.block.size else []
    received = received_pieces(cutting.plan, blocks, device)
    if not first.block.size:
        return []
    if protect and len(cutting.cells) > 1:
        blocks = [_safe_block(share, outputs) for share in shares]
    sources = blocks + received
    return [
        (
            _replaced(inputs, places, [sources[number][part] for number, part in reads]),
            tuple([block[key] for block in written]),
        )
        for key, reads in cutting.cells
    ]


def _replaced(inputs: Sequence[Any], places: Sequence[int], blocks: list[Block]) -> list[Any]:
    if len(places) == len(inputs):
        return blocks
    arguments = list(inputs)
    for place, block in zip(places, blocks, strict=True):
        arguments[place] = block
    return arguments


def _within_a_shift(share: Share, result: Tiling, device: Device) -> Share:
    if share.device is device and type(share) is Share and _is_near(share.tiling, result):
        return share
    return aligned(share, operand_tiling(result, share.tiling.shape)).on(device)


@cached
def _is_near(held: Tiling, result: Tiling) -> bool:
    return is_shift(held, operand_tiling(result, held.shape))


@cached
def _cutting(result: Tiling, *operands: Operand) -> Cutting | None:
    """None if all are aligned."""
    ends = tuple((held, operand_tiling(result, held.shape), size) for held, size in operands)
    if all(held is wanted for held, wanted, _ in ends):
        return None
    return cut_into_cells(result, ends)


def _safe_block(share: Share, outputs: Sequence[Share]) -> Block:
    for output in outputs:
        if share.device.may_overlap(share.block, output.block):
            share = safe_to_read(share, output)
    return share.block


def _tasks_by_part(
    inputs: Sequence[Any], places: Sequence[int], outputs: Sequence[Share]
) -> list[Task]:
    fetched = [_beside_parts(inputs[place], outputs) for place in places]
    return [
        (_replaced(inputs, places, [share.blocks[n[part]] for share, n in fetched]), blocks)
        for part, blocks in enumerate(zip(*(output.blocks for output in outputs), strict=True))
        if blocks[0].size
    ]


def _beside_parts(share: Share, outputs: Sequence[Any]) -> tuple[Share, Sequence[int]]:
    """An operand where the outputs' parts need it, and which of its blocks each part reads."""
    wanted, numbers = projected(outputs[0].tiling, share.tiling.shape)
    share = moved(aligned(share, settled(share.tiling)), wanted).on(outputs[0].device)
    return functools.reduce(safe_to_read, outputs, share), numbers


def broadcast_block(share: Share, result: Tiling, device: Device) -> Block:
    """The part of `share` that broadcasts to this rank's block of `result`, for reading."""
    return aligned(share, operand_tiling(result, share.tiling.shape)).on(device).block
