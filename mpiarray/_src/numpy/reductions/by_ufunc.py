"""Reductions by a ufunc: sums, products, extrema, `any` and `all`."""

import functools
import operator
from typing import Any, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...devices.base import DType
from ...dispatch.arguments import (
    as_mask,
    is_distributed,
    is_replicated,
    sample_of,
    unwrap_scalars,
    without_boxes,
)
from ...dispatch.operation import Function
from ...layout.layout import Layout
from ...ops.arrays import as_view
from ...ops.reductions import reduce, sum_of_doubles
from ..declaring import distributed_form, implements
from ..variants import variant

Axes = int | tuple[int, ...] | None

_UFUNCS = {"min": np.minimum, "max": np.maximum, "any": np.logical_or, "all": np.logical_and}


def reduced_axes(axis: Axes, ndim: int) -> tuple[int, ...]:
    if isinstance(axis, bool):
        raise TypeError("axis must be an integer, not a bool")
    if axis is None or (ndim == 0 and axis in (0, -1)):
        return tuple(range(ndim))
    return normalize_axis_tuple(axis if isinstance(axis, tuple) else operator.index(axis), ndim)


def for_reductions(a: DistArray, axis: Axes, where: Any = True) -> tuple[Any, Any]:
    """`a` and `where` for several reductions. If each would leave a box layout, leave it once."""
    is_whole = axis is None or np.size(axis) == a.ndim
    moves = isinstance(where, DistArray) and not (is_replicated(where) or where.layout is a.layout)
    return (a, where) if is_whole and not moves else (without_boxes(a), without_boxes(where))


def reduce_by(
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
) -> DistArray:
    """Check NumPy's arguments, on every rank, and give `reduce` their normal form."""
    if type(a) is not DistArray:
        a = as_view(a, out, where, layout=layout)
    if initial is not None or where is not True or out is not None:
        initial = unwrap_scalars(initial)
        options = {} if initial is None else {"initial": initial}
        if where is not True:
            where = as_mask(where)
            options["where"] = np.ones((), where.dtype)
        ufunc.reduce(sample_of(a), axis, dtype, **options)
        if where is not True and np.broadcast_shapes(where.shape, a.shape) != a.shape:
            raise ValueError(f"where has shape {where.shape}, but the array has {a.shape}")
        dtype = accumulator(a.dtype, dtype, out)
    axes = None if axis is None else reduced_axes(axis, a.ndim)
    dtype = None if dtype is None else np.dtype(dtype)
    keepdims = bool(keepdims)
    return reduce(a, where, ufunc, axes, dtype, keepdims, initial, out, layout, reproducible)


def accumulator(operand: DType, dtype: Any, out: Any) -> Any:
    """Unless told a dtype, NumPy accumulates in one that holds both the operand and `out`."""
    if dtype is None and hasattr(out, "dtype") and operand.kind in "biufc":
        return np.result_type(operand, out.dtype)
    return dtype


def takes_reproducible(public: Function) -> Function:
    """Let a function of `implements` take ``reproducible=`` on plain arrays, as NumPy's cannot."""

    @functools.wraps(public)
    def run(*args: Any, **kwargs: Any) -> Any:
        if "reproducible" not in kwargs or kwargs.get("layout") is not None:
            return public(*args, **kwargs)
        given = [unwrap_scalars(value) if type(value) in (list, tuple) else value for value in args]
        if is_distributed([*given, *kwargs.values()]) or not kwargs.pop("reproducible"):
            return public(*given, **kwargs)
        result = distributed_form(public)(*given, **kwargs, reproducible=True)
        return result.to_numpy()[()] if isinstance(result, DistArray) else result

    return cast(Function, run)


@takes_reproducible
@implements(np.sum)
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
) -> DistArray:
    """The sum along `axis`. Collective; only the ranks' partial results move.

    With `reproducible`, its bits do not depend on the layout, the rank count or the device.
    """
    is_plain = axis is dtype is out is initial is layout is None and where is True
    if is_plain and type(a) is DistArray and not (keepdims or reproducible):
        total = sum_of_doubles(a)
        if total is not None:
            return total
    return reduce_by(np.add, a, axis, dtype, out, keepdims, initial, where, layout, reproducible)


@implements(np.prod)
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
) -> DistArray:
    """The product along `axis`. Collective; only the ranks' partial results move."""
    return reduce_by(np.multiply, a, axis, dtype, out, keepdims, initial, where, layout)


def _extremum(
    name: str,
    a: Any,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    layout: Layout | None = None,
) -> DistArray:
    """The {} along `axis`. Collective; only the ranks' partial results move."""
    return reduce_by(_UFUNCS[name], a, axis, None, out, keepdims, initial, where, layout)


def _logical(
    name: str,
    a: Any,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
    layout: Layout | None = None,
) -> DistArray:
    """Whether {} true along `axis`. Collective; only the ranks' partial results move."""
    return reduce_by(_UFUNCS[name], a, axis, bool, out, keepdims, None, where, layout)


minimum_of = variant(_extremum, "min", "minimum", implements(np.min, np.amin))
maximum_of = variant(_extremum, "max", "maximum", implements(np.max, np.amax))
any = variant(_logical, "any", "any element is", implements(np.any))
all = variant(_logical, "all", "all elements are", implements(np.all))
