"""NumPy across MPI ranks.

The names in `__all__`, and in the `__all__` of the modules among them, are the public interface.
The other subpackages are private.
"""

from typing import Any as _Any

import numpy as _numpy

from . import fft, lib, linalg, random, testing
from .comm.mesh import Mesh
from .comm.recording import record
from .core.array import DistArray
from .io.arrays import load, save
from .io.checkpoint import Checkpointer
from .io.npz import savez, savez_compressed
from .io.raw import fromfile
from .io.signals import stop_requested
from .io.text import savetxt
from .layout.layout import Layout
from .layout.placements import Owner, Partial, Replicate, Shard
from .layout.region import Box
from .ops.applying import apply_along_axis, apply_over_axes, piecewise, vectorize
from .ops.arranging import (
    atleast_1d,
    atleast_2d,
    atleast_3d,
    block,
    broadcast_arrays,
    c_,
    column_stack,
    dsplit,
    dstack,
    fliplr,
    flipud,
    hsplit,
    matrix_transpose,
    r_,
    rollaxis,
    rot90,
    vsplit,
)
from .ops.assembly import distribute, from_blocks, from_local
from .ops.comparing import (
    allclose,
    array_equal,
    array_equiv,
    isclose,
    may_share_memory,
    shares_memory,
)
from .ops.conversion import (
    array,
    asarray,
    asarray_chkfinite,
    ascontiguousarray,
    asfortranarray,
    astype,
    copy,
    require,
)
from .ops.convolving import convolve, correlate, sliding_window_view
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
from .ops.curves import interp, polyfit, polyval, vander
from .ops.custom import blockwise
from .ops.diagonals import diag, diagflat, diagonal, fill_diagonal, identity, trace, tri, tril, triu
from .ops.differences import cross, diff, ediff1d, gradient, trapezoid, unwrap
from .ops.editing import append, delete, insert, resize, trim_zeros
from .ops.explaining import explain
from .ops.fusing.fuse import fuse
from .ops.gathering import gather, take, take_along_axis
from .ops.grids import geomspace, indices, logspace, meshgrid, mgrid, ogrid
from .ops.halo import Halo
from .ops.histograms import bincount, histogram, histogram2d, histogram_bin_edges, histogramdd
from .ops.idioms import isscalar, ndarray
from .ops.index_arrays import argwhere, extract, ix_, ravel_multi_index, unravel_index
from .ops.joining import concatenate, hstack, stack, vstack
from .ops.manipulation import imag, real, transpose
from .ops.namespace import FROM_NUMPY as _FROM_NUMPY
from .ops.namespace import missing_name as _missing_name
from .ops.nans import (
    nanargmax,
    nanargmin,
    nancumprod,
    nancumsum,
    nanmax,
    nanmean,
    nanmin,
    nanprod,
    nanstd,
    nansum,
    nanvar,
)
from .ops.padding import pad
from .ops.pointwise import (
    angle,
    choose,
    clip,
    fix,
    i0,
    iscomplex,
    isneginf,
    isposinf,
    isreal,
    nan_to_num,
    real_if_close,
    round,
    select,
    sinc,
)
from .ops.products import dot, einsum, inner, kron, outer, tensordot, vdot
from .ops.quantiles import median, nanmedian, nanpercentile, nanquantile, percentile, quantile
from .ops.ranges import arange, fromfunction, linspace
from .ops.reductions import all, any, prod, sum
from .ops.reductions import maximum_of as max
from .ops.reductions import minimum_of as min
from .ops.reshaping import ravel, repeat, reshape, tile
from .ops.rolling import roll
from .ops.scans import cumprod, cumsum, cumulative_prod, cumulative_sum
from .ops.scattering import index_put, put, put_along_axis, scatter, scatter_add
from .ops.searching import argmax, argmin
from .ops.selecting import compress, copyto, flatnonzero, nonzero, place, putmask, where
from .ops.serial import (
    bartlett,
    blackman,
    fromiter,
    genfromtxt,
    hamming,
    hanning,
    kaiser,
    loadtxt,
    poly1d,
    polyder,
    polyint,
    roots,
)
from .ops.sets import (
    intersect1d,
    isin,
    setdiff1d,
    setxor1d,
    union1d,
    unique,
    unique_all,
    unique_counts,
    unique_inverse,
    unique_values,
)
from .ops.showing import show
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
from .ops.sorting import argpartition, argsort, lexsort, partition, sort, sort_complex
from .ops.standard import API_VERSIONS as _API_VERSIONS
from .ops.standard import __array_namespace_info__, from_dlpack
from .ops.statistics import mean, std, var
from .ops.summaries import average, corrcoef, count_nonzero, cov, ptp
from .ops.tables import digitize, searchsorted

