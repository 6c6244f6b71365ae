"""Arrays put side by side, in one exchange. `roll` joins the parts of one array in a new order."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..array.distarray import DistArray
from ..array.share import Share, TiledShare
from ..devices.base import DType
from ..dispatch.operands import Context, reduce_partials, signature_of, tiled
from ..dispatch.operation import operation
from ..dispatch.results import Destination, assign, check_out_shape, destination
from ..layout.caching import cached
from ..layout.index import view_of
from ..layout.layout import Layout, layout_of
from ..layout.plans.traffic import Routine
from ..layout.plans.transfer import Plan, plan_join
from ..layout.region import Key, Shape
from ..layout.strides import Order, Strides, memory_order
from ..layout.tiling import Tiling, balanced, without_partials
from ..primitives import transfer
from ..primitives.redistribute import write_partial
from ..primitives.reshape import flattened, reshape_into
from ..rules.joining import join_rule
from ..rules.reshaping import merged_in_place
from .elementwise import deferring

Part = tuple[TiledShare, Shape]
"""An array and its offset in the result."""

_LOCAL = Routine.LOCAL  # looking an Enum's member up is slow


@operation(reads=slice(1))
def join(
    parts: Sequence[tuple[Any, Shape]],
    shape: Shape,
    along: tuple[int, ...],
    dtype: DType,
    order: Order | None,
    leaders: int,
    out: Any,
    layout: Layout | None,
) -> DistArray:
    """The array of `shape` that these arrays tile, each at its offset. A vector flattens them.

    It has the placements of one of the first `leaders`, evenly split `along` the axes that grow.
    A plain part stays on the host, and each rank copies only what it needs of it.
    """
    arrays, offsets = zip(*parts, strict=True)
    context = Context.of([*arrays, out], layout)
    shares = list(map(context.tiled, arrays))
    if len(shape) == 1:
        shares = [s if s.tiling.ndim == 1 else flattened(reduce_partials(s)) for s in shares]
    natural = join_rule(signature_of(shares), offsets, shape, along, leaders).result
    if natural.partial_op and out is None and layout is None and _are_alike_partials(shares, dtype):
        target, result = destination(natural, dtype, context.device, None, None, order)
        terms = map(TiledShare.as_replicas, shares)
        _fill(zip(terms, offsets, strict=True), tiled(target).as_replicas())
        return result
    natural = without_partials(natural)
    into = destination(natural, dtype, context.device, out, layout, order)
    return _write_result(
        into, natural, lambda target: _fill(zip(shares, offsets, strict=True), target)
    )


def _are_alike_partials(shares: Sequence[TiledShare], dtype: DType) -> bool:
    """Whether the terms can be joined as they are, for a result that is `Partial` too."""
    kinds = {(s.tiling.grid, s.tiling.partial_op, s.tiling.partial_axes, s.dtype) for s in shares}
    return len(kinds) == 1 and shares[0].dtype == dtype


def _write_result(
    into: Destination, natural: Tiling, write: Callable[[TiledShare], None]
) -> DistArray:
    """`write` fills one block of values. For a box layout, that is a copy in `natural`."""
    target = into.share
    check_out_shape(target, natural.shape)
    if not isinstance(target, TiledShare):
        write(copy := Share.empty(natural, target.dtype, target.device))
        assign(target, copy)
    elif target.tiling.partial_op:
        write_partial(target, write)
    else:
        write(target)
    return into.result


def _fill(parts: Iterable[Part], target: TiledShare) -> None:
    device, moving = target.device, []
    apart = [(share.apart_from(target), offset) for share, offset in parts if share.tiling.size]
    for share, offset in apart:
        if share.tiling.is_replicated or share.tiling.partial_op or share.device is not device:
            spans = zip(offset, share.tiling.shape, strict=True)
            assign(target.indexed(tuple(range(at, at + n) for at, n in spans)), share)
        else:
            moving.append((share, offset))
    if moving:
        transfer.join(moving, target)


@operation()
def roll(a: DistArray, shifts: Shape | int, layout: Layout | None) -> DistArray:
    """Each axis rolled by its shift, from 0 to below its length; for an `int`, the flat array."""
    share = tiled(a._share)
    if isinstance(shifts, int):
        return _roll_flat(reduce_partials(share), shifts, layout)
    device, strides = share.device, a._strides if share is a._share else None
    recipe = _roll_recipe(share.tiling, strides, share.dtype.itemsize, shifts)
    if recipe is None or layout is not None or not device.has_values:
        return _roll(share, shifts, memory_order(a.shape, strides), layout)
    tiling, keys, plan = recipe
    if share is a._share and (result := deferring.rolled(a, tiling, keys, plan)) is not None:
        return result
    block = share.block
    target = TiledShare(device.empty(tiling.local_shape, block.dtype), tiling, device)
    if plan.routine is _LOCAL:  # an exchange would take longer than copying a small array
        for held, wanted in plan.kept:
            target.block[wanted.key] = block[keys[held.block]][held.key]
    else:
        transfer.join_as_planned(plan, [block[key] for key in keys], target)
    return DistArray(target)


def _roll(
    share: TiledShare, shifts: Shape, order: Order | None, layout: Layout | None
) -> DistArray:
    parts = [(DistArray(part), at) for part, at in _rolled_parts(share, shifts)]
    return join(
        parts, share.tiling.shape, _rolled_axes(shifts), share.dtype, order, 1, None, layout
    )


def _rolled_axes(shifts: Shape) -> tuple[int, ...]:
    return tuple(axis for axis, shift in enumerate(shifts) if shift)


def rolled_boxes(shape: Shape, shifts: Shape) -> list[tuple[tuple[range, ...], Shape]]:
    """The indices of each box that moves as one, and where it goes."""

    def runs(length: int, shift: int) -> list[tuple[range, int]]:
        head, tail = (range(length - shift), shift), (range(length - shift, length), 0)
        return [head, tail] if shift else [head]

    boxes = itertools.product(*map(runs, shape, shifts))
    return [(tuple(indices for indices, _ in box), tuple(at for _, at in box)) for box in boxes]


def _rolled_parts(share: TiledShare, shifts: Shape) -> list[Part]:
    return [(share.indexed(box), at) for box, at in rolled_boxes(share.tiling.shape, shifts)]


@cached
def _roll_recipe(
    tiling: Tiling, strides: Strides | None, itemsize: int, shifts: Shape
) -> tuple[Tiling, tuple[Key, ...], Plan] | None:
    """For a sharded array in C order: the tiling, views and plan that `_roll` would find."""
    is_plain = strides is None or not (0 in strides or memory_order(tiling.shape, strides))
    if not is_plain or len(tiling.shard_axes) < tiling.grid.ndim or not tiling.size:
        return None
    boxes, offsets = zip(*rolled_boxes(tiling.shape, shifts), strict=True)
    held, keys = zip(*(view_of(tiling, box) for box in boxes), strict=True)
    operands = tuple((part, itemsize) for part in held)
    result = join_rule(operands, offsets, tiling.shape, _rolled_axes(shifts), 1).result
    placed = tuple(zip(held, offsets, strict=True))
    return result, keys, plan_join(placed, result, itemsize, tiling.grid._rank)


def _roll_flat(share: TiledShare, shift: int, layout: Layout | None) -> DistArray:
    flat, natural, groups = flattened(share), balanced(share.tiling), (share.tiling.shape,)

    def write(target: TiledShare) -> None:
        if merged_in_place(target.tiling, groups):  # a view, so one exchange will do
            _fill(_rolled_parts(flat, (shift,)), flattened(target))
        elif natural.size:
            rolled = tiled(_roll(flat, (shift,), None, None)._share)
            reshape_into(rolled, (flat.tiling.shape,), target, groups)

    into = destination(natural, share.dtype, share.device, None, layout or layout_of(natural))
    return _write_result(into, natural, write)
