"""The positions of extreme values."""

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...array.share import Share, TiledShare
from ...devices import Block
from ...dispatch.operands import Context, tiny_like
from ...dispatch.results import finish_result
from ...layout.layout import Layout
from ...primitives.combine import combine
from ...rules.reduction import reduced_tiling, terms_tiling
from ..declaring import implements

_INDEX = np.dtype(np.intp)


@implements(np.argmin)
def argmin(
    a: Any,
    axis: int | None = None,
    out: Any = None,
    *,
    keepdims: bool = False,
    layout: Layout | None = None,
) -> Any:
    """The index of the first minimum, or NaN. Collective; each block's best candidate moves."""
    return _find("argmin", a, axis, out, keepdims, layout)


@implements(np.argmax)
def argmax(
    a: Any,
    axis: int | None = None,
    out: Any = None,
    *,
    keepdims: bool = False,
    layout: Layout | None = None,
) -> Any:
    """The index of the first maximum, or NaN. Collective; each block's best candidate moves."""
    return _find("argmax", a, axis, out, keepdims, layout)


def _find(
    name: str, a: Any, axis: int | None, out: Any, keepdims: bool, layout: Layout | None
) -> Any:
    share = Context.of((a, out), layout).values(a)
    getattr(np, name)(tiny_like(share), axis)
    if hasattr(out, "dtype") and not np.can_cast(out.dtype, _INDEX):
        raise TypeError(f"out cannot take indices: its dtype is {out.dtype}")
    tiling, xp = share.tiling, share.device.xp
    whole = axis is None or not tiling.ndim
    axes = tuple(range(tiling.ndim)) if whole else (normalize_axis_index(axis, tiling.ndim),)  # type: ignore[arg-type]
    find = functools.partial(share.device.find_extreme, name)
    occupied = math.prod(len(tiling.splits[axis].occupied) for axis in axes)

    def merge(values: Block, indices: Block) -> Block:
        # In index order the first of a tie wins, and the empty blocks come last.
        order = xp.argsort(indices, axis=0)[:occupied]
        if not order.size:
            return share.device.empty(indices.shape[1:], _INDEX)
        values, indices = (xp.take_along_axis(stack, order, 0) for stack in (values, indices))
        return xp.take_along_axis(indices, find(values, 0), 0)[0, ...]

    terms = terms_tiling(tiling, axes, keepdims, "min")
    candidates = (
        Share.empty(terms, share.dtype, share.device),
        Share.empty(terms, _INDEX, share.device),
    )
    if share.block.size:
        best = _best_of_block(share, find) if whole else _best_along(share, find, axes[0])
        for candidate, block in zip(candidates, best, strict=True):
            share.device.copy(candidate.block, block.reshape(terms.local_shape))
    else:
        candidates[1].block.fill(np.iinfo(_INDEX).max)
    return finish_result(combine(candidates, merge, reduced_tiling(terms)), _INDEX, out, layout)


def _best_along(share: TiledShare, find: Any, axis: int) -> tuple[Block, Block]:
    assert share.tiling.region is not None
    local = find(share.block, axis)
    values = share.device.xp.take_along_axis(share.block, local, axis)
    return values, local + share.tiling.region[axis][0]


def _best_of_block(share: TiledShare, find: Any) -> tuple[Block, Block]:
    assert share.tiling.region is not None
    local = np.unravel_index(int(find(share.block.reshape(-1), 0)[0]), share.block.shape)
    index = 0
    for coord, (start, _), length in zip(
        local, share.tiling.region, share.tiling.shape, strict=True
    ):
        index = index * length + start + int(coord)
    return share.block[(*map(int, local), ...)], share.device.from_host(np.array(index, _INDEX))
