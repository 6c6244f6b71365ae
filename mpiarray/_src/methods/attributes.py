"""The attributes that are more than a look at the share."""

from typing import Any

import numpy as np

from ..array.distarray import DistArray, replica
from ..automatic.calls import Routes, by_operation, call
from ..automatic.operands import Operands
from ..automatic.results import automatic, explicit
from ..dropin.routes import function_routes
from ..layout.region import ShapeLike
from ..numpy.attributes import Flags, flags, set_shape
from ..numpy.indexing.flat import Flat
from ..numpy.manipulation.views import imag, real, set_component
from .binding import extends_distarray


def set_automatic_shape(array: DistArray, shape: ShapeLike) -> None:
    if array._whole is None:
        changed = explicit(array)
        changed.shape = shape
    else:
        whole = array._whole[...]
        whole.shape = shape
        changed = replica(whole, array.mesh)
    become(array, changed)


def resize_automatic(array: DistArray, shape: ShapeLike) -> None:
    def resize(view: DistArray) -> DistArray:
        view.resize(shape)
        return view[...]

    resized = by_operation(Routes("resize", resize, resize), Operands((array,), {}))
    become(array, resized)


def become(array: DistArray, other: DistArray) -> None:
    other = automatic(other)
    array._share, array._strides, array._whole = other._share, other._strides, other._whole


def _read_flat(array: Any, key: Any) -> Any:
    return array.flat[key]


def _write_flat(array: Any, key: Any, values: Any) -> None:
    array.flat[key] = values


class _Flat(Flat):
    def __getitem__(self, key: Any) -> Any:
        return call(Routes("flat", _read_flat, _read_flat), (self._array, key), {})

    def __setitem__(self, key: Any, values: Any) -> None:
        call(Routes("flat", _write_flat, _write_flat, writes=True), (self._array, key, values), {})


@extends_distarray
class _Attributes(DistArray):
    def _set_shape(self, shape: ShapeLike) -> None:
        (set_automatic_shape if self._automatic else set_shape)(self, shape)

    @property
    def flags(self) -> Flags:
        """`c_contiguous`, `f_contiguous` and `writeable`, as NumPy's array would have them."""
        return flags(self)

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
        whole = self._whole
        return self.transpose() if whole is None else replica(whole.T, self._share.tiling.grid)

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
        set_component(self, "real", value)

    @property
    def imag(self) -> DistArray:
        """See `mpiarray.imag`."""
        return call(function_routes(np.imag), (self,), {}) if self._automatic else imag(self)

    @imag.setter
    def imag(self, value: Any) -> None:
        set_component(self, "imag", value)
