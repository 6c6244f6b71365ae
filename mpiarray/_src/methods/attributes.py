"""The attributes that are more than a look at the share."""

import math
from typing import Any
from weakref import WeakValueDictionary, ref

import numpy as np

from ..array.distarray import Access, DistArray, replica
from ..array.taping import tapes
from ..automatic.calls import Routes, call
from ..diagnostics.recording import refuse_in_trace
from ..dispatch.arguments import check_writable
from ..dropin.routes import function_routes
from ..layout.region import ShapeLike, as_shape
from ..numpy.indexing.flat import Flat
from ..numpy.manipulation.views import imag, real
from .binding import extends_distarray

_locked: WeakValueDictionary[int, DistArray] = WeakValueDictionary()
"""Only what `setflags` has made read-only can be made writable again."""


def _read_flat(array: Any, key: Any) -> Any:
    return array.flat[key]


def _write_flat(array: Any, key: Any, values: Any) -> None:
    array.flat[key] = values


class _Flat(Flat):
    def __getitem__(self, key: Any) -> Any:
        return call(Routes("flat", _read_flat, _read_flat), (self._array, key), {})

    def __setitem__(self, key: Any, values: Any) -> None:
        call(Routes("flat", _write_flat, _write_flat, writes=True), (self._array, key, values), {})


def _become(array: DistArray, other: DistArray) -> None:
    """Take the place of a reshaped array."""
    refuse_in_trace("changes an array's shape in place")
    is_owner = array.base is None
    is_fresh = array._strides is None and other.flags.c_contiguous
    array._strides = None if is_fresh else other._strides
    array._share, array._whole = other._share, other._whole
    array._storage, array._offset = other._storage, other._offset
    if is_owner:
        array._shared_storage().leader.owner = ref(array)


@extends_distarray
class _Attributes(DistArray):
    def _set_shape(self, shape: ShapeLike) -> None:
        """The elements may have to move. That would cut a view off from its base, so it raises."""
        if self._access is Access.SCALAR:
            raise AttributeError("the shape of a scalar cannot be changed")
        if self._whole is not None and not tapes:
            whole = self._whole[...]
            whole.shape = shape
            _become(self, replica(whole, self.mesh, self))
            return
        try:
            result = self.reshape(shape, copy=False)
        except ValueError:
            result = self.reshape(shape)  # raises if the sizes differ
            if self._strides is not None:
                raise AttributeError(
                    "this view cannot change its shape in place; use reshape"
                ) from None
        _become(self, result)

    def resize(self, *new_shape: Any, refcheck: bool = True) -> None:
        """Change the shape in place, and fill up with zeros. Collective.

        Views that were made before no longer follow the array, unless its size stays.
        """
        if not new_shape or new_shape[0] is None:
            return
        shape = as_shape(new_shape[0] if len(new_shape) == 1 else new_shape)
        if not self.flags.forc:
            raise ValueError("resize only works on single-segment arrays")
        flat, size = self.ravel("K"), math.prod(shape)
        if size != self.size:
            check_writable(self, "the array")
            flat = np.pad(flat[:size], (0, max(size - self.size, 0)))
        _become(self, flat.reshape(shape, order="F" if self.flags.fnc else "C"))

    def setflags(self, write: Any = None, align: Any = None, uic: Any = None) -> None:
        """Make the array read-only, or undo that. No communication."""
        np.empty(0).setflags(write=write, align=align, uic=uic)
        if write is None or bool(write) == (self._access is Access.WRITABLE):
            return
        if write and _locked.pop(id(self), None) is None:
            raise ValueError("cannot set WRITEABLE flag to True of this array")
        if not write:
            _locked[id(self)] = self
        self._access = Access.WRITABLE if write else Access.READ_ONLY
        if self._whole is not None:
            self._whole = self._guarded(self._share.blocks[0])

    @property
    def flat(self) -> Any:
        """The elements by their position in C order, to read, write or iterate."""
        return (_Flat if self._automatic else Flat)(self)

    @flat.setter
    def flat(self, values: Any) -> None:
        self.flat[:] = values

    @property
    def T(self) -> DistArray:
        """A view with the axes reversed. No communication."""
        if self._whole is None or tapes:
            return self.transpose()
        return replica(self._whole.T, self._share.tiling.grid, self)

    @property
    def mT(self) -> DistArray:
        """A view with the last two axes exchanged. No communication."""
        if self.ndim < 2:
            raise ValueError("for a matrix transpose, the array must be at least 2-dimensional")
        return self.swapaxes(-1, -2)

    @property
    def real(self) -> DistArray:
        """See `mpiarray.real`."""
        return call(function_routes(np.real), (self,), {}) if self._automatic else real(self)

    @real.setter
    def real(self, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self) -> DistArray:
        """See `mpiarray.imag`."""
        return call(function_routes(np.imag), (self,), {}) if self._automatic else imag(self)

    @imag.setter
    def imag(self, value: Any) -> None:
        if self.dtype.kind != "c":
            raise TypeError("array does not have imaginary part to set")
        self.imag[...] = value
