"""Reading and writing through index arrays and masks.

The *table* is the array that is indexed, along its `axes`. The *entries* are what is selected.
Their first axes are the indices' `shape`, or one for a mask, and the table's other axes follow.
Indices, masks and values may be plain arrays.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..array.distarray import DistArray
from ..array.share import TiledShare
from ..comm.predicting import poll
from ..dispatch.arguments import unstretched
from ..dispatch.operands import Context, reduce_partials, tiled, writable_share
from ..dispatch.operation import operation
from ..dispatch.placing import is_automatic_call, spread_if_grown
from ..dispatch.results import assign, destination, new_array, tiled_target
from ..layout.region import Shape
from ..layout.tiling import replicated
from ..primitives.lookup import gather_rows, lookup_of
from ..primitives.masks import gather_masked, scatter_masked
from ..primitives.scatter import scatter_rows
from ..rules.default import automatic_tiling
from .elementwise.recipe import as_input, recipe_for


@operation(reads=slice(1, None))
def check_indices(table: DistArray, *checks: tuple[Any, int, int]) -> None:
    """For each ``(indices, length, axis)``, raise on every rank if an index is out of range."""
    context = Context.of([table, *[check[0] for check in checks]])
    shares = [reduce_partials(context.share(check[0])) for check in checks]

    def check() -> None:
        for share, (_, length, axis) in zip(shares, checks, strict=True):
            for block in share.blocks:
                share.device.check_indices(block, length, axis)

    sharded = [share for share in shares if not share.tiling.is_replicated]
    if sharded and context.mesh.size > 1:
        poll(sharded[0].device, sharded[0].tiling.grid, check)
    else:
        check()


@operation(keys=slice(1, 2))
def gather_entries(
    table: DistArray, indices: Sequence[Any], axes: Sequence[int], shape: Shape, batch: Shape = ()
) -> DistArray:
    """The entries at checked `indices`, which broadcast to `shape`, or else under one mask.

    Those of `axes` that are also in `batch` take no index: it is an entry's own position.
    """
    share, *shares = tiled_shares(Context.of((table, *indices)), table, *indices)
    share, shares = _axes_first(share, axes), list(map(reduce_partials, shares))
    if shares[0].dtype == bool:
        return DistArray(gather_masked(share, shares[0]))
    if is_automatic_call() and not batch:
        shares[0] = _spread_if_grown(share, shares, shape)
    return DistArray(gather_rows(lookup_of(share, shares, shape, batch), share, shares))


@operation(updates=True, keys=slice(3, 4))
def scatter_entries(
    table: DistArray,
    values: Any,
    ufunc: np.ufunc | None,
    indices: Sequence[Any],
    axes: Sequence[int],
    shape: Shape,
    batch: Shape = (),
) -> None:
    """Assign `values`, or apply `ufunc` with them, at the entries of `gather_entries`.

    They broadcast to the entries, or are None for a unary ufunc. The last duplicate wins.
    For a mask, `shape` is the number of rows of values, which it checks.
    """
    context = Context.of((table, values, *indices))
    given = [] if values is None else [unstretched(values)]
    if ufunc is not None:
        context.device.check_ufunc(ufunc, [np.ones(1, a.dtype) for a in (table, *given)], {})
    with tiled_target(writable_share(table, "the target")) as target:
        share, shares = _axes_first(target, axes), tiled_shares(context, *indices, *given)
        rows = shares.pop() if given else None
        shares = list(map(reduce_partials, shares))
        if shares[0].dtype == bool:
            scatter_masked(share, shares[0], rows, shape[0], ufunc)
        else:
            scatter_rows(lookup_of(share, shares, shape, batch), share, shares, rows, ufunc)


@operation(updates=True)
def copy_where(dst: Any, src: Any, where: Any) -> None:
    """Assign the array `src` where the mask holds, with broadcasting and unsafe casting.

    The mask may be True. A plain `dst` counts as replicated.
    """
    context = Context.of((dst, src, where))
    device, source = context.device, context.share(unstretched(src))
    target = destination(source.tiling, dst.dtype, device, dst, None).share

    def kernel(inputs: list[Any], outputs: tuple[Any, ...]) -> None:
        device.copy_where(outputs[0], device.from_host(inputs[0]), inputs[1])

    if where is True:
        assign(target, source)
    else:
        inputs, outs = [as_input(src), as_input(where)], [DistArray(target)]
        recipe = recipe_for(context, inputs, outs, [target.dtype], None, masked=True)
        recipe.run(kernel, inputs, outs)


def _axes_first(table: TiledShare, axes: Sequence[int]) -> TiledShare:
    if axes[-1] == len(axes) - 1:
        return table
    return table.transposed((*axes, *(a for a in range(table.tiling.ndim) if a not in axes)))


def tiled_shares(context: Context, *arrays: Any) -> list[TiledShare]:
    """Each as one block. An array in a box layout is moved once, however often it occurs."""
    shares: dict[int, TiledShare] = {}
    for array in arrays:
        if id(array) not in shares:
            shares[id(array)] = context.tiled(array)
    return [shares[id(array)] for array in arrays]


def _spread_if_grown(table: TiledShare, indices: list[TiledShare], shape: Shape) -> TiledShare:
    """The first index, sharded if a large result would otherwise be replicated, as all are."""
    first, grid = indices[0], table.tiling.grid
    if math.prod(shape) < grid.size or not all(index.tiling.is_replicated for index in indices):
        return first
    natural = replicated(grid, shape + table.tiling.shape[len(indices) :])
    if spread_if_grown(natural, table.dtype) is natural:
        return first
    spread = new_array(automatic_tiling(grid, shape), first.dtype, table.device)._share
    assign(spread, first)
    return tiled(spread)
