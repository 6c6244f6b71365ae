"""The operations that do not become loops: a replay calls them as the function did."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ....array.distarray import DistArray
from ....automatic.operands import mapped
from ....devices.base import NoValuesError
from ....diagnostics.recording import Untraceable
from ....dispatch.operation import Operation
from ....dispatch.placing import is_automatic_call, largest_operand
from ..frames import Frame, Reference
from ..statements import Call, Variable
from .trace import Trace, as_constant


def note_call(
    trace: Trace,
    operation: Operation[..., Any],
    arguments: tuple[Sequence[Any], Mapping[str, Any]],
    arrays: Sequence[DistArray],
    written: Sequence[DistArray],
    result: Any,
) -> None:
    """`arrays` are the stand-ins among the `arguments`, for which it has given `result`."""
    made = _listed(result)
    if not all(type(array) is DistArray for array in made):
        raise NoValuesError
    if any(array._share.device.has_values for array in made):
        return  # of scalars that have values
    reads, writes = ([trace[array].variable for array in group] for group in (arrays, written))
    if any(variable.is_number for variable in writes):
        raise Untraceable("changes an array without axes in place")
    results = [None if array in trace else _declared(trace, array, arrays) for array in made]
    args, kwargs = arguments
    kept = [_kept(trace, x) for x in args], {name: _kept(trace, x) for name, x in kwargs.items()}
    run = functools.partial(_run, operation, *kept, results, largest_operand.get(), np.geterr())
    is_view = results and all(variable and variable.base for variable in results)
    name = "" if is_view else operation.name
    trace.statements.append(Call(run, reads, writes, list(filter(None, results)), name))


def _listed(result: Any) -> Sequence[Any]:
    return result if isinstance(result, list | tuple) else [] if result is None else [result]


def _kept(trace: Trace, value: Any) -> Any:
    return mapped(trace.reference, mapped(as_constant, value, np.ndarray))


def _declared(trace: Trace, array: DistArray, operands: Sequence[DistArray]) -> Variable:
    is_plain = bool(operands) and all(trace[other].variable.is_plain for other in operands)
    viewed = next((trace[x].variable for x in operands if x._storage is array._storage), None)
    if viewed is not None and not viewed.is_number:
        return trace.declare(array, is_plain=is_plain, is_number=False, base=viewed.root)
    variable = trace.declare(array, is_plain=is_plain or (is_automatic_call() and not array.ndim))
    if viewed is not None:
        trace.copies |= {viewed, variable}
    return variable


def _run(
    operation: Operation[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    results: Sequence[Variable | None],
    largest: int | None,
    errors: Mapping[str, Any],
    frame: Frame,
) -> None:
    def resolved(value: Any) -> Any:
        if type(value) is Variable:  # one of Python's numbers, which takes the arrays' precision
            return value.dtype.type().item() if frame.is_dry else frame.values[value.number]
        return mapped(lambda reference: reference.array(frame), value, Reference)

    token = largest_operand.set(largest)
    try:
        with np.errstate(**errors):
            result = operation(*map(resolved, args), **{k: resolved(v) for k, v in kwargs.items()})
    finally:
        largest_operand.reset(token)
    for variable, array in zip(results, _listed(result), strict=True):
        if variable is not None:
            frame.keep(variable, array)
