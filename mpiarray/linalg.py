"""Linear algebra, with the names of `numpy.linalg`."""

from typing import Any as _Any

import numpy as _numpy
from numpy.linalg import LinAlgError

from .ops.linear_algebra import norm
from .ops.namespace import missing_name as _missing_name

__all__ = ["LinAlgError", "norm"]


def __getattr__(name: str) -> _Any:
    return _missing_name(__name__, _numpy.linalg, name)
