"""Means and variances."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...dispatch.arguments import as_mask, unwrap_scalars
from ...dispatch.operands import Context
from ...dispatch.regularising import ignores_order
from ...dispatch.results import as_result, finish_result
from ...dispatch.warning import warn
from ...layout.layout import Layout
from ..creation.filled import empty_like
from ..declaring import implements
from .by_ufunc import Axes, accumulator, reduced_axes, sum
from .reproducible import takes_reproducible


@takes_reproducible
@implements(np.mean)
@ignores_order("a")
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
) -> Any:
    """The mean along `axis`. Collective: one `sum`, and a second to count a mask.

    With `reproducible`, its bits do not depend on the layout, the rank count or the device.
    """
    a = Context.of((a, out, where), layout).array(a)
    count = _count(a, axis, keepdims, where)
    _warn_unless_positive(count, "Mean of empty slice")
    is_half = dtype is None and a.dtype == np.float16
    dtype = np.float32 if is_half else _float_for_integers(a, dtype)
    dtype = accumulator(a.dtype, dtype, out)
    total = sum(
        a, axis, dtype, None, keepdims, where=where, layout=layout, reproducible=reproducible
    )
    result = (_divided_by_parts if reproducible else _divided)(total, count)
    return _deliver(result, a.dtype if is_half else result.dtype, out, layout)


@implements(np.var)
@ignores_order("a")
def var(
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
) -> Any:
    """The variance along `axis`, in two passes like NumPy's. Collective: one `sum` for each."""
    if correction is not None and ddof != 0:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    a = Context.of((a, out, where, mean), layout).array(a)
    freedom = _count(a, axis, keepdims, where) - unwrap_scalars(
        ddof if correction is None else correction
    )
    _warn_unless_positive(freedom, "Degrees of freedom <= 0 for slice.")
    dtype = _float_for_integers(a, dtype)
    if mean is None:
        total = sum(a, axis, dtype, keepdims=True, where=where)
        mean = _divided(total, _count(a, axis, True, where))
    squares = _squared_magnitude(a - mean)
    dtype = accumulator(squares.dtype, dtype, out)
    total = sum(squares, axis, dtype, keepdims=keepdims, where=where, layout=layout)
    result = _divided(total, np.maximum(freedom, 0))
    return _deliver(result, result.dtype, out, layout)


@implements(np.std)
@ignores_order("a")
def std(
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
) -> Any:
    """The standard deviation along `axis`. Collective, as `var`."""
    a = Context.of((a, out, where, mean), layout).array(a)
    if hasattr(out, "dtype"):
        np.sqrt(np.empty(0, out.dtype), out=np.empty(0, out.dtype))  # refuses integers
    options = {"where": where, "mean": mean, "correction": correction, "layout": layout}
    result: Any = DistArray(var(a, axis, dtype, None, ddof, keepdims, **options)._share)
    np.sqrt(result, out=result, casting="same_kind" if result.ndim else "unsafe")
    return _deliver(result, result.dtype, out, layout)


def _squared_magnitude(temporary: DistArray) -> DistArray:
    """``abs(temporary) ** 2``, in its memory."""
    array: Any = DistArray(temporary._share, temporary._strides)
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
    result: Any = DistArray(total._share)
    return np.true_divide(result, count, out=result, casting="unsafe")


def _divided_by_parts(total: DistArray, count: Any) -> DistArray:
    """`_divided` in real arithmetic: devices differ in how they round a complex quotient."""
    result = DistArray(total._share)
    for part in (result.real, result.imag) if result.dtype.kind == "c" else (result,):
        _divided(part, count)
    return result


def _deliver(result: DistArray, dtype: Any, out: Any, layout: Layout | None) -> Any:
    """`result` is in `layout` already."""
    if out is None and dtype == result.dtype:
        return as_result(result._share)
    return finish_result(result._share, dtype, out, layout)
