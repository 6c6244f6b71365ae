"""Finding positions: of true elements, of extreme ones, and in a sorted table."""

import functools
import math
from typing import Any

import numpy as np

from ..algorithms.sample_sort import INDEX
from ..algorithms.search import search_sharded
from ..array.distarray import DistArray
from ..array.share import Share, TiledShare
from ..devices import Block
from ..dispatch.arguments import without_boxes
from ..dispatch.operands import Context, reduce_partials, tiled
from ..dispatch.operation import operation
from ..dispatch.results import assign, destination, finish_result
from ..layout.layout import Layout, layout_of
from ..layout.region import ravelled
from ..layout.tiling import Tiling, replicated
from ..primitives.combine import combine
from ..primitives.masks import flat_positions
from ..primitives.redistribute import aligned
from ..rules.reduction import reduced_tiling, terms_tiling
from ..rules.routing import SMALL_TABLE, is_worth_replicating
from .elementwise.mapping import kernel_of
from .elementwise.recipe import as_input, recipe_for


@operation()
def find_true(mask: DistArray) -> DistArray:
    """The flat positions of the true elements, on the ranks that find them."""
    return DistArray(flat_positions(reduce_partials(tiled(mask._share))))


@operation(keys=slice(1, 3))
def find_sorted(table: DistArray, values: Any, side: str, layout: Layout | None) -> DistArray:
    """Where each of `values` belongs in the sorted vector `table`; by default in their layout."""
    context, values = Context.of((table, values), layout), as_input(without_boxes(values))
    recipe = recipe_for(context, [values], [None], [INDEX], layout, order="C")
    share, natural = context.values(table), recipe.tiling
    assert isinstance(natural, Tiling)
    if is_worth_replicating(share.tiling, natural):
        whole = aligned(share, replicated(share.tiling.grid, share.tiling.shape)).block
        search = functools.partial(context.device.searchsorted, whole, side=side)
        return recipe.run(kernel_of(search, context.device), [values], [None])
    sought = context.values(values)
    found = search_sharded(share, sought if natural.ndim else sought.indexed((None,)), side)
    if layout is None and found.tiling is natural:
        return DistArray(found)
    target, result = destination(natural, INDEX, context.device, None, layout)
    assign(target, found if natural.ndim else found.indexed((0,)))
    return result


def replicated_if_small(table: DistArray) -> DistArray:
    """A sorted table on every rank, if `find_sorted` would copy it there for any values."""
    if table.size > SMALL_TABLE:
        return table
    return table.redistribute(layout_of(replicated(table.mesh, table.shape)))


@operation(keys=slice(1, 3))
def find_extreme(
    array: DistArray, name: str, axis: int | None, keepdims: bool, out: Any, layout: Layout | None
) -> DistArray:
    """NumPy's "argmin" or "argmax". Only each block's best candidates move."""
    share = Context.of((array, out)).values(array)
    tiling, xp = share.tiling, share.device.xp
    axes = tuple(range(tiling.ndim)) if axis is None else (axis,)
    occupied = math.prod(tiling.splits[a].occupancy for a in axes)

    def merge(values: Block, indices: Block) -> Block:
        # In index order the first of a tie wins, and the empty blocks come last.
        order = xp.argsort(indices, axis=0)[:occupied]
        if not order.size:
            return share.device.empty(indices.shape[1:], INDEX)
        values, indices = (xp.take_along_axis(stack, order, 0) for stack in (values, indices))
        return xp.take_along_axis(indices, share.device.find_extreme(name, values, 0), 0)[0, ...]

    terms = terms_tiling(tiling, axes, keepdims, "min")
    candidates = [Share.empty(terms, dtype, share.device) for dtype in (share.dtype, INDEX)]
    if share.block.size:
        best = _best_in_block(share, name, axis)
        for candidate, block in zip(candidates, best, strict=True):
            share.device.copy(candidate.block, block.reshape(terms.local_shape))
    else:
        candidates[1].block.fill(np.iinfo(INDEX).max)
    return finish_result(combine(candidates, merge, reduced_tiling(terms)), INDEX, out, layout)


def _best_in_block(share: TiledShare, name: str, axis: int | None) -> tuple[Block, Block]:
    """The extreme values of a non-empty block, and their indices in the whole array."""
    block, device, starts = share.block, share.device, [s for s, _ in share.tiling.region or ()]
    if axis is not None:
        local = device.find_extreme(name, block, axis)
        return device.xp.take_along_axis(block, local, axis), local + starts[axis]
    place = np.unravel_index(int(device.find_extreme(name, block.reshape(-1), 0)[0]), block.shape)
    index = ravelled(np.add(place, starts).tolist() or [0], share.tiling.shape)
    return block[(*map(int, place), ...)], device.from_host(np.array(index, INDEX))
