"""The attributes of NumPy's array that are more than a function of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.array import Access, DistArray
from ..core.table import hook, operation, takes_boxes
from ..layout.region import ShapeLike
from ..layout.strides import is_dense
from .composing import positions_along
from .creation import empty
from .dispatch import plain
from .operands import writable_share


class _EitherArray(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, DistArray | np.ndarray)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return issubclass(subclass, DistArray | np.ndarray)


class ndarray(metaclass=_EitherArray):
    """``ndarray(shape)`` is `empty`. Both a `DistArray` and a NumPy array count as instances."""

    def __new__(
        cls, shape: ShapeLike, dtype: Any = float, *, order: Any = None, **where: Any
    ) -> Any:
        return empty(shape, dtype, order or "C", **where)

    def __class_getitem__(cls, parameters: Any) -> Any:
        return cls


def isscalar(element: Any) -> bool:
    """Whether it is a scalar; the result of a full reduction counts as one. No communication."""
    if isinstance(element, DistArray):
        return element._access is Access.SCALAR
    return np.isscalar(element)


@operation
@takes_boxes
def set_shape(array: DistArray, shape: ShapeLike) -> None:
    """The elements may have to move. That would cut a view off from its base, so then it raises."""
    if array._access is Access.SCALAR:
        raise AttributeError("the shape of a scalar cannot be changed")
    try:
        result = array.reshape(shape, copy=False)
    except ValueError:
        result = array.reshape(shape)  # raises if the sizes differ
        if array._strides is not None:
            raise AttributeError(
                "this view cannot change its shape in place; use reshape"
            ) from None
    array._share, array._strides = result._share, array._strides and result._strides


@dataclass(frozen=True)
class Flags:
    """`DistArray.flags`: those of the whole array, as NumPy's would be. A block has its own."""

    c_contiguous: bool
    """Whether the nominal strides are dense in C order."""
    f_contiguous: bool
    """Whether they are dense in Fortran order."""
    writeable: bool
    """False for a scalar and for a read-only view."""

    def __getitem__(self, name: Any) -> Any:
        names = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable"}
        return getattr(self, names.get(name, name.lower()))


@hook
def flags(array: DistArray) -> Flags:
    orders = None, tuple(reversed(range(array.ndim)))
    dense = (is_dense(array.shape, array.strides, array.itemsize, order) for order in orders)
    c_order, fortran = (found or not array.size for found in dense)
    return Flags(c_order, fortran, array._access is Access.WRITABLE)


class Flat:
    """`x.flat`: the elements by their position in C order. Collective."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __len__(self) -> int:
        return self._array.size

    def __iter__(self) -> Iterator[Any]:
        return map(self._array.__getitem__, np.ndindex(self._array.shape))

    def __getitem__(self, key: Any) -> Any:
        return np.take(self._array, self._positions(key))

    def __setitem__(self, key: Any, values: Any) -> None:
        writable_share(self._array, "the assignment destination")
        np.put(self._array, self._positions(key), values)

    def _positions(self, key: Any) -> Any:
        key = slice(None) if key is ... else plain(key)
        if isinstance(key, slice):
            return positions_along(np.atleast_1d(self._array), 0, *key.indices(len(self)))
        return np.flatnonzero(key) if getattr(key, "dtype", None) == np.dtype(bool) else key


@hook
def flat(array: DistArray) -> Flat:
    return Flat(array)
