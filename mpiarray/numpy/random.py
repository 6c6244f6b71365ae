"""`numpy.random`, with automatic arrays. A seed gives NumPy's numbers, bit for bit."""

from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

import numpy as _numpy

from .._src.dropin import creators as _creators

if _TYPE_CHECKING:
    from numpy.random import *
else:
    globals().update(_creators.random_names(__name__))
    __all__ = list(_numpy.random.__all__)

    def __getattr__(name: str) -> _Any:
        return getattr(_numpy.random, name)
