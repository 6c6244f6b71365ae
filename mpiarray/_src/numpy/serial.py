"""NumPy's own functions, for arrays that every rank can have whole."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..array.distarray import DistArray
from ..dispatch.arguments import scalar_values
from ..layout.layout import Layout
from ..ops.arrays import fresh_copy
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

_WINDOWS: dict[str, Callable[..., Any]] = {
    "bartlett": lambda x: 1 - abs(x),
    "hanning": lambda x: 0.5 + 0.5 * np.cos(np.pi * x),
    "hamming": lambda x: 0.54 + 0.46 * np.cos(np.pi * x),
    "blackman": lambda x: 0.42 + 0.5 * np.cos(np.pi * x) + 0.08 * np.cos(2 * np.pi * x),
    "kaiser": lambda x, beta: np.i0(beta * np.sqrt(1 - x * x)) / np.i0(float(beta)),
}
"""As functions of a position between -1 and 1."""


def _window(
    name: str,
    /,
    M: Any,
    *args: Any,
    layout: Layout | None = None,
    device: str | None = None,
    **kw: Any,
) -> DistArray:
    """The window `numpy.{}`. No communication."""
    M, *rest = scalar_values((M, *args))
    if M <= SMALL_RESULT:
        return _made_whole(name, M, *rest, layout=layout, device=device, **kw)
    steps = arange(1 - M, M, 2, float, layout=layout, device=device)
    return _WINDOWS[name](steps / (M - 1), *rest, **kw)


bartlett, hanning, hamming, blackman, kaiser = (variant(_window, n, "", creator) for n in _WINDOWS)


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
