"""The functions of CuPy that mpiarray uses, each with no more than CuPy's keywords."""

import builtins
from types import SimpleNamespace

import numpy as np

from ._array import assign, check_dtype, fresh, memory_of, ndarray, result_of, write
from ._machine import MACHINE, Misuse, garbage

__all__ = [
    "arange",
    "argmax",
    "argmin",
    "argsort",
    "asarray",
    "asnumpy",
    "bincount",
    "broadcast_to",
    "concatenate",
    "copyto",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "empty",
    "empty_like",
    "fill_diagonal",
    "flatnonzero",
    "from_dlpack",
    "fuse",
    "i0",
    "imag",
    "lib",
    "max",
    "min",
    "moveaxis",
    "prod",
    "real",
    "searchsorted",
    "shares_memory",
    "sort",
    "sum",
    "take_along_axis",
    "tril",
    "triu",
    "vdot",
    "where",
    "zeros",
]  # fmt: skip


def empty(shape, dtype=float):
    return ndarray(garbage(shape, check_dtype(dtype)), MACHINE.current)


def empty_like(prototype, dtype=None):
    return empty(prototype.shape, dtype or prototype.dtype)


def zeros(shape, dtype=float):
    MACHINE.launch()
    return ndarray(np.zeros(shape, dtype), MACHINE.current)


def arange(start, stop=None):
    return fresh(np.arange(start) if stop is None else np.arange(start, stop))


def asarray(a, *, blocking=False):
    if isinstance(a, ndarray):
        return a if a._gpu == MACHINE.current else fresh(a._memory)
    a = np.asarray(a)
    if not a.ndim and a == 0:  # CuPy fills it by memset, which loses the sign of a zero
        a = np.zeros_like(a)
    result = ndarray(a.copy("K"), MACHINE.current)
    MACHINE.upload(a)
    if blocking:
        MACHINE.synchronize()
    return result


def asnumpy(a, out=None, *, blocking=True):
    if out is None:
        out = np.empty(a.shape, a.dtype)
    elif (out.shape, out.dtype) != (a.shape, a.dtype) or not out.flags.c_contiguous:
        raise ValueError("out must be contiguous, with the array's shape and dtype")
    current, MACHINE.current = MACHINE.current, a._gpu  # CuPy switches GPUs for the copy
    MACHINE.download(out, a._memory)
    if blocking:
        MACHINE.synchronize()
    MACHINE.current = current
    return out


def from_dlpack(array):
    """Tests give a foreign tensor the simulated array that it wraps as `_array`."""
    return array._array[...]


def copyto(dst, src, casting="same_kind", where=None):
    if not np.can_cast(src.dtype, dst.dtype, casting):
        raise TypeError(f"Cannot cast {src.dtype} to {dst.dtype} in {casting} casting mode")
    if where is None:
        assign(dst, src)
    else:
        write(dst, memory_of(src), memory_of(where))


def fill_diagonal(a, val):
    np.fill_diagonal(memory_of(a), val)
    MACHINE.launch()


def moveaxis(a, source, destination):
    return a._view(np.moveaxis(a._memory, source, destination))


def broadcast_to(array, shape):
    return array._view(np.broadcast_to(array._memory, shape))


def concatenate(tup, axis=0):
    return result_of(lambda *arrays: np.concatenate(arrays, axis), *tup)


def count_nonzero(a):
    return result_of(np.count_nonzero, a)


def bincount(x, minlength=None):
    if not x.size:
        raise ValueError("zero-size array to reduction operation cupy_max which has no identity")
    return result_of(np.bincount, x, minlength=minlength or 0)


def sum(a, axis=None, dtype=None, keepdims=False):
    if np.dtype(dtype or a.dtype) == np.float16:
        raise Misuse("a sum that accumulates in half precision")
    return result_of(np.sum, a, axis=axis, dtype=dtype, keepdims=keepdims)


def prod(a, axis=None, dtype=None, keepdims=False):
    return result_of(np.prod, a, axis=axis, dtype=dtype, keepdims=keepdims)


def min(a, axis=None, keepdims=False):
    return result_of(np.min, a, axis=axis, keepdims=keepdims)


def max(a, axis=None, keepdims=False):
    return result_of(np.max, a, axis=axis, keepdims=keepdims)


def _finds_any_nan(function):
    def find(a, axis=None, keepdims=False):
        values = memory_of(a)
        found = function(values, axis=axis, keepdims=keepdims)
        if values.dtype.kind in "fc":
            nans = np.isnan(values)
            last = values.shape[axis] - 1 - np.flip(nans, axis).argmax(axis, keepdims=keepdims)
            found = np.where(nans.any(axis, keepdims=keepdims), last, found)
        return fresh(found)

    return find


argmin, argmax = _finds_any_nan(np.argmin), _finds_any_nan(np.argmax)


def cumsum(a, axis=None, dtype=None, out=None):
    result = result_of(np.cumsum, a, axis=axis, dtype=dtype)
    if out is None:
        return result
    assign(out, result)
    return out


def argsort(a, axis=-1, kind=None):
    if kind not in (None, "stable"):
        raise ValueError("kind can only be None or 'stable'")
    return result_of(np.argsort, a, axis=axis, kind="stable")


def searchsorted(a, v, side="left"):
    if not builtins.all(isinstance(array, ndarray) for array in (a, v)):
        raise NotImplementedError("Only int or ndarray are supported")
    return result_of(np.searchsorted, a, v, side=side)


def take_along_axis(a, indices, axis):
    return result_of(lambda a, i: np.take_along_axis(a, i % (a.shape[axis] or 1), axis), a, indices)


def flatnonzero(a):
    MACHINE.synchronize()  # to learn the size
    return result_of(np.flatnonzero, a)


def where(condition, x=None, y=None):
    return result_of(np.where, condition, x, y)


def real(val):
    return result_of(np.real, val)


def imag(val):
    return result_of(np.imag, val)


def fuse(function):
    """The emulation has the real CuPy trace the same functions."""

    def kernel(*arguments):
        if not builtins.all(isinstance(a, ndarray | np.generic) for a in arguments):
            raise TypeError("Invalid argument type")
        function(*(a if isinstance(a, ndarray) else fresh(a) for a in arguments))

    return kernel


def vdot(a, b):
    return result_of(np.vdot, a, b)


def i0(x):
    return result_of(np.i0, x)


def shares_memory(a, b):
    return np.shares_memory(memory_of(a), memory_of(b))


def triu(m, k=0):
    return result_of(np.triu, m, k=k)


def tril(m, k=0):
    return result_of(np.tril, m, k=k)


def cumprod(a, axis=None, dtype=None, out=None):
    assign(out, result_of(np.cumprod, a, axis=axis, dtype=dtype))
    return out


def sort(a, axis=-1):
    return result_of(np.sort, a, axis=axis, kind="stable")


def _as_strided(x, shape=None, strides=None):
    return x._view(np.lib.stride_tricks.as_strided(x._memory, shape, strides))


lib = SimpleNamespace(stride_tricks=SimpleNamespace(as_strided=_as_strided))
