"""Counting into bins. Few bins are replicated, so that any rank can print or plot them."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...diagnostics.source import warn
from ...dispatch.arguments import scalar_values, unwrap_scalars, without_boxes
from ...ops.arrays import as_array, fresh_copy
from ...ops.reductions import count_by_bin
from ..composing import composed, layout_for_counts, on_axis
from ..creation.filled import zeros
from ..declaring import implements
from ..searching.sorted_arrays import searchsorted

Limits = tuple[Any, Any]


@composed(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> DistArray:
    """How often each integer occurs, or the sum of its weights. Collective: one `add.at`."""
    one, weight = (np.zeros((1,) * np.ndim(a), getattr(a, "dtype", float)) for a in (x, weights))
    np.bincount(one, None if weights is None else weight, min(operator.index(minlength), 0))
    if weights is not None and np.shape(weights) != x.shape:
        raise ValueError("The weights and list don't have the same length.")
    x = x.astype(np.intp, copy=False)
    if x.min(initial=0) < 0:
        raise ValueError("'list' argument must have no negative elements")
    shape = (max(int(x.max(initial=-1)) + 1, operator.index(minlength)),)
    return _counts_at((x,), weights, shape, np.intp if weights is None else np.float64)


def _counts_at(indices: tuple[Any, ...], weights: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    layout, device = layout_for_counts(indices[0], shape), indices[0].device
    counts: Any = zeros(shape, dtype, layout=layout, device=device)
    np.add.at(counts, indices, 1 if weights is None else weights)
    return counts


def _limits(a: Any, given: Any) -> Limits:
    if given is not None:
        return tuple(unwrap_scalars(given))
    low, high = (a.min(), a.max()) if a.size else (0, 1)
    has_values = not isinstance(low, DistArray) or low.has_values
    return scalar_values((low, high)) if has_values else (0, 1)  # without values, any will do


def _quartile_width(a: Any) -> float:
    return 2 * float(np.subtract(*np.percentile(a, [75, 25]))) / a.size ** (1 / 3)


def _doane_width(a: Any, span: float) -> float:
    if a.size < 3:
        return 0
    skewness = float((((a - a.mean()) / a.std()) ** 3).mean())
    chance = math.sqrt(6 * (a.size - 2) / ((a.size + 1) * (a.size + 3)))
    return span / (1 + math.log2(a.size) + math.log2(1 + abs(skewness) / chance))


_WIDTHS: dict[str, Callable[[Any, float], float]] = {
    "sqrt": lambda a, span: span / math.sqrt(a.size),
    "sturges": lambda a, span: span / (math.log2(a.size) + 1),
    "rice": lambda a, span: span / (2 * a.size ** (1 / 3)),
    "scott": lambda a, span: (24 * math.sqrt(math.pi) / a.size) ** (1 / 3) * float(a.std()),
    "doane": _doane_width,
    "fd": lambda a, span: _quartile_width(a),
    "auto": lambda a, span: min(
        max(_quartile_width(a), _WIDTHS["sqrt"](a, span) / 2), _WIDTHS["sturges"](a, span)
    ),
}
"""The width of a bin by each rule, from the data and their range."""


def _bin_count(a: Any, rule: str, limits: Limits) -> int:
    np.histogram_bin_edges([], rule)
    low, high = np.histogram_bin_edges([], 1, limits)
    a = a[(a >= low) & (a <= high)]
    span = float(a.max()) - float(a.min()) if a.size else 0
    if not span:
        return 1
    width = _stone_width(a, span, (low, high)) if rule == "stone" else _WIDTHS[rule](a, span)
    return math.ceil((high - low) / max(width, a.dtype.kind in "iu")) if width else 1


def _stone_width(a: Any, span: float, limits: Limits) -> float:
    """The least error by cross-validation. Every count of bins is tried on one sorted copy."""
    ordered, most = np.sort(a), max(100, math.isqrt(a.size))

    def error(count: int) -> float:
        edges = np.histogram_bin_edges(np.empty(0, a.dtype), count, limits)
        below = _on_host(searchsorted(ordered, edges[1:-1]))
        shares = np.diff(below, prepend=0, append=a.size) / a.size
        return (2 - (a.size + 1) * shares.dot(shares)) / (span / count)

    best = min(range(1, most + 1), key=error)
    if best == most:
        warn("The number of bins estimated may be suboptimal.")
    return span / best


def _binning(a: Any, bins: Any, given: Any, weights: Any) -> tuple[Any, Limits | None]:
    """Bins that every rank has whole, as NumPy takes them: edges, or a count and limits."""
    if weights is not None and np.shape(weights) != a.shape:
        raise ValueError("weights should have the same shape as a.")
    if isinstance(bins, str) and weights is not None:
        raise TypeError("Automated estimation of the number of bins is not supported with weights")
    if np.ndim(bins):
        return _on_host(bins), None
    limits = _limits(a, given)
    return _bin_count(a, bins, limits) if isinstance(bins, str) else operator.index(bins), limits


def _on_host(edges: Any) -> Any:
    if not isinstance(edges, DistArray):
        return np.asarray(unwrap_scalars(edges))
    return edges.to_numpy() if edges.has_values else np.arange(edges.size, dtype=edges.dtype)


@implements(np.histogram_bin_edges)
def histogram_bin_edges(
    a: Any, bins: Any = 10, range: Any = None, weights: Any = None
) -> DistArray:
    """The edges that `histogram` would use. Collective."""
    a = as_array(without_boxes(a), bins, weights)
    binning = _binning(a, bins, range, weights)
    return fresh_copy(np.histogram_bin_edges(np.empty(0, a.dtype), *binning), a)


@implements(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[DistArray, DistArray]:
    """The counts and the edges, both replicated. Collective: only the ranks' counts move."""
    given, a = a, as_array(without_boxes(a), bins, weights)
    weights = None if weights is None else as_array(a if weights is given else weights, a)
    if a.dtype == bool:
        warn(f"Converting input from bool to {np.uint8} for compatibility.")
        a = a.astype(np.uint8)
    binning = _binning(a, bins, range, weights)
    sample = None if weights is None else np.zeros(1, weights.dtype)
    empty, edges = np.histogram(np.zeros(1, a.dtype), *binning, weights=sample)
    counts = count_by_bin(a, weights, *binning, empty.dtype)
    if density:
        counts = counts / np.diff(edges).astype(float) / counts.sum()
    return counts, fresh_copy(edges, a)


