"""Uniform integers. Each is a 128-bit fraction of its range, so the bias is below ``2**-64``."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...devices import Device
from ...devices.base import DType
from ...devices.cuda_routines import OwnKernel
from ...dispatch.arguments import unwrap_scalars
from ...ops.random import FlatIndices
from .drawing import WORD, Request, anywhere, are_scalars, fill, parameter
from .jumps import Words, high_product
from .stream import Stream

_ONE = np.uint64(1)
_WITHIN = OwnKernel(
    "within",
    "uint64 leading, uint64 trailing, uint64 low, uint64 last",
    "uint64 value",
    """
    unsigned long long count = last - low + 1, fraction = leading * count;
    bool carry = fraction + __umul64hi(trailing, count) < fraction;
    value = low + (count ? __umul64hi(leading, count) + carry : leading);
    """,
)


def integers(stream: Stream, request: Request, dtype: DTypeLike, endpoint: bool) -> Any:
    """The parameters of `request` are the two bounds, from `as_bound`."""
    is_builtin, dtype = dtype is int or dtype is bool, np.dtype(dtype)
    if dtype.kind not in "biu":
        raise TypeError(f"Unsupported dtype {dtype!r} for integers")
    if not dtype.isnative:
        raise ValueError(f"dtype {dtype} is not in native byte order")
    low, high = request.parameters
    if not request.size:
        return request.empty(dtype)
    low, last = map(unwrap_scalars, _as_words(low, high, dtype, bool(endpoint)))
    if are_scalars(low, last):
        array = _between_scalars(stream, request.empty(dtype), low.reshape(1), last.reshape(1))
    else:
        array = request.from_words(stream, 2, _within_on, dtype, low, last)
    result = request.result(array)
    return result.item() if is_builtin and request.is_plain else result


def as_bound(value: Any) -> Any:
    """Plain bounds are Python's integers where no dtype holds them, as for ``2**64``."""
    bound = parameter(value)
    if isinstance(bound, DistArray):
        return bound if bound.dtype.kind in "iu" else bound.astype(np.int64)
    if bound.dtype.kind in "iu":
        return bound
    exact = np.array(value if type(value) in (list, tuple) else bound, object)
    return np.array([int(item) for item in exact.flat], object).reshape(bound.shape)


def _as_words(low: Any, high: Any, dtype: DType, endpoint: bool) -> tuple[Any, Any]:
    """The least and the greatest value, checked, modulo ``2**64``."""
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    beyond, empty = (0, "low > high") if endpoint else (1, "low >= high")
    if anywhere(np.less(low, least)):
        raise ValueError(f"low is out of bounds for {dtype}")
    if anywhere(np.greater(high, most + beyond)):
        raise ValueError(f"high is out of bounds for {dtype}")
    if anywhere(np.greater(low, most) | np.less(high, least + beyond)):
        raise ValueError(empty)
    low, last = _wrapped(low), parameter(np.subtract(_wrapped(high), np.uint64(beyond)))
    if anywhere(low.astype(dtype) > last.astype(dtype)):
        raise ValueError(empty)
    return low, last


def _wrapped(bound: Any) -> Any:
    return np.array(bound % 2**64, WORD) if bound.dtype.hasobject else bound.astype(WORD)


def _between_scalars(stream: Stream, array: Any, low: Words, last: Words) -> Any:
    reserved, count = stream.reserve(2 * array.size), last - low + _ONE

    def sample(indices: FlatIndices) -> Words:
        leading = reserved.read(indices)
        if indices.device.is_gpu:
            trailing = reserved.read(indices, array.size)
            return _within_on(indices.device, leading, trailing, low[0], last[0])
        if count and (leading * count).max() < -count:  # no second word could carry
            return high_product(leading, count) + low
        return _within(leading, reserved.read(indices, array.size), low, last)

    return fill(array, sample)


def _within_on(device: Device, *words: Any) -> Any:
    return _WITHIN(device.xp, *words) if device.is_gpu else _within(*words)


def _within(leading: Any, trailing: Any, low: Any, last: Any) -> Any:
    """From `low` to `last`. A count of ``2**64`` wraps to 0."""
    count = last - low + _ONE
    fraction = leading * count
    carry = fraction + high_product(trailing, count) < fraction
    return low + high_product(leading, count) + carry + leading * (count == 0)
