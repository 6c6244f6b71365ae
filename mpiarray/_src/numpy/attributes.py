"""The attributes of NumPy's array that are more than a function of it."""

import math
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ..array.distarray import Access, DistArray
from ..dispatch.operands import writable_share
from ..dispatch.regularising import takes_boxes
from ..dispatch.results import axis_order
from ..layout.region import ShapeLike, as_shape
from ..layout.strides import is_dense
from .creation.filled import empty
from .declaring import entry_point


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


@entry_point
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


@entry_point
@takes_boxes
def resize_in_place(array: DistArray, shape: ShapeLike) -> None:
    shape, is_fortran = as_shape(shape), array.flags.fnc
    if not array.flags.forc:
        raise ValueError("resize only works on single-segment arrays")
    flat, size = array.ravel("K"), math.prod(shape)
    if size != array.size:
        writable_share(array, "the array")
        flat = np.pad(flat[:size], (0, max(size - array.size, 0)))
    result = flat.reshape(shape, order="F" if is_fortran else "C")
    array._share, array._strides = result._share, result._strides


def set_writeable(array: DistArray, is_writeable: bool) -> None:
    """Only what this has made read-only can be made writable again."""
    if (
        is_writeable
        and array._access is not Access.WRITABLE
        and _locked.pop(id(array), None) is None
    ):
        raise ValueError("cannot set WRITEABLE flag to True of this array")
    if not is_writeable and array._access is Access.WRITABLE:
        _locked[id(array)] = array
    if array._access is not Access.SCALAR:
        array._access = Access.WRITABLE if is_writeable else Access.READ_ONLY
    if array._whole is not None:
        array._whole = array._guarded(array._share.block)


_locked: WeakValueDictionary[int, DistArray] = WeakValueDictionary()
_FLAG_LETTERS = {
    "A": "aligned",
    "C": "c_contiguous",
    "F": "f_contiguous",
    "W": "writeable",
}


@dataclass(unsafe_hash=True)
class Flags:
    """`DistArray.flags`: those of the whole array, as NumPy's would be. A block has its own."""

    c_contiguous: bool
    """Whether the nominal strides are dense in C order."""
    f_contiguous: bool
    """Whether they are dense in Fortran order."""
    writeable: bool
    """False for a scalar and for a read-only view. It can be set."""
    aligned: bool = True
    """Whether the nominal strides suit the dtype."""
    _array: DistArray | None = field(default=None, compare=False, repr=False)

    contiguous = property(attrgetter("c_contiguous"), doc="Another name of `c_contiguous`.")
    fortran = property(attrgetter("f_contiguous"), doc="Another name of `f_contiguous`.")

    @property
    def forc(self) -> bool:
        """Whether the strides are dense in either order."""
        return self.c_contiguous or self.f_contiguous

    @property
    def fnc(self) -> bool:
        """Whether they are dense in Fortran order alone."""
        return self.f_contiguous and not self.c_contiguous

    def __setattr__(self, name: str, value: Any) -> None:
        if self._array is not None:
            if name != "writeable":
                raise AttributeError(f"the flag {name} cannot be set")
            set_writeable(self._array, bool(value))
            value = self._array._access is Access.WRITABLE
        super().__setattr__(name, value)

    def __getitem__(self, name: str) -> bool:
        return getattr(self, _FLAG_LETTERS.get(name, name.lower()))

    def __setitem__(self, name: str, value: Any) -> None:
        setattr(self, _FLAG_LETTERS.get(name, name.lower()), value)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_array": None}


def flags(array: DistArray) -> Flags:
    shape, strides = array.shape, array._strides or array.strides
    orders = None, axis_order("F", array.ndim)
    c_order, fortran = (
        not array.size or is_dense(shape, strides, array.itemsize, o) for o in orders
    )
    is_aligned = not any(stride % array.dtype.alignment for stride in strides)
    return Flags(c_order, fortran, array._access is Access.WRITABLE, is_aligned, array)
