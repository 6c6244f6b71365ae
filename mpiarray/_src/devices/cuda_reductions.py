"""Reductions that use the whole GPU.

CuPy gives each result to one block of threads, unless CUB takes the call. So where there are few
results, the longest reduced axis is cut into groups, which are reduced first.
"""

import math
import os
from typing import Any

from .base import Block

LEAST_SIZE = 2**16
"""One block reduces fewer elements about as soon as a second kernel starts."""
_RESULTS = 2**14
"""CuPy puts up to 32 in a block, so these keep every multiprocessor busy."""
_SHORTEST_GROUP, _FEWEST_GROUPS = 16, 8


def reduced(xp: Any, name: str, block: Block, axes: Any = None, **options: Any) -> Block:
    """CuPy's "sum", "prod", "min" or "max" of a non-empty block. The axes are kept."""
    function, axes = getattr(xp, name), tuple(range(block.ndim)) if axes is None else axes
    if (cut := _cut(block, axes)) is None:
        return function(block, axis=axes, keepdims=True, **options)
    axis, groups, rest = cut
    inner = tuple(a + (a >= axis) for a in axes)
    parts = [function(groups, axis=inner, keepdims=True, **options)[_at(axis + 1, 0)]]
    if rest.size:
        parts.append(reduced(xp, name, rest, axes, **options))
    return function(_joined(xp, parts, axis), axis=axis, keepdims=True, **options)


def find_extreme(xp: Any, name: str, block: Block, axis: int) -> Block:
    """NumPy's "argmin" or "argmax" of a non-empty block, keeping the axis."""
    found = _place_of_extreme(xp, name, block, axis)
    if block.dtype.kind not in "fc":
        return found
    is_nan = xp.isnan(xp.take_along_axis(block, found, axis))  # CuPy finds some NaN, not the first
    if not reduced(xp, "max", is_nan):
        return found
    return xp.where(is_nan, _place_of_extreme(xp, "argmax", xp.isnan(block), axis), found)


def _place_of_extreme(xp: Any, name: str, block: Block, axis: int) -> Block:
    function = getattr(xp, name)
    if (cut := _cut(block, (axis,))) is None:
        return function(block, axis=axis, keepdims=True)
    _, groups, rest = cut
    count, length = groups.shape[axis : axis + 2]
    starts = (xp.arange(count) * length).reshape((-1,) + (1,) * (block.ndim - axis - 1))
    parts = [function(groups, axis=axis + 1, keepdims=True)[_at(axis + 1, 0)] + starts]
    if rest.size:
        parts.append(_place_of_extreme(xp, name, rest, axis) + count * length)
    places = _joined(xp, parts, axis)
    best = function(xp.take_along_axis(block, places, axis), axis=axis, keepdims=True)
    return xp.take_along_axis(places, best, axis)


def _cut(block: Block, axes: tuple[int, ...]) -> tuple[int, Block, Block] | None:
    """An axis; a view in which it is two, the groups and their members; and what is left over."""
    terms = math.prod(block.shape[axis] for axis in axes)
    count = min(_RESULTS * terms // block.size, terms // _SHORTEST_GROUP)
    if block.size < LEAST_SIZE or count < _FEWEST_GROUPS:
        return None
    has_cub = "cub" in os.environ.get("CUPY_ACCELERATORS", "cub")
    if has_cub and terms == block.size and (block.flags.c_contiguous or block.flags.f_contiguous):
        return None
    axis = max(axes, key=block.shape.__getitem__)
    count = min(count, block.shape[axis])
    length = block.shape[axis] // count
    shape = (*block.shape[:axis], count, length, *block.shape[axis + 1 :])
    groups = block[_at(axis, slice(count * length))].reshape(shape)
    return axis, groups, block[_at(axis, slice(count * length, None))]


def _at(axis: int, entry: int | slice) -> tuple[Any, ...]:
    return (*[slice(None)] * axis, entry)


def _joined(xp: Any, parts: list[Block], axis: int) -> Block:
    return xp.concatenate(parts, axis=axis) if parts[1:] else parts[0]
