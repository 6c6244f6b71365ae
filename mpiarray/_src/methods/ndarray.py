"""The methods of NumPy's array. Each leads to the operation of the same meaning."""

import builtins
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..refusals import refusal
from ..array.table import OPERATIONS, as_in_numpy, method


class Methods:
    __slots__ = ()

    @as_in_numpy
    def copy(self, order: str = "C") -> Any:
        """A copy in the same layout. No communication."""
        return OPERATIONS["duplicate"](self, order)

    @as_in_numpy
    def astype(
        self,
        dtype: DTypeLike,
        order: str = "K",
        casting: str = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Any:
        """A copy of another dtype. No communication, unless the array is `Partial`."""
        return OPERATIONS["convert"](self, dtype, order, casting, copy)

    @as_in_numpy
    def view(self: Any, dtype: DTypeLike | None = None, type: Any = None) -> Any:
        """The same memory, read as `dtype`. No communication."""
        if isinstance(dtype, builtins.type) and issubclass(dtype, np.ndarray):
            dtype, type = None, dtype
        if type not in (None, np.ndarray):
            raise refusal(TypeError(f"a DistArray cannot be viewed as a {type.__name__}"))
        return OPERATIONS["view"](self, self.dtype if dtype is None else dtype)

    @as_in_numpy
    def transpose(self, *axes: Any) -> Any:
        """A view with the axes permuted. No communication."""
        return OPERATIONS["transpose"](self, axes[0] if len(axes) == 1 else axes or None)

    @as_in_numpy
    def fill(self, value: Any) -> None:
        """Set every element to the scalar `value`. Collective, as assignment."""
        OPERATIONS["fill"](self, value)

    @as_in_numpy
    def conj(self: Any) -> Any:
        """The complex conjugate; the array itself unless it is complex. Collective, as a ufunc."""
        return np.conjugate(self) if self.dtype.kind == "c" else self

    @as_in_numpy
    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> Any:
        """See `mpiarray.reshape`."""
        return OPERATIONS["reshape"](self, shape[0] if len(shape) == 1 else shape, order, copy=copy)

    @as_in_numpy
    def compress(self, condition: Any, axis: int | None = None, out: Any = None) -> Any:
        """See `mpiarray.compress`."""
        return OPERATIONS["compress"](condition, self, axis, out)

    @as_in_numpy
    def clip(self, min: Any = None, max: Any = None, out: Any = None, **kwargs: Any) -> Any:
        """See `mpiarray.clip`."""
        return OPERATIONS["clip"](self, min, max, out, **kwargs)

    @as_in_numpy
    def sort(self: Any, axis: int = -1, *args: Any, **kwargs: Any) -> None:
        """`mpiarray.sort` in place. Collective."""
        self[...] = OPERATIONS["sort"](self, int(axis), *args, **kwargs)

    @as_in_numpy
    def partition(self: Any, kth: Any, axis: int = -1, *args: Any, **kwargs: Any) -> None:
        """`mpiarray.partition` in place. Collective."""
        self[...] = OPERATIONS["partition"](self, kth, int(axis), *args, **kwargs)

    @as_in_numpy
    def choose(self, choices: Any, *more: Any, out: Any = None, mode: str = "raise") -> Any:
        """See `mpiarray.choose`."""
        return OPERATIONS["choose"](self, (choices, *more) if more else choices, out, mode)

    @as_in_numpy
    def byteswap(self, inplace: bool = False) -> Any:
        """With each number's bytes reversed. No communication, unless the array is `Partial`."""
        return OPERATIONS["byteswap"](self, inplace)

    @as_in_numpy
    def getfield(self, dtype: DTypeLike, offset: int = 0) -> Any:
        """A view of the bytes of each element from `offset` on, as `dtype`. No communication."""
        return OPERATIONS["getfield"](self, dtype, offset)

    @as_in_numpy
    def setfield(self, val: Any, dtype: DTypeLike, offset: int = 0) -> None:
        """Assign to what `getfield` views. Collective, as assignment."""
        self.getfield(dtype, offset)[...] = val

    def setflags(self, write: Any = None, align: Any = None, uic: Any = None) -> None:
        """Make the array read-only, or undo that. No communication."""
        np.empty(0).setflags(write=write, align=align, uic=uic)
        if write is not None:
            OPERATIONS["set_writeable"](self, bool(write))

    def resize(self: Any, *new_shape: Any, refcheck: bool = True) -> None:
        """Change the shape in place, and fill up with zeros. Collective.

        Views that were made before no longer follow the array, unless its size stays.
        """
        if new_shape and new_shape[0] is not None:
            name = "resize_automatic" if self._automatic else "resize_in_place"
            OPERATIONS[name](self, new_shape[0] if len(new_shape) == 1 else new_shape)

    @as_in_numpy
    def tofile(self, fid: Any, /, sep: str = "", format: str = "") -> None:
        """Write the elements in C order, as bytes or, with `sep`, as text. Collective.

        A path is replaced in one step; of an open file, rank 0's is written.
        """
        OPERATIONS["tofile"](self, fid, sep, format)

    @as_in_numpy
    def dump(self, file: Any) -> None:
        """Pickle a replicated or automatic array. Collective: a path is written once."""
        OPERATIONS["dump"](self, file)

    def dumps(self) -> bytes:
        """The pickle of a replicated or automatic array, which loads as a NumPy array."""
        return np.asarray(self).dumps()

    conjugate = conj
    ravel, flatten, repeat = method("ravel"), method("flatten"), method("repeat")
    flatten.__doc__ = "`mpiarray.ravel` that always copies. Collective."
    squeeze, swapaxes, diagonal = method("squeeze"), method("swapaxes"), method("diagonal")
    take, put, nonzero = method("take"), method("put"), method("nonzero")
    argsort, argpartition = method("argsort"), method("argpartition")
    searchsorted, round = method("searchsorted"), method("round")
    dot, trace = method("dot"), method("trace")

    sum, prod, min, max = method("sum"), method("prod"), method("min"), method("max")
    any, all, cumsum, cumprod = method("any"), method("all"), method("cumsum"), method("cumprod")
    mean, var, std = method("mean"), method("var"), method("std")
    argmin, argmax = method("argmin"), method("argmax")
