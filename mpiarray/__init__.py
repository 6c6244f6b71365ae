"""NumPy across MPI ranks.

The names in `__all__`, and in the `__all__` of the modules among them, are the public interface.
The other subpackages are private.
"""

import typing as _typing

import numpy as _numpy

# Constants, settings, questions about dtypes and shapes, and arrays that are as useful when plain.
from numpy import (  # isort: skip
    False_, ScalarType, True_, base_repr, binary_repr, broadcast_shapes, can_cast, diag_indices,
    dtype, dtypes, e, einsum_path, errstate, euler_gamma, exceptions, finfo,
    format_float_positional, format_float_scientific, get_printoptions, geterr, iinfo, index_exp,
    inf, iscomplexobj, isdtype, isrealobj, issubdtype, iterable, nan, ndim, ndindex, newaxis, pi,
    printoptions, promote_types, result_type, s_, set_printoptions, seterr, shape, size,
    tril_indices, triu_indices, typecodes, ufunc,
)  # fmt: skip

from . import fft, lib, linalg, random, testing, typing
from ._src import methods as _methods  # noqa: F401  (binds the methods of DistArray)
from ._src import old_pickles as _old_pickles
from ._src import publishing as _publishing
from ._src.array.distarray import DistArray
from ._src.comm.mesh import Mesh
from ._src.diagnostics.recording import record
from ._src.extensions.custom import blockwise
from ._src.extensions.halo import Halo
from ._src.extensions.overlap import map_overlap
from ._src.extensions.printing import show
from ._src.interop import xarray_writers as _xarray_writers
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
from ._src.numpy.attributes import isscalar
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
    eye,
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
    full,
    full_like,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from ._src.numpy.creation.from_blocks import distribute, from_blocks, from_local
from ._src.numpy.creation.grids import fromfunction, indices, meshgrid, mgrid, ogrid
from ._src.numpy.creation.ranges import arange, geomspace, linspace, logspace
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
from ._src.numpy.linalg.products.dots import dot, inner, kron, outer, tensordot, vdot
from ._src.numpy.linalg.products.einsum import einsum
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
from ._src.numpy.manipulation.joining import (
    block,
    c_,
    column_stack,
    concatenate,
    dstack,
    hstack,
    r_,
    stack,
    vstack,
)
from ._src.numpy.manipulation.memory import may_share_memory, shares_memory
from ._src.numpy.manipulation.padding import pad
from ._src.numpy.manipulation.reshaping import ravel, repeat, reshape, tile
from ._src.numpy.manipulation.rolling import roll
from ._src.numpy.manipulation.shorthands import (
    atleast_1d,
    atleast_2d,
    atleast_3d,
    broadcast_arrays,
    dsplit,
    fliplr,
    flipud,
    hsplit,
    matrix_transpose,
    rollaxis,
    rot90,
    vsplit,
)
from ._src.numpy.manipulation.views import imag, real, transpose
from ._src.numpy.namespace import SCALAR_TYPES as _SCALAR_TYPES
from ._src.numpy.namespace import UFUNCS as _UFUNCS
from ._src.numpy.namespace import fallback_to as _fallback_to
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
from ._src.transforms.explain import explain
from ._src.transforms.fusing.fuse import fuse
from ._src.transforms.gradients.custom import custom_vjp
from ._src.transforms.gradients.loops import loop
from ._src.transforms.gradients.transforms import grad, stop_gradient, value_and_grad, vjp
from ._src.transforms.jit.function import jit

__version__ = "0.1.0"
__array_api_version__ = _API_VERSIONS[-1]

amax, amin, permute_dims = max, min, transpose
cat = concat = concatenate
around, asanyarray = round, asarray

