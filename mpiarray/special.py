"""The functions of `scipy.special`, for distributed arrays.

Its ufuncs, and `comb`, `factorial`, `lambertw`, `multigammaln`, `perm`, `polygamma`, `sinc`,
`softplus`, `zeta` and the spherical Bessel functions, work on each rank's block. The three below
are reductions. Any other name is SciPy's own function, which needs a whole array.
"""

import typing as _typing

from ._src.interop.special import log_softmax, logsumexp, softmax
from ._src.interop.special import special_function as _special_function
from ._src.publishing import publish as _publish

__all__ = ["log_softmax", "logsumexp", "softmax"]


def __getattr__(name: str) -> _typing.Any:
    if name.startswith("_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, _special_function(name))


_publish(__name__)
