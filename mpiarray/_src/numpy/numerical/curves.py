"""Interpolation and polynomials."""

from typing import Any, Literal, overload

import numpy as np

from ...array.distarray import DistArray
from ...dispatch.arguments import is_true, sample_of, unsupported, unwrap_scalars, without_boxes
from ...ops.arrays import as_array
from ..composing import composed
from ..declaring import implements
from ..searching.sorted_arrays import searchsorted
from ..sorting.sort import argsort


@composed(np.interp, arrays=3)
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> DistArray:
    """Linear interpolation. Collective: a `searchsorted` and lookups, so the table may be large."""
    left, right, period = unwrap_scalars((left, right, period))
    dtype = np.asarray(np.interp(sample_of(x), sample_of(xp), sample_of(fp), period=period)).dtype
    if xp.shape != fp.shape:
        raise ValueError("fp and xp are not of the same length.")
    x, xp = x.astype(float, copy=False), xp.astype(float, copy=False)
    fp = fp.astype(dtype, copy=False)
    if period is not None:
        x, xp, fp, left, right = x % abs(period), *_one_period(xp, fp, abs(period)), None, None
    with np.errstate(invalid="ignore", divide="ignore"):
        result = _between_points(x[...], xp, fp)
    np.copyto(result, fp[0] if left is None else left, where=x < xp[0])
    np.copyto(result, fp[-1] if right is None else right, where=x > xp[-1])
    return result if result.ndim else result[()]


def _between_points(x: Any, xp: Any, fp: Any) -> Any:
    if xp.size == 1:
        return np.full_like(x, fp[0], fp.dtype)
    below = np.maximum(searchsorted(xp, x, "right") - 1, 0)
    if fp.dtype.kind != "c":
        return _on_chords(x, xp, fp, below, np.diff(fp) / np.diff(xp))
    result = np.empty_like(x, fp.dtype)  # an infinite part must not spoil the other
    for part in (np.real, np.imag):
        slopes = np.diff(part(fp)) * (1 / np.diff(xp))
        part(result)[...] = _on_chords(x, xp, part(fp), below, slopes)
    return result


def _on_chords(x: Any, xp: Any, fp: Any, below: Any, slopes: Any) -> Any:
    slope, start, value = np.append(slopes, 0)[below], xp[below], fp[below]
    result = slope * (x - start) + value
    if is_true(np.isnan(result).any()):  # beside an infinite value, try from the other end
        above = np.minimum(below + 1, xp.size - 1)
        other = slope * (x - xp[above]) + fp[above]
        other = np.where(np.isnan(other) & (fp[above] == value), value, other)
        result = np.where(x == start, value, np.where(np.isnan(result) & (x == x), other, result))
    return result[...].copy() if not result.ndim else result


def _one_period(xp: Any, fp: Any, period: float) -> tuple[Any, Any]:
    order = argsort(xp % period)
    xp, fp = (xp % period)[order], fp[order]
    return np.hstack((xp[-1:] - period, xp, xp[:1] + period)), np.hstack((fp[-1:], fp, fp[:1]))


@composed(np.polyval, arrays=2)
def polyval(p: Any, x: Any) -> DistArray:
    """A polynomial's values, by Horner's rule. Collective."""
    result = np.zeros_like(x)
    for coefficient in p:
        result = result * x + coefficient
    return result


@composed(np.vander)
def vander(x: Any, N: int | None = None, increasing: bool = False) -> DistArray:
    """A column for each power of `x`. Collective, as elementwise work."""
    dtype = np.vander(sample_of(x), 0).dtype
    powers = np.arange(x.size if N is None else N).astype(dtype)
    return x[:, None].astype(dtype) ** powers[:: 1 if increasing else -1]


@overload
def polyfit(
    x: Any, y: Any, deg: int, rcond: Any = ..., full: Literal[False] = ..., w: Any = ...
) -> DistArray: ...
@overload
def polyfit(
    x: Any, y: Any, deg: int, rcond: Any = ..., full: bool = ..., w: Any = ..., cov: Any = ...
) -> DistArray | tuple[Any, ...]: ...
@implements(np.polyfit)
def polyfit(
    x: Any, y: Any, deg: int, rcond: Any = None, full: bool = False, w: Any = None, cov: Any = False
) -> DistArray | tuple[Any, ...]:
    """The coefficients of a least-squares polynomial. Collective: one `linalg.lstsq`."""
    if cov:
        raise unsupported("numpy.polyfit with cov=")
    x, y = (as_array(without_boxes(v), x, y, w) + 0.0 for v in (x, y))
    if deg < 0:
        raise ValueError("expected deg >= 0")
    if x.ndim != 1 or not x.size or y.ndim not in (1, 2) or len(x) != len(y):
        raise TypeError("expected a non-empty vector x, and a vector or matrix y of its length")
    rcond = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    powers: Any = vander(x, int(deg) + 1)
    if w is not None:
        w = as_array(without_boxes(w), x)
        powers, y = powers * w[:, None], (y.T * w).T
    scale = np.linalg.norm(powers, axis=0)  # columns of one size condition the problem
    solution, *diagnostics = np.linalg.lstsq(powers / scale, y, rcond)
    coefficients = (solution.T / scale).T
    return (coefficients, *diagnostics, rcond) if full else coefficients