__all__ = [
    "Box",
    "Checkpointer",
    "DistArray",
    "False_",
    "Halo",
    "Layout",
    "Mesh",
    "Owner",
    "Partial",
    "Replicate",
    "ScalarType",
    "Shard",
    "True_",
    "__array_namespace_info__",
    "all",
    "allclose",
    "amax",
    "amin",
    "angle",
    "any",
    "append",
    "apply_along_axis",
    "apply_over_axes",
    "arange",
    "argmax",
    "argmin",
    "argpartition",
    "argsort",
    "argwhere",
    "around",
    "array",
    "array_equal",
    "array_equiv",
    "array_split",
    "asanyarray",
    "asarray",
    "asarray_chkfinite",
    "ascontiguousarray",
    "asfortranarray",
    "astype",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "average",
    "bartlett",
    "base_repr",
    "binary_repr",
    "bincount",
    "blackman",
    "block",
    "blockwise",
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "c_",
    "can_cast",
    "cat",
    "choose",
    "clip",
    "column_stack",
    "compress",
    "concat",
    "concatenate",
    "convolve",
    "copy",
    "copyto",
    "corrcoef",
    "correlate",
    "count_nonzero",
    "cov",
    "cross",
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "custom_vjp",
    "delete",
    "diag",
    "diag_indices",
    "diagflat",
    "diagonal",
    "diff",
    "digitize",
    "distribute",
    "dot",
    "dsplit",
    "dstack",
    "dtype",
    "dtypes",
    "e",
    "ediff1d",
    "einsum",
    "einsum_path",
    "empty",
    "empty_like",
    "errstate",
    "euler_gamma",
    "exceptions",
    "expand_dims",
    "explain",
    "extract",
    "eye",
    "fft",
    "fill_diagonal",
    "finfo",
    "fix",
    "flatnonzero",
    "flip",
    "fliplr",
    "flipud",
    "format_float_positional",
    "format_float_scientific",
    "from_blocks",
    "from_dlpack",
    "from_local",
    "fromfile",
    "fromfunction",
    "fromiter",
    "full",
    "full_like",
    "fuse",
    "gather",
    "genfromtxt",
    "geomspace",
    "get_printoptions",
    "geterr",
    "grad",
    "gradient",
    "hamming",
    "hanning",
    "histogram",
    "histogram2d",
    "histogram_bin_edges",
    "histogramdd",
    "hsplit",
    "hstack",
    "i0",
    "identity",
    "iinfo",
    "imag",
    "index_exp",
    "index_put",
    "indices",
    "inf",
    "inner",
    "insert",
    "interp",
    "intersect1d",
    "isclose",
    "iscomplex",
    "iscomplexobj",
    "isdtype",
    "isin",
    "isneginf",
    "isposinf",
    "isreal",
    "isrealobj",
    "isscalar",
    "issubdtype",
    "iterable",
    "ix_",
    "jit",
    "kaiser",
    "kron",
    "lexsort",
    "lib",
    "linalg",
    "linspace",
    "load",
    "loadtxt",
    "logspace",
    "loop",
    "map_overlap",
    "matrix_transpose",
    "max",
    "may_share_memory",
    "mean",
    "median",
    "meshgrid",
    "mgrid",
    "min",
    "moveaxis",
    "nan",
    "nan_to_num",
    "nanargmax",
    "nanargmin",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmedian",
    "nanmin",
    "nanpercentile",
    "nanprod",
    "nanquantile",
    "nanstd",
    "nansum",
    "nanvar",
    "ndarray",
    "ndim",
    "ndindex",
    "newaxis",
    "nonzero",
    "ogrid",
    "ones",
    "ones_like",
    "outer",
    "pad",
    "partition",
    "percentile",
    "permute_dims",
    "pi",
    "piecewise",
    "place",
    "poly1d",
    "polyder",
    "polyfit",
    "polyint",
    "polyval",
    "printoptions",
    "prod",
    "promote_types",
    "ptp",
    "put",
    "put_along_axis",
    "putmask",
    "quantile",
    "r_",
    "random",
    "ravel",
    "ravel_multi_index",
    "real",
    "real_if_close",
    "record",
    "repeat",
    "require",
    "reshape",
    "resize",
    "result_type",
    "roll",
    "rollaxis",
    "roots",
    "rot90",
    "round",
    "s_",
    "save",
    "savetxt",
    "savez",
    "savez_compressed",
    "scatter",
    "scatter_add",
    "searchsorted",
    "select",
    "set_printoptions",
    "setdiff1d",
    "seterr",
    "setxor1d",
    "shape",
    "shares_memory",
    "show",
    "sinc",
    "size",
    "slice_scatter",
    "sliding_window_view",
    "sort",
    "sort_complex",
    "split",
    "squeeze",
    "stack",
    "std",
    "stop_gradient",
    "stop_requested",
    "sum",
    "swapaxes",
    "take",
    "take_along_axis",
    "tensordot",
    "testing",
    "tile",
    "trace",
    "transpose",
    "trapezoid",
    "tri",
    "tril",
    "tril_indices",
    "trim_zeros",
    "triu",
    "triu_indices",
    "typecodes",
    "typing",
    "ufunc",
    "union1d",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "unravel_index",
    "unstack",
    "unwrap",
    "value_and_grad",
    "vander",
    "var",
    "vdot",
    "vectorize",
    "vjp",
    "vsplit",
    "vstack",
    "where",
    "zeros",
    "zeros_like",
]  # fmt: skip

