"""Python's operators, as ufuncs."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..array.table import OPERATIONS

Binary = Callable[[Any, Any], Any]


def _forward(ufunc: np.ufunc, name: str, operation: str = "binary_operator") -> Binary:
    python = divmod if name == "divmod" else getattr(operator, f"__{name}__")

    def method(self: Any, other: Any) -> Any:
        if self._automatic or (type(other) is type(self) and other._automatic):
            return OPERATIONS["automatic_operator"](python, ufunc, self, other)
        return OPERATIONS[operation](ufunc, self, other)

    return method


def _reflected(ufunc: np.ufunc, name: str, operation: str) -> Binary:
    python = divmod if name == "divmod" else getattr(operator, f"__{name}__")

    def method(self: Any, other: Any) -> Any:
        if self._automatic:
            return OPERATIONS["automatic_operator"](python, ufunc, other, self)
        return OPERATIONS[operation](ufunc, other, self)

    return method


def _arithmetic(
    ufunc: np.ufunc, name: str, operation: str = "binary_operator"
) -> tuple[Binary, Binary, Binary]:
    """The plain, reflected and in-place forms."""
    return (
        _forward(ufunc, name, operation),
        _reflected(ufunc, name, operation),
        _forward(ufunc, f"i{name}", "inplace_operator"),
    )


def _unary(ufunc: np.ufunc) -> Callable[[Any], Any]:
    return lambda self: (
        ufunc(self) if self._automatic else OPERATIONS["unary_operator"](ufunc, self)
    )


class Operators:
    __slots__ = ()

    __add__, __radd__, __iadd__ = _arithmetic(np.add, "add")
    __sub__, __rsub__, __isub__ = _arithmetic(np.subtract, "sub")
    __mul__, __rmul__, __imul__ = _arithmetic(np.multiply, "mul")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic(np.true_divide, "truediv")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic(np.floor_divide, "floordiv")
    __mod__, __rmod__, __imod__ = _arithmetic(np.remainder, "mod")
    __pow__, __rpow__, __ipow__ = _arithmetic(np.power, "pow", "power_operator")
    __matmul__, __rmatmul__, __imatmul__ = _arithmetic(np.matmul, "matmul", "general_operator")
    __divmod__ = _forward(np.divmod, "divmod", "general_operator")
    __rdivmod__ = _reflected(np.divmod, "divmod", "general_operator")
    __lshift__, __rlshift__, __ilshift__ = _arithmetic(np.left_shift, "lshift")
    __rshift__, __rrshift__, __irshift__ = _arithmetic(np.right_shift, "rshift")
    __and__, __rand__, __iand__ = _arithmetic(np.bitwise_and, "and")
    __or__, __ror__, __ior__ = _arithmetic(np.bitwise_or, "or")
    __xor__, __rxor__, __ixor__ = _arithmetic(np.bitwise_xor, "xor")

    __lt__, __le__ = _forward(np.less, "lt"), _forward(np.less_equal, "le")
    __gt__, __ge__ = _forward(np.greater, "gt"), _forward(np.greater_equal, "ge")
    __eq__: Binary = _forward(np.equal, "eq", "equality_operator")
    __ne__: Binary = _forward(np.not_equal, "ne", "equality_operator")

    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)
