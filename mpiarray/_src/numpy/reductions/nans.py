"""Reductions that skip NaN: they put a neutral value in its place."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...diagnostics.source import warn
from ...dispatch.arguments import is_true, without_boxes
from ...ops.arrays import move_result
from ..composing import composed
from ..variants import variant
from .by_ufunc import Axes, for_reductions

_NEUTRAL = {"sum": 0, "prod": 1, "min": np.inf, "max": -np.inf}


def _can_be_nan(a: DistArray) -> bool:
    return a.dtype.kind in "fc"


def _method(name: str, a: Any) -> Any:
    """For "nansum", the method `sum` of a copy of `a` with 0 for each NaN; and so on."""
    name = name.removeprefix("nan")
    if _can_be_nan(a):
        neutral = _NEUTRAL[name.removeprefix("cum").removeprefix("arg")]
        a = np.where(np.isnan(a), a.dtype.type(neutral), a)
    return getattr(a, name)


def _total(
    name: str,
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> DistArray:
    """`{}` of the elements that are not NaN. Collective, as that."""
    return _method(name, a)(axis, dtype, out, keepdims, initial, where)


def _running(
    name: str, a: Any, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> DistArray:
    """`{}` of the elements that are not NaN. Collective, as that."""
    return _method(name, a)(axis, dtype, out)


def _extreme(
    name: str,
    a: Any,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> DistArray:
    """`{}` of the elements that are not NaN. Collective, as that."""
    a, where = for_reductions(a, axis, where)
    if a.dtype.kind in "mM":
        skipping: Any = np.fmin if name == "nanmin" else np.fmax
        return skipping.reduce(a, axis, None, out, keepdims, initial, where)
    result = _method(name, a)(axis, None, keepdims, initial, where)
    if _can_be_nan(a) and initial is None:
        has_none = np.isnan(a).all(axis, keepdims=keepdims)
        if is_true(has_none.any()):
            warn("All-NaN slice encountered")
            result = np.where(has_none, np.nan, result)[()]
    return move_result(result, out, None)


def _position(
    name: str, a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> DistArray:
    """`{}` of the elements that are not NaN. Collective, as that."""
    a = without_boxes(a)
    if _can_be_nan(a) and a.size and is_true(np.isnan(a).all(axis).any()):
        raise ValueError("All-NaN slice encountered")
    return _method(name, a)(axis, out, keepdims=keepdims)


def _with_mask(a: Any, axis: Axes, dtype: Any, out: Any, where: Any) -> tuple[Any, Any]:
    """`a` for a mean or a variance, and the mask of the elements that count."""
    for name, given in (("dtype", dtype), ("out", getattr(out, "dtype", None))):
        if _can_be_nan(a) and given is not None and np.dtype(given).kind not in "fc":
            raise TypeError(f"If a is inexact, then {name} must be inexact")
    a, where = for_reductions(a, axis, where)
    return a, ~np.isnan(a) & where if _can_be_nan(a) else where


@composed(np.nanmean)
def nanmean(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> DistArray:
    """`mean` of the elements that are not NaN. Collective, as that."""
    a, where = _with_mask(a, axis, dtype, out, where)
    with np.errstate(invalid="ignore", divide="ignore"):
        return a.mean(axis, dtype, out, keepdims, where=where)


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
) -> DistArray:
    """`{}` of the elements that are not NaN. Collective, as that."""
    a, where = _with_mask(a, axis, dtype, out, where)
    options = {"where": where, "mean": mean, "correction": correction}
    with np.errstate(invalid="ignore", divide="ignore"):
        result = getattr(a, name.removeprefix("nan"))(axis, dtype, None, ddof, keepdims, **options)
    if _can_be_nan(a) and (ddof or correction):  # too few elements give NaN, not infinity
        count = where.sum(axis, keepdims=keepdims)
        result = np.where(count > (correction or ddof), result, np.nan)[()]
    return move_result(result, out, None)


nansum, nanprod = (variant(_total, f"nan{n}", n) for n in ("sum", "prod"))
nancumsum, nancumprod = (variant(_running, f"nan{n}", n) for n in ("cumsum", "cumprod"))
nanmin, nanmax = (variant(_extreme, f"nan{n}", n) for n in ("min", "max"))
nanargmin, nanargmax = (variant(_position, f"nan{n}", n) for n in ("argmin", "argmax"))
nanvar, nanstd = (variant(_variance, f"nan{n}", n) for n in ("var", "std"))
