"""Reductions, scans and counts: each rank does its block, and the ranks' terms are combined."""

from typing import Any, NamedTuple

import numpy as np

from ..algorithms.reproducible_sums import reproducible_sum
from ..array.distarray import Access, DistArray, small_scalar
from ..array.share import BoxShare, Share, TiledShare
from ..array.taping import tapes
from ..devices import HOST, Device
from ..devices.base import DType
from ..devices.monoids import OPS, identity, is_associative
from ..diagnostics.recording import open_logs
from ..dispatch.arguments import unsupported
from ..dispatch.kernel_errors import note_kernel_error
from ..dispatch.operands import Context, reduce_partials, tiled
from ..dispatch.operation import interceptors, operation, readers
from ..dispatch.results import assign, finish_result
from ..layout.caching import cached
from ..layout.grid import position_of
from ..layout.layout import Layout, layout_of, tiling_for
from ..layout.region import Shape
from ..layout.split import Split
from ..layout.tiling import Tiling, replicated, without_partials
from ..primitives.blockwise import broadcast_block
from ..primitives.combine import combined_before, mpi_can_sum, resolve, sum_in_place, sum_number
from ..primitives.reshape import flattened
from ..rules.reduction import reduced_tiling, terms_tiling

_ADD, _SCALAR = np.add, Access.SCALAR  # each lookup counts


class _Recipe(NamedTuple):
    axes: tuple[int, ...]
    dtype: DType
    term_dtype: DType
    terms: Tiling
    combine_first: bool


@operation(reads=slice(2))
def reduce(
    a: DistArray,
    where: Any,
    ufunc: np.ufunc,
    axes: tuple[int, ...] | None,
    dtype: DType | None,
    keepdims: bool,
    initial: Any,
    out: Any,
    layout: Layout | None,
    reproducible: bool,
) -> DistArray:
    """`ufunc.reduce` for a ufunc of `OPS`. `where` is True or an array that broadcasts to `a`.

    Collective. The terms, each the size of a rank's part of the result, are all that moves.
    """
    if axes is None and dtype is None and initial is None and out is None and layout is None:
        is_plain = where is True and not (keepdims or reproducible)
        if is_plain and ufunc is _ADD and (result := sum_of_doubles(a, True)) is not None:
            return result
        if is_plain and (total := _total(ufunc, a._share)):
            return DistArray(total, None, _SCALAR)
    share, mask = _operands(a, axes, where, out)
    recipe = _recipe(ufunc, share.tiling, share.dtype, axes, dtype, keepdims, initial is None)
    if dtype is not None:
        share.device.check_dtype(recipe.dtype)
    reproducible = reproducible and recipe.dtype.kind in "fc"  # other sums are exact as it is
    if recipe.combine_first or reproducible:
        share = reduce_partials(share)
    chosen = None if mask is None else broadcast_block(mask, share.tiling, share.device)
    if reproducible:
        terms = reproducible_sum(share, recipe.axes, recipe.dtype, keepdims, initial, chosen)
    else:
        terms = _terms(ufunc, share, recipe, keepdims, initial, chosen)
    return finish_result(terms, recipe.dtype, out, layout)


def _operands(
    a: DistArray, axes: tuple[int, ...] | None, where: Any, out: Any
) -> tuple[TiledShare, Share | None]:
    """The array as one block, and its mask. If all axes are reduced, boxes stay on their ranks."""
    share, mask = a._share, None
    if where is not True or out is not None:
        context = Context.of((a, out, where))
        share, mask = context.share(a), None if where is True else context.share(where)
    if type(share) is not BoxShare or (axes is not None and len(axes) < a.ndim):
        return tiled(share), mask
    if mask is not None and mask.tiling is not share.tiling:
        given, mask = mask, Share.empty(share.tiling, mask.dtype, share.device)
        assign(mask, given)
    return _as_row(share), _as_row(mask) if isinstance(mask, BoxShare) else None


