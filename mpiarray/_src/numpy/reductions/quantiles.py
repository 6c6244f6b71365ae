"""Exact medians and quantiles: each line is sorted, and read at two places."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...array.distarray import DistArray
from ...diagnostics.source import warn
from ...dispatch.arguments import gather_parameter, is_stretched, is_true, sample_of, without_boxes
from ...dispatch.placing import fresh_tiling, spread_if_grown
from ...layout.layout import layout_of
from ...layout.split import Split
from ...ops.arrays import as_array, as_scalar, move_result
from ...ops.reductions import tiling_of_reduction
from ...ops.sorting import sorted_lines
from ..creation.filled import empty
from ..indexing.take import take_along_axis
from ..variants import variant
from .summaries import aligned_weights

Reader = Callable[[Any], Any]

_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
"""Hyndman and Fan's alpha and beta."""
_ROUNDINGS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}


def _index_and_weight(method: str, q: Any, count: Any) -> tuple[Any, Any]:
    """The index of a sorted element, and the weight of the next one or None."""
    if method in _ROUNDINGS or (method == "linear" and q.dtype.kind != "f"):
        return _ROUNDINGS.get(method, np.floor)((count - 1) * q), None
    if method == "inverted_cdf":
        return np.ceil(count * q - 1), None
    if method == "closest_observation":  # a tie goes to the even order statistic
        return np.rint(count * q) - 1, None
    if method in _PLOTTING_POSITIONS:
        alpha, beta = _PLOTTING_POSITIONS[method]
        place = count * q + (alpha + q * (1 - alpha - beta)) - 1
    else:
        place = count * q - 1 if method == "averaged_inverted_cdf" else (count - 1) * q
    weight = place - np.floor(place)
    if method in ("midpoint", "averaged_inverted_cdf"):
        weight = (weight > 0) / 2 + (method != "midpoint") / 2
    return np.floor(place), weight


def _quantiles(read: Reader, count: Any, q: Any, method: str, dtype: Any) -> Any:
    index, weight = _index_and_weight(method, q, count)
    if weight is None:
        return read(index)
    low, high = read(index), read(index + 1)
    near, far = (w.astype(dtype if dtype.kind == "f" else float) for w in (weight, 1 - weight))
    return np.where(weight < 0.5, low + (high - low) * near, high - (high - low) * far)


def _checked_weights(a: Any, weights: Any, axis: Any) -> Any:
    weights = aligned_weights(as_array(without_boxes(weights), a), a.shape, axis)
    if is_true((weights < 0).any()):
        raise ValueError("Weights must be non-negative.")
    return np.broadcast_to(weights, a.shape)


def _weighted_places(weights: Any, count: Any, q: Any) -> Any:
    """For each of `q`, the first element of some weight at which the running share reaches it."""
    running = weights.cumsum(-1, float)
    total = running[..., -1:].copy()
    if is_true((~(np.isfinite(total) & (total > 0)) & (count > 0)).any()):
        raise ValueError("Weights included NaN, inf or were all zero.")
    shares = running / np.where(count > 0, total, 1)
    shares = np.where(shares == 0, -1, shares).astype(q.dtype if q.dtype.kind == "f" else float)
    if shares.ndim == 1 or not q.size:
        return np.searchsorted(shares.ravel(), q)[(None,) * (shares.ndim - 1)]
    return np.stack([(shares < fraction).sum(-1) for fraction in q], -1)


