"""Sums whose bits depend on the terms alone, not on where they are or how they are grouped.

There are two passes and two reductions: the first finds each sum's extreme terms, which set its
bins (see `exact_sums.py`), and the second adds up the bins.
"""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..array.share import Share, TiledShare
from ..devices import Block
from ..devices.base import DType
from ..layout.split import Split
from ..layout.tiles import Tile, tiles, tiles_for_reducing
from ..layout.tiling import without_partials
from ..primitives.combine import resolve
from ..rules.reduction import terms_tiling
from .exact_sums import Bins, Ruler

Terms = Callable[..., Block]
"""Gives real terms from a tile of each operand."""

_FLOAT, _BITS = np.dtype(np.float64), np.dtype(np.uint64)
_SHORTEST_UNBUFFERED_ROW = 512
"""NumPy copies shorter rows to a buffer in order to broadcast; by default, up to 8,192."""


def reproducible_sum(
    share: TiledShare,
    axes: tuple[int, ...],
    dtype: DType,
    keepdims: bool,
    initial: Any = None,
    mask: Block | None = None,
) -> TiledShare:
    """The sum in a float or complex `dtype`, of a share that is not `Partial`. Collective."""
    xp = share.device.xp

    def terms(part: str, values: Block, chosen: Block | None = None) -> Block:
        values = values.astype(dtype, copy=False)
        values = getattr(values, part).copy() if dtype.kind == "c" else values  # dense is faster
        return values if chosen is None else xp.where(chosen, values, 0.0)

    masks = [] if mask is None else [mask]
    parts = {part: functools.partial(terms, part) for part in _parts(dtype)}
    return _Summation(share, masks, axes, dtype).result(parts, keepdims, initial)


def reproducible_vdot(first: TiledShare, second: TiledShare, dtype: DType) -> TiledShare:
    """`vdot` of aligned arrays, as a reproducible sum of float64 products. Collective."""
    parts = {part: functools.partial(_products, part, dtype) for part in _parts(dtype)}
    summation = _Summation(first, [second.block], tuple(range(first.tiling.ndim)), dtype)
    return summation.result(parts, keepdims=False)


def _products(part: str, dtype: DType, first: Block, second: Block) -> Block:
    """In real arithmetic: a complex product is fused on some processors and not on others."""
    a, b = (x.astype(np.promote_types(dtype, _FLOAT), copy=False) for x in (first, second))
    if dtype.kind == "f":
        return a * b
    if part == "real":
        return a.real * b.real + a.imag * b.imag
    return a.real * b.imag - a.imag * b.real


def _parts(dtype: DType) -> tuple[str, ...]:
    if np.finfo(dtype).nmant > np.finfo(_FLOAT).nmant:
        raise TypeError(f"reproducible=True works in at most double precision, not in {dtype}")
    return ("real", "imag") if dtype.kind == "c" else ("real",)


