"""The base operations that become loops, and views. Any other is replayed as an ordinary call.

Each rule first runs the operation on its stand-ins, which checks the arguments and gives the
result's layout and dtype.
"""

from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...compiler import expressions, indices
from ...compiler.expressions import Expression, Join, part_of
from ...devices.base import NoValuesError
from ...dispatch.arguments import dtype_sample
from ...dispatch.assignment import assignable
from ...dispatch.operation import Operation
from ...layout.index import names_fields, parse_key
from ...layout.plans.traffic import is_shift
from ...layout.region import Shape
from ...ops import copying, creation, indexing, joining, memory, subscripts, views
from ...ops.elementwise import mapping
from ...ops.elementwise.recipe import as_input
from ...ops.elementwise.ufuncs import UfuncOperation
from . import numbers, reductions
from .operands import Operands, can_loop_over
from .tracing import Proceed, Rule, Trace, Traced, python_number

_PLAIN_OPTIONS = frozenset({"casting", "dtype", "out", "signature", "where", "layout", "order"})


def rule_for(operation: Operation[..., Any]) -> Rule | None:
    return _ufunc if isinstance(operation, UfuncOperation) else _RULES.get(operation)


def _view(trace: Trace, proceed: Proceed, operation: Any, array: DistArray, how: Any) -> Any:
    if array not in trace or (operation is views.index and names_fields(how)):
        return NotImplemented
    variable, index, steps = trace[array]
    view = proceed((array, how), {})
    if variable.is_number:
        return NotImplemented if view.ndim else trace.declare_view(view, trace[array])
    if operation is views.with_access:
        return view
    if operation is views.index:
        own = indices.of_parts(parse_key(how, array.shape))
    elif operation is views.permute:
        own = indices.permuted(how)
    else:
        own = indices.broadcast(array.shape, len(how))
    steps = (*steps, (operation, (how,)))
    return trace.declare_view(view, Traced(variable, indices.compose(index, own), steps))


def _ufunc(trace: Trace, proceed: Proceed, operation: Any, *inputs: Any, **options: Any) -> Any:
    ufunc, outs, mask = operation.ufunc, options.get("out", ()), options.get("where", True)
    inputs = tuple(map(as_input, inputs))
    if all(numbers.is_number(trace, x) for x in (*inputs, *outs)) and ufunc.nout == 1:
        is_traced = any(type(x) is DistArray and x in trace for x in inputs)
        if is_traced and options.keys() <= {"out", "casting"}:
            return numbers.apply_ufunc(trace, proceed, ufunc, inputs, options)
    weak = [x if python_number(x) is None else python_number(x) for x in inputs]
    has_arrays = any(type(x) is DistArray for x in (*weak, *outs))
    result = proceed(weak if has_arrays else inputs, options)
    results = result if ufunc.nout > 1 else (result,)
    is_exact = options.keys() <= _PLAIN_OPTIONS and not (
        ufunc is np.power
        and results[0].dtype.kind == "i"
        and not numbers.is_number(trace, inputs[1])
    )
    if not (is_exact and ufunc.nout == 1 and can_loop_over(trace, result, (*inputs, mask))):
        arrays, written = (
            [x for x in xs if type(x) is DistArray and x in trace]
            for xs in ([*inputs, *outs, mask], outs)
        )
        given = [
            trace[x].variable if has_arrays and python_number(x) is not None else x for x in inputs
        ]
        trace.call(operation, given, options, arrays, written, result)
        return result
    operands = Operands(trace, result)
    loop = expressions.loop_of(ufunc, map(_as_kind, inputs), options)
    typed = [
        _typed_unless_integer(operands, x, dtype) for x, dtype in zip(inputs, loop, strict=False)
    ]
    if mask is True or not outs:
        return operands.assign(result, expressions.apply(ufunc, typed, operands.errors, options)[0])
    chosen = operands.typed(mask, np.dtype(bool))
    typed = [_harmless_unless(chosen, value, ufunc) for value in typed]
    value = expressions.apply(ufunc, typed, operands.errors, options)[0]
    old = operands.array(result)
    return operands.assign(
        result, expressions.where(chosen, value, old, result.dtype, operands.errors)
    )


def _as_kind(value: Any) -> Any:
    return dtype_sample(value) if type(value) is DistArray else value


def _typed_unless_integer(operands: Operands, value: Any, dtype: Any) -> Any:
    """A comparison takes a Python integer that the dtype cannot hold."""
    return value if type(value) is int and dtype.kind in "iu" else operands.typed(value, dtype)


def _harmless_unless(chosen: Expression, value: Any, ufunc: np.ufunc) -> Any:
    """The loops compute all elements, so those that are not chosen get one that raises no flag."""
    if not getattr(value, "shape", ()):
        return value
    return expressions.where(chosen, value, 0 if ufunc is np.arctanh else 1, value.dtype, ())


def _select(
    trace: Trace, proceed: Proceed, operation: Any, dtype: Any, *inputs: Any, layout: Any = None
) -> Any:
    result, inputs = proceed((dtype, *inputs), {"layout": layout}), tuple(map(as_input, inputs))
    if not can_loop_over(trace, result, inputs):
        return NotImplemented
    operands = Operands(trace, result)
    condition, first, second = map(operands.typed, inputs, (np.dtype(bool), dtype, dtype))
    return operands.assign(result, expressions.where(condition, first, second, dtype, ()))