def _as_row(share: BoxShare) -> TiledShare:
    """All elements along the last axis, each on its own rank."""
    new_axes = [None] * (share.tiling.ndim - 1)
    return share.in_any_order().indexed((*new_axes, range(share.tiling.size)))


def _terms(
    ufunc: np.ufunc, share: TiledShare, recipe: _Recipe, keepdims: bool, initial: Any, mask: Any
) -> TiledShare:
    device, terms, op = share.device, recipe.terms, OPS[ufunc]
    if terms.region is None or not device.has_values:
        return Share.empty(terms, recipe.term_dtype, device)
    options: dict[str, Any] = {"keepdims": True} if keepdims else {}
    if mask is not None:
        options["where"] = mask
    # An initial value must enter a sum once; a minimum can start from it on every rank.
    if initial is not None and (op in ("min", "max") or terms.holds_first_term):
        options["initial"] = initial
    elif op in ("min", "max") and not share.tiling.local_size:
        options["initial"] = identity(op, recipe.term_dtype)[()]
    block = share.reduced(ufunc, recipe.axes, recipe.term_dtype, options)
    return TiledShare(block, terms, device)


def sum_of_doubles(a: DistArray, is_dispatched: bool = False) -> DistArray | None:
    """``a.sum()`` for sharded doubles on the host, and else None.

    Solvers take such sums at every step. Of a small array, the general steps take longer than MPI.
    """
    if (open_logs or interceptors or tapes) and not is_dispatched:
        return None
    share: Any = a._share
    is_stored = type(share) is TiledShare
    if not (is_stored or isinstance(share, TiledShare)):
        return None
    found = _doubles_recipe(
        share.tiling, share.block.dtype if is_stored else share.dtype, share.device
    )
    if found is None:
        return None
    terms, tiling, digest = found
    try:
        if is_stored:
            term = _ADD.reduce(share.block, None)
        else:
            term = share.reduced(_ADD, tuple(range(a.ndim)), share.dtype, {})[()]
    except Exception as error:
        note_kernel_error(error, "reduce", [a])
        raise
    total = sum_number(term, terms, hash((digest, a._origin, a._offset, a._strides or 0)))
    return small_scalar(np.array(total), tiling)


readers["sum_of_doubles"] = lambda variables: (reduce, (variables["a"],))


@cached
def _doubles_recipe(
    tiling: Tiling, dtype: DType, device: Device
) -> tuple[Tiling, Tiling, int] | None:
    """The same answer on all ranks, whatever they hold."""
    if device is not HOST or dtype != np.float64 or tiling.partial_op:
        return None
    terms = _recipe(_ADD, tiling, dtype, None, None, False, True).terms
    result = reduced_tiling(terms)
    is_for_mpi = mpi_can_sum(terms, result, dtype) and not terms.owner_axes
    return (terms, result, tiling.digest) if is_for_mpi else None


def _total(ufunc: np.ufunc, share: Share) -> Share | None:
    """The usual reduction, of all elements, in few steps. None if it needs the general ones."""
    if not isinstance(share, TiledShare):
        return None
    device = share.device
    found = _total_recipe(ufunc, share.tiling, share.dtype) if device.has_values else None
    if found is None:
        return None
    axes, dtype, terms, result, is_for_mpi = found
    term = share.reduced(ufunc, axes, dtype, {})
    if not is_for_mpi:
        return resolve(TiledShare(term, terms, device), result, scratch=True)
    sum_in_place(term, terms, device)
    return TiledShare(term, result, device)


@cached
def _total_recipe(
    ufunc: np.ufunc, tiling: Tiling, operand: DType
) -> tuple[tuple[int, ...], DType, Tiling, Tiling, bool] | None:
    axes, dtype, term_dtype, terms, _ = _recipe(ufunc, tiling, operand, None, None, False, True)
    if tiling.partial_op or term_dtype != dtype or not tiling.local_size:
        return None
    result = reduced_tiling(terms)
    return axes, dtype, terms, result, mpi_can_sum(terms, result, dtype)


