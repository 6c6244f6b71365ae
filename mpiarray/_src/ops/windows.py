"""Windows that slide along an array. Each rank fetches the few elements past its block."""

from collections.abc import Sequence

import numpy as np

from ..algorithms.halo import PaddedShare
from ..array.distarray import Access, DistArray
from ..array.share import Share, TiledShare
from ..devices import Block
from ..dispatch.mirrors import as_mirror
from ..dispatch.operands import reduce_partials, tiled
from ..dispatch.operation import operation
from ..dispatch.results import assign
from ..layout.region import Shape
from ..layout.split import Split
from ..layout.tiling import Tiling, replicated, window
from ..primitives.redistribute import aligned


def _with_overlap(share: TiledShare, extra: Sequence[int]) -> tuple[Tiling, TiledShare]:
    """The tiling of the places at which a window starts, and blocks that reach `extra` further.

    They are the array's own, unless a window can cross from one to the next.
    """
    tiling = share.tiling
    shape = tuple(length - more for length, more in zip(tiling.shape, extra, strict=True))
    starts = window(tiling, (0,) * tiling.ndim, shape)
    widths = tuple((0, n * bool(s.mesh_axes)) for n, s in zip(extra, tiling.splits, strict=True))
    if not any(after for _, after in widths):
        return starts, share
    padded = PaddedShare(tiling, share.dtype, share.device, widths, (False,) * tiling.ndim)
    assign(padded.interior, share)
    padded.exchange()
    block = padded.whole.blocks[0] if padded.whole.blocks else share.block
    return starts, TiledShare(block, tiling, share.device)


def sliding_windows(
    x: DistArray, lengths: Shape, axes: tuple[int, ...], writeable: bool
) -> DistArray:
    """A view with a new axis for each window length.

    It is a read-only view of a copy if windows cross blocks, or `x` is `Partial` or in boxes. That
    copy never follows `x`, since its blocks overlap.
    """
    windows = _windows(x, lengths, axes, writeable)
    if windows._storage is x._storage:
        return windows
    return as_mirror(windows, x, x._extent(), may_follow=False)


@operation("sliding_window_view")
def _windows(x: DistArray, lengths: Shape, axes: tuple[int, ...], writeable: bool) -> DistArray:
    share = reduce_partials(tiled(x._share))
    extra = [0] * x.ndim
    for axis, length in zip(axes, lengths, strict=True):
        extra[axis] += length - 1
    if writeable and share.tiling.mesh_axes_of([axis for axis in axes if extra[axis]]):
        raise ValueError("windows along a sharded axis view a copy, and cannot be writeable")
    starts, source = _with_overlap(share, extra)
    tiling = starts.with_splits((*starts.splits, *map(Split.whole, lengths)))

    def windows(block: Block) -> Block:
        strides = (*block.strides, *(block.strides[a] for a in axes))
        return source.device.xp.lib.stride_tricks.as_strided(block, tiling.local_shape, strides)

    if source is not x._share:
        x = DistArray(source.indexed(source.tiling.ranges), None, Access.READ_ONLY)
    strides = (*x.strides, *(x.strides[axis] for axis in axes))
    access = None if writeable else Access.READ_ONLY
    return x._view(source.mapped(tiling, windows), strides, 0, access)


@operation()
def correlate_valid(padded: DistArray, kernel: DistArray, before: int, after: int) -> DistArray:
    """The product of `kernel` with each window of a vector. Every rank gets a copy of `kernel`.

    The `before` and `after` elements at the vector's ends only set the result's layout, and are
    not read: a zero times an infinite weight would be NaN.
    """
    share, dtype = reduce_partials(tiled(padded._share)), np.result_type(padded.dtype, kernel.dtype)
    weights = aligned(kernel._share, replicated(padded.mesh, kernel.shape))
    starts, source = _with_overlap(share, [kernel.size - 1])
    result = Share.empty(starts, dtype, share.device)
    if result.block.size:
        assert starts.region is not None
        origin, reach = starts.region[0][0], result.block.size + kernel.size - 1
        own = slice(max(before - origin, 0), min(padded.size - after - origin, reach))
        signal, taps = (b.astype(dtype, copy=False) for b in (source.block[own], weights.block))
        share.device.correlate(signal, taps, own.start, result.block)
    return DistArray(result)