def _assign_to(
    trace: Trace, proceed: Proceed, operation: Any, array: Any, key: Any, value: Any
) -> Any:
    if names_fields(key) or not can_loop_over(trace, array, []):
        return NotImplemented
    proceed((array, key, value), {})
    view = _view(trace, lambda args, _: views.index.function(*args), views.index, array, key)
    if type(value) is not DistArray:
        value = assignable(value, view, None)
    if not view.size:
        return None
    if not can_loop_over(trace, view, [value]):
        return NotImplemented
    if type(value) is DistArray and value in trace and trace[value][:2] == trace[view][:2]:
        return None  # the end of ``u[key] += v``
    if value.ndim > view.ndim:  # assignment drops leading axes of length 1
        first = (0,) * (value.ndim - view.ndim) + (...,)
        value = (
            value[first]
            if type(value) is not DistArray
            else _view(
                trace, lambda args, _: views.index.function(*args), views.index, value, first
            )
        )
    operands = Operands(trace, view)
    operands.assign(view, operands.typed(value, view.dtype))
    return None


def _copy_where(
    trace: Trace, proceed: Proceed, operation: Any, dst: Any, src: Any, mask: Any
) -> Any:
    if not (type(dst) is DistArray and can_loop_over(trace, dst, [src, mask])):
        return NotImplemented
    proceed((dst, src, mask), {})
    operands = Operands(trace, dst)
    chosen, new = operands.typed(mask, np.dtype(bool)), operands.typed(src, dst.dtype)
    operands.assign(dst, expressions.where(chosen, new, operands.array(dst), dst.dtype, ()))
    return None


def _converted(
    trace: Trace, proceed: Proceed, operation: Any, array: Any, *how: Any, **where: Any
) -> Any:
    result = proceed((array, *how), where)
    if not can_loop_over(trace, result, [array]):
        return NotImplemented
    operands = Operands(trace, result)
    return operands.assign(result, operands.typed(array, result.dtype))


def _allocate(trace: Trace, proceed: Proceed, operation: Any, *args: Any) -> Any:
    """Memory that is not zeroed needs no statement."""
    result = proceed(args, {})
    if not can_loop_over(trace, result, []):
        return NotImplemented
    if args[4:5] == (True,):
        return Operands(trace, result).assign(result, expressions.constant(0, result.dtype))
    trace.declare(result)
    return result


def _roll(trace: Trace, proceed: Proceed, operation: Any, a: Any, shifts: Any, layout: Any) -> Any:
    if isinstance(shifts, int) or layout is not None:
        return NotImplemented
    result = proceed((a, shifts, layout), {})
    if not can_loop_over(trace, result, [a]):
        return NotImplemented
    operands = Operands(trace, result)
    value = operands.array(a, shifts=shifts)
    parts = [
        (
            _placed(tuple(map(len, kept)), offset),
            part_of(value, tuple((r.start, r.stop) for r in kept)),
        )
        for kept, offset in joining.rolled_boxes(a.shape, shifts)
    ]
    return operands.assign(result, Join(parts, a.shape))


def _join(
    trace: Trace, proceed: Proceed, operation: Any, parts: Any, shape: Shape, *rest: Any
) -> Any:
    *_, out, layout = rest
    arrays = [array for array, _ in parts]
    if out is not None or layout is not None or len(parts) > _MOST_PARTS:
        return NotImplemented
    result = proceed((parts, shape, *rest), {})
    if not (can_loop_over(trace, result, arrays) and all(_lies_along(x, result) for x in arrays)):
        return NotImplemented
    operands, pieces = Operands(trace, result), []
    for array, offset in parts:
        value = expressions.cast(
            operands.array(array, is_in_place=True), result.dtype, operands.errors
        )
        pieces.append((_placed(array.shape, offset), value))
    return operands.assign(result, Join(pieces, shape))


def _lies_along(part: Any, result: DistArray) -> bool:
    if np.ndim(part) != result.ndim:
        return False
    tiling = part._share.tiling if type(part) is DistArray else None
    return tiling is None or tiling.is_replicated or is_shift(tiling, result._share.tiling)


def _placed(shape: Shape, offset: Shape) -> Any:
    return tuple((start, start + length) for start, length in zip(offset, shape, strict=True))


def _needs_values(trace: Trace, proceed: Proceed, operation: Any, *args: Any, **kwargs: Any) -> Any:
    raise NoValuesError


_MOST_PARTS = 32
_RULES: dict[Operation[..., Any], Rule] = {
    **dict.fromkeys([views.index, views.permute, views.broadcast, views.with_access], _view),
    copying.converted: _converted,
    copying.to_numpy: _needs_values,
    creation.allocate: _allocate,
    indexing.copy_where: _copy_where,
    joining.join: _join,
    joining.roll: _roll,
    mapping.select_elements: _select,
    memory.have_common_memory: _needs_values,
    subscripts.assign_to: _assign_to,
    **reductions.RULES,
}
