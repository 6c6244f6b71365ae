"""Reductions, scans and sorting."""

import functools
from typing import Any

import numpy as np

from ....array.distarray import DistArray
from ....numpy.composing import on_axis, positions_along
from ....numpy.indexing.take import along_axis
from ....ops.indexing import scatter_entries
from ....ops.reductions import reduce, scan
from ....ops.sorting import sorted_lines
from ..places import reshaped
from ..steps import Step
from .ufuncs import conjugated


def _reduce(step: Step, a: DistArray, mask: Any, ufunc: Any, axes: Any, *rest: Any) -> None:
    _, keepdims, initial, *_ = rest
    axes = tuple(range(a.ndim)) if axes is None else axes
    key = tuple(None if axis in axes else slice(None) for axis in range(a.ndim))
    start = {} if initial is None else {"initial": initial}

    def flow(g: Any, mask: Any, *values: Any) -> Any:
        g = g[key] if g.ndim and not keepdims else g
        if ufunc is not np.add:
            by_each = _by_factor if ufunc is np.multiply else _by_extreme
            g = g * by_each(
                ufunc, values[0], {"axis": axes, "keepdims": True, "where": mask}, start
            )
        return g if mask is True else np.where(mask, g, 0)

    if type(initial) is not DistArray:
        step.flows(a, flow, mask, *[a] * (ufunc is not np.add))


def _by_factor(ufunc: Any, a: Any, how: Any, start: Any) -> Any:
    """The product of the others, also where there are zeros."""
    is_zero = a == 0
    nonzero, zeros = a + is_zero, np.sum(is_zero, **how)
    others = np.prod(nonzero, **how, **start) / nonzero
    return conjugated(np.where(zeros == is_zero, others, 0))


def _by_extreme(ufunc: Any, a: Any, how: Any, start: Any) -> Any:
    """Equal ones share it."""
    is_extreme = a == ufunc.reduce(a, **how, **start)
    return is_extreme / np.maximum(np.sum(is_extreme, **how), 1).astype(a.real.dtype)


def _scan(step: Step, a: DistArray, ufunc: Any, axis: int | None, dtype: Any) -> None:
    shape, along = a.shape, axis or 0
    if ufunc is np.add:
        step.flows(a, lambda g: reshaped(_sums_from_the_end(g, along), shape))
    elif ufunc in (np.multiply, np.maximum, np.minimum):
        flow = _of_products if ufunc is np.multiply else functools.partial(_of_extremes, ufunc)
        step.flows(a, lambda g, a: reshaped(flow(g, reshaped(a, g.shape), along), shape), a)


def _sums_from_the_end(g: Any, axis: int) -> Any:
    return np.flip(np.cumsum(np.flip(g, axis), axis), axis)


def _of_products(g: Any, a: Any, axis: int) -> Any:
    """Up to a line's first zero, that zero enters the later products; after it, nothing does."""
    a, zeros = conjugated(a), np.cumsum(a == 0, axis)
    is_first = (a == 0) & (zeros == 1)
    before = _sums_from_the_end(g * np.cumprod(a, axis), axis) / (a + (a == 0))
    at_first = _sums_from_the_end(g * np.cumprod(a + is_first, axis), axis)
    return np.where(zeros == 0, before, np.where(is_first, at_first, 0))


def _of_extremes(ufunc: Any, g: Any, a: Any, axis: int) -> Any:
    positions = on_axis(positions_along(a, axis, a.shape[axis]), axis, a.ndim)
    latest = np.maximum.accumulate(np.where(a == ufunc.accumulate(a, axis), positions, 0), axis)
    return _added_at(g, latest, axis)


def _added_at(g: Any, indices: Any, axis: int) -> DistArray:
    total = np.zeros_like(g)
    scatter_entries(total, g, np.add, *along_axis(total, indices, axis))
    return total


def _sort(step: Step, a: DistArray, axis: int, kind: Any, with_order: bool) -> None:
    step.flows(a, lambda g, a: _added_at(g[0], np.argsort(a, axis, "stable"), axis), a)


RULES: dict[Any, Any] = {reduce: _reduce, scan: _scan, sorted_lines: _sort}
