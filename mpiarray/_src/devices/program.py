"""An elementwise function as a list of steps."""

from enum import Enum
from typing import Any, NamedTuple

import numpy as np


class Basic(Enum):
    """The steps that are not ufuncs."""

    CAST = "cast"
    REAL = "real"
    IMAG = "imag"
    WHERE = "where"


class Step(NamedTuple):
    function: np.ufunc | Basic
    arguments: tuple[int, ...]
    dtypes: tuple[np.dtype[Any], ...]
    """Of its results, which get the next numbers."""
    options: tuple[tuple[str, Any], ...]
    """The ufunc's keywords."""
    errors: tuple[tuple[str, Any], ...]
    """For `numpy.errstate`, where that is not the caller's."""


class Program(NamedTuple):
    """Values are numbered: the inputs, then the steps' results. A scalar input is read once."""

    input_count: int
    steps: tuple[Step, ...]
    results: tuple[int, ...]
    """Distinct results of steps, in the dtypes of the outputs."""
