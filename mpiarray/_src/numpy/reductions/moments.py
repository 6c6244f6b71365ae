"""Means and variances."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...array.taping import is_taped
from ...diagnostics.source import warn
from ...dispatch.arguments import as_mask, unless_boxes, unwrap_scalars
from ...layout.layout import Layout
from ...ops.arrays import as_array, as_scalar, as_scratch, move_result
from ..creation.filled import empty_like
from ..declaring import implements
from ..variants import variant
from .by_ufunc import Axes, accumulator, for_reductions, reduced_axes, sum, takes_reproducible


@takes_reproducible
@implements(np.mean)
def mean(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
    layout: Layout | None = None,
    reproducible: bool = False,
) -> DistArray:
    """The mean along `axis`. Collective: one `sum`, and a second to count a mask.

    With `reproducible`, its bits do not depend on the layout, the rank count or the device.
    """
    a, where = for_reductions(as_array(a, out, where, layout=layout), axis, where)
    count = _count(a, axis, keepdims, where)
    _warn_unless_positive(count, "Mean of empty slice")
    is_half = dtype is None and a.dtype == np.float16
    dtype = np.float32 if is_half else _float_for_integers(a, dtype)
    dtype = accumulator(a.dtype, dtype, out)
    early = unless_boxes(layout)
    total = sum(
        a, axis, dtype, None, keepdims, None, where, layout=early, reproducible=reproducible
    )
    result = (_divided_by_parts if reproducible else _divided)(total, count)
    if is_half and out is None:
        return as_scalar(move_result(result.astype(a.dtype), None, layout))
    return _as_result(result, out, layout)


def _variance(
    name: str,
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float | None = None,
    layout: Layout | None = None,
) -> DistArray:
    """The {} along `axis`, in two passes like NumPy's. Collective: one `sum` for each."""
    if name == "std" and hasattr(out, "dtype"):
        np.sqrt(np.empty(0, out.dtype), out=np.empty(0, out.dtype))  # refuses integers
    if correction is not None and ddof != 0:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    a, where = for_reductions(as_array(a, out, where, mean, layout=layout), axis, where)
    ddof = unwrap_scalars(ddof if correction is None else correction)
    freedom = _count(a, axis, keepdims, where) - ddof
    _warn_unless_positive(freedom, "Degrees of freedom <= 0 for slice.")
    dtype = _float_for_integers(a, dtype)
    if mean is None:
        total = sum(a, axis, dtype, keepdims=True, where=where)
        mean = _divided(total, _count(a, axis, True, where))
    is_masked = where is not True and is_taped(
        a
    )  # a NaN that is left out must not reach a gradient
    squares: Any = np.where(where, a - mean, 0) if is_masked else a - mean
    squares = _squared_magnitude(squares)
    dtype = accumulator(squares.dtype, dtype, out if name == "var" else None)
    total = sum(squares, axis, dtype, keepdims=keepdims, where=where, layout=unless_boxes(layout))
    result: Any = _divided(total, np.maximum(freedom, 0))
    if name == "std":
        np.sqrt(result, out=result, casting="same_kind" if result.ndim else "unsafe")
    return _as_result(result, out, layout)


var = variant(_variance, "var", "variance", implements(np.var))
std = variant(_variance, "std", "standard deviation", implements(np.std))


def _squared_magnitude(temporary: DistArray) -> DistArray:
    """``abs(temporary) ** 2``, in its memory."""
    array: Any = as_scratch(temporary)
    if array.dtype.kind != "c":
        return np.multiply(array, array, out=array)
    real, imag = array.real, array.imag
    return np.add(np.square(real, out=real), np.square(imag, out=imag), out=real)


def _count(a: DistArray, axis: Axes, keepdims: bool, where: Any) -> Any:
    """How many elements go into each result."""
    if where is True:
        if not a.ndim and axis not in (None, ()):
            raise np.exceptions.AxisError(axis, 0)  # type: ignore[arg-type]
        return np.intp(math.prod(a.shape[i] for i in reduced_axes(axis, a.ndim)))
    mask = empty_like(a, bool)
    mask[...] = as_mask(where)
    return sum(mask, axis, np.intp, keepdims=keepdims)


def _warn_unless_positive(count: Any, message: str) -> None:
    is_empty = (count <= 0).any()
    if not isinstance(unwrap_scalars(is_empty), DistArray) and is_empty:
        warn(message)


def _float_for_integers(a: DistArray, dtype: DTypeLike | None) -> Any:
    return np.float64 if dtype is None and a.dtype.kind in "biu" else dtype


def _divided(total: DistArray, count: Any) -> DistArray:
    """A fresh sum divided in its own memory and dtype."""
    result: Any = as_scratch(total)
    return np.true_divide(result, count, out=result, casting="unsafe")


def _divided_by_parts(total: DistArray, count: Any) -> DistArray:
    """`_divided` in real arithmetic: devices differ in how they round a complex quotient."""
    result = as_scratch(total)
    for part in (result.real, result.imag) if result.dtype.kind == "c" else (result,):
        _divided(part, count)
    return result


def _as_result(result: DistArray, out: Any, layout: Layout | None) -> DistArray:
    """`result` is in `layout` already, unless that has boxes."""
    is_in_place = out is None and unless_boxes(layout) is layout
    return as_scalar(result) if is_in_place else move_result(result, out, layout)
