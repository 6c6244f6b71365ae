"""Distributions with a shape, by inverting the distribution function: one word for each element.

Rejection would be faster, but then an element would depend on how many words the others took.
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...array.distarray import DistArray
from ...devices import Block, Device
from ...devices.base import DType
from ...dispatch.arguments import gather_parameter, unwrap_scalars
from ...ops.arrays import move_result
from ..creation.filled import zeros_like
from .continuous import FLOAT, to_normal
from .drawing import Request, anywhere, are_scalars, draw_into, parameter
from .jumps import Words
from .stream import Stream

Floats = NDArray[np.float64]
Quantile = Callable[..., NDArray[Any]]
"""Gives the values for some words, and parameters of the same shape."""

COUNT = np.dtype(np.int64)
LARGEST_COUNT = 2**53
"""Above it, doubles no longer tell neighbouring counts apart."""


def draw_by_inversion(stream: Stream, quantile: Quantile, request: Request, dtype: DType) -> Any:
    given = tuple(map(unwrap_scalars, request.parameters))
    if are_scalars(*given):
        return request.result(draw_into(stream, quantile, request.empty(dtype), *given))

    def inverted_on_host(device: Device, *blocks: Block) -> Block:
        values = quantile(*(device.to_host(block).ravel() for block in blocks))
        return device.from_host(values.reshape(blocks[0].shape))

    return request.result(request.from_words(stream, 1, inverted_on_host, dtype, *given))


def _tails(words: Words) -> tuple[Floats, NDArray[np.bool_]]:
    """The nearer tail's probability, so that all 64 bits count, and whether it is the upper."""
    signed = words.view(np.int64) + 0.5
    return abs(signed) * 2.0**-64, signed > 0


def gamma_quantile(words: Words, shape: Floats, scale: Floats) -> Floats:
    from scipy.special import gammainccinv, gammaincinv  # slow to import

    (tail, is_upper), values = _tails(words), np.empty(words.shape)
    shape = np.broadcast_to(shape, words.shape)
    for side, invert in ((is_upper, gammainccinv), (~is_upper, gammaincinv)):
        values[side] = invert(shape[side], tail[side])
    return np.where(shape == 0, 0, values) * scale


def lognormal_quantile(words: Words, mean: Floats, sigma: Floats) -> Floats:
    from scipy.special import inv_boxcox  # its exp, unlike NumPy's, is the same on every processor

    return inv_boxcox(mean + sigma * to_normal(words), 0.0)


def poisson_quantile(words: Words, lam: Floats) -> NDArray[Any]:
    from scipy.special import gammainc, gammaincc

    below, above = (lambda k, lam: gammaincc(k + 1, lam)), (lambda k, lam: gammainc(k + 1, lam))
    return _first_count(words, (lam, np.sqrt(lam), 1.0, np.inf), below, above, lam)


def binomial_quantile(words: Words, n: NDArray[Any], p: Floats) -> NDArray[Any]:
    from scipy.special import betainc

    def below(k: Floats, n: Floats, p: Floats) -> Floats:
        return np.where(k < n, betainc(np.maximum(n - k, 1), k + 1, 1 - p), 1)

    def above(k: Floats, n: Floats, p: Floats) -> Floats:
        return np.where(k < n, betainc(k + 1, np.maximum(n - k, 1), p), 0)

    moments = n * p, np.sqrt(n * p * (1 - p)), 1 - 2 * p, n
    return _first_count(words, moments, below, above, n.astype(FLOAT), p)


def _first_count(
    words: Words, moments: tuple[Any, ...], below: Quantile, above: Quantile, *given: Floats
) -> NDArray[Any]:
    """The least `k` at which ``below(k)``, which is ``1 - above(k)``, reaches each word's fraction.

    The Cornish-Fisher guess from the mean, deviation, skew and limit is mostly right or one off.
    """
    (mean, deviation, skew, most), z = moments, to_normal(words)
    guess = mean + deviation * z + np.minimum(deviation, 1) * skew * (z * z - 1) / 6
    counts, (tail, is_upper) = np.clip(np.rint(guess), 0, most), _tails(words)
    given = tuple(np.broadcast_to(value, words.shape) for value in given)

    def reaches(at: NDArray[np.intp], step: int) -> NDArray[np.bool_]:
        found = np.empty(at.shape, bool)
        for side, function, sign in ((is_upper[at], above, -1), (~is_upper[at], below, 1)):
            part = at[side]
            probability = function(counts[part] + step, *(value[part] for value in given))
            found[side] = sign * probability >= sign * tail[part]
        return found

    everywhere = np.arange(words.size)
    is_enough = reaches(everywhere, 0)
    short, ample = everywhere[~is_enough], everywhere[is_enough]
    while short.size:
        counts[short] += 1
        short = short[~reaches(short, 0)]
    while (ample := ample[counts[ample] > 0]).size:
        ample = ample[reaches(ample, -1)]
        counts[ample] -= 1
    return counts.astype(COUNT)


def bounded(value: Any, name: str, most: float) -> Any:
    if anywhere(~((value >= 0) & (value <= most))):
        raise ValueError(f"{name} must be from 0 to {most}, and not NaN")
    return value


def trials(n: Any) -> Any:
    """As in NumPy, a lone float is cut to an integer, but an array must hold integers."""
    n = parameter(n)
    return bounded(n, "n", LARGEST_COUNT).astype(COUNT, casting="safe" if n.ndim else "unsafe")


def multivariate_normal(
    stream: Stream, request: Request, mean: Any, cov: Any, **options: Any
) -> DistArray:
    mean, cov = np.array(gather_parameter(mean)), np.array(gather_parameter(cov))
    np.random.default_rng(0).multivariate_normal(mean, cov, 0, **options)  # NumPy's checks
    shape, layout = (*request.shape, len(mean)), request.layout
    factor = _square_root(cov.astype(FLOAT), options["method"])
    with nullcontext() if layout is None else layout.mesh:
        normals = draw_into(stream, to_normal, Request(shape, None, request.device).empty(FLOAT))
    result = zeros_like(normals) + mean.astype(FLOAT)
    for axis in range(len(mean)):  # a matrix product would round by the layout
        result += normals[..., axis : axis + 1] * factor[:, axis]
    return move_result(result, None, layout)


def _square_root(cov: Floats, method: str) -> NDArray[Any]:
    if method == "cholesky":
        return np.linalg.cholesky(cov)
    values, vectors = np.linalg.eigh(cov)  # the symmetric root does not depend on their signs
    return vectors * np.sqrt(abs(values)) @ vectors.T
