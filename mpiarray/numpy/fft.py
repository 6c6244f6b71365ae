"""`numpy.fft`, with automatic arrays."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

import numpy as _numpy

from .._src.dropin import namespace as _namespace

if _TYPE_CHECKING:
    from numpy.fft import *
else:
    globals().update(_namespace.functions_of(_numpy.fft, __name__))
    __all__ = list(_numpy.fft.__all__)
