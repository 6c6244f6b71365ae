"""Python's operators, as ufuncs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .table import OPERATIONS

Binary = Callable[[Any, Any], Any]


def _forward(ufunc: np.ufunc, operation: str = "binary_operator") -> Binary:
    return lambda self, other: OPERATIONS[operation](ufunc, self, other)


def _arithmetic(
    ufunc: np.ufunc, operation: str = "binary_operator"
) -> tuple[Binary, Binary, Binary]:
    """The plain, reflected and in-place forms."""
    return (
        _forward(ufunc, operation),
        lambda self, other: OPERATIONS[operation](ufunc, other, self),
        _forward(ufunc, "inplace_operator"),
    )


def _unary(ufunc: np.ufunc) -> Callable[[Any], Any]:
    return lambda self: ufunc(self)


class Operators:
    __slots__ = ()

    __add__, __radd__, __iadd__ = _arithmetic(np.add)
    __sub__, __rsub__, __isub__ = _arithmetic(np.subtract)
    __mul__, __rmul__, __imul__ = _arithmetic(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic(np.true_divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic(np.floor_divide)
    __mod__, __rmod__, __imod__ = _arithmetic(np.remainder)
    __pow__, __rpow__, __ipow__ = _arithmetic(np.power, "power_operator")
    __matmul__, __rmatmul__, __imatmul__ = _arithmetic(np.matmul, "general_operator")
    __divmod__, __rdivmod__ = _arithmetic(np.divmod, "general_operator")[:2]
    __lshift__, __rlshift__, __ilshift__ = _arithmetic(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _arithmetic(np.right_shift)
    __and__, __rand__, __iand__ = _arithmetic(np.bitwise_and)
    __or__, __ror__, __ior__ = _arithmetic(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _arithmetic(np.bitwise_xor)

    __lt__, __le__ = _forward(np.less), _forward(np.less_equal)
    __gt__, __ge__ = _forward(np.greater), _forward(np.greater_equal)
    __eq__: Binary = _forward(np.equal, "equality_operator")
    __ne__: Binary = _forward(np.not_equal, "equality_operator")

    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)
