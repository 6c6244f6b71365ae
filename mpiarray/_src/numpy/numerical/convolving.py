"""Windows that slide along an array. Each rank fetches the few elements past its block."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...algorithms.halo import PaddedShare
from ...array.distarray import Access, DistArray
from ...array.share import Share, TiledShare
from ...devices import Block
from ...dispatch.arguments import placeholder_like, sample_of
from ...dispatch.operands import Context
from ...dispatch.results import assign
from ...layout.region import as_integers
from ...layout.split import Split
from ...layout.tiling import Tiling, replicated, window
from ...primitives.redistribute import aligned
from ...refusals import refusal
from ..composing import composed
from ..declaring import implements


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


@implements(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> DistArray:
    """Every window of this shape, without copies of the elements.

    Along unsplit axes it is a view. Along a sharded one it is collective, and views a copy of
    each block with the elements that follow it.
    """
    x, lengths = Context.of((x,)).array(x), as_integers(window_shape)
    np.lib.stride_tricks.sliding_window_view(placeholder_like(x), lengths, axis)
    axes = normalize_axis_tuple(
        range(x.ndim) if axis is None else axis, x.ndim, allow_duplicate=True
    )
    if 0 in lengths:
        raise refusal(ValueError("a window of a DistArray needs at least one element"))
    extra = [
        sum(n - 1 for a, n in zip(axes, lengths, strict=True) if a == i) for i in range(x.ndim)
    ]
    if writeable and any(
        n and s.mesh_axes for n, s in zip(extra, x._share.tiling.splits, strict=True)
    ):
        raise ValueError("windows along a sharded axis view a copy, and cannot be writeable")
    starts, source = _with_overlap(x._share, extra)
    tiling = starts.with_splits((*starts.splits, *map(Split.whole, lengths)))

    def windows(block: Block) -> Block:
        strides = (*block.strides, *(block.strides[a] for a in axes))
        return source.device.xp.lib.stride_tricks.as_strided(block, tiling.local_shape, strides)

    nominal = (*x.strides, *(x.strides[a] for a in axes))
    return DistArray(
        source.mapped(tiling, windows), nominal, x._access if writeable else Access.READ_ONLY
    )


def _correlated(signal: Any, kernel: Any, before: int, after: int) -> DistArray:
    """The longer vector, with margins, against a copy of the shorter one on every rank."""
    dtype, length = np.result_type(signal, kernel), signal.size
    signal = np.pad(signal, (before, after)) if before or after else signal
    device, whole = signal._share.device, replicated(signal.mesh, kernel.shape)
    weights = aligned(kernel._share, whole).block.astype(dtype, copy=False)
    starts, source = _with_overlap(signal._share, [kernel.size - 1])
    result = Share.empty(starts, dtype, device)
    if result.block.size:
        assert starts.region is not None
        # The padding only sets the layout: a zero times an infinite weight would be NaN.
        first = before - starts.region[0][0]
        own = slice(max(first, 0), min(first + length, result.block.size + kernel.size - 1))
        block = source.block[own].astype(dtype, copy=False)
        device.correlate(block, weights, own.start, result.block)
    return DistArray(result)


def _margins(mode: Any, length: int, leans_left: bool) -> tuple[int, int]:
    size = np.correlate(np.ones(3), np.ones(2), mode).size  # NumPy knows a mode's other spellings
    if size == 3:
        return (length // 2, (length - 1) // 2)[:: 1 if leans_left else -1]  # type: ignore[return-value]
    return (length - 1, length - 1) if size == 4 else (0, 0)


@composed(np.convolve, arrays=2, boxes=False)
def convolve(a: Any, v: Any, mode: str = "full") -> DistArray:
    """The convolution of two vectors. Collective; the shorter one is copied to every rank."""
    np.convolve(sample_of(a), sample_of(v), mode)  # type: ignore[call-overload]
    longer, shorter = sorted(np.atleast_1d(a, v), key=len, reverse=True)
    return _correlated(longer, shorter[::-1], *_margins(mode, len(shorter), True))


@composed(np.correlate, arrays=2, boxes=False)
def correlate(a: Any, v: Any, mode: str = "valid") -> DistArray:
    """The cross-correlation of two vectors. Collective, as `convolve`."""
    np.correlate(sample_of(a), sample_of(v), mode)  # type: ignore[call-overload]
    if len(a) >= len(v):
        return _correlated(a, v.conj(), *_margins(mode, len(v), True))
    return _correlated(v[::-1].conj(), a[::-1], *_margins(mode, len(a), False)).rebalance()