class _Summation:
    """Sums along `axes` of a function of a share, and of other blocks that broadcast to its own."""

    def __init__(
        self, share: TiledShare, others: Sequence[Block], axes: tuple[int, ...], dtype: DType
    ) -> None:
        self._tiling, self._device, self._dtype = share.tiling, share.device, dtype
        self._axes, self._count = axes, math.prod(share.tiling.shape[axis] for axis in axes)
        self._bins = Bins.for_sum(self._count, dtype)
        self._tile_size = 2 * share.device.chunk_size  # each costs a dozen calls to NumPy
        # Tiles follow the block's memory. Every view has a new first axis, so that none is 0-d.
        block, xp = share.block, share.device.xp
        by_stride = sorted(range(block.ndim), key=lambda axis: -abs(block.strides[axis]))
        self._order = (0, *(axis + 1 for axis in by_stride))
        self._summed = tuple(i for i, axis in enumerate(self._order) if axis - 1 in axes)
        self._operands = [
            xp.broadcast_to(operand, block.shape)[None].transpose(self._order)
            for operand in ([block, *others] if block.size else [])
        ]

    def result(self, parts: Mapping[str, Terms], keepdims: bool, initial: Any = None) -> TiledShare:
        tiling = without_partials(terms_tiling(self._tiling, self._axes, keepdims, "sum"))
        result = Share.empty(tiling, self._dtype, self._device)
        start = np.array(0 if initial is None else initial, self._dtype)
        for part, terms in parts.items():
            first = float(getattr(start, part))
            with np.errstate(all="ignore"):  # a warning would come on some ranks only
                np.setbufsize(_SHORTEST_UNBUFFERED_ROW)  # until the end of this block
                peaks = self._across_ranks(self._find_peaks, terms, 2, "max", _FLOAT, first)
                totals = self._across_ranks(
                    self._fill_bins, terms, self._bins.number, "sum", _BITS, peaks
                )
                if result.block.size:
                    sums = getattr(result.block.reshape((1, *peaks.block.shape[1:])), part)
                    self._finish(peaks.block, totals.block, first, sums)
        return result

    def _across_ranks(
        self, fill: Callable[..., None], terms: Terms, depth: int, op: str, dtype: DType, given: Any
    ) -> TiledShare:
        """`depth` numbers for each sum, stacked on a new first axis, combined by `op`."""
        tiling = terms_tiling(self._tiling, self._axes, True, op)
        tiling = tiling.with_splits((Split.whole(depth), *tiling.splits))
        own = Share.empty(tiling, dtype, self._device, zeroed=True)
        if own.block.size:
            fill(own.block.transpose(self._order), terms, given)
        return resolve(own, without_partials(tiling), scratch=True)

    def _tiles(self, terms: Terms) -> Iterator[tuple[Block, Tile]]:
        """Some terms, and the key of their sums in a stack."""
        shape = self._operands[0].shape if self._operands else (0,)
        whole = {0, *self._summed}
        for tile in tiles_for_reducing(shape, self._tile_size, self._summed):
            sums = [slice(None) if i in whole else cut for i, cut in enumerate(tile)]
            yield terms(*[operand[tile] for operand in self._operands]), tuple(sums)

    def _find_peaks(self, peaks: Block, terms: Terms, initial: float) -> None:
        """How far the terms reach above zero, and how far below."""
        xp = self._device.xp
        peaks[:1].fill(np.maximum(initial, 0))
        peaks[1:].fill(np.maximum(-initial, 0))
        for values, key in self._tiles(terms):
            above, below = peaks[key][:1], peaks[key][1:]
            xp.maximum(above, self._reduced(np.maximum, values), out=above)
            xp.maximum(below, -self._reduced(np.minimum, values), out=below)

    def _fill_bins(self, totals: Block, terms: Terms, peaks: TiledShare) -> None:
        stack = peaks.block.transpose(self._order)
        size = min(self._tiling.local_size, self._tile_size)
        scratch, ruled = self._device.empty((2, size), _FLOAT), None
        for values, key in self._tiles(terms):
            if key != ruled:
                ruler, ruled = self._ruler(stack[key]), key
            rounded, rest = (scratch[i, : values.size].reshape(values.shape) for i in (0, 1))
            if values.dtype != _FLOAT:
                self._device.copy(rest, values)
                values = rest
            for place, bits in enumerate(ruler.cut(values, rounded, rest)):
                total = totals[key][place : place + 1]
                total += self._reduced(np.add, bits)

    def _reduced(self, ufunc: np.ufunc, values: Block) -> Block:
        return self._device.reduce(ufunc, values, self._summed, values.dtype, {"keepdims": True})

    def _ruler(self, peaks: Block) -> Ruler:
        xp = self._device.xp
        return Ruler(xp, self._bins, xp.maximum(peaks[:1], peaks[1:]))

    def _finish(self, peaks: Block, totals: Block, initial: float, sums: Block) -> None:
        xp = self._device.xp
        for tile in tiles(sums.shape, self._device.chunk_size):
            reach, bins = (stack[(slice(None), *tile[1:])] for stack in (peaks, totals))
            ruler, scratch = self._ruler(reach), self._device.empty(reach.shape, _FLOAT)
            cut = ruler.cut(np.float64(initial), scratch[:1], scratch[1:])
            value = ruler.value([bins[i : i + 1] + b for i, b in enumerate(cut)], self._count + 1)
            special = reach[:1] - reach[1:]  # finite only if all the terms are
            special = xp.where(xp.isnan(special), np.nan, special)  # NaNs differ in their bits
            self._device.copy(sums[tile], xp.where(xp.isfinite(special), value, special))
