"""Python's operators, where they are more than a call of their ufunc."""

import functools
import operator
from typing import Any

import numpy as np

from ...array.distarray import NUMBERS, DistArray
from ...devices.base import DType
from ...diagnostics.recording import call_as
from ...dispatch.arguments import is_scalar
from ...ops.arrays import as_scalar
from ...ops.elementwise.mapping import map_elements, natural_layout
from ...ops.elementwise.recipe import as_input
from ...ops.elementwise.ufuncs import CALLS
from ..creation.filled import full
from .ufuncs import FAMILIAR, apply_ufunc, has_own_ufuncs


def binary_operator(ufunc: np.ufunc, left: Any, right: Any) -> Any:
    if has_own_ufuncs(left) or has_own_ufuncs(right):
        opted_out = getattr(right, "__array_ufunc__", ufunc) is None
        return NotImplemented if opted_out else ufunc(left, right)
    if ufunc is np.multiply and (_repeats(left, right) or _repeats(right, left)):
        return NotImplemented  # Python then repeats the sequence
    return apply_ufunc(ufunc, (left, right), {})


def _repeats(count: Any, sequence: Any) -> bool:
    return type(sequence) in (list, tuple, str, bytes) and is_scalar(count)


def inplace_operator(ufunc: np.ufunc, left: DistArray, right: Any) -> Any:
    if is_scalar(left):
        return NotImplemented  # Python then rebinds the name
    if ufunc is np.power and (shortcut := power_shortcut(left.dtype, right)):
        return apply_ufunc(shortcut, (left,), {"out": (left,)})
    if type(right) in FAMILIAR:
        return apply_ufunc(ufunc, (left, right), {"out": (left,)})
    return ufunc(left, right, out=(left,))


def power_operator(ufunc: np.ufunc, left: DistArray, right: Any) -> Any:
    if type(right) not in FAMILIAR:
        return binary_operator(ufunc, left, right)
    if not is_scalar(left) and (shortcut := power_shortcut(left.dtype, right)):
        return CALLS[shortcut](left)
    return CALLS[ufunc](left, right)


def power_shortcut(dtype: DType, exponent: Any) -> Any:
    """The ufunc that `ndarray.__pow__` uses instead; it can round or promote differently."""
    if type(exponent) is int and exponent == 2:
        return np.square
    if dtype.kind not in "fc":
        return None
    if type(exponent) is int and exponent == -1:
        return np.reciprocal
    return np.sqrt if type(exponent) is float and exponent == 0.5 else None


def equality_operator(ufunc: np.ufunc, left: DistArray, right: Any) -> Any:
    """Unlike their ufuncs, ``==`` and ``!=`` also compare records, and unrelated dtypes."""
    is_number = type(right) in NUMBERS or (type(right) is DistArray and right.dtype.kind in "biufc")
    if is_number and left.dtype.kind in "biufc":
        return CALLS[ufunc](left, right)
    if has_own_ufuncs(right):
        return binary_operator(ufunc, left, right)
    return call_as(ufunc.__name__, functools.partial(_compare, ufunc), (left, right), {})


def _compare(ufunc: np.ufunc, left: DistArray, right: Any) -> Any:
    other = as_input(right)
    is_one = not isinstance(other, DistArray) and not np.ndim(other)
    samples = [np.zeros(1, left.dtype), other if is_one else np.zeros(1, other.dtype)]
    if right is not None and _has_loop(ufunc, samples):
        return CALLS[ufunc](left, other)
    compare = operator.eq if ufunc is np.equal else operator.ne
    verdict = compare(*samples)[0]  # of every element, unless they are records
    if left.dtype.kind == "V" and right is not None:
        return map_elements(lambda _, *blocks: compare(*blocks), verdict.dtype, left, other)
    layout = natural_layout(left, other)
    shape = np.broadcast_shapes(left.shape, np.shape(other))
    return as_scalar(full(shape, verdict, layout=layout, device=left.device))


def _has_loop(ufunc: np.ufunc, samples: list[Any]) -> bool:
    try:
        ufunc(*samples)
    except TypeError:
        return False
    return True
