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
from .variants import variant


def _made_whole(
    name: str, /, *args: Any, layout: Layout | None = None, device: str | None = None, **kw: Any
) -> DistArray | Any:
    """`asarray` of `numpy.{}`, which every rank first makes whole."""
    whole = getattr(np, name)(*scalar_values(args), **kw)
    if type(whole) is list:  # columns, each with its own dtype
        return [asarray(column, layout=layout, device=device) for column in whole]
    return asarray(whole, layout=layout, device=device)


bartlett, blackman, hamming, hanning, kaiser, fromiter, genfromtxt, loadtxt = (
    variant(_made_whole, name, "", creator)
    for name in (
        "bartlett", "blackman", "hamming", "hanning", "kaiser", "fromiter", "genfromtxt", "loadtxt"
    )
)  # fmt: skip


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
