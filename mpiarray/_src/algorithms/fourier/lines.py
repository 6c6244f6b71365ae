"""Local work along one axis of a share. None of it communicates."""

import numpy as np

from ...array.share import Share, TiledShare
from ...devices import Block
from ...devices.base import DType
from ...devices.fourier import complex_dtype, transform
from ...layout.tiling import transposed, window
from ...numpy.manipulation.axes import along
from ...rules.fourier import Step, after_steps


def transformed(share: TiledShare, step: Step, norm: str, overwrite: bool) -> TiledShare:
    """`step` along an axis that is whole. The block is in any memory order."""
    tiling, device = after_steps(share.tiling, (step,)), share.device
    if share.block.size:
        return TiledShare(transform(device, share.block, *step, norm, overwrite), tiling, device)
    dtype = complex_dtype(share.dtype)
    return Share.empty(tiling, np.finfo(dtype).dtype if step.kind == "irfft" else dtype, device)


def in_slabs(share: TiledShare, steps: tuple[Step, ...], norm: str) -> TiledShare:
    """Each slab of the first axis takes all the steps while it is in the cache."""
    device, block = share.device, share.block
    result = Share.empty(after_steps(share.tiling, steps), complex_dtype(share.dtype), device)
    height = max(device.piece_sizes[1] // block[0].size, 1)
    for start in range(0, len(block), height):
        slab = block[start : start + height]
        for number, step in enumerate(steps):
            slab = transform(device, slab, *step, norm, overwrite=number > 0)
        device.copy(result.block[start : start + height], slab)
    return result


def cropped(share: TiledShare, axis: int, length: int) -> TiledShare:
    """A view of at most the first `length` elements along `axis`."""
    shape = share.tiling.shape
    if shape[axis] <= length:
        return share
    tiling = window(share.tiling, (0,) * len(shape), (*shape[:axis], length, *shape[axis + 1 :]))
    return share.mapped(tiling, lambda block: block[along(axis, slice(tiling.local_shape[axis]))])


def swapped(share: TiledShare, first: int, second: int) -> TiledShare:
    axes = list(range(share.tiling.ndim))
    axes[first], axes[second] = axes[second], axes[first]
    return share.mapped(transposed(share.tiling, tuple(axes)), lambda block: block.transpose(axes))


def real_part(share: TiledShare) -> TiledShare:
    return share.mapped(share.tiling, lambda block: block.real, np.finfo(share.dtype).dtype)


def dense(share: TiledShare, dtype: DType) -> TiledShare:
    """`share` itself if it is C-contiguous and of `dtype`, else a copy that is."""
    is_fit = share.dtype == dtype and share.block.flags.c_contiguous
    return share if is_fit else share.copied(dtype)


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
        multiply(result, block[along(step.axis, paired)], 2)
    return result


def multiply(share: TiledShare, part: Block, factors: Block) -> None:
    """Scale a part of the share's block in place."""
    if part.size:
        share.device.apply(np.multiply, (part, factors), (part,), {})
