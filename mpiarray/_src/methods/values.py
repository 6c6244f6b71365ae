"""Reading an array as Python and NumPy values, and printing it."""

import sys
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..comm.mesh import is_virtual
from ..devices import Block
from ..diagnostics.source import is_called_by
from ..layout.layout import describe
from ..refusals import refusal
from ..array.share import Share
from ..array.table import OPERATIONS, Kinded, as_in_numpy

_TYPE_TESTERS = frozenset({
    "matplotlib.streamplot", "numpy.testing._private.utils", "pandas.core.common",
    "scipy.ndimage._measurements", "scipy.ndimage._morphology", "scipy.sparse.linalg._interface",
})  # fmt: skip
"""They take anything but an `ndarray` for something else: a colour, a dtype, a list of labels."""


class Access(Enum):
    WRITABLE = auto()
    READ_ONLY = auto()
    SCALAR = auto()
    """Read-only, replicated and 0-d: it stands for a NumPy scalar."""


class Values(Kinded):
    """The part of `DistArray` that never communicates if the array is replicated."""

    __slots__ = ("_access", "_share")

    _share: Share
    _access: Access

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What `isinstance` asks last. Other modules might pass an `ndarray` to compiled code."""
        if self._automatic and sys._getframe(1).f_globals.get("__name__") in _TYPE_TESTERS:
            return np.ndarray
        return type(self)

    def _guarded(self, block: Block) -> Block:
        device = self._share.device
        return block[...] if self._access is Access.WRITABLE else device.read_only(block)

    def _is_block_without_values(self) -> bool:
        """Whether this stands for a `.local`, which in a real run any library would accept."""
        return is_virtual(self._share.tiling.grid) and self._share.tiling.grid.size == 1

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if self._automatic and copy is None and is_called_by("pandas"):
            copy = True  # it copies only what it knows for an ndarray
        if not self._share.tiling.is_replicated:
            if self._automatic:
                return OPERATIONS["gathered_for_numpy"](self, dtype, copy)
            advice = (
                "call to_numpy() on every rank to gather it, or use .local for this rank's block"
            )
            raise refusal(TypeError(f"no rank has all of {self!r}; {advice}"))
        if copy is False and self._share.device.is_gpu:
            raise ValueError("a GPU array cannot be read on the host without a copy")
        return np.asarray(
            self._share.device.to_host(self._guarded(self._share.block)), dtype, copy=copy
        )

    @property
    def __array_interface__(self) -> dict[str, Any]:
        """For Pillow alone, which takes nothing else. NumPy would prefer it to `__array__`."""
        if not (self._automatic and is_called_by("PIL")):
            raise AttributeError("DistArray has no attribute '__array_interface__'")
        whole = self.__array__()
        return {**whole.__array_interface__, "data": whole, "strides": whole.strides}

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: Any = None,
    ) -> Any:
        if not self._share.tiling.is_replicated:
            raise BufferError(f"no rank has all of {self!r}; export .local, or to_numpy()")
        self._share.device.require_values()
        options = {"stream": stream, "max_version": max_version, "dl_device": dl_device}
        return self._guarded(self._share.block).__dlpack__(**options, copy=copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._share.device.empty((0,), np.dtype(bool)).__dlpack_device__()

    def tobytes(self, order: Any = "C") -> bytes:
        """The values as bytes. The array must be replicated, or automatic."""
        return self.__array__().tobytes(order)

    def __bytes__(self) -> bytes:
        return bytes(self.__array__())

    def tolist(self) -> Any:
        """The values as nested lists. The array must be replicated, or automatic."""
        return self.__array__().tolist()

    @as_in_numpy
    def item(self, *index: Any) -> Any:
        """One element as a Python scalar. Collective unless the array is replicated."""
        return OPERATIONS["item"](self, *index)

    def _value(self) -> Any:
        """A 0-d array's value, or else a stand-in that fails to convert as NumPy's would."""
        share = self._share
        if share.tiling.size != 1:
            return np.zeros(2 if share.tiling.size else 0, share.dtype)
        return (
            share.device.to_host(share.block)
            if share.tiling.is_replicated
            else OPERATIONS["to_numpy"](self)
        )

    def __bool__(self) -> bool:
        return bool(self._value())

    def __int__(self) -> int:
        return int(self._value())

    def __float__(self) -> float:
        return float(self._value())

    def __complex__(self) -> complex:
        return complex(self._value())

    def __index__(self) -> int:
        if self._share.tiling.ndim or self._share.dtype.kind not in "iu":
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return int(self)

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._scalar("round()"), ndigits)

    def __trunc__(self) -> int:
        return int(self)

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if hasattr(type(self), name)]

    def __hash__(self) -> int:
        return hash(self._scalar("hash()"))

    def __reduce__(self) -> Any:
        """As NumPy's array or scalar, so that the pickle loads without MPI."""
        whole = self.__array__()
        return (whole[()] if self._access is Access.SCALAR else whole).__reduce__()

    def _scalar(self, use: str) -> Any:
        if self._access is not Access.SCALAR:
            raise TypeError(f"{use} takes only scalars, not {self!r}; see to_numpy() and .local")
        return self._value()[()]

    def __repr__(self) -> str:
        tiling, device = self._share.tiling, self._share.device
        if self._automatic and tiling.is_replicated and device.has_values:
            return repr(self.__array__())
        where = f"dtype={self._share.dtype}, layout={describe(tiling)}, device={device.name!r}"
        if not (tiling.is_replicated and device.has_values):
            return f"DistArray(shape={tiling.shape}, {where})"
        values = np.array2string(self.__array__(), separator=", ", prefix="DistArray(")
        return f"DistArray({values}, {where})"

    def __str__(self) -> str:
        if self._share.tiling.is_replicated and self._share.device.has_values:
            return str(self.__array__())
        return OPERATIONS["automatic_text"](self) if self._automatic else repr(self)

    def __format__(self, specification: str) -> str:
        if not specification:
            return str(self)
        if self._share.tiling.ndim:
            raise TypeError("unsupported format string passed to DistArray.__format__")
        return format(self._value(), specification)


class _Borrowed:
    """An attribute of NumPy's arrays or scalars that only some of ours have.

    One `__getattr__` could serve them all, but would slow every other attribute down fourfold.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, array: Values | None, owner: type) -> Any:
        name = self._name
        is_of_arrays = hasattr(np.ndarray, name) or "numba" in name
        if array is not None:
            if array._access is Access.SCALAR and hasattr(array._share.dtype.type, name):
                return getattr(array._value()[()], name)
            if is_of_arrays and array._is_block_without_values():
                array._share.device.require_values()
            if is_of_arrays and array._automatic:
                return OPERATIONS["automatic_attribute"](array, name)
        reason = ", or no distributed version of it" if hasattr(np.ndarray, name) else ""
        raise AttributeError(f"DistArray has no attribute {name!r}{reason}")


def borrow_attributes(cls: type) -> None:
    kinds = np.ndarray, *np.sctypeDict.values()
    names = {name for kind in kinds for name in dir(kind) if not name.startswith("_")}
    for name in (names | {"_numba_type_"}) - set(dir(cls)):
        setattr(cls, name, _Borrowed(name))
