"""The rule for elementwise ufuncs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ....array.distarray import DistArray
from ....compiler import expressions
from ....compiler.expressions import Expression
from ....dispatch.arguments import dtype_sample
from ....ops.elementwise.recipe import as_input
from ....ops.elementwise.ufuncs import UfuncOperation
from . import numbers
from .calls import note_call
from .operands import BOOL, Operands, can_loop_over
from .selections import harmless
from .trace import Proceed, Trace, python_number


def ufunc_rule(
    trace: Trace, proceed: Proceed, operation: UfuncOperation, *given: Any, **options: Any
) -> Any:
    ufunc, inputs = operation.ufunc, list(map(as_input, given))
    outs, mask = options.get("out", ()), options.get("where", True)
    traced = _traced_among(trace, [*inputs, *outs, mask])
    if (
        ufunc.nout == 1
        and options.keys() <= {"out", "casting"}
        and _are_scalars(trace, inputs, outs)
    ):
        return numbers.apply_ufunc(trace, proceed, ufunc, inputs, options)
    weak = [x if python_number(x) is None else python_number(x) for x in inputs]
    if not _traced_among(trace, [*weak, *outs]):
        weak = inputs
    result = proceed(weak, options)
    if can_loop_over(trace, result, [*inputs, mask]) and not _may_raise(ufunc, inputs, result):
        operands = Operands(trace, result)
        operands.assign(result, _applied(operands, ufunc, inputs, options, result))
        if not options:
            spelling = ufunc, *map(trace.spelling, inputs)
            trace.definitions[trace[result].variable] = spelling
    else:
        pairs = zip(inputs, weak, strict=True)
        args = [x if x is number else trace[x].variable for x, number in pairs]
        note_call(trace, operation, (args, options), traced, _traced_among(trace, outs), result)
    return result


def _are_scalars(trace: Trace, inputs: Sequence[Any], outs: Sequence[Any]) -> bool:
    """Of which some input and all outputs are traced."""
    if not all(numbers.is_number(trace, value) for value in (*inputs, *outs)):
        return False
    return bool(_traced_among(trace, inputs)) and len(_traced_among(trace, outs)) == len(outs)


def _traced_among(trace: Trace, values: Sequence[Any]) -> list[DistArray]:
    return [value for value in values if type(value) is DistArray and value in trace]


def _may_raise(ufunc: np.ufunc, inputs: Sequence[Any], result: DistArray) -> bool:
    """For a negative exponent of integers. Then its place among the statements matters."""
    return ufunc is np.power and result.dtype.kind == "i" and type(inputs[1]) is not int


def _applied(
    operands: Operands,
    ufunc: np.ufunc,
    inputs: Sequence[Any],
    options: Mapping[str, Any],
    result: DistArray,
) -> Expression:
    kinds = (dtype_sample(x) if type(x) is DistArray else x for x in inputs)
    pairs = zip(inputs, expressions.loop_of(ufunc, kinds, options), strict=False)
    # A comparison takes a Python integer that the dtype cannot hold.
    typed = [x if type(x) is int and t.kind in "iu" else operands.typed(x, t) for x, t in pairs]
    if options.get("where", True) is True:
        return expressions.apply(ufunc, typed, operands.errors, options)[0]
    chosen = operands.typed(options["where"], BOOL)
    for number, x in enumerate(typed):  # the loops compute all elements
        if isinstance(x, Expression):
            typed[number] = expressions.where(chosen, x, harmless(ufunc), x.dtype, ())
    (value,) = expressions.apply(ufunc, typed, operands.errors, options)
    if options.get("out", (None,))[0] is None:
        return value
    return expressions.where(chosen, value, operands.array(result), result.dtype, operands.errors)
