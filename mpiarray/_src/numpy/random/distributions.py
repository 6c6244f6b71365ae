"""Drawing from a distribution by its quantiles, and the checks of its parameters."""

import functools
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ...array.distarray import DistArray
from ...devices import Block, Device
from ...devices.base import DType
from ...dispatch.arguments import gather_parameter, unwrap_scalars
from ...ops.arrays import move_result
from ...ops.creation import check_out
from ..creation.filled import zeros_like
from . import quantiles
from .drawing import Request, anywhere, are_scalars, draw_into, parameter
from .quantiles import Floats, Quantile
from .stream import Stream

FLOAT, COUNT = np.dtype(np.float64), np.dtype(np.int64)
LARGEST_COUNT = 2**53
"""Above it, doubles no longer tell neighbouring counts apart."""


def standard(
    stream: Stream, quantile: Quantile, request: Request, dtype: DTypeLike, out: Any
) -> Any:
    """A distribution without parameters."""
    dtype = np.dtype(dtype)
    if dtype not in (np.float32, np.float64):
        raise TypeError(f"Unsupported dtype {dtype!r}; use float32 or float64")
    if quantile is quantiles.uniform and dtype == np.float32:  # more bits could round up to 1
        quantile = functools.partial(quantiles.uniform, bits=24)
    if out is None:
        return request.result(draw_into(stream, quantile, request.empty(dtype)))
    if not isinstance(out, DistArray | np.ndarray) or out.dtype != dtype:
        raise TypeError(f"out must be an array of dtype {dtype}, not {out!r}")
    shape = out.shape if request.wants_scalar else request.shape
    if isinstance(out, np.ndarray):
        np.random.default_rng(0).random(shape, dtype, out)  # type: ignore[arg-type]  # its checks
        out[...] = draw_into(stream, quantile, np.empty(shape, dtype))
        return out
    if request.device not in (None, out.device):
        raise ValueError(f"out is on {out.device!r}, but device= asks for {request.device!r}")
    check_out(out, shape, request.layout)
    return draw_into(stream, quantile, out)


def scaled(stream: Stream, quantile: Quantile, request: Request, offset: Any, scale: Any) -> Any:
    """``offset + scale * sample``, in two roundings on every device."""
    array = draw_into(stream, quantile, request.empty(FLOAT, as_term=True))
    for ufunc, value, neutral in ((np.multiply, scale, 1), (np.add, offset, 0)):
        if not are_scalars(value) or value != neutral:
            with np.errstate(all="ignore"):
                ufunc(array, value, out=array)
    return request.result(array)


def shaped(stream: Stream, quantile: Quantile, request: Request, dtype: DType) -> Any:
    """A distribution whose quantiles take the parameters of `request`."""
    given = tuple(map(unwrap_scalars, request.parameters))
    if are_scalars(*given):
        return request.result(draw_into(stream, quantile, request.empty(dtype), *given))

    def inverted(_: Device, *blocks: Block) -> Block:
        return quantile(*(block.reshape(-1) for block in blocks)).reshape(blocks[0].shape)

    return request.result(request.from_words(stream, 1, inverted, dtype, *given))


def multivariate_normal(
    stream: Stream, request: Request, mean: Any, cov: Any, **options: Any
) -> DistArray:
    mean, cov = np.array(gather_parameter(mean)), np.array(gather_parameter(cov))
    np.random.default_rng(0).multivariate_normal(mean, cov, 0, **options)  # NumPy's checks
    shape, layout = (*request.shape, len(mean)), request.layout
    factor = _square_root(cov.astype(FLOAT), options["method"])
    with nullcontext() if layout is None else layout.mesh:
        normals = draw_into(
            stream, quantiles.normal, Request(shape, None, request.device).empty(FLOAT)
        )
    result = zeros_like(normals) + mean.astype(FLOAT)
    for axis in range(len(mean)):  # a matrix product would round by the layout
        result += normals[..., axis : axis + 1] * factor[:, axis]
    return move_result(result, None, layout)


def _square_root(cov: Floats, method: str) -> NDArray[Any]:
    if method == "cholesky":
        return np.linalg.cholesky(cov)
    values, vectors = np.linalg.eigh(cov)  # the symmetric root does not depend on their signs
    return vectors * np.sqrt(abs(values)) @ vectors.T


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


def bounded(value: Any, name: str, most: float) -> Any:
    if anywhere(~((value >= 0) & (value <= most))):
        raise ValueError(f"{name} must be from 0 to {most}, and not NaN")
    return value


def trials(n: Any) -> Any:
    """As in NumPy, a lone float is cut to an integer, but an array must hold integers."""
    n = parameter(n)
    return bounded(n, "n", LARGEST_COUNT).astype(COUNT, casting="safe" if n.ndim else "unsafe")
