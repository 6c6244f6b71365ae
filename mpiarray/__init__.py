"""NumPy across MPI ranks.

The names in `__all__`, and in the `__all__` of the modules among them, are the public interface.
The other subpackages are private.
"""

import sys as _sys
from typing import Any as _Any

import numpy as _numpy

from . import fft, lib, linalg, random, testing, typing
from ._src import methods as _methods  # noqa: F401  (binds the methods of DistArray)
from ._src.array.distarray import DistArray
from ._src.comm.mesh import Mesh
from ._src.diagnostics.recording import record
from ._src.extensions.custom import blockwise
from ._src.extensions.halo import Halo
from ._src.extensions.printing import show
from ._src.io.arrays import load, save
from ._src.io.checkpoints.checkpointer import Checkpointer
from ._src.io.checkpoints.signals import stop_requested
from ._src.io.npz import savez, savez_compressed
from ._src.io.raw import fromfile
from ._src.io.text import savetxt
from ._src.layout.layout import Layout
from ._src.layout.placements import Owner, Partial, Replicate, Shard
from ._src.layout.region import Box
from ._src.numpy.array_api import API_VERSIONS as _API_VERSIONS
from ._src.numpy.array_api import __array_namespace_info__, from_dlpack
from ._src.numpy.attributes import isscalar, ndarray
from ._src.numpy.creation.conversion import (
    array,
    asarray,
    asarray_chkfinite,
    ascontiguousarray,
    asfortranarray,
    astype,
    copy,
    require,
)
from ._src.numpy.creation.diagonals import (
    diag,
    diagflat,
    fill_diagonal,
    identity,
    trace,
    tri,
    tril,
    triu,
)
from ._src.numpy.creation.filled import (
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
from ._src.numpy.creation.from_blocks import distribute, from_blocks, from_local
from ._src.numpy.creation.grids import geomspace, indices, logspace, meshgrid, mgrid, ogrid
from ._src.numpy.creation.ranges import arange, fromfunction, linspace
from ._src.numpy.elementwise.applying import apply_along_axis, apply_over_axes, piecewise, vectorize
from ._src.numpy.elementwise.comparing import allclose, array_equal, array_equiv, isclose
from ._src.numpy.elementwise.functions import (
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
from ._src.numpy.indexing.index_arrays import (
    argwhere,
    extract,
    ix_,
    ravel_multi_index,
    unravel_index,
)
from ._src.numpy.indexing.put import index_put, put, put_along_axis, scatter, scatter_add
from ._src.numpy.indexing.take import gather, take, take_along_axis
from ._src.numpy.linalg.products.dots import dot, inner, kron, outer, tensordot
from ._src.numpy.linalg.products.summation import einsum
from ._src.numpy.linalg.products.vdot import vdot
from ._src.numpy.manipulation.axes import (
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
from ._src.numpy.manipulation.diagonal import diagonal
from ._src.numpy.manipulation.editing import append, delete, insert, resize, trim_zeros
from ._src.numpy.manipulation.joining import concatenate, hstack, stack, vstack
from ._src.numpy.manipulation.memory import may_share_memory, shares_memory
from ._src.numpy.manipulation.padding import pad
from ._src.numpy.manipulation.reshaping import ravel, repeat, reshape, tile
from ._src.numpy.manipulation.rolling import roll
from ._src.numpy.manipulation.shorthands import (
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
from ._src.numpy.manipulation.views import imag, real, transpose
from ._src.numpy.namespace import FROM_NUMPY as _FROM_NUMPY
from ._src.numpy.namespace import missing_name as _missing_name
from ._src.numpy.numerical.convolving import convolve, correlate, sliding_window_view
from ._src.numpy.numerical.curves import interp, polyfit, polyval, vander
from ._src.numpy.numerical.differences import cross, diff, ediff1d, gradient, trapezoid, unwrap
from ._src.numpy.reductions.by_ufunc import all, any, prod, sum
from ._src.numpy.reductions.by_ufunc import maximum_of as max
from ._src.numpy.reductions.by_ufunc import minimum_of as min
from ._src.numpy.reductions.histograms import (
    bincount,
    histogram,
    histogram2d,
    histogram_bin_edges,
    histogramdd,
)
from ._src.numpy.reductions.moments import mean, std, var
from ._src.numpy.reductions.nans import (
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
from ._src.numpy.reductions.quantiles import (
    median,
    nanmedian,
    nanpercentile,
    nanquantile,
    percentile,
    quantile,
)
from ._src.numpy.reductions.scans import cumprod, cumsum, cumulative_prod, cumulative_sum
from ._src.numpy.reductions.summaries import average, corrcoef, count_nonzero, cov, ptp
from ._src.numpy.searching.conditions import (
    compress,
    copyto,
    flatnonzero,
    nonzero,
    place,
    putmask,
    where,
)
from ._src.numpy.searching.extrema import argmax, argmin
from ._src.numpy.searching.sorted_arrays import digitize, searchsorted
from ._src.numpy.serial import (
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
from ._src.numpy.sorting.sets import (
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
from ._src.numpy.sorting.sort import argpartition, argsort, lexsort, partition, sort, sort_complex
from ._src.old_pickles import OldModules as _OldModules
from ._src.publishing import publish as _publish
from ._src.transforms.explain import explain
from ._src.transforms.fusing.fuse import fuse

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
    "tril", "trim_zeros", "triu", "typing", "union1d", "unique", "unique_all", "unique_counts",
    "unique_inverse", "unique_values", "unravel_index", "unstack", "unwrap", "vander", "var",
    "vdot", "vectorize", "vsplit", "vstack", "where", "zeros", "zeros_like",
]  # fmt: skip
__all__ += list(_FROM_NUMPY)
globals().update(_FROM_NUMPY)
_publish(_sys.modules[__name__])
_sys.meta_path.append(_OldModules())


def __getattr__(name: str) -> _Any:
    return _missing_name(__name__, _numpy, name)
