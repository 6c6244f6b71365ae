"""Reductions by a ufunc: each rank reduces its block, and the terms are combined."""

import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from ...algorithms.reproducible_sums import reproducible_sum
from ...array.distarray import Access, DistArray
from ...array.share import Share, TiledShare
from ...devices import Block
from ...devices.base import DType
from ...devices.monoids import OPS, identity
from ...dispatch.arguments import as_mask, unwrap_scalars
from ...dispatch.operands import Context, reduce_partials, tiny_like
from ...dispatch.regularising import ignores_order
from ...dispatch.results import finish_result
from ...layout.caching import cached
from ...layout.layout import Layout
from ...layout.tiling import Tiling, without_partials
from ...primitives.blockwise import broadcast_block
from ...primitives.combine import mpi_can_sum, resolve, sum_in_place
from ...rules.reduction import reduced_tiling, terms_tiling
from ..declaring import implements
from .reproducible import takes_reproducible

Axes = int | tuple[int, ...] | None
_SCALAR = Access.SCALAR  # looking an Enum's member up is slow


class _Recipe(NamedTuple):
    axes: tuple[int, ...]
    dtype: DType
    term_dtype: DType
    terms: Tiling
    combine_first: bool


def reduced_axes(axis: Axes, ndim: int) -> tuple[int, ...]:
    if isinstance(axis, bool):
        raise TypeError("axis must be an integer, not a bool")
    if axis is None or (ndim == 0 and axis in (0, -1)):
        return tuple(range(ndim))
    return normalize_axis_tuple(axis if isinstance(axis, tuple) else operator.index(axis), ndim)


def reduce(
    ufunc: np.ufunc,
    a: Any,
    axis: Axes,
    dtype: DTypeLike | None,
    out: Any,
    keepdims: bool,
    initial: Any,
    where: Any,
    layout: Layout | None,
    reproducible: bool = False,
) -> Any:
    """Collective. The terms, each the size of a rank's part of the result, are all that moves."""
    if type(a) is DistArray and out is None and where is True:
        share = a._share
        is_plain = axis is None and dtype is None and initial is None and layout is None
        if is_plain and not (keepdims or reproducible) and (total := _total(ufunc, share)):
            return DistArray(total, None, _SCALAR)
    else:
        context = Context.of((a, out, where), layout)
        share = context.share(a).on(context.device)
    options = {"keepdims": True} if keepdims else {}
    if initial is not None or where is not True or out is not None:
        dtype = _checked_extras(ufunc, share, axis, dtype, out, unwrap_scalars(initial), where)
    axes = None if axis is None else reduced_axes(axis, share.tiling.ndim)
    requested = None if dtype is None else np.dtype(dtype)
    recipe = _recipe(
        ufunc, share.tiling, share.block.dtype, axes, requested, bool(keepdims), initial is None
    )
    if requested is not None:
        share.device.check_dtype(recipe.dtype)
    reproducible = reproducible and recipe.dtype.kind in "fc"  # other sums are exact as it is
    if recipe.combine_first or reproducible:
        share = reduce_partials(share)
    if where is not True:
        options["where"] = _mask_block(where, share)
    if reproducible:
        total = reproducible_sum(
            share,
            recipe.axes,
            recipe.dtype,
            bool(keepdims),
            unwrap_scalars(initial),
            options.get("where"),
        )
        return finish_result(total, recipe.dtype, out, layout)
    if initial is not None or not share.block.size:
        options.update(_initial(ufunc, recipe, unwrap_scalars(initial)))
    device, terms = share.device, recipe.terms
    if terms.region is None or not device.has_values:
        return finish_result(
            Share.empty(terms, recipe.term_dtype, device), recipe.dtype, out, layout
        )
    block = device.reduce(ufunc, share.block, recipe.axes, recipe.term_dtype, options)
    return finish_result(TiledShare(block, terms, device), recipe.dtype, out, layout)


