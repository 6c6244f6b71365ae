"""Local work along one axis of a share. None of it communicates."""

import numpy as np

from ...array.share import Share, TiledShare
from ...devices import Block
from ...devices.fourier import complex_dtype, transform
from ...rules.fourier import Step, after_steps


def transformed(share: TiledShare, step: Step, norm: str, overwrite: bool) -> TiledShare:
    """`step` along an axis that is whole. The block is in any memory order."""
    tiling, device = after_steps(share.tiling, (step,)), share.device
    if share.block.size:
        return TiledShare(transform(device, share.block, *step, norm, overwrite), tiling, device)
    dtype = complex_dtype(share.dtype)
    return Share.empty(tiling, np.finfo(dtype).dtype if step.kind == "irfft" else dtype, device)


def in_slabs(share: TiledShare, steps: tuple[Step, ...], norm: str) -> TiledShare:
    """Transform slab by slab of the first axis, so that each stays in the cache for all steps."""
    device, block = share.device, share.block
    result = Share.empty(after_steps(share.tiling, steps), complex_dtype(share.dtype), device)
    height = max(device.piece_sizes[1] // block[0].size, 1)
    for start in range(0, len(block), height):
        slab = block[start : start + height]
        for number, step in enumerate(steps):
            slab = transform(device, slab, *step, norm, overwrite=number > 0)
        device.copy(result.block[start : start + height], slab)
    return result


def real_part(share: TiledShare) -> TiledShare:
    return share.mapped(share.tiling, lambda block: block.real, np.finfo(share.dtype).dtype)


def conjugated(share: TiledShare, overwrite: bool) -> TiledShare:
    if share.dtype.kind != "c":
        return share
    result = share if overwrite else Share.empty(share.tiling, share.dtype, share.device)
    share.device.apply(np.conjugate, (share.block,), (result.block,), {})
    return result


def one_sided(share: TiledShare, step: Step) -> TiledShare:
    """A half spectrum with each term doubled that also stands for its mirror image.

    The real part of its "ifft" is the "irfft" of `share`.
    """
    result = share.copied(complex_dtype(share.dtype))
    for region, block in result.boxes():
        start, _ = region[step.axis]
        paired = slice(max(1 - start, 0), max((step.n + 1) // 2 - start, 0))
        multiply(result, block.swapaxes(0, step.axis)[paired], 2)
    return result


def multiply(share: TiledShare, part: Block, factors: Block) -> None:
    """Scale a part of the share's block in place."""
    if part.size:
        share.device.apply(np.multiply, (part, factors), (part,), {})
