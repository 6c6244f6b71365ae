"""Averages, ranges, counts and covariances."""

from typing import Any, Literal, overload

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...array.distarray import DistArray
from ...diagnostics.source import warn
from ...dispatch.arguments import is_true, truth_of, unwrap_scalars
from ...ops.arrays import as_array
from ..composing import composed
from ..creation.filled import empty_like
from ..declaring import implements
from .by_ufunc import Axes, for_reductions


@overload
def average(
    a: Any,
    axis: Axes = ...,
    weights: Any = ...,
    returned: Literal[False] = ...,
    *,
    keepdims: bool = ...,
) -> DistArray: ...
@overload
def average(
    a: Any, axis: Axes = ..., weights: Any = ..., returned: bool = ..., *, keepdims: bool = ...
) -> tuple[DistArray, DistArray]: ...
@implements(np.average)
def average(
    a: Any,
    axis: Axes = None,
    weights: Any = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> DistArray | tuple[DistArray, DistArray]:
    """The weighted mean along `axis`. Collective: two `sum`s."""
    a = as_array(a, weights)
    if weights is None:
        result = a.mean(axis, keepdims=keepdims)
        scale = result.dtype.type(a.size / max(result.size, 1))
    else:
        weights = aligned_weights(as_array(weights, a), a.shape, axis)
        dtype = np.result_type(a, weights, *["f8"] * (a.dtype.kind in "biu"))
        scale = weights.sum(axis, dtype, keepdims=keepdims)
        if is_true((scale == 0).any()):
            raise ZeroDivisionError("Weights sum to zero, can't be normalized")
        result = np.multiply(a, weights, dtype=dtype).sum(axis, keepdims=keepdims) / scale
    return (result, np.full_like(result, scale)[()]) if returned else result


def aligned_weights(weights: Any, shape: tuple[int, ...], axis: Any) -> Any:
    """A view of `weights` that broadcasts to `shape`, along `axis` if it has fewer axes."""
    if weights.shape == shape:
        return weights
    if axis is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    axes = normalize_axis_tuple(axis, len(shape))
    if weights.shape != tuple(shape[i] for i in axes):
        raise ValueError(
            "Shape of weights must be consistent with shape of a along specified axis."
        )
    key = tuple(slice(None) if i in axes else None for i in range(len(shape)))
    return weights.transpose(np.argsort(axes))[key]


@composed(np.ptp)
def ptp(a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False) -> DistArray:
    """The maximum less the minimum. Collective, as those."""
    a, _ = for_reductions(a, axis)
    return np.subtract(a.max(axis, keepdims=keepdims), a.min(axis, keepdims=keepdims), out=out)


@composed(np.count_nonzero)
def count_nonzero(a: Any, axis: Axes = None, *, keepdims: bool = False) -> DistArray:
    """How many elements are not zero. Collective: one `sum`."""
    return truth_of(a).sum(axis, np.intp, keepdims=keepdims)


@composed(np.cov)
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> DistArray:
    """The covariance matrix. Collective: a `mean` and a `matmul`."""
    ddof = unwrap_scalars(int(not bias) if ddof is None else ddof)
    if ddof != int(ddof):
        raise ValueError("ddof must be integer")
    x = _variables([m, *([] if y is None else [as_array(y, m)])], rowvar, dtype)
    if not len(x):
        return empty_like(x, float, shape=(0, 0))
    fweights = _checked_weights(fweights, "fweights", x)
    weights = aweights = _checked_weights(aweights, "aweights", x)
    if fweights is not None:
        weights = fweights if aweights is None else fweights * aweights
    total = x.shape[1] if weights is None else weights.sum()
    freedom = total - ddof * (1 if aweights is None else (weights * aweights).sum() / total)
    if is_true(freedom <= 0):
        warn("Degrees of freedom <= 0 for slice")
        freedom = 0.0
    x -= average(x, 1, weights, keepdims=True)
    result = x @ (x if weights is None else x * weights).T.conj()
    result *= np.true_divide(1, freedom)
    return result.squeeze()


def _variables(arrays: list[Any], rowvar: bool, dtype: Any) -> Any:
    """A fresh matrix with a row for each variable."""
    if any(array.ndim > 2 for array in arrays):
        raise ValueError("m and y may have at most 2 dimensions")
    dtype = np.result_type(*arrays, np.float64) if dtype is None else dtype
    rows = [np.atleast_2d(a) if rowvar or a.ndim < 2 else a.T for a in arrays]
    if len(rows) == 1:
        return rows[0].astype(dtype)
    return np.concatenate(rows, dtype=dtype, casting="unsafe")


def _checked_weights(weights: Any, name: str, variables: DistArray) -> Any:
    if weights is None:
        return None
    weights, count = as_array(weights, variables).astype(float), variables.shape[1]
    if name == "fweights" and is_true((weights != np.rint(weights)).any()):
        raise TypeError("fweights must be integer")
    if weights.shape != (count,):
        raise RuntimeError(f"{name} must have one entry for each of {count} samples")
    if is_true((weights < 0).any()):
        raise ValueError(f"{name} cannot be negative")
    return weights


@composed(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> DistArray:
    """Pearson's correlation coefficients. Collective, as `cov`."""
    result = cov(x, y, rowvar, dtype=dtype)
    if not result.ndim:
        return result / result
    deviations = np.sqrt(result.diagonal().real)
    result /= deviations[:, None]
    result /= deviations
    for part in (result.real, result.imag) if result.dtype.kind == "c" else (result,):
        part.clip(-1, 1, out=part)
    return result
