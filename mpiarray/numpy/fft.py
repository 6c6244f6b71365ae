"""`numpy.fft`, with automatic arrays."""

import typing as _typing

import numpy as _numpy

from .._src.dropin import namespace as _namespace

if _typing.TYPE_CHECKING:
    from numpy.fft import *
else:
    globals().update(_namespace.functions_of(_numpy.fft, __name__))
    __all__ = list(_numpy.fft.__all__)
