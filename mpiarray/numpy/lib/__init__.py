"""`numpy.lib`. Only `stride_tricks` differs from NumPy's own."""

from typing import Any as _Any

import numpy as _numpy

from . import stride_tricks

__all__ = list(_numpy.lib.__all__)


def __getattr__(name: str) -> _Any:
    return getattr(_numpy.lib, name)
