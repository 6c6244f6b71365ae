"""`roll`, which joins the boxes of one array in another order."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...array.distarray import INTEGERS, DistArray
from ...array.share import TiledShare
from ...dispatch.arguments import gather_parameter
from ...dispatch.operands import Context, reduce_partials
from ...dispatch.results import axis_order, new_array
from ...layout.caching import cached
from ...layout.index import sliced_view
from ...layout.layout import Layout, layout_of
from ...layout.plans.transfer import Plan, plan_join
from ...layout.region import Key, Shape
from ...layout.strides import Strides, memory_order
from ...layout.tiling import Tiling, balanced
from ...primitives.reshape import flattened
from ...primitives.transfer import join_as_planned
from ...rules.joining import join_rule
from ...rules.reshaping import merged_in_place
from ..declaring import implements
from .joining import Part, fill, joined
from .reshaping import reshape


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None, *, layout: Layout | None = None) -> DistArray:
    """Shift elements around the axes. Collective: one `Alltoallv` of those that change rank."""
    if layout is None and (result := _usual_roll(a, shift, axis)) is not None:
        return result
    context = Context.of((a,), layout)
    a = context.view(a)
    if axis is None and a.ndim != 1:
        return _rolled_flat(a, shift, layout)
    shifts = _shifts(a.shape, gather_parameter(shift), 0 if axis is None else axis)
    along = [number for number, amount in enumerate(shifts) if amount]
    parts, order = _rolled_parts(a, shifts), axis_order("K", a.ndim, a)
    return joined(parts, a.shape, along, a.dtype, context, None, layout, leaders=1, order=order)


def _shifts(shape: Shape, shift: Any, axis: Any) -> Shape:
    """For each axis, a shift from 0 to below its length."""
    pairs = np.broadcast(shift, normalize_axis_tuple(axis, len(shape), allow_duplicate=True))
    if pairs.ndim > 1:
        raise ValueError("'shift' and 'axis' should be scalars or 1D sequences")
    shifts = [0] * len(shape)
    for amount, number in pairs:
        shifts[number] += int(amount)
    return tuple(amount % (length or 1) for amount, length in zip(shifts, shape, strict=True))


def _rolled_boxes(shape: Shape, shifts: Sequence[int]) -> list[tuple[tuple[slice, ...], Shape]]:
    """The key of each box that moves as one, and where it goes."""

    def runs(length: int, shift: int) -> list[tuple[slice, int]]:
        shift %= length or 1
        return [(slice(length - shift), shift), *[(slice(length - shift, None), 0)] * bool(shift)]

    choices = itertools.product(*map(runs, shape, shifts))
    return [(tuple(key for key, _ in c), tuple(at for _, at in c)) for c in choices]


def _rolled_parts(a: DistArray, shifts: Sequence[int]) -> list[Part]:
    return [(a[(*key, ...)]._share, offset) for key, offset in _rolled_boxes(a.shape, shifts)]


def _usual_roll(a: Any, shift: Any, axis: Any) -> DistArray | None:
    """`roll` in few steps, for integers and a sharded array in C order. None for any other call."""
    if type(a) is not DistArray or not (_are_integers(shift) and _are_integers(axis)):
        return None
    block, device = a._share.block, a._share.device
    recipe = _roll_recipe(a._share.tiling, a._strides, block.itemsize, shift, axis)
    if recipe is None or not device.has_values:
        return None
    tiling, keys, plan = recipe
    target = TiledShare(device.empty(tiling.local_shape, block.dtype), tiling, device)
    join_as_planned(plan, [block[key] for key in keys], target)
    return DistArray(target)


def _are_integers(value: Any) -> bool:
    return type(value) in INTEGERS or (
        type(value) is tuple and INTEGERS.issuperset(map(type, value))
    )


@cached
def _roll_recipe(
    tiling: Tiling, strides: Strides | None, itemsize: int, shift: Any, axis: Any
) -> tuple[Tiling, tuple[Key, ...], Plan] | None:
    """What the general steps would choose, the views that they would join, and their plan."""
    is_plain = strides is None or not (0 in strides or memory_order(tiling.shape, strides))
    if not is_plain or len(tiling.shard_axes) < tiling.grid.ndim or not tiling.size:
        return None
    shifts = _shifts(tiling.shape, shift, axis)
    boxes, offsets = zip(*_rolled_boxes(tiling.shape, shifts), strict=True)
    kept = ([whole[key] for whole, key in zip(tiling.ranges, box, strict=True)] for box in boxes)
    views = (sliced_view(tiling, None, 1, *ranges) for ranges in kept)
    held, keys, *_ = zip(*views, strict=True)
    along = tuple(number for number, amount in enumerate(shifts) if amount)
    result = join_rule(
        tuple((part, itemsize) for part in held), offsets, tiling.shape, along, 1
    ).result
    placed = tuple(zip(held, offsets, strict=True))
    return result, keys, plan_join(placed, result, itemsize, tiling.grid._rank)


def _rolled_flat(a: DistArray, shift: Any, layout: Layout | None) -> DistArray:
    if np.ndim(shift) > 1:
        raise ValueError("'shift' and 'axis' should be scalars or 1D sequences")
    source, amount = reduce_partials(a._share), int(np.sum(gather_parameter(shift)))
    flat, natural = DistArray(flattened(source)), balanced(source.tiling)
    if layout is None and merged_in_place(natural, (a.shape,)):  # a view, so one exchange will do
        result = new_array(natural, a.dtype, source.device)
        fill(_rolled_parts(flat, [amount]), flattened(result._share))
        return result
    return reshape(roll(flat, amount), a.shape, layout=layout or layout_of(natural))
