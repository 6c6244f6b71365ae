"""Reading an array as Python and NumPy values, and printing it."""

from enum import Enum, auto
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..comm.mesh import is_virtual
from ..devices import Block
from ..layout.layout import describe
from .share import Share
from .table import OPERATIONS


class Access(Enum):
    WRITABLE = auto()
    READ_ONLY = auto()
    SCALAR = auto()
    """Read-only, replicated and 0-d: it stands for a NumPy scalar."""


class Values:
    """The part of `DistArray` that never communicates if the array is replicated."""

    __slots__ = ("_access", "_share")

    _share: Share
    _access: Access

    def _guarded(self, block: Block) -> Block:
        device = self._share.device
        return block[...] if self._access is Access.WRITABLE else device.read_only(block)

    def _is_block_without_values(self) -> bool:
        """Whether this stands for a `.local`, which in a real run any library would accept."""
        return is_virtual(self._share.tiling.grid) and self._share.tiling.grid.size == 1

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if not self._share.tiling.is_replicated:
            raise TypeError(
                f"no rank has all of {self!r}; call to_numpy() on every rank to gather it, "
                "or use .local for this rank's block"
            )
        if copy is False and self._share.device.is_gpu:
            raise ValueError("a GPU array cannot be read on the host without a copy")
        return np.asarray(
            self._share.device.to_host(self._guarded(self._share.block)), dtype, copy=copy
        )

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
        """The values of a replicated array as bytes."""
        return self.__array__().tobytes(order)

    def tolist(self) -> Any:
        """The values of a replicated array as nested lists."""
        return self.__array__().tolist()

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

    if not TYPE_CHECKING:  # which would take any name for an attribute

        def __getattr__(self, name: str) -> Any:
            is_scalar = not name.startswith("_") and self._access is Access.SCALAR
            if is_scalar and hasattr(self._share.dtype.type, name):
                return getattr(self._value()[()], name)
            if self._is_block_without_values() and (hasattr(np.ndarray, name) or "numba" in name):
                self._share.device.require_values()
            reason = ", or no distributed version of it" if hasattr(np.ndarray, name) else ""
            raise AttributeError(f"DistArray has no attribute {name!r}{reason}")

    def __hash__(self) -> int:
        return hash(self._scalar("hash()"))

    def __reduce__(self) -> Any:
        return self._scalar("pickling").__reduce__()

    def _scalar(self, use: str) -> Any:
        if self._access is not Access.SCALAR:
            raise TypeError(f"{use} takes only scalars, not {self!r}; see to_numpy() and .local")
        return self._value()[()]

    def __repr__(self) -> str:
        tiling, device = self._share.tiling, self._share.device
        where = f"dtype={self._share.dtype}, layout={describe(tiling)}, device={device.name!r}"
        if not (tiling.is_replicated and device.has_values):
            return f"DistArray(shape={tiling.shape}, {where})"
        values = np.array2string(self.__array__(), separator=", ", prefix="DistArray(")
        return f"DistArray({values}, {where})"

    def __str__(self) -> str:
        is_known = self._share.tiling.is_replicated and self._share.device.has_values
        return str(self.__array__()) if is_known else repr(self)

    def __format__(self, specification: str) -> str:
        if not specification:
            return str(self)
        if self._share.tiling.ndim:
            raise TypeError("unsupported format string passed to DistArray.__format__")
        return format(self._value(), specification)
