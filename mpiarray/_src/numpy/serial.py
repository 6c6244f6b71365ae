"""NumPy's own functions, for arrays that every rank can have whole."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..array.distarray import DistArray
from ..dispatch.arguments import scalar_values
from ..layout.layout import Layout
from ..ops.arrays import fresh_copy, move_result
from .composing import SMALL_RESULT
from .creation.conversion import asarray
from .creation.ranges import arange
from .declaring import creator, implements
from .variants import variant


def _made_whole(
    name: str, /, *args: Any, layout: Layout | None = None, device: str | None = None, **kw: Any
) -> DistArray | Any:
    """`asarray` of `numpy.{}`, which every rank first makes whole."""
    whole = getattr(np, name)(*scalar_values(args), **kw)
    if type(whole) is list:  # columns, each with its own dtype
        return [asarray(column, layout=layout, device=device) for column in whole]
    return asarray(whole, layout=layout, device=device)


fromiter, genfromtxt, loadtxt = (
    variant(_made_whole, name, "", creator) for name in ("fromiter", "genfromtxt", "loadtxt")
)

_WINDOWS: dict[str, Callable[[Any, float], Any]] = {
    "bartlett": lambda n, last: 1 - abs(n) / last,
    "hanning": lambda n, last: 0.5 + 0.5 * np.cos(np.pi * n / last),
    "hamming": lambda n, last: 0.54 + 0.46 * np.cos(np.pi * n / last),
    "blackman": lambda n, last: (
        0.42 + 0.5 * np.cos(np.pi * n / last) + 0.08 * np.cos(2 * np.pi * n / last)
    ),
}
"""For `n` from ``-last`` to `last`, in steps of 2."""


def _window(
    name: str, /, M: Any, *, layout: Layout | None = None, device: str | None = None
) -> DistArray:
    """The window `numpy.{}`. No communication."""
    if (M := scalar_values(M)) <= SMALL_RESULT:
        return _made_whole(name, M, layout=layout, device=device)
    steps = arange(1 - float(M), float(M), 2, layout=layout, device=device)
    return move_result(_WINDOWS[name](steps, float(M) - 1), None, layout)


@creator
def kaiser(
    M: Any, beta: Any, *, layout: Layout | None = None, device: str | None = None
) -> DistArray:
    """The window `numpy.kaiser`. No communication."""
    M, beta = scalar_values((M, beta))
    if M <= SMALL_RESULT:
        return _made_whole("kaiser", M, beta, layout=layout, device=device)
    steps, middle, beta = (
        arange(float(M), layout=layout, device=device),
        (float(M) - 1) / 2,
        float(beta),
    )
    window: Any = np.i0(beta * np.sqrt(1 - ((steps - middle) / middle) ** 2)) / np.i0(beta)
    return move_result(window, None, layout)


bartlett, hanning, hamming, blackman = (variant(_window, n, "", creator) for n in _WINDOWS)


def _coefficients(p: Any) -> Any:
    if not isinstance(p, DistArray):
        return p
    if p.size > SMALL_RESULT:
        raise ValueError(f"a polynomial may have {SMALL_RESULT} coefficients, not {p.size}")
    return p.to_numpy()


def _of_polynomial(name: str, /, p: Any, *args: Any, **kwargs: Any) -> DistArray:
    """`numpy.{}`, replicated. It gathers the coefficients."""
    return fresh_copy(getattr(np, name)(_coefficients(p), *args, **kwargs), p)


polyder, polyint, roots = (
    variant(_of_polynomial, f.__name__, "", implements(f))
    for f in (np.polyder, np.polyint, np.roots)
)


def poly1d(c_or_r: Any, r: bool = False, variable: str | None = None) -> np.poly1d:
    """NumPy's polynomial object, which can be called on a `DistArray`. It gathers `c_or_r`."""
    return np.poly1d(_coefficients(c_or_r), r, variable)
