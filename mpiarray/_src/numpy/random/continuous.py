"""Real-valued distributions. Each element is a function of one word: none is ever rejected."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ...array.distarray import DistArray
from ...ops.creation import check_out
from .drawing import Request, anywhere, are_scalars, draw_into, parameter
from .jumps import Words
from .stream import Stream

Transform = Callable[[Words], NDArray[Any]]

FLOAT = np.dtype(np.float64)


def to_uniform(words: Words, bits: int = 53) -> NDArray[Any]:
    """The leading bits as a fraction. With 53, it is just what NumPy makes of a word."""
    words >>= np.uint64(64 - bits)
    return words.view(np.int64) * 2.0**-bits


def to_normal(words: Words) -> NDArray[Any]:
    """The inverse of the distribution function, from the nearer tail so that all 64 bits count."""
    from scipy.special import ndtri  # slow to import

    signed = words.view(np.int64) + 0.5
    return np.copysign(ndtri(abs(signed) * 2.0**-64), signed)


def to_exponential(words: Words) -> NDArray[Any]:
    from scipy.special import log1p  # NumPy's rounds by the processor's vector instructions

    return -log1p(-to_uniform(words))


def draw_standard(
    stream: Stream, transform: Transform, request: Request, dtype: DTypeLike, out: Any
) -> Any:
    """A distribution without parameters."""
    dtype = np.dtype(dtype)
    if dtype not in (np.float32, np.float64):
        raise TypeError(f"Unsupported dtype {dtype!r}; use float32 or float64")
    if transform is to_uniform and dtype == np.float32:  # more bits could round up to 1
        transform = functools.partial(to_uniform, bits=24)
    if out is None:
        return request.result(draw_into(stream, transform, request.empty(dtype)))
    if not isinstance(out, DistArray | np.ndarray) or out.dtype != dtype:
        raise TypeError(f"out must be an array of dtype {dtype}, not {out!r}")
    shape = out.shape if request.wants_scalar else request.shape
    if isinstance(out, np.ndarray):
        np.random.default_rng(0).random(shape, dtype, out)  # type: ignore[arg-type]  # its checks
        out[...] = draw_into(stream, transform, np.empty(shape, dtype))
        return out
    if request.device not in (None, out.device):
        raise ValueError(f"out is on {out.device!r}, but device= asks for {request.device!r}")
    check_out(out, shape, request.layout)
    return draw_into(stream, transform, out)


def draw_scaled(
    stream: Stream, transform: Transform, request: Request, offset: Any, scale: Any
) -> Any:
    """``offset + scale * sample``, in two roundings on every device."""
    array = draw_into(stream, transform, request.empty(FLOAT, as_term=True))
    for ufunc, value, neutral in ((np.multiply, scale, 1), (np.add, offset, 0)):
        if not are_scalars(value) or value != neutral:
            with np.errstate(all="ignore"):
                ufunc(array, value, out=array)
    return request.result(array)


def real_parameter(value: Any) -> Any:
    value = parameter(value)
    if isinstance(value, DistArray) or value.dtype.kind == "c":
        return value.astype(FLOAT, casting="safe", copy=False)
    return value.astype(FLOAT, copy=False)


def not_negative(value: Any, name: str) -> Any:
    value = real_parameter(value)
    if anywhere(value < 0):
        raise ValueError(f"{name} < 0")
    return value


def width_between(low: Any, high: Any) -> Any:
    with np.errstate(all="ignore"):
        width = parameter(high - low)
    if anywhere(~np.isfinite(width)):
        raise OverflowError("high - low range exceeds valid bounds")
    if anywhere(width < 0):
        raise ValueError("high - low < 0")
    return width
