"""The checks and conversions that a value goes through before it is assigned."""

from typing import Any

import numpy as np

from ..array.distarray import DistArray
from ..array.taping import tapes
from ..devices.base import host_array
from ..devices.selection import is_gpu_array
from ..layout.region import Shape
from .arguments import SCALARS, stacked, unwrap_scalars


def assignable(value: Any, target: DistArray, ndim: int | None, is_element: bool = False) -> Any:
    """`value` as an array whose cast to the target's dtype fails on every rank or on none.

    A nested list may have at most `ndim` levels.
    """
    value = stacked(value) if tapes else value
    if isinstance(value, DistArray) and value.dtype != target.dtype:
        value = unwrap_scalars(value)  # NumPy checks that a scalar fits
    if not (isinstance(value, DistArray) or is_gpu_array(value)):
        value = _converted(value, target, ndim, is_element)
    if is_element and value.ndim:
        raise ValueError("setting an array element with a sequence.")
    if value.dtype != target.dtype:
        np.empty(0, target.dtype)[...] = np.empty(0, value.dtype)
    return value


def _converted(value: Any, target: DistArray, ndim: int | None, is_element: bool) -> Any:
    """Python values and strings are converted whole, since any one of them may not fit."""
    is_spelt_out = target.dtype.char == "c" and isinstance(value, str | bytes)
    if is_element or (isinstance(value, SCALARS) and not is_spelt_out):
        element = np.empty((), target.dtype)
        element[()] = value
        return element
    if isinstance(value, np.ndarray):
        array = host_array(value)
        return array.astype(target.dtype) if array.dtype.kind in "OSU" else array
    array = np.array(value, target.dtype)
    if ndim is not None and array.ndim > ndim:
        raise ValueError(f"a sequence with {array.ndim} levels does not fit {ndim} axes")
    return array


def broadcastable(value: Any, shape: Shape) -> Any:
    """`value` without the leading axes of length 1 that assignment, unlike a ufunc, drops."""
    if value.shape == shape:
        return value
    extra = max(value.ndim - len(shape), 0)
    pairs = zip(reversed(value.shape), reversed(shape), strict=False)
    if value.shape[:extra] != (1,) * extra or any(n not in (1, wanted) for n, wanted in pairs):
        raise ValueError(
            f"could not broadcast input array from shape {value.shape} into shape {shape}"
        )
    return value[(0,) * extra + (...,)] if extra else value
