"""Python's operators, where they are more than a call of their ufunc."""

import functools
import operator
from typing import Any, cast

import numpy as np

from ...array.distarray import Access, DistArray
from ...array.share import Share, TiledShare
from ...devices.base import DType
from ...diagnostics.recording import call_as, open_logs
from ...dispatch.operands import Context
from ...dispatch.operation import Function
from ...dispatch.results import destination
from ...ops.elementwise.aligning import Elementwise
from ...ops.elementwise.shortcuts import of_scalar, usual_call
from ...settings import WATCHES_CALLS
from .ufuncs import apply_ufunc, has_own_ufuncs

_NUMBERS = frozenset({float, int, complex, np.float64, np.float32, np.int64})
_SCALAR = Access.SCALAR  # looking an Enum's member up is slow


def _watched(function: Function) -> Function:
    """Let checks and profiles see an operator that may bypass `apply_ufunc`."""

    @functools.wraps(function)
    def run(ufunc: np.ufunc, left: Any, right: Any) -> Any:
        return call_as(ufunc.__name__, functools.partial(function, ufunc), (left, right), {})

    return cast(Function, run) if WATCHES_CALLS else function


@_watched
def binary_operator(ufunc: np.ufunc, left: Any, right: Any) -> Any:
    """Small arrays in one layout skip the rules, which would cost more than the arithmetic."""
    array, other = (left, right) if type(left) is DistArray else (right, left)
    share = array._share
    if not array._strides and type(share) is TiledShare:
        if type(other) is DistArray:
            twin = other._share
            simple = twin.tiling is share.tiling and twin.device is share.device
            simple, other = simple and not other._strides, simple and twin.block
        else:
            simple = type(other) in _NUMBERS
        tiling = share.tiling
        if simple and (not tiling.partial_op if tiling.ndim else tiling.is_replicated):
            first, second = (share.block, other) if array is left else (other, share.block)
            block = share.device.apply_small(ufunc, first, second)
            if block is not None and tiling.ndim:
                return DistArray(TiledShare(block, tiling, share.device))
            if block is not None:
                return DistArray(TiledShare(np.asarray(block), tiling, share.device), None, _SCALAR)
    result = None if open_logs else usual_call(ufunc, (left, right))
    return general_operator(ufunc, left, right) if result is None else result


def unary_operator(ufunc: np.ufunc, array: DistArray) -> Any:
    result = of_scalar(ufunc, (array,))
    return ufunc(array) if result is None else result


def general_operator(ufunc: np.ufunc, left: Any, right: Any) -> Any:
    if has_own_ufuncs(left) or has_own_ufuncs(right):
        opted_out = getattr(right, "__array_ufunc__", ufunc) is None
        return NotImplemented if opted_out else ufunc(left, right)
    if ufunc is np.multiply and (_repeats(left, right) or _repeats(right, left)):
        return NotImplemented  # Python then repeats the sequence
    return apply_ufunc(ufunc, (left, right), {})


def _repeats(count: Any, sequence: Any) -> bool:
    return type(sequence) in (list, tuple, str, bytes) and count._access is Access.SCALAR


def inplace_operator(ufunc: np.ufunc, left: DistArray, right: Any) -> Any:
    if left._access is _SCALAR:
        return NotImplemented  # Python then rebinds the name
    shortcut = _power_shortcut(left, right) if ufunc is np.power else None
    return shortcut(left, out=(left,)) if shortcut else ufunc(left, right, out=(left,))


def power_operator(ufunc: np.ufunc, left: Any, right: Any) -> Any:
    shortcut = _power_shortcut(left, right)
    return shortcut(left) if shortcut else binary_operator(ufunc, left, right)


def _power_shortcut(base: Any, exponent: Any) -> Any:
    is_array = type(base) is DistArray and base._access is not _SCALAR
    return power_shortcut(base.dtype, exponent) if is_array else None


def power_shortcut(dtype: DType, exponent: Any) -> Any:
    """The ufunc that `ndarray.__pow__` uses instead; it can round or promote differently."""
    if type(exponent) not in (int, float):
        return None
    if type(exponent) is int and exponent == 2:
        return np.square
    if dtype.kind not in "fc":
        return None
    if type(exponent) is int:
        return np.reciprocal if exponent == -1 else None
    return np.sqrt if exponent == 0.5 else None


@_watched
def equality_operator(ufunc: np.ufunc, left: DistArray, right: Any) -> Any:
    """Unlike their ufuncs, ``==`` and ``!=`` also compare records, and unrelated dtypes."""
    if has_own_ufuncs(right) or (_is_numeric(left) and _is_numeric(right)):
        return binary_operator(ufunc, left, right)
    context = Context.of((left, right))
    aligning = Elementwise(context, (left, right))
    operands = aligning.operands
    samples = [np.zeros(1, s.dtype) if isinstance(s, Share) else s for s in operands]
    if right is not None and _has_loop(ufunc, samples):
        return binary_operator(ufunc, left, right)
    compare = operator.eq if ufunc is np.equal else operator.ne
    verdict = compare(*samples)[0]  # of every element, unless they are records
    target = destination(aligning.natural_tiling(), np.dtype(bool), context.device, None, None)
    if left.dtype.kind != "V" or right is None:
        for block in target.share.blocks:
            block.fill(verdict)
        return target.result

    def kernel(blocks: list[Any], outputs: tuple[Any, ...]) -> None:
        context.device.copy(outputs[0], compare(*blocks))

    aligning.run(kernel, [target.share])
    return target.result


def _is_numeric(value: Any) -> bool:
    return type(value) in _NUMBERS or (type(value) is DistArray and value.dtype.kind in "biufc")


def _has_loop(ufunc: np.ufunc, samples: list[Any]) -> bool:
    try:
        ufunc(*samples)
    except TypeError:
        return False
    return True
