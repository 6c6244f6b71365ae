"""Python's operators, and NumPy's protocol for ufuncs."""

import operator
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any

import numpy as np

from ..array.distarray import NUMBERS, DistArray
from ..automatic.calls import call
from ..automatic.operands import has_automatic
from ..automatic.shortcuts import elementwise
from ..dropin.routes import routes_of, ufunc_routes
from ..numpy.elementwise.operators import (
    binary_operator,
    equality_operator,
    inplace_operator,
    power_operator,
)
from ..numpy.elementwise.ufuncs import FAMILIAR, array_ufunc, has_own_ufuncs
from ..ops.elementwise.ufuncs import CALLS
from .binding import extends_distarray

Binary = Callable[[Any, Any], Any]
Special = Callable[[np.ufunc, Any, Any], Any]
"""An operator that is more than a call of its elementwise ufunc."""
_MATMUL = np.matmul


def automatic_operator(python: Callable[..., Any], ufunc: np.ufunc, left: Any, right: Any) -> Any:
    if ufunc is not _MATMUL and (result := elementwise(python, left, right)) is not None:
        return result
    routes = routes_of(python, python, True)
    if has_own_ufuncs(left) or has_own_ufuncs(right):
        if getattr(right, "__array_ufunc__", ufunc) is None:
            return NotImplemented
        return ufunc(left, right, out=(left,)) if routes.writes else ufunc(left, right)
    return call(routes, (left, right), {})


def automatic_ufunc(
    ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]
) -> Any:
    is_usual = method == "__call__" and not options and ufunc.signature is None and ufunc.nin < 3
    if is_usual and (result := elementwise(ufunc, *inputs)) is not None:
        return result
    if any(map(has_own_ufuncs, (*inputs, *options.get("out", ())))):
        return NotImplemented
    return call(ufunc_routes(ufunc, method), inputs, options)


def _forward(ufunc: np.ufunc, name: str, special: Special | None = None) -> Binary:
    python = divmod if name == "divmod" else getattr(operator, f"__{name}__")
    # A bound method is called faster than a `functools.partial`.
    usual = MethodType(special, ufunc) if special else CALLS[ufunc]

    def method(self: DistArray, other: Any) -> Any:
        if type(other) is DistArray:
            if not (self._automatic or other._automatic):
                return usual(self, other)
        elif not self._automatic:
            is_usual = special or type(other) in FAMILIAR
            return usual(self, other) if is_usual else binary_operator(ufunc, self, other)
        return automatic_operator(python, ufunc, self, other)

    return method


def _reflected(ufunc: np.ufunc, name: str) -> Binary:
    python = divmod if name == "divmod" else getattr(operator, f"__{name}__")
    usual = CALLS.get(ufunc)

    def method(self: DistArray, other: Any) -> Any:
        if self._automatic:
            return automatic_operator(python, ufunc, other, self)
        if usual and type(other) in FAMILIAR:
            return usual(other, self)
        return binary_operator(ufunc, other, self)

    return method


def _arithmetic(
    ufunc: np.ufunc, name: str, special: Special | None = None
) -> tuple[Binary, Binary, Binary]:
    """The plain, reflected and in-place forms."""
    inplace = _forward(ufunc, f"i{name}", inplace_operator)
    return _forward(ufunc, name, special), _reflected(ufunc, name), inplace


def _unary(ufunc: np.ufunc) -> Callable[[Any], Any]:
    usual = CALLS[ufunc]
    return lambda self: ufunc(self) if self._automatic else usual(self)


@extends_distarray
class _Operators:
    def __array_ufunc__(
        self: Any, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any
    ) -> Any:
        is_usual = method == "__call__" and not (options or self._automatic)
        if is_usual and (usual := CALLS.get(ufunc)):
            other = inputs[-1] if inputs[0] is self else inputs[0]  # `self`, if it is the only one
            if type(other) in NUMBERS or (type(other) is DistArray and not other._automatic):
                return usual(*inputs)
        if has_automatic(inputs) or (options and has_automatic(options.values())):
            return automatic_ufunc(ufunc, method, inputs, options)
        return array_ufunc(ufunc, method, inputs, options)

    __add__, __radd__, __iadd__ = _arithmetic(np.add, "add")
    __sub__, __rsub__, __isub__ = _arithmetic(np.subtract, "sub")
    __mul__, __rmul__, __imul__ = _arithmetic(np.multiply, "mul")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic(np.true_divide, "truediv")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic(np.floor_divide, "floordiv")
    __mod__, __rmod__, __imod__ = _arithmetic(np.remainder, "mod")
    __pow__, __rpow__, __ipow__ = _arithmetic(np.power, "pow", power_operator)
    __matmul__, __rmatmul__, __imatmul__ = _arithmetic(np.matmul, "matmul", binary_operator)
    __divmod__ = _forward(np.divmod, "divmod")
    __rdivmod__ = _reflected(np.divmod, "divmod")
    __lshift__, __rlshift__, __ilshift__ = _arithmetic(np.left_shift, "lshift")
    __rshift__, __rrshift__, __irshift__ = _arithmetic(np.right_shift, "rshift")
    __and__, __rand__, __iand__ = _arithmetic(np.bitwise_and, "and")
    __or__, __ror__, __ior__ = _arithmetic(np.bitwise_or, "or")
    __xor__, __rxor__, __ixor__ = _arithmetic(np.bitwise_xor, "xor")

    __lt__, __le__ = _forward(np.less, "lt"), _forward(np.less_equal, "le")
    __gt__, __ge__ = _forward(np.greater, "gt"), _forward(np.greater_equal, "ge")
    __eq__: Binary = _forward(np.equal, "eq", equality_operator)
    __ne__: Binary = _forward(np.not_equal, "ne", equality_operator)

    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)
