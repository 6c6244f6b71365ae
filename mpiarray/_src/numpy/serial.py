"""NumPy's own functions, for arrays that every rank can have whole."""

from typing import Any

import numpy as np

from ..array.distarray import DistArray
from ..dispatch.arguments import scalar_values
from ..layout.layout import Layout
from ..ops.arrays import fresh_copy
from .composing import SMALL_RESULT
from .creation.conversion import asarray
from .declaring import creator, implements


def _made_whole(namesake: Any) -> Any:
    def make(*args: Any, layout: Layout | None = None, device: str | None = None, **kw: Any) -> Any:
        whole = namesake(*scalar_values(args), **kw)
        if type(whole) is list:  # columns, each with its own dtype
            return [asarray(column, layout=layout, device=device) for column in whole]
        return asarray(whole, layout=layout, device=device)

    make.__name__ = make.__qualname__ = namesake.__name__
    make.__doc__ = f"`asarray` of `numpy.{namesake.__name__}`, which every rank first makes whole."
    return creator(make)


bartlett, blackman, hamming, hanning, kaiser = map(
    _made_whole, (np.bartlett, np.blackman, np.hamming, np.hanning, np.kaiser)
)
fromiter, genfromtxt, loadtxt = map(_made_whole, (np.fromiter, np.genfromtxt, np.loadtxt))


def _coefficients(p: Any) -> Any:
    if not isinstance(p, DistArray):
        return p
    if p.size > SMALL_RESULT:
        raise ValueError(f"a polynomial may have {SMALL_RESULT} coefficients, not {p.size}")
    return p.to_numpy()


def _of_polynomial(namesake: Any) -> Any:
    def function(p: Any, *args: Any, **kwargs: Any) -> DistArray:
        return fresh_copy(namesake(_coefficients(p), *args, **kwargs), p)

    function.__name__ = function.__qualname__ = namesake.__name__
    function.__doc__ = f"`numpy.{namesake.__name__}`, replicated. It gathers the coefficients."
    return implements(namesake)(function)


polyder, polyint, roots = map(_of_polynomial, (np.polyder, np.polyint, np.roots))


def poly1d(c_or_r: Any, r: bool = False, variable: str | None = None) -> np.poly1d:
    """NumPy's polynomial object, which can be called on a `DistArray`. It gathers `c_or_r`."""
    return np.poly1d(_coefficients(c_or_r), r, variable)
