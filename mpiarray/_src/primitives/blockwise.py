"""The blockwise primitive: align the operands, then run a local function on them."""

import functools
from collections.abc import Sequence
from typing import Any

from ..array.share import Share, TiledShare
from ..devices import Block, Device
from ..devices.base import Inputs, Kernel, Outputs
from ..layout.boxes.views import projected
from ..layout.caching import cached
from ..layout.plans.cells import Cell, Cutting, cut_into_cells
from ..layout.plans.traffic import is_shift
from ..layout.tiling import Tiling, without_partials
from ..rules.elementwise import operand_tiling
from ..rules.engine import Operand
from .exchange import Exchange
from .redistribute import aligned
from .transfer import moved, safe_to_read


def blockwise(
    kernel: Kernel, inputs: Inputs, outputs: Sequence[Share], protect: bool = True
) -> None:
    """Run an elementwise `kernel` into `outputs`, which share one tiling that is not `Partial`.

    Inputs other than shares are passed on as they are. Shifted inputs share one exchange, and are
    not realigned: the kernel runs on the part that is here already, and on each received part.
    With `protect`, no call of the kernel reads what another one writes.
    """
    first = outputs[0]
    if not isinstance(first, TiledShare):
        _part_by_part(kernel, inputs, outputs)
        return
    tiling, device = first.tiling, first.device
    values, shares = list(inputs), {}
    operands: list[Operand | None] = [None] * len(inputs)
    for place, value in enumerate(inputs):
        if isinstance(value, Share):
            share = shares[place] = within_a_shift(value, tiling, device)
            values[place], operands[place] = share.block, (share.tiling, share.block.itemsize)
    cutting, blocks = cutting_for(tiling, *operands), tuple([out.blocks[0] for out in outputs])
    if cutting is None:
        if first.block.size:
            kernel(values, blocks)
        return
    if protect and len(cutting.inner + cutting.edges) > 1:
        for place, share in shares.items():
            values[place] = functools.reduce(safe_to_read, outputs, share).block
    cell_by_cell(kernel, cutting, values, blocks, device)


def cell_by_cell(
    kernel: Kernel, cutting: Cutting, values: list[Any], outputs: Outputs, device: Device
) -> None:
    """Run `kernel` on each cell: on the inner one while the pieces for the edges travel.

    `values` are the operands' blocks and the scalars.
    """
    exchange = Exchange(cutting.plan, values, None, None, device)
    exchange.start()
    try:
        if device.has_values:
            _run_cells(kernel, cutting.inner, values, outputs)
    finally:
        received = exchange.finish()
    if received:
        _run_cells(kernel, cutting.edges, values + received, outputs)


def _run_cells(kernel: Kernel, cells: Sequence[Cell], sources: list[Any], outputs: Outputs) -> None:
    for key, reads in cells:
        kernel(
            [sources[at] if part is None else sources[at][part] for at, part in reads],
            outputs if key is None else tuple([block[key] for block in outputs]),
        )


@cached
def cutting_for(result: Tiling, *operands: Operand | None) -> Cutting | None:
    """The cells of this rank's block of `result`, or None if no operand is shifted.

    Each operand is None for a scalar, or has a tiling that `is_near`.
    """
    ends = tuple(o and (o[0], operand_tiling(result, o[0].shape), o[1]) for o in operands)
    if all(held is wanted for held, wanted, _ in filter(None, ends)):
        return None
    return cut_into_cells(result, ends)


@cached
def is_near(held: Tiling, result: Tiling) -> bool:
    """Whether an operand is where `result` needs it, or only shifted."""
    return is_shift(held, operand_tiling(result, held.shape))


def within_a_shift(share: Share, result: Tiling, device: Device) -> TiledShare:
    if share.device is device and isinstance(share, TiledShare) and is_near(share.tiling, result):
        return share
    return aligned(share, operand_tiling(result, share.tiling.shape)).on(device)


def _part_by_part(kernel: Kernel, inputs: Inputs, outputs: Sequence[Share]) -> None:
    written = list(zip(*(output.blocks for output in outputs), strict=True))
    read = [_by_part(v, outputs) if isinstance(v, Share) else [v] * len(written) for v in inputs]
    for part, blocks in enumerate(written):
        if blocks[0].size:
            kernel([values[part] for values in read], blocks)


def _by_part(share: Share, outputs: Sequence[Any]) -> dict[int, Block]:
    """What each non-empty part of the outputs reads of an operand."""
    wanted, numbers = projected(outputs[0].tiling, share.tiling.shape)
    share = moved(aligned(share, without_partials(share.tiling)), wanted).on(outputs[0].device)
    blocks = functools.reduce(safe_to_read, outputs, share).blocks
    return {part: blocks[numbers[part]] for part, own in enumerate(outputs[0].blocks) if own.size}


def broadcast_block(share: Share, result: Tiling, device: Device) -> Block:
    """The part of `share` that broadcasts to this rank's block of `result`, for reading."""
    return aligned(share, operand_tiling(result, share.tiling.shape)).on(device).block
