"""NumPy across MPI ranks.

The names in `__all__` and in `mpiarray.linalg` are the public interface. The subpackages are
private.
"""

from typing import Any as _Any

import numpy as _numpy

from . import fft, linalg, random
from .comm.mesh import Mesh
from .comm.recording import record
from .core.array import DistArray
from .layout.layout import Layout
from .layout.placements import Owner, Partial, Replicate, Shard
from .layout.region import Box
from .ops.assembly import distribute, from_blocks, from_local
from .ops.comparing import allclose, array_equal, isclose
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
from .ops.custom import blockwise
from .ops.explaining import explain
from .ops.gathering import gather, take, take_along_axis
from .ops.halo import Halo
from .ops.joining import concatenate, hstack, roll, stack, vstack
from .ops.linear_algebra import vdot
from .ops.manipulation import imag, real, transpose
from .ops.namespace import FROM_NUMPY as _FROM_NUMPY
from .ops.namespace import missing_name as _missing_name
from .ops.padding import pad
from .ops.products import *  # noqa: F403
from .ops.ranges import arange, fromfunction, linspace
from .ops.reductions import all, any, prod, sum
from .ops.reductions import maximum_of as max
from .ops.reductions import minimum_of as min
from .ops.reshaping import ravel, repeat, reshape, tile
from .ops.scattering import index_put, put, put_along_axis, scatter, scatter_add
from .ops.searching import argmax, argmin
from .ops.selecting import compress, copyto, flatnonzero, nonzero, where
from .ops.slicing import (
    array_split,
    broadcast_to,
    expand_dims,
    flip,
    moveaxis,
    slice_scatter,
    split,
    squeeze,
    swapaxes,
    unstack,
)
from .ops.statistics import cumsum, mean, std, var
from .ops.tables import digitize, searchsorted

__version__ = "0.1.0"

amax, amin, permute_dims = max, min, transpose
cat = concat = concatenate

__all__ = [
    "Box", "DistArray", "Halo", "Layout", "Mesh", "Owner", "Partial", "Replicate", "Shard", "all",
    "allclose", "amax", "amin", "any", "arange", "argmax", "argmin", "array", "array_equal",
    "array_split", "asarray", "astype", "blockwise", "broadcast_to", "cat", "compress", "concat",
    "concatenate", "copy", "copyto", "cumsum", "digitize", "distribute", "empty", "empty_like",
    "expand_dims", "explain", "eye", "fft", "flatnonzero", "flip", "from_blocks", "from_local",
    "fromfunction", "full", "full_like", "gather", "hstack", "imag", "index_put", "isclose",
    "linalg", "linspace", "max", "mean", "min", "moveaxis", "nonzero", "ones", "ones_like", "pad",
    "permute_dims", "prod", "put", "put_along_axis", "random", "ravel", "real", "record", "repeat",
    "reshape", "roll", "scatter", "scatter_add", "searchsorted", "slice_scatter", "split",
    "squeeze", "stack", "std", "sum", "swapaxes", "take", "take_along_axis", "tile", "transpose",
    "unstack", "var", "vdot", "vstack", "where", "zeros", "zeros_like",
]  # fmt: skip
__all__ += list(_FROM_NUMPY)
globals().update(_FROM_NUMPY)


def __getattr__(name: str) -> _Any:
    return _missing_name(__name__, _numpy, name)
