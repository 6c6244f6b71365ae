"""The methods of NumPy's array. Each leads to the operation of the same meaning."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .table import OPERATIONS, method


class Methods:
    __slots__ = ()

    def copy(self, order: str = "C") -> Any:
        """A copy in the same layout. No communication."""
        return OPERATIONS["duplicate"](self, order)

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

    def view(self: Any, dtype: DTypeLike | None = None) -> Any:
        """The same memory, read as `dtype`. No communication."""
        return OPERATIONS["view"](self, self.dtype if dtype is None else dtype)

    def transpose(self, *axes: Any) -> Any:
        """A view with the axes permuted. No communication."""
        return OPERATIONS["transpose"](self, axes[0] if len(axes) == 1 else axes or None)

    def fill(self, value: Any) -> None:
        """Set every element to the scalar `value`. Collective, as assignment."""
        OPERATIONS["fill"](self, value)

    def conj(self: Any) -> Any:
        """The complex conjugate; the array itself unless it is complex. Collective, as a ufunc."""
        return np.conjugate(self) if self.dtype.kind == "c" else self

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> Any:
        """See `mpiarray.reshape`."""
        return OPERATIONS["reshape"](self, shape[0] if len(shape) == 1 else shape, order, copy=copy)

    def compress(self, condition: Any, axis: int | None = None, out: Any = None) -> Any:
        """See `mpiarray.compress`."""
        return OPERATIONS["compress"](condition, self, axis, out)

    def clip(self, min: Any = None, max: Any = None, out: Any = None, **kwargs: Any) -> Any:
        """See `mpiarray.clip`."""
        return OPERATIONS["clip"](self, min, max, out, **kwargs)

    def sort(self: Any, axis: int = -1, *args: Any, **kwargs: Any) -> None:
        """`mpiarray.sort` in place. Collective."""
        self[...] = OPERATIONS["sort"](self, int(axis), *args, **kwargs)

    def partition(self: Any, kth: Any, axis: int = -1, *args: Any, **kwargs: Any) -> None:
        """`mpiarray.partition` in place. Collective."""
        self[...] = OPERATIONS["partition"](self, kth, int(axis), *args, **kwargs)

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