# The scalar types and ufuncs depend on the platform and on NumPy's version. Type checkers cannot
# look them up, so they get a list.
if _typing.TYPE_CHECKING:
    from numpy import (  # isort: skip
        bool, bool_, byte, bytes_, cdouble, character, clongdouble, complex128, complex256,
        complex64, complexfloating, csingle, datetime64, double, flexible, float128, float16,
        float32, float64, floating, generic, half, inexact, int16, int32, int64, int8, int_, intc,
        integer, intp, long, longdouble, longlong, number, object_, short, signedinteger, single,
        str_, timedelta64, ubyte, uint, uint16, uint32, uint64, uint8, uintc, uintp, ulong,
        ulonglong, unsignedinteger, ushort, void,
    )  # fmt: skip

    from ._src.numpy.namespace import UfuncOfTwoResults as _UfuncOfTwoResults

    ndarray: _typing.TypeAlias = DistArray | _numpy.ndarray[_typing.Any, _typing.Any]
    _ufunc = _UFUNCS["add"]
    abs = absolute = acos = acosh = add = arccos = arccosh = arcsin = arcsinh = arctan = _ufunc
    arctan2 = arctanh = asin = asinh = atan = atan2 = atanh = bitwise_and = bitwise_count = _ufunc
    bitwise_invert = bitwise_left_shift = bitwise_not = bitwise_or = bitwise_right_shift = _ufunc
    bitwise_xor = cbrt = ceil = conj = conjugate = copysign = cos = cosh = deg2rad = _ufunc
    degrees = divide = equal = exp = exp2 = expm1 = fabs = float_power = floor = _ufunc
    floor_divide = fmax = fmin = fmod = gcd = greater = greater_equal = heaviside = hypot = _ufunc
    invert = isfinite = isinf = isnan = isnat = lcm = ldexp = left_shift = less = _ufunc
    less_equal = log = log10 = log1p = log2 = logaddexp = logaddexp2 = logical_and = _ufunc
    logical_not = logical_or = logical_xor = matmul = matvec = maximum = minimum = mod = _ufunc
    multiply = negative = nextafter = not_equal = positive = pow = power = rad2deg = _ufunc
    radians = reciprocal = remainder = right_shift = rint = sign = signbit = sin = sinh = _ufunc
    spacing = sqrt = square = subtract = tan = tanh = true_divide = trunc = vecdot = vecmat = _ufunc
    divmod = frexp = modf = _UfuncOfTwoResults(_numpy.divmod)
    __all__ += [
        "abs", "absolute", "acos", "acosh", "add", "arccos", "arccosh", "arcsin", "arcsinh",
        "arctan", "arctan2", "arctanh", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and",
        "bitwise_count", "bitwise_invert", "bitwise_left_shift", "bitwise_not", "bitwise_or",
        "bitwise_right_shift", "bitwise_xor", "bool", "bool_", "byte", "bytes_", "cbrt", "cdouble",
        "ceil", "character", "clongdouble", "complex64", "complex128", "complex256",
        "complexfloating", "conj", "conjugate", "copysign", "cos", "cosh", "csingle", "datetime64",
        "deg2rad", "degrees", "divide", "divmod", "double", "equal", "exp", "exp2", "expm1", "fabs",
        "flexible", "float16", "float32", "float64", "float128", "float_power", "floating", "floor",
        "floor_divide", "fmax", "fmin", "fmod", "frexp", "gcd", "generic", "greater",
        "greater_equal", "half", "heaviside", "hypot", "inexact", "int8", "int16", "int32", "int64",
        "int_", "intc", "integer", "intp", "invert", "isfinite", "isinf", "isnan", "isnat", "lcm",
        "ldexp", "left_shift", "less", "less_equal", "log", "log1p", "log2", "log10", "logaddexp",
        "logaddexp2", "logical_and", "logical_not", "logical_or", "logical_xor", "long",
        "longdouble", "longlong", "matmul", "matvec", "maximum", "minimum", "mod", "modf",
        "multiply", "negative", "nextafter", "not_equal", "number", "object_", "positive", "pow",
        "power", "rad2deg", "radians", "reciprocal", "remainder", "right_shift", "rint", "short",
        "sign", "signbit", "signedinteger", "sin", "single", "sinh", "spacing", "sqrt", "square",
        "str_", "subtract", "tan", "tanh", "timedelta64", "true_divide", "trunc", "ubyte", "uint",
        "uint8", "uint16", "uint32", "uint64", "uintc", "uintp", "ulong", "ulonglong",
        "unsignedinteger", "ushort", "vecdot", "vecmat", "void",
    ]  # fmt: skip
else:
    from ._src.numpy.attributes import ndarray

    __all__ += [*_SCALAR_TYPES, *_UFUNCS]
    globals().update(_SCALAR_TYPES, **_UFUNCS)
    __getattr__ = _fallback_to(_numpy, __name__)

_publishing.publish(__name__)
_old_pickles.install()
_xarray_writers.install()
