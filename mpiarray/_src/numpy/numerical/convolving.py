"""Sliding windows, convolutions and correlations."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...array.distarray import DistArray
from ...dispatch.arguments import placeholder_like, sample_of, without_boxes
from ...layout.region import as_integers
from ...ops.arrays import as_view
from ...ops.windows import correlate_valid, sliding_windows
from ...refusals import refusal
from ..composing import SMALL_RESULT, composed
from ..declaring import implements
from ..manipulation.padding import pad

_FEW_LAGS = 16


@implements(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> DistArray:
    """Every window of this shape, without copies of the elements.

    Along unsplit axes it is a view. Along a sharded one it is collective, and views a copy of
    each block with the elements that follow it.
    """
    x, lengths = as_view(x), as_integers(window_shape)
    np.lib.stride_tricks.sliding_window_view(placeholder_like(x), lengths, axis)
    if 0 in lengths:
        raise refusal(ValueError("a window of a DistArray needs at least one element"))
    axes = range(x.ndim) if axis is None else axis
    axes = normalize_axis_tuple(axes, x.ndim, allow_duplicate=True)
    return sliding_windows(x, lengths, axes, writeable)


def _correlated(signal: DistArray, kernel: DistArray, mode: Any, leans_left: bool) -> DistArray:
    """For "same", the result of a kernel of even length has one element more on one side."""
    size = np.correlate(np.ones(3), np.ones(2), mode).size  # NumPy knows a mode's other spellings
    before = after = kernel.size - 1 if size == 4 else 0
    if size == 3:
        before = (kernel.size - (not leans_left)) // 2
        after = kernel.size - 1 - before
    if (
        not (before or after)
        and kernel.size > SMALL_RESULT
        and signal.size - kernel.size < _FEW_LAGS
    ):
        return _lag_by_lag(signal, kernel)
    padded = pad(signal, (before, after)) if before or after else signal
    return correlate_valid(padded, kernel, before, after)


def _lag_by_lag(signal: DistArray, kernel: DistArray) -> DistArray:
    """One inner product for each of a few results, so that no rank needs the whole kernel."""
    lags = signal.size - kernel.size + 1
    result: Any = np.empty_like(signal[:lags], np.result_type(signal.dtype, kernel.dtype))
    for lag in range(lags):
        result[lag] = np.dot(signal[lag : lag + kernel.size], kernel)
    return result


@composed(np.convolve, arrays=2)
def convolve(a: Any, v: Any, mode: str = "full") -> DistArray:
    """The convolution of two vectors. Collective.

    The shorter one is copied to every rank, unless it is long and the result has few elements.
    """
    np.convolve(sample_of(a), sample_of(v), mode)  # type: ignore[call-overload]
    vectors = np.atleast_1d(without_boxes(a), without_boxes(v))
    longer, shorter = sorted(vectors, key=len, reverse=True)
    return _correlated(longer, shorter[::-1], mode, True)


@composed(np.correlate, arrays=2)
def correlate(a: Any, v: Any, mode: str = "valid") -> DistArray:
    """The cross-correlation of two vectors. Collective, as `convolve`."""
    np.correlate(sample_of(a), sample_of(v), mode)  # type: ignore[call-overload]
    a, v = without_boxes(a), without_boxes(v)
    if len(a) >= len(v):
        return _correlated(a, v.conj(), mode, True)
    return _correlated(v[::-1].conj(), a[::-1], mode, False).rebalance()