@cached
def _recipe(
    ufunc: np.ufunc,
    tiling: Tiling,
    operand: DType,
    axes: tuple[int, ...] | None,
    requested: DType | None,
    keepdims: bool,
    needs_identity: bool,
) -> _Recipe:
    axes = tuple(range(tiling.ndim)) if axes is None else axes
    sample = np.zeros([min(n, 1) if needs_identity else 1 for n in tiling.shape], operand)
    dtype = ufunc.reduce(sample, axes, requested, keepdims=True).dtype
    op = OPS[ufunc]
    # A Partial operand's terms can wait, if they are to be combined in just this way.
    own_operation = tiling.partial_op == op and dtype == operand
    terms = terms_tiling(tiling if own_operation else without_partials(tiling), axes, keepdims, op)
    # Like NumPy's inner loops, keep half precision from overflowing on the way.
    widen = dtype == np.float16 and op in ("sum", "prod") and terms.partial_op
    term_dtype = np.dtype(np.float32) if widen and not own_operation else dtype
    return _Recipe(axes, dtype, term_dtype, terms, bool(tiling.partial_op) and not own_operation)


def tiling_of_reduction(
    layout: Layout, shape: Shape, axes: tuple[int, ...], keepdims: bool
) -> Tiling:
    """Where `reduce` leaves its result, for an array in a layout of placements."""
    return reduced_tiling(terms_tiling(tiling_for(layout, shape), axes, keepdims, "sum"))


@operation()
def scan(a: DistArray, ufunc: np.ufunc, axis: int | None, dtype: DType) -> DistArray:
    """`ufunc.accumulate`; without an axis, of the flat array. Each block's last slice moves."""
    share = reduce_partials(tiled(a._share))
    if axis is None:
        share, axis = flattened(share), 0
    device, split = share.device, share.tiling.splits[axis]
    device.check_dtype(dtype)
    if split.mesh_axes and not is_associative(ufunc, dtype):
        raise unsupported(f"numpy.{ufunc.__name__} along a sharded axis, which is not associative,")
    result = Share.empty(share.tiling, dtype, device)
    if share.block.size:
        device.accumulate(ufunc, share.block, axis, result.block)
    if split.mesh_axes:
        _include_earlier_blocks(ufunc, result, axis)
    return DistArray(result)


def _include_earlier_blocks(ufunc: np.ufunc, running: TiledShare, axis: int) -> None:
    device, split, grid = running.device, running.tiling.splits[axis], running.tiling.grid
    tiling = terms_tiling(running.tiling, (axis,), True, "sum")
    lasts = Share.empty(tiling, running.dtype, device, zeroed=True)
    if running.block.size:
        device.copy(lasts.block, running.block[(*[slice(None)] * axis, slice(-1, None))])
    earlier = combined_before(ufunc, lasts, split)
    if running.block.size and position_of(grid, grid._coords, split.mesh_axes) != split.occupied[0]:
        device.apply(ufunc, (earlier.block, running.block), (running.block,), {})


@operation(keys=slice(2, 4))
def count_by_bin(
    a: DistArray, weights: DistArray | None, bins: Any, limits: Any, dtype: DType
) -> DistArray:
    """The replicated counts of `numpy.histogram`, for plain edges, or a count and limits."""
    share = Context.of((a, weights)).values(a)
    device, shape = share.device, (bins if np.ndim(bins) == 0 else len(bins) - 1,)
    total = terms_tiling(share.tiling, tuple(range(a.ndim)), False, "sum")
    terms = Share.empty(total.with_splits([Split.whole(*shape)]), dtype, device, zeroed=True)
    own = None if weights is None else broadcast_block(weights._share, share.tiling, device)
    if share.block.size:
        device.copy(terms.block, device.histogram(share.block, bins, limits, own))
    return finish_result(terms, dtype, None, layout_of(replicated(total.grid, shape)))
