"""The methods of NumPy's array. Each leads to the operation of the same meaning."""

import builtins
from contextlib import AbstractContextManager
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from ..array.distarray import DistArray
from ..automatic.operands import has_automatic
from ..diagnostics.source import is_called_by
from ..dispatch.arguments import is_scalar
from ..dropin.routes import automatic_function
from ..extensions.window import Window, window
from ..io.raw import dump, tofile
from ..layout.layout import Layout
from ..numpy.array_api import array_namespace
from ..numpy.creation.conversion import (
    convert,
    copy,
    rebalance,
    redistribute,
    to_device,
    to_numpy,
)
from ..numpy.creation.diagonals import trace
from ..numpy.declaring import distributed_form
from ..numpy.elementwise import functions
from ..numpy.indexing.put import put
from ..numpy.indexing.subscripts import fill
from ..numpy.indexing.take import take
from ..numpy.linalg.products.dots import dot
from ..numpy.manipulation.axes import squeeze, swapaxes
from ..numpy.manipulation.diagonal import diagonal
from ..numpy.manipulation.reshaping import flatten, ravel, repeat, reshape
from ..numpy.manipulation.views import transpose
from ..numpy.protocols import array_function
from ..numpy.reductions import by_ufunc
from ..numpy.reductions.moments import mean, std, var
from ..numpy.reductions.scans import cumprod, cumsum
from ..numpy.searching.conditions import compress, nonzero
from ..numpy.searching.extrema import argmax, argmin
from ..numpy.searching.sorted_arrays import searchsorted
from ..numpy.sorting.sort import argpartition, argsort, partition, sort
from ..ops.views import bitcast, bytes_at
from ..refusals import refusal
from .binding import as_in_numpy, extends_distarray, method

_copy, _reshape = distributed_form(copy), distributed_form(reshape)
_transpose = distributed_form(transpose)


