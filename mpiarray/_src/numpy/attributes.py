"""What tells arrays and scalars by their type."""

from typing import Any

import numpy as np

from ..array.distarray import DistArray
from ..dispatch.arguments import is_scalar
from ..layout.region import ShapeLike
from .creation.filled import empty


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
    return is_scalar(element) or np.isscalar(element)
