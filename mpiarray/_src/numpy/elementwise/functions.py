"""Elementwise functions that are no ufuncs. They communicate as the ufuncs do."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...dispatch.arguments import dtype_sample, is_partial, is_true, unwrap_scalars
from ...ops.arrays import as_array, as_view, move_result
from ...ops.elementwise.mapping import map_elements
from ..composing import composed
from ..declaring import implements

_UNSET: Any = object()


@composed(np.clip)
def clip(
    a: Any,
    a_min: Any = _UNSET,
    a_max: Any = _UNSET,
    out: Any = None,
    *,
    min: Any = _UNSET,
    max: Any = _UNSET,
    **kwargs: Any,
) -> DistArray:
    """The elements limited to an interval. Either bound may be None. Collective, as a ufunc."""
    low, high = _bounds(a_min, a_max, min, max)
    if a.dtype.kind in "iu":  # a Python integer that the dtype cannot hold limits nothing
        low = None if type(low) is int and low <= np.iinfo(a.dtype).min else low
        high = None if type(high) is int and high >= np.iinfo(a.dtype).max else high
    if low is not None and high is not None and "dtype" not in kwargs:  # all three promote at once
        bounds = [
            dtype_sample(b) if type(b) in (list, tuple, DistArray) else b for b in (low, high)
        ]
        a = a.astype(np.result_type(a, *bounds), copy=False)
    if low is None and high is None:
        return np.positive(a, out, **kwargs)
    if high is None:
        return np.maximum(a, low, out=out, **kwargs)
    return np.minimum(a if low is None else np.maximum(a, low), high, out=out, **kwargs)


def _bounds(a_min: Any, a_max: Any, low: Any, high: Any) -> tuple[Any, Any]:
    if a_min is _UNSET and a_max is _UNSET:
        return None if low is _UNSET else low, None if high is _UNSET else high
    if a_min is _UNSET or a_max is _UNSET:
        absent = "a_min" if a_min is _UNSET else "a_max"
        raise TypeError(f"clip() missing 1 required positional argument: {absent!r}")
    if low is not _UNSET or high is not _UNSET:
        raise ValueError("clip() takes a_min and a_max, or min and max, but not both")
    return a_min, a_max


@composed(np.round, np.around)
def round(a: Any, decimals: int = 0, out: Any = None) -> DistArray:
    """Rounded to so many decimals, and halves to even. Collective, as a ufunc."""
    dtype, decimals = np.round(np.ones(1, a.dtype), unwrap_scalars(decimals)).dtype, int(decimals)
    if a.dtype.kind in "iu" and decimals >= 0:
        result = np.positive(a)
    elif not decimals:
        result = np.rint(a)
    elif a.dtype.kind == "c":
        result = np.empty_like(a)
        result.real, result.imag = round(a.real, decimals), round(a.imag, decimals)
        result = result if a.ndim else result[()]
    elif decimals > 0:
        result = np.rint(a * 10.0**decimals) / 10.0**decimals
    else:
        result = np.rint(a / 10.0**-decimals) * 10.0**-decimals
    return move_result(result.astype(dtype, copy=False), out, None)


@implements(np.nan_to_num)
def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> DistArray:
    """With numbers for NaN and the infinities; by default 0 and the largest finite ones.

    Collective, as a ufunc.
    """
    x = as_view(x)
    if is_partial(x) and x.ndim and not copy:
        x[...] = nan_to_num(x, True, nan, posinf, neginf)
        return x
    x = as_array(x)[...].copy("K") if copy or not x.ndim else x
    for part in (x.real, x.imag) if x.dtype.kind == "c" else (x,) * (x.dtype.kind == "f"):
        largest = np.finfo(part.dtype).max
        masks = np.isnan(part), part == np.inf, part == -np.inf
        values = nan, largest if posinf is None else posinf, -largest if neginf is None else neginf
        for mask, value in zip(masks, values, strict=True):
            np.copyto(part, value, where=mask)
    return x if x.ndim else x[()]


@implements(np.select)
def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> DistArray:
    """For each element, the choice of the first condition that holds. Collective, as a ufunc."""
    conditions, choices = (list(map(dtype_sample, values)) for values in (condlist, choicelist))
    dtype = np.select(conditions, choices, dtype_sample(default)).dtype
    others = [*condlist, *choicelist, default]
    default = default if np.ndim(default) else np.array(unwrap_scalars(default)).astype(dtype)
    result: Any = as_array(default, *others)
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = np.where(condition, choice, result)
    return result.astype(dtype, copy=False)


@composed(np.choose)
def choose(a: Any, choices: Any, out: Any = None, mode: str = "raise") -> DistArray:
    """For each element, the choice with that number.

    Collective, as a ufunc; mode "raise" adds a reduction.
    """
    choices = list(choices)
    np.choose(np.zeros(0, a.dtype), [0], mode=mode)  # type: ignore[call-overload]
    if mode == "raise" and is_true(((a < 0) | (a >= len(choices))).any()):
        raise ValueError("invalid entry in choice array")
    a = a.astype(np.intp) % len(choices) if mode == "wrap" else np.clip(a, 0, len(choices) - 1)
    conditions = [a == number for number in range(len(choices))]
    return move_result(select(conditions, choices, choices[0]), out, None)


@composed(np.angle)
def angle(z: Any, deg: bool = False) -> DistArray:
    """The argument of each complex number. Collective, as a ufunc."""
    radians = np.arctan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return radians * (180 / np.pi) if deg else radians


@composed(np.sinc)
def sinc(x: Any) -> DistArray:
    """``sin(pi x) / (pi x)``, and 1 at 0. Collective, as a ufunc."""
    angles = np.pi * x
    angles = np.where(angles == 0, np.finfo(angles.dtype).eps, angles)
    return np.sin(angles) / angles


@composed(np.fix)
def fix(x: Any, out: Any = None) -> DistArray:
    """Rounded towards zero. Collective, as a ufunc."""
    return np.trunc(x, out=out)


@composed(np.isposinf)
def isposinf(x: Any, out: Any = None) -> DistArray:
    """Whether each element is positive infinity. Collective, as a ufunc."""
    return np.logical_and(np.isinf(x), ~np.signbit(x), out=out)


@composed(np.isneginf)
def isneginf(x: Any, out: Any = None) -> DistArray:
    """Whether each element is negative infinity. Collective, as a ufunc."""
    return np.logical_and(np.isinf(x), np.signbit(x), out=out)


@composed(np.isreal)
def isreal(x: Any) -> DistArray:
    """Whether each element's imaginary part is zero. Collective, as a ufunc."""
    return x.imag == 0


@composed(np.iscomplex)
def iscomplex(x: Any) -> DistArray:
    """Whether each element's imaginary part is not zero. Collective, as a ufunc."""
    flags: Any = x.imag != 0 if x.dtype.kind == "c" else np.zeros_like(x, bool)
    return flags if x.ndim else flags[()]


@implements(np.real_if_close)
def real_if_close(a: Any, tol: float = 100) -> DistArray:
    """A view of the real part if every imaginary one is below `tol` roundings. Collective."""
    if a.dtype.kind != "c":
        return a
    limit = np.finfo(a.dtype).eps * tol if tol > 1 else tol
    return a.real if (abs(a.imag) < limit).all() else a


@composed(np.i0)
def i0(x: Any) -> DistArray:
    """The modified Bessel function of the first kind and order 0. Collective, as a ufunc."""
    dtype = np.i0(np.zeros(1, x.dtype)).dtype
    values = x.astype(dtype, copy=False)
    return map_elements(lambda device, block: device.xp.i0(block), dtype, values)[...]
