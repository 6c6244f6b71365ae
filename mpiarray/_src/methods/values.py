"""Reading an array as Python and NumPy values, and printing it."""

import dis
import functools
import sys
from types import FrameType
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..array.distarray import Access, DistArray
from ..array.share import TiledShare
from ..array.taping import before_look, off_the_tapes, tapes
from ..automatic.gathering import gathered_for_numpy
from ..automatic.results import explicit
from ..comm.lockstep import in_lockstep
from ..devices import HOST
from ..diagnostics.recording import dry_runs
from ..diagnostics.source import is_called_by
from ..dispatch.arguments import check_not_local_of_meta
from ..dispatch.operation import Function
from ..extensions.printing import summary_for_all
from ..layout.layout import describe
from ..numpy.creation.conversion import to_numpy
from ..numpy.indexing.subscripts import item
from ..refusals import refusal
from .binding import as_in_numpy, extends_distarray

_SCALAR = Access.SCALAR  # looking an Enum's member up is slow


def _without_gradient(method: Function) -> Function:
    """For what gives text, or is piecewise constant. Nothing of a gradient is lost in that."""

    @functools.wraps(method)
    def run(self: DistArray, *args: Any) -> Any:
        if not tapes:
            return method(self, *args)
        tapes[-1].settle([self])
        with off_the_tapes():
            return method(self, *args)

    return cast(Function, run)


def _is_formatting(frame: FrameType) -> bool:
    """Whether it is at ``text % values``. A remainder of floats would not convert our array."""
    instructions = dis.get_instructions(frame.f_code)
    return any(one.offset == frame.f_lasti and one.argrepr == "%" for one in instructions)


@extends_distarray
class _Values(DistArray):
    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if self._automatic and copy is None and is_called_by("pandas"):
            copy = True  # it copies only what it knows for an ndarray
        if not self._share.tiling.is_replicated:
            if self._automatic:
                return gathered_for_numpy(self, dtype, copy)
            advice = (
                "call to_numpy() on every rank to gather it, or use .local for this rank's block"
            )
            raise refusal(TypeError(f"no rank has all of {self!r}; {advice}"))
        self._before_look()
        if copy is False and self._share.device.is_gpu:
            raise ValueError("a GPU array cannot be read on the host without a copy")
        return np.asarray(
            self._share.device.to_host(self._guarded(self._share.blocks[0])), dtype, copy=copy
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
        before_look(self, "DLPack")
        options = {"stream": stream, "max_version": max_version, "dl_device": dl_device}
        return self._guarded(self._share.blocks[0]).__dlpack__(**options, copy=copy)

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
        return item(self, *index)

    def _value(self) -> Any:
        """A 0-d array's value, or else a stand-in that fails to convert as NumPy's would."""
        share = self._share
        if share.tiling.size != 1:
            return np.zeros(2 if share.tiling.size else 0, share.dtype)
        if type(share) is TiledShare and share.tiling.is_replicated:
            self._before_look()
            return share.device.to_host(share.block)
        return to_numpy(self)

    def _before_look(self) -> None:
        """A trace knows when a scalar or a small automatic array changes, but no other."""
        is_known = self._access is _SCALAR and self._share.device.has_values
        if dry_runs and not is_known and self._whole is None:
            dry_runs[-1].refuse("reads the values of a replicated array")
        if tapes:
            before_look(self, "a conversion to a Python or NumPy value")

    @_without_gradient
    def __bool__(self) -> bool:
        return bool(self._value())

    @_without_gradient
    def __int__(self) -> int:
        return int(self._value())

    def __float__(self) -> float:
        share: Any = self._share
        is_here = self._access is _SCALAR and share.device is HOST  # a reduction's usual result
        if tapes and _is_formatting(sys._getframe(1)):
            with off_the_tapes():
                return float(self)
        return float(share.block if is_here and not tapes else self._value())

    def __complex__(self) -> complex:
        return complex(self._value())

    def __index__(self) -> int:
        if self._share.tiling.ndim or self._share.dtype.kind not in "iu":
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return int(self)

    @_without_gradient
    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._scalar("round()"), ndigits)

    def __trunc__(self) -> int:
        return int(self)

    def __dir__(self) -> list[str]:
        return [name for name in object.__dir__(self) if hasattr(type(self), name)]

    @_without_gradient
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

    @_without_gradient
    def __repr__(self) -> str:
        tiling, device = self._share.tiling, self._share.device
        if self._automatic and tiling.is_replicated and device.has_values:
            return repr(self.__array__())
        where = f"dtype={self._share.dtype}, layout={describe(tiling)}, device={device.name!r}"
        if not (tiling.is_replicated and device.has_values):
            return f"DistArray(shape={tiling.shape}, {where})"
        values = np.array2string(self.__array__(), separator=", ", prefix="DistArray(")
        return f"DistArray({values}, {where})"

    @_without_gradient
    def __str__(self) -> str:
        if self._share.tiling.is_replicated and self._share.device.has_values:
            return str(self.__array__())
        return automatic_text(self) if self._automatic else repr(self)

    @_without_gradient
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

    def __get__(self, array: DistArray | None, owner: type) -> Any:
        name = self._name
        is_of_arrays = hasattr(np.ndarray, name) or "numba" in name
        if array is not None:
            if array._access is Access.SCALAR and hasattr(array._share.dtype.type, name):
                return getattr(array._value()[()], name)
            if is_of_arrays:
                check_not_local_of_meta(array)
            if is_of_arrays and array._automatic:
                return automatic_attribute(array, name)
        reason = ", or no distributed version of it" if hasattr(np.ndarray, name) else ""
        raise AttributeError(f"DistArray has no attribute {name!r}{reason}")


def borrow_attributes(cls: type) -> None:
    kinds = np.ndarray, *np.sctypeDict.values()
    names = {name for kind in kinds for name in dir(kind) if not name.startswith("_")}
    for name in (names | {"_numba_type_"}) - set(dir(cls)):
        setattr(cls, name, _Borrowed(name))


def automatic_text(array: DistArray) -> str:
    return (
        summary_for_all(explicit(array))
        if in_lockstep() and array._share.device.has_values
        else repr(array)
    )


def automatic_attribute(array: DistArray, name: str) -> Any:
    if name == "_numba_type_":
        from ..dropin.compiled import array_type  # Numba has asked, so it is there

        return array_type(array)
    before_look(array, f"the attribute {name}")
    if array._whole is None:
        raise AttributeError(f"{array!r} has no attribute {name!r}: no rank has all its memory")
    return getattr(array._whole, name)


borrow_attributes(DistArray)
