"""NumPy across MPI ranks.

The names in `__all__` and in `mpiarray.linalg` are the public interface. The subpackages are
private.
"""

from typing import Any as _Any

import numpy as _numpy

from . import linalg
from .comm.mesh import Mesh
from .comm.recording import record
from .core.array import DistArray
from .layout.layout import Layout
from .layout.placements import Owner, Partial, Replicate, Shard
from .layout.region import Box
from .ops.assembly import distribute, from_local
from .ops.conversion import array, asarray, astype, copy
from .ops.creation import (
    empty,
    empty_like,
    eye,
    full,
    full_like,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from .ops.linear_algebra import vdot
from .ops.manipulation import imag, real, transpose
from .ops.namespace import FROM_NUMPY as _FROM_NUMPY
from .ops.namespace import missing_name as _missing_name
from .ops.ranges import arange, fromfunction, linspace
from .ops.reductions import all, any, prod, sum
from .ops.reductions import maximum_of as max
from .ops.reductions import minimum_of as min
from .ops.searching import argmax, argmin
from .ops.statistics import cumsum, mean, std, var

__version__ = "0.1.0"

amax, amin, permute_dims = max, min, transpose

__all__ = [
    "Box", "DistArray", "Layout", "Mesh", "Owner", "Partial", "Replicate", "Shard",
    "all", "amax", "amin", "any", "arange", "argmax", "argmin", "array", "asarray", "astype",
    "copy", "cumsum", "distribute", "empty", "empty_like", "eye", "from_local", "fromfunction",
    "full", "full_like", "imag", "linalg", "linspace", "max", "mean", "min", "ones", "ones_like",
    "permute_dims", "prod", "real", "record", "std", "sum", "transpose", "var", "vdot", "zeros",
    "zeros_like",
]  # fmt: skip
__all__ += list(_FROM_NUMPY)
globals().update(_FROM_NUMPY)


def __getattr__(name: str) -> _Any:
    return _missing_name(__name__, _numpy, name)
