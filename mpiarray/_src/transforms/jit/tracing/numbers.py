"""Arithmetic on scalars. A replay leaves it to Python and NumPy, and so has their bits."""

import functools
import operator
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ....array.distarray import NUMBERS, Access, DistArray
from ....devices.base import DType
from ....diagnostics.source import is_users
from ....dispatch.arguments import dtype_sample
from ....layout.tiling import replicated
from ..frames import Frame
from ..statements import Call, Variable
from .trace import PYTHONS_NUMBERS, Proceed, Trace, python_number

_OPERATORS: dict[np.ufunc, Callable[..., Any]] = {
    np.absolute: abs, np.add: operator.add, np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_, np.bitwise_xor: operator.xor, np.divide: operator.truediv,
    np.equal: operator.eq, np.floor_divide: operator.floordiv, np.greater: operator.gt,
    np.greater_equal: operator.ge, np.less: operator.lt, np.less_equal: operator.le,
    np.multiply: operator.mul, np.negative: operator.neg, np.not_equal: operator.ne,
    np.positive: operator.pos, np.power: operator.pow, np.remainder: operator.mod,
    np.subtract: operator.sub,
}  # fmt: skip


def is_number(trace: Trace, value: Any) -> bool:
    """Whether it is a traced scalar, or a constant one."""
    if type(value) is not DistArray:
        return type(value) in NUMBERS or (
            type(value) is np.ndarray and not value.ndim and value.dtype.kind in "biufc"
        )
    return trace[value].variable.is_number if value in trace else value._access is Access.SCALAR


def as_operand(trace: Trace, value: Any) -> Any:
    """The variable of a scalar, or its constant value."""
    if type(value) is DistArray:
        return trace[value].variable if value in trace else value._value()[()]
    return value[()] if type(value) is np.ndarray else value


def for_kernels(trace: Trace, number: Variable, dtype: DType) -> Variable:
    """Its present value as an array without axes, on the host."""
    boxed = trace.variable(replicated(number.tiling.grid, ()), dtype, number.device, is_number=True)
    _note(trace, functools.partial(np.array, dtype=dtype), [number], boxed)
    return boxed


def apply_ufunc(
    trace: Trace,
    proceed: Proceed,
    ufunc: np.ufunc,
    inputs: Sequence[Any],
    options: Mapping[str, Any],
) -> DistArray:
    """Of scalars, of which some are traced. `options` has at most ``out`` and ``casting``."""
    operands = [as_operand(trace, value) for value in inputs]
    variables = [operand for operand in operands if type(operand) is Variable]
    is_plain, like = all(variable.is_plain for variable in variables), variables[0]
    python = _OPERATORS.get(ufunc) if is_plain and not options and _is_operator() else None
    function: Callable[..., Any] = python or ufunc
    if trace.errors != np.geterr():
        function = np.errstate(**np.geterr())(function)
    if "out" in options:
        target = trace[result := proceed(inputs, options)].variable
        _note(trace, lambda *values: target.dtype.type(function(*values)), operands, target, True)
        return result
    present = [python_number(x) if type(x) is DistArray else x for x in inputs]
    if python and all(type(number) in PYTHONS_NUMBERS for number in present):
        result = trace.number(python(*present), like.tiling.grid, like.device, True)
        origins = (origin for variable in variables for origin in trace.origins[variable])
        trace.origins[trace[result].variable] = frozenset(origins)
    else:
        with np.errstate(all="ignore"):
            zero = np.zeros((), ufunc(*map(dtype_sample, inputs)).dtype)[()]
        result = trace.number(zero, like.tiling.grid, like.device, is_plain)
    _note(trace, function, operands, trace[result].variable)
    return result


def _is_operator() -> bool:
    """``x * y`` of Python's numbers is one of them, but ``np.multiply(x, y)`` is NumPy's."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if is_users(frame) or frame.f_code.co_name == "__array_ufunc__":
            return is_users(frame)
    return False


def _note(
    trace: Trace,
    function: Callable[..., Any],
    operands: Sequence[Any],
    result: Variable,
    is_update: bool = False,
) -> None:
    """``result = function(*operands)``, for variables and constants."""
    reads = [operand for operand in operands if type(operand) is Variable]
    places = [(at, x.number) for at, x in enumerate(operands) if type(x) is Variable]
    run = functools.partial(_run, function, operands, places, result.number)
    call = (
        Call(run, [*reads, result], [result], []) if is_update else Call(run, reads, [], [result])
    )
    trace.statements.append(call)


def _run(
    function: Callable[..., Any],
    operands: Sequence[Any],
    places: Sequence[tuple[int, int]],
    result: int,
    frame: Frame,
) -> None:
    if not frame.is_dry:
        values, arguments = frame.values, [*operands]
        for at, number in places:
            arguments[at] = values[number]
        values[result] = function(*arguments)
