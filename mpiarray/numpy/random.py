"""`numpy.random`, with automatic arrays. A seed gives NumPy's numbers, bit for bit."""

import typing as _typing

import numpy as _numpy

from .._src.dropin import special_names as _special_names
from .._src.publishing import publish as _publish

if _typing.TYPE_CHECKING:
    from numpy.random import *
else:
    globals().update(_special_names.random_names(__name__))
    __all__ = list(_numpy.random.__all__)
    _publish(__name__, "default_rng")

    def __getattr__(name: str) -> _typing.Any:
        return getattr(_numpy.random, name)