@implements(np.histogramdd)
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[DistArray, list[DistArray]]:
    """The counts in a grid of bins, and the edges. Collective: one `add.at`."""
    if hasattr(sample, "shape"):
        sample = list(sample.T) if sample.ndim == 2 else [sample]
    columns: list[Any] = [as_array(column, *sample, weights) for column in sample]
    if len({column.shape for column in columns}) > 1:
        raise ValueError("the coordinates must all have the same length")
    columns = [column.astype(np.result_type(*columns), copy=False) for column in columns]
    edges = _grid_edges(columns, bins, range)
    indices = tuple(map(_bin_of, columns, edges))
    counts = _counts_at(indices, weights, tuple(len(e) + 1 for e in edges), np.float64)
    counts = counts[(slice(1, -1),) * len(edges)].copy()  # without the bins of the outliers
    if density:
        total = counts.sum()
        for axis, along_axis in enumerate(edges):
            counts /= on_axis(np.diff(along_axis), axis, len(edges))
        counts /= total
    return counts, [fresh_copy(along_axis, counts) for along_axis in edges]


def _grid_edges(columns: Sequence[Any], bins: Any, given: Any) -> Sequence[Any]:
    count = len(columns)
    bins = list(bins) if np.iterable(bins) else [bins] * count
    given = [None] * count if given is None else given
    if not len(bins) == len(given) == count:
        raise ValueError(f"bins and range need one entry for each of {count} dimensions")
    specified = [_on_host(b) if np.ndim(b) else unwrap_scalars(b) for b in bins]
    limits = [None if np.ndim(bins[i]) else _limits(columns[i], given[i]) for i in range(count)]
    return np.histogramdd(np.empty((0, count), np.result_type(*columns)), specified, limits)[1]  # type: ignore[arg-type]


def _bin_of(values: Any, edges: Any) -> Any:
    """Counted from 1. The last bin includes its far edge."""
    return searchsorted(edges, values, "right") - (values == edges[-1])


@implements(np.histogram2d)
def histogram2d(
    x: Any,
    y: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Any = None,
) -> tuple[DistArray, DistArray, DistArray]:
    """`histogramdd` of two coordinates. Collective."""
    if len(x) != len(y):
        raise ValueError("x and y must have the same length.")
    if hasattr(bins, "__len__") and len(bins) > 2:
        bins = [bins, bins]
    columns = [as_array(x, y, weights), y]
    counts, (first, second) = histogramdd(columns, bins, range, density, weights)
    return counts, first, second
