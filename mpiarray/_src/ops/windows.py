"""Windows that slide along an array. Each rank fetches the few elements past its block."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..algorithms.halo import PaddedShare
from ..array.distarray import Access, DistArray
from ..array.share import Share, TiledShare
from ..comm.predicting import poll
from ..devices import Block
from ..devices.base import DType, NoValuesError
from ..dispatch.callbacks import call_alone
from ..dispatch.mirrors import as_mirror
from ..dispatch.operands import model_tiling, reduce_partials, tiled
from ..dispatch.operation import operation
from ..dispatch.results import assign
from ..layout.boxes.ghosts import Widths
from ..layout.region import Key, Shape
from ..layout.tiling import Tiling, replicated, window
from ..primitives.redistribute import aligned
from .custom import common_dtype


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
    tiling = starts.with_whole_axes(*lengths)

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


@operation("map_overlap", reads=slice(1, 2), keys=slice(2, 3))
def map_with_halos(
    function: Callable[..., Any], arrays: Sequence[DistArray], widths: Widths, dtype: Any
) -> DistArray:
    """`function` of each block with so many of its neighbours' cells, and cut back to the block."""
    tiling, device = model_tiling(arrays[0]), arrays[0]._share.device
    assert isinstance(tiling, Tiling)
    widths = tuple(w if s.mesh_axes else (0, 0) for w, s in zip(widths, tiling.splits, strict=True))
    padded = [PaddedShare(tiling, a.dtype, device, widths, (False,) * tiling.ndim) for a in arrays]
    for halo, array in zip(padded, arrays, strict=True):
        assign(halo.interior, array._share)
        halo.exchange()
    found = []

    def evaluate() -> DType | None:
        if not (device.has_values and tiling.size):
            if dtype is None and tiling.size:
                raise NoValuesError("without values, map_overlap needs dtype=")
            return arrays[0].dtype
        if not tiling.local_size:
            return None
        present, own = _within_the_array(tiling, widths)
        blocks = [device.owned(halo.whole.blocks[0][present]) for halo in padded]
        values = device.from_host(call_alone(function, *blocks))
        if values.shape != blocks[0].shape:
            raise ValueError(f"func must give the shape {blocks[0].shape} here, not {values.shape}")
        found.append(values[own])
        return values.dtype

    common = common_dtype(poll(device, tiling.grid, evaluate))
    device.check_dtype(dtype := np.dtype(common if dtype is None else dtype))
    del padded[:]
    result = Share.empty(tiling, dtype, device)
    for values in found:
        device.copy(result.block, values)
    return DistArray(result)


def _within_the_array(tiling: Tiling, widths: Widths) -> tuple[Key, Key]:
    """The part of a padded block that the array has, and the block itself within that."""
    present, own = [], []
    for (start, stop), (before, after), n in zip(
        tiling.region or (), widths, tiling.shape, strict=True
    ):
        lead = min(before, start)
        present.append(slice(before - lead, before + stop - start + min(after, n - stop)))
        own.append(slice(lead, lead + stop - start))
    return (*present, ...), (*own, ...)
