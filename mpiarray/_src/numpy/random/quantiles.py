"""Inverse distribution functions, which make one sample of each random word.

Rejection would be faster, but then an element would depend on how many words the others took.
"""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...devices.selection import is_gpu_array
from ...dispatch.describing import on_host
from .jumps import Words

Floats = NDArray[np.float64]
Quantile = Callable[..., NDArray[Any]]
"""Gives the samples for some words, and parameters that broadcast to their shape."""

_MOST_TRIALS_ON_GPU = 10**5
"""CuPy's `betainc` cuts its continued fraction short, which shows from a million on."""


def _special(words: Words) -> Any:
    """SciPy's special functions, or CuPy's. Both are slow to import."""
    return importlib.import_module(f"{'cupyx.' * is_gpu_array(words)}scipy.special")


def _tails(words: Words) -> tuple[Floats, NDArray[np.bool_]]:
    """The nearer tail's probability, so that all 64 bits count, and whether it is the upper."""
    signed = words.view(np.int64) + 0.5
    return abs(signed) * 2.0**-64, signed > 0


def uniform(words: Words, bits: int = 53) -> NDArray[Any]:
    """The leading bits as a fraction. With 53, it is just what NumPy makes of a word."""
    words >>= np.uint64(64 - bits)
    return words.view(np.int64) * 2.0**-bits


def normal(words: Words) -> NDArray[Any]:
    """From the nearer tail, as with `_tails`, but without its mask."""
    signed = words.view(np.int64) + 0.5
    return np.copysign(_special(words).ndtri(abs(signed) * 2.0**-64), signed)


def exponential(words: Words) -> NDArray[Any]:
    """NumPy's own `log1p` rounds by the processor's vector instructions."""
    return -_special(words).log1p(-uniform(words))


def gamma(words: Words, shape: Floats, scale: Floats) -> Floats:
    (tail, is_upper), special = _tails(words), _special(words)
    values = np.empty_like(tail)
    shape = np.broadcast_to(shape, words.shape)
    for side, invert in ((is_upper, special.gammainccinv), (~is_upper, special.gammaincinv)):
        values[side] = invert(shape[side], tail[side])
    return np.where(shape == 0, 0, values) * scale


def lognormal(words: Words, mean: Floats, sigma: Floats) -> Floats:
    """This exponential function, unlike NumPy's, is the same on every processor."""
    return _special(words).inv_boxcox(mean + sigma * normal(words), 0.0)


def poisson(words: Words, lam: Floats) -> NDArray[Any]:
    gammainc, gammaincc = _special(words).gammainc, _special(words).gammaincc
    below, above = (lambda k, lam: gammaincc(k + 1, lam)), (lambda k, lam: gammainc(k + 1, lam))
    return _first_count(words, (lam, np.sqrt(lam), 1.0, np.inf), below, above, lam)


def binomial(words: Words, n: NDArray[Any], p: Floats) -> NDArray[Any]:
    if is_gpu_array(words) and (n > _MOST_TRIALS_ON_GPU).sum():
        return np.asarray(binomial(*map(on_host, (words, n, p))), like=words)
    betainc = _special(words).betainc

    def below(k: Floats, n: Floats, p: Floats) -> Floats:
        return np.where(k < n, betainc(np.maximum(n - k, 1), k + 1, 1 - p), 1)

    def above(k: Floats, n: Floats, p: Floats) -> Floats:
        return np.where(k < n, betainc(k + 1, np.maximum(n - k, 1), p), 0)

    moments = n * p, np.sqrt(n * p * (1 - p)), 1 - 2 * p, n
    return _first_count(words, moments, below, above, n.astype(np.float64), p)


def _first_count(
    words: Words, moments: tuple[Any, ...], below: Quantile, above: Quantile, *given: Floats
) -> NDArray[Any]:
    """The least `k` at which ``below(k)``, which is ``1 - above(k)``, reaches each word's fraction.

    The Cornish-Fisher guess from the mean, deviation, skew and limit is mostly right or one off.
    """
    (mean, deviation, skew, most), z = moments, normal(words)
    guess = mean + deviation * z + np.minimum(deviation, 1) * skew * (z * z - 1) / 6
    counts, (tail, is_upper) = np.minimum(np.maximum(np.rint(guess), 0), most), _tails(words)
    given = tuple(np.broadcast_to(value, words.shape) for value in given)

    def reaches(at: NDArray[np.intp], step: int) -> NDArray[np.bool_]:
        found = np.empty_like(at, bool)
        for side, function, sign in ((is_upper[at], above, -1), (~is_upper[at], below, 1)):
            part = at[side]
            probability = function(counts[part] + step, *(value[part] for value in given))
            found[side] = sign * probability >= sign * tail[part]
        return found

    everywhere = np.arange(words.size, like=words)
    is_enough = reaches(everywhere, 0)
    short, ample = everywhere[~is_enough], everywhere[is_enough]
    while short.size:
        counts[short] += 1
        short = short[~reaches(short, 0)]
    while (ample := ample[counts[ample] > 0]).size:
        ample = ample[reaches(ample, -1)]
        counts[ample] -= 1
    return counts.astype(np.int64)