def _middle(read: Reader, count: Any, dtype: Any) -> Any:
    low, high = read((count - 1) // 2), read(count // 2)
    return np.where(count % 2 == 1, low.astype(dtype), np.stack([low, high]).mean(0))


def _statistic(
    name: str,
    a: Any,
    axes: tuple[int, ...],
    keepdims: bool,
    sample: Any,
    evaluate: Callable[..., Any],
    weights: Any = None,
) -> DistArray:
    """`sample` is NumPy's result for one line: it has the dtype, and the shape of `q`."""
    a, kept = without_boxes(a), [other for other in range(a.ndim) if other not in axes]
    shape, length = [a.shape[other] for other in kept], math.prod(a.shape[i] for i in axes)
    model = layout_of(fresh_tiling(a.mesh, a.shape)) if is_stretched(a) else a.layout
    reduced = tiling_of_reduction(model, a.shape, axes, keepdims)
    natural = reduced.with_splits((*map(Split.whole, sample.shape), *reduced.splits))
    layout = layout_of(spread_if_grown(natural, sample.dtype))
    result = empty(natural.shape, sample.dtype, layout=layout, device=a.device)
    if not a.size:
        result[...] = sample.flat[0] if sample.size else 0
        return as_scalar(result)
    lines, *extra = (
        x.transpose([*kept, *axes]).reshape(*shape, length) for x in (a, weights) if x is not None
    )
    ordered, *order = sorted_lines(lines, len(kept), None, with_order=bool(extra))
    extra = [take_along_axis(x, order[0], -1) for x in extra]
    values = _of_sorted(ordered, name.startswith("nan"), evaluate, *extra)
    result[...] = np.moveaxis(values, -1, 0).reshape(natural.shape)
    return as_scalar(result)


def _of_sorted(ordered: Any, skips_nan: bool, evaluate: Callable[..., Any], *weights: Any) -> Any:
    has_nans = ordered.dtype.kind in "fcmM"
    count: Any = np.full((1,) * ordered.ndim, ordered.shape[-1])
    if skips_nan and has_nans:
        count = (~np.isnan(ordered)).sum(-1, keepdims=True)
        if is_true((count == 0).any()):
            warn("All-NaN slice encountered")
        weights = tuple(np.where(np.isnan(ordered), 0, w) for w in weights)

    def read(index: Any) -> Any:
        within = np.maximum(np.minimum(index, count - 1), 0)
        return np.take_along_axis(ordered, within.astype(np.intp), -1)

    values = evaluate(read, count, *weights)
    if skips_nan or not has_nans:
        return values
    last = read(count)
    return np.where(np.isnan(last), last, values)


def _axes_and_line(a: DistArray, axis: Any) -> tuple[tuple[int, ...], Any]:
    """The reduced axes, and a sample of one line along them, with one element or none."""
    axes = normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
    return axes, np.ones(math.prod(sample_of(a).shape[i] for i in axes), a.dtype)


def _quantile(
    name: str,
    a: Any,
    q: Any,
    axis: int | Sequence[int] | None = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> DistArray:
    """The exact `numpy.{}`. Collective: a `sort` along `axis`."""
    q, (axes, line) = gather_parameter(q), _axes_and_line(a, axis)  # q is no larger than the result
    options = {} if weights is None else {"weights": np.ones(line.shape)}
    sample = np.asarray(getattr(np, name)(line, q, method=method, **options))
    weights = None if weights is None else _checked_weights(a, weights, axis)
    fractions = np.ravel(np.true_divide(q, 100) if name.endswith("percentile") else q)

    def evaluate(read: Reader, count: Any, weights: Any = None) -> Any:
        if weights is None:
            return _quantiles(read, count, fractions, method, sample.dtype)
        return read(_weighted_places(weights, count, fractions))

    result: Any = _statistic(name, a, axes, keepdims, sample, evaluate, weights)
    if np.ndim(out) > result.ndim == 0:  # unlike a reduction, NumPy broadcasts a lone quantile
        result = np.broadcast_to(result, out.shape)
    return move_result(result, out, None)


def _median(
    name: str,
    a: Any,
    axis: int | Sequence[int] | None = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> DistArray:
    """The exact `numpy.{}`. Collective: a `sort` along `axis`."""
    axes, line = _axes_and_line(a, axis)
    sample = np.asarray(getattr(np, name)(line))
    evaluate = functools.partial(_middle, dtype=sample.dtype)
    return move_result(_statistic(name, a, axes, keepdims, sample, evaluate), out, None)


median, nanmedian = variant(_median, "median"), variant(_median, "nanmedian")
quantile, nanquantile = variant(_quantile, "quantile"), variant(_quantile, "nanquantile")
percentile, nanpercentile = variant(_quantile, "percentile"), variant(_quantile, "nanpercentile")
