"""`numpy.lib`. Only `stride_tricks` differs from NumPy's own."""

import typing as _typing

import numpy as _numpy

if _typing.TYPE_CHECKING:
    from numpy.lib import *
else:
    from . import stride_tricks

    __all__ = list(_numpy.lib.__all__)

    def __getattr__(name: str) -> _typing.Any:
        return getattr(_numpy.lib, name)