def _total(ufunc: np.ufunc, share: Share) -> Share | None:
    """The usual reduction, of all elements, in few steps. None if it needs the general ones."""
    block, device = share.block, share.device
    found = _total_recipe(ufunc, share.tiling, block.dtype) if device.has_values else None
    if found is None:
        return None
    axes, dtype, terms, result, is_for_mpi = found
    term = device.reduce(ufunc, block, axes, dtype, {})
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


def _checked_extras(
    ufunc: np.ufunc, share: Share, axis: Axes, dtype: Any, out: Any, initial: Any, where: Any
) -> Any:
    """Let NumPy judge the rarer keywords, on every rank. Returns the dtype to accumulate in."""
    options = {} if initial is None else {"initial": initial}
    if where is not True:
        options["where"] = np.ones((), getattr(where, "dtype", bool))
    ufunc.reduce(tiny_like(share), axis, dtype, **options)
    return accumulator(share.dtype, dtype, out)


def accumulator(operand: DType, dtype: Any, out: Any) -> Any:
    """Unless told a dtype, NumPy accumulates in one that holds both the operand and `out`."""
    if dtype is None and hasattr(out, "dtype") and operand.kind in "biufc":
        return np.result_type(operand, out.dtype)
    return dtype


def _initial(ufunc: np.ufunc, recipe: _Recipe, initial: Any) -> dict[str, Any]:
    """An initial value must enter a sum once; a minimum can start from it everywhere."""
    op = OPS[ufunc]
    if op in ("min", "max"):
        return {"initial": identity(op, recipe.term_dtype)[()] if initial is None else initial}
    return {"initial": initial} if initial is not None and recipe.terms.holds_first_term else {}


def _mask_block(where: Any, share: Share) -> Block:
    context = Context(share.tiling.grid, share.device)
    mask, shape = context.share(as_mask(where)), share.tiling.shape
    if np.broadcast_shapes(mask.tiling.shape, shape) != shape:
        raise ValueError(f"where has shape {mask.tiling.shape}, but the array has {shape}")
    return broadcast_block(mask, share.tiling, share.device)


@takes_reproducible
@implements(np.sum)
@ignores_order("a")
def sum(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    layout: Layout | None = None,
    reproducible: bool = False,
) -> Any:
    """The sum along `axis`. Collective; only the ranks' partial results move.

    With `reproducible`, its bits do not depend on the layout, the rank count or the device.
    """
    return reduce(np.add, a, axis, dtype, out, keepdims, initial, where, layout, reproducible)


@implements(np.prod)
@ignores_order("a")
def prod(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    layout: Layout | None = None,
) -> Any:
    """The product along `axis`. Collective; only the ranks' partial results move."""
    return reduce(np.multiply, a, axis, dtype, out, keepdims, initial, where, layout)


def _extremum(name: str, ufunc: np.ufunc, summary: str) -> Any:
    def function(
        a: Any,
        axis: Axes = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
        *,
        layout: Layout | None = None,
    ) -> Any:
        return reduce(ufunc, a, axis, None, out, keepdims, initial, where, layout)

    return _declared(function, summary, name, f"a{name}")


def _logical(name: str, ufunc: np.ufunc, summary: str) -> Any:
    def function(
        a: Any,
        axis: Axes = None,
        out: Any = None,
        keepdims: bool = False,
        *,
        where: Any = True,
        layout: Layout | None = None,
    ) -> Any:
        return reduce(ufunc, a, axis, bool, out, keepdims, None, where, layout)

    return _declared(function, summary, name)


def _declared(function: Any, summary: str, *names: str) -> Any:
    function.__name__ = function.__qualname__ = names[0]
    function.__doc__ = f"{summary} along `axis`. Collective; only the ranks' partial results move."
    return implements(*(getattr(np, name) for name in names))(ignores_order("a")(function))


minimum_of = _extremum("min", np.minimum, "The minimum")
maximum_of = _extremum("max", np.maximum, "The maximum")
any = _logical("any", np.logical_or, "Whether any element is true")
all = _logical("all", np.logical_and, "Whether all elements are true")
