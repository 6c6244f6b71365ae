"""Reductions that skip NaN: they put a neutral value in its place."""

from typing import Any

import numpy as np

from ...dispatch.arguments import is_true
from ...dispatch.warning import warn
from ...ops.arrays import move_result
from ..composing import composed


def _can_be_nan(a: Any) -> bool:
    return a.dtype.kind in "fc"


def _replaced(a: Any, value: float) -> Any:
    return np.where(np.isnan(a), a.dtype.type(value), a) if _can_be_nan(a) else a


def _declared(function: Any, name: str) -> Any:
    function.__name__ = function.__qualname__ = f"nan{name}"
    function.__doc__ = f"`{name}` of the elements that are not NaN. Collective, as that."
    return composed(getattr(np, function.__name__))(function)


def _total(name: str, neutral: int) -> Any:
    def function(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        return getattr(_replaced(a, neutral), name)(axis, dtype, out, keepdims, initial, where)

    return _declared(function, name)


def _running(name: str, neutral: int) -> Any:
    def function(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        return getattr(_replaced(a, neutral), name)(axis, dtype, out)

    return _declared(function, name)


def _extreme(name: str, neutral: float) -> Any:
    def function(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        if a.dtype.kind in "mM":
            skipping: Any = np.fmin if name == "min" else np.fmax
            return skipping.reduce(a, axis, None, out, keepdims, initial, where)
        result = getattr(_replaced(a, neutral), name)(axis, None, keepdims, initial, where)
        if _can_be_nan(a) and initial is None:
            has_none = np.isnan(a).all(axis, keepdims=keepdims)
            if is_true(has_none.any()):
                warn("All-NaN slice encountered")
                result = np.where(has_none, np.nan, result)[()]
        return move_result(result, out, None)

    return _declared(function, name)


def _position(name: str, neutral: float) -> Any:
    def function(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
        if _can_be_nan(a) and a.size and is_true(np.isnan(a).all(axis).any()):
            raise ValueError("All-NaN slice encountered")
        return getattr(_replaced(a, neutral), name)(axis, out, keepdims=keepdims)

    return _declared(function, name)


def _counted(a: Any, where: Any) -> Any:
    return ~np.isnan(a) & where if _can_be_nan(a) else where


def _check_inexact(a: Any, dtype: Any, out: Any) -> None:
    for name, given in (("dtype", dtype), ("out", getattr(out, "dtype", None))):
        if _can_be_nan(a) and given is not None and np.dtype(given).kind not in "fc":
            raise TypeError(f"If a is inexact, then {name} must be inexact")


@composed(np.nanmean)
def nanmean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    """`mean` of the elements that are not NaN. Collective, as that."""
    _check_inexact(a, dtype, out)
    with np.errstate(invalid="ignore", divide="ignore"):
        return a.mean(axis, dtype, out, keepdims, where=_counted(a, where))


def _spread(name: str) -> Any:
    def function(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: Any = True,
        mean: Any = None,
        correction: float | None = None,
    ) -> Any:
        _check_inexact(a, dtype, out)
        options = {"where": _counted(a, where), "mean": mean, "correction": correction}
        with np.errstate(invalid="ignore", divide="ignore"):
            result = getattr(a, name)(axis, dtype, None, ddof, keepdims, **options)
        if _can_be_nan(a) and (ddof or correction):  # too few elements give NaN, not infinity
            count = options["where"].sum(axis, keepdims=keepdims)
            result = np.where(count > (correction or ddof), result, np.nan)[()]
        return move_result(result, out, None)

    return _declared(function, name)


nansum, nanprod = _total("sum", 0), _total("prod", 1)
nancumsum, nancumprod = _running("cumsum", 0), _running("cumprod", 1)
nanmin, nanmax = _extreme("min", np.inf), _extreme("max", -np.inf)
nanargmin, nanargmax = _position("argmin", np.inf), _position("argmax", -np.inf)
nanvar, nanstd = _spread("var"), _spread("std")