@extends_distarray
class _Methods(DistArray):
    def redistribute(self, layout: Layout, out: DistArray | None = None) -> DistArray:
        """A copy in `layout`, in fresh memory or in `out`.

        Collective. The elements that change rank travel in one exchange.
        """
        return redistribute(self, layout, out)

    def rebalance(self) -> DistArray:
        """A copy with the same axes sharded, in even blocks and rank order. Collective."""
        return rebalance(self)

    def to_numpy(self, root: int | None = None) -> Any:
        """The whole array on every rank, or on `root` alone (None elsewhere). Collective."""
        if self._automatic and is_called_by("matplotlib"):  # its way to convert any array
            return self.__array__()
        return to_numpy(self, root)

    def to_device(self, device: str, /, *, stream: None = None) -> DistArray:
        """The array on `device`, in the same layout; itself if it is there.

        No data is sent, but a device's first use on a mesh is collective, here as in the creators.
        """
        return to_device(self, device, stream)

    def window(self) -> AbstractContextManager[Window]:
        """Inside ``with x.window() as w:``, any rank reads any region alone with `w.get(key)`.

        Entering and leaving are collective. Each rank copies its part to the window, on the host.
        """
        return window(self)

    @as_in_numpy
    def copy(self, order: str = "C") -> DistArray:
        """A copy in the same layout. No communication."""
        return self if is_scalar(self) else _copy(self, order)

    @as_in_numpy
    def astype(
        self,
        dtype: DTypeLike,
        order: str = "K",
        casting: str = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> DistArray:
        """A copy of another dtype. No communication, unless the array is `Partial`."""
        return convert(self, dtype, order, casting, copy)

    @as_in_numpy
    def view(self, dtype: DTypeLike | None = None, type: Any = None) -> DistArray:
        """The same memory, read as `dtype`. No communication."""
        if isinstance(dtype, builtins.type) and issubclass(dtype, np.ndarray):
            dtype, type = None, dtype
        if type not in (None, np.ndarray):
            raise refusal(TypeError(f"a DistArray cannot be viewed as a {type.__name__}"))
        return bitcast(self, self.dtype if dtype is None else dtype)

    @as_in_numpy
    def transpose(self, *axes: Any) -> DistArray:
        """A view with the axes permuted. No communication."""
        return _transpose(self, axes[0] if len(axes) == 1 else axes or None)

    @as_in_numpy
    def fill(self, value: Any) -> None:
        """Set every element to the scalar `value`. Collective, as assignment."""
        fill(self, value)

    @as_in_numpy
    def conj(self) -> DistArray:
        """The complex conjugate; the array itself unless it is complex. Collective, as a ufunc."""
        return cast(DistArray, np.conjugate(self)) if self.dtype.kind == "c" else self

    @as_in_numpy
    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> DistArray:
        """See `mpiarray.reshape`."""
        return _reshape(self, shape[0] if len(shape) == 1 else shape, order, copy=copy)

    @as_in_numpy
    def compress(self, condition: Any, axis: int | None = None, out: Any = None) -> DistArray:
        """See `mpiarray.compress`."""
        return compress(condition, self, axis, out)

    @as_in_numpy
    def clip(self, min: Any = None, max: Any = None, out: Any = None, **kwargs: Any) -> DistArray:
        """See `mpiarray.clip`."""
        return functions.clip(self, min, max, out, **kwargs)

    @as_in_numpy
    def sort(self, axis: int = -1, *args: Any, **kwargs: Any) -> None:
        """`mpiarray.sort` in place. Collective."""
        self[...] = sort(self, int(axis), *args, **kwargs)

    @as_in_numpy
    def partition(self, kth: Any, axis: int = -1, *args: Any, **kwargs: Any) -> None:
        """`mpiarray.partition` in place. Collective."""
        self[...] = partition(self, kth, int(axis), *args, **kwargs)

    @as_in_numpy
    def choose(self, choices: Any, *more: Any, out: Any = None, mode: str = "raise") -> DistArray:
        """See `mpiarray.choose`."""
        return functions.choose(self, (choices, *more) if more else choices, out, mode)

    @as_in_numpy
    def byteswap(self, inplace: bool = False) -> DistArray:
        """With each number's bytes reversed. No communication, unless the array is `Partial`."""
        swapped = self.astype(self.dtype.newbyteorder()).view(self.dtype)
        if inplace:
            self[...] = swapped
        return self if inplace else swapped

    @as_in_numpy
    def getfield(self, dtype: DTypeLike, offset: int = 0) -> DistArray:
        """A view of the bytes of each element from `offset` on, as `dtype`. No communication."""
        return bytes_at(self, dtype, offset)

    @as_in_numpy
    def setfield(self, val: Any, dtype: DTypeLike, offset: int = 0) -> None:
        """Assign to what `getfield` views. Collective, as assignment."""
        self.getfield(dtype, offset)[...] = val

    @as_in_numpy
    def tofile(self, fid: Any, /, sep: str = "", format: str = "") -> None:
        """Write the elements in C order, as bytes or, with `sep`, as text. Collective.

        A path is replaced in one step; of an open file, rank 0's is written.
        """
        tofile(self, fid, sep, format)

    @as_in_numpy
    def dump(self, file: Any) -> None:
        """Pickle a replicated or automatic array. Collective: a path is written once."""
        dump(self, file)

    def dumps(self) -> bytes:
        """The pickle of a replicated or automatic array, which loads as a NumPy array."""
        return np.asarray(self).dumps()

    def __copy__(self) -> DistArray:
        return self.copy("K")

    def __deepcopy__(self, memo: object) -> DistArray:
        return self.copy("K")

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        return array_namespace(api_version, self._automatic)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        is_automatic = self._automatic or has_automatic([*args, *kwargs.values()])
        return (automatic_function if is_automatic else array_function)(
            self, function, types, args, kwargs
        )

    conjugate = conj
    ravel, flatten, repeat = method(ravel), method(flatten), method(repeat)
    flatten.__doc__ = "`mpiarray.ravel` that always copies. Collective."
    squeeze, swapaxes, diagonal = method(squeeze), method(swapaxes), method(diagonal)
    take, put, nonzero = method(take), method(put), method(nonzero)
    argsort, argpartition = method(argsort), method(argpartition)
    searchsorted, round = method(searchsorted), method(functions.round)
    dot, trace = method(dot), method(trace)

    sum, prod = method(by_ufunc.sum), method(by_ufunc.prod)
    min, max = method(by_ufunc.minimum_of), method(by_ufunc.maximum_of)
    any, all = method(by_ufunc.any), method(by_ufunc.all)
    cumsum, cumprod = method(cumsum), method(cumprod)
    mean, var, std = method(mean), method(var), method(std)
    argmin, argmax = method(argmin), method(argmax)