__version__ = "0.1.0"
__array_api_version__ = _API_VERSIONS[-1]

amax, amin, permute_dims = max, min, transpose
cat = concat = concatenate
around, asanyarray = round, asarray

__all__ = [
    "Box", "Checkpointer", "DistArray", "Halo", "Layout", "Mesh", "Owner", "Partial", "Replicate",
    "Shard", "__array_namespace_info__", "all", "allclose", "amax", "amin", "angle", "any",
    "append", "apply_along_axis", "apply_over_axes", "arange", "argmax", "argmin", "argpartition",
    "argsort", "argwhere", "around", "array", "array_equal", "array_equiv", "array_split",
    "asanyarray", "asarray", "asarray_chkfinite", "ascontiguousarray", "asfortranarray", "astype",
    "atleast_1d", "atleast_2d", "atleast_3d", "average", "bartlett", "bincount", "blackman",
    "block", "blockwise", "broadcast_arrays", "broadcast_to", "c_", "cat", "choose", "clip",
    "column_stack", "compress", "concat", "concatenate", "convolve", "copy", "copyto", "corrcoef",
    "correlate", "count_nonzero", "cov", "cross", "cumprod", "cumsum", "cumulative_prod",
    "cumulative_sum", "delete", "diag", "diagflat", "diagonal", "diff", "digitize", "distribute",
    "dot", "dsplit", "dstack", "ediff1d", "einsum", "empty", "empty_like", "expand_dims", "explain",
    "extract", "eye", "fft", "fill_diagonal", "fix", "flatnonzero", "flip", "fliplr", "flipud",
    "from_blocks", "from_dlpack", "from_local", "fromfile", "fromfunction", "fromiter", "full",
    "full_like", "fuse", "gather", "genfromtxt", "geomspace", "gradient", "hamming", "hanning",
    "histogram", "histogram2d", "histogram_bin_edges", "histogramdd", "hsplit", "hstack", "i0",
    "identity", "imag", "index_put", "indices", "inner", "insert", "interp", "intersect1d",
    "isclose", "iscomplex", "isin", "isneginf", "isposinf", "isreal", "isscalar", "ix_", "kaiser",
    "kron", "lexsort", "lib", "linalg", "linspace", "load", "loadtxt", "logspace",
    "matrix_transpose", "max", "may_share_memory", "mean", "median", "meshgrid", "mgrid", "min",
    "moveaxis", "nan_to_num", "nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax",
    "nanmean", "nanmedian", "nanmin", "nanpercentile", "nanprod", "nanquantile", "nanstd", "nansum",
    "nanvar", "ndarray", "nonzero", "ogrid", "ones", "ones_like", "outer", "pad", "partition",
    "percentile", "permute_dims", "piecewise", "place", "poly1d", "polyder", "polyfit", "polyint",
    "polyval", "prod", "ptp", "put", "put_along_axis", "putmask", "quantile", "r_", "random",
    "ravel", "ravel_multi_index", "real", "real_if_close", "record", "repeat", "require", "reshape",
    "resize", "roll", "rollaxis", "roots", "rot90", "round", "save", "savetxt", "savez",
    "savez_compressed", "scatter", "scatter_add", "searchsorted", "select", "setdiff1d", "setxor1d",
    "shares_memory", "show", "sinc", "slice_scatter", "sliding_window_view", "sort", "sort_complex",
    "split", "squeeze", "stack", "std", "stop_requested", "sum", "swapaxes", "take",
    "take_along_axis", "tensordot", "testing", "tile", "trace", "transpose", "trapezoid", "tri",
    "tril", "trim_zeros", "triu", "union1d", "unique", "unique_all", "unique_counts",
    "unique_inverse", "unique_values", "unravel_index", "unstack", "unwrap", "vander", "var",
    "vdot", "vectorize", "vsplit", "vstack", "where", "zeros", "zeros_like",
]  # fmt: skip
__all__ += list(_FROM_NUMPY)
globals().update(_FROM_NUMPY)


def __getattr__(name: str) -> _Any:
    return _missing_name(__name__, _numpy, name)
