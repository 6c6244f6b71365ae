"""The base operations that are views, or become loops.

A rule gets the trace, `Proceed`, the operation, and its arguments as stand-ins. It runs the
operation on those, which checks them and gives the result's layout and dtype. It returns that
result, or else `NotImplemented` for an ordinary call.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ....array.distarray import DistArray
from ....automatic import results
from ....compiler import expressions, indices
from ....compiler.expressions import Join, part_of
from ....devices.base import NoValuesError
from ....dispatch.assignment import assignable
from ....dispatch.operation import Operation
from ....layout.index import names_fields, parse_key
from ....layout.plans.traffic import is_shift
from ....layout.region import Region, Shape
from ....ops import copying, creation, indexing, joining, memory, reductions, subscripts, views
from ....ops.elementwise import mapping
from ....ops.elementwise.recipe import as_input
from ....ops.elementwise.ufuncs import UfuncOperation
from ....ops.linalg import products
from .calls import note_call
from .operands import BOOL, Operands, can_loop_over
from .reductions import contract_rule, reduce_rule, vdot_rule
from .trace import Proceed, Trace, Traced
from .ufuncs import ufunc_rule

_MOST_PARTS = 32


def rule_for(operation: Operation[..., Any]) -> Callable[..., Any] | None:
    return ufunc_rule if isinstance(operation, UfuncOperation) else _RULES.get(operation)


def _view(trace: Trace, proceed: Proceed, operation: Any, array: DistArray, how: Any) -> Any:
    if array not in trace or (operation is views.index and names_fields(how)):
        return NotImplemented
    variable, index, steps = trace[array]
    view = proceed((array, how), {})
    if variable.is_number or operation is views.with_access:
        return NotImplemented if view.ndim > array.ndim else trace.declare_view(view, trace[array])
    if operation is views.index:
        own = indices.of_parts(parse_key(how, array.shape))
    elif operation is views.permute:
        own = indices.permuted(how)
    else:
        own = indices.broadcast(array.shape, len(how))
    traced = Traced(variable, indices.compose(index, own), (*steps, (operation, how)))
    return trace.declare_view(view, traced)


def _indexed(trace: Trace, array: Any, key: Any) -> Any:
    if type(array) is not DistArray:
        return array[key]
    return _view(trace, lambda args, _: views.index.function(*args), views.index, array, key)


def _select(
    trace: Trace, proceed: Proceed, _: Any, dtype: Any, *given: Any, layout: Any = None
) -> Any:
    result, inputs = proceed((dtype, *given), {"layout": layout}), list(map(as_input, given))
    if not can_loop_over(trace, result, inputs):
        return NotImplemented
    operands = Operands(trace, result)
    condition, first, second = map(operands.typed, inputs, (BOOL, dtype, dtype))
    return operands.assign(result, expressions.where(condition, first, second, dtype, ()))


def _assign_to(trace: Trace, proceed: Proceed, _: Any, array: Any, key: Any, value: Any) -> Any:
    if names_fields(key) or not can_loop_over(trace, array, []):
        return NotImplemented
    proceed((array, key, value), {})
    view = _indexed(trace, array, key)
    value = value if type(value) is DistArray else assignable(value, view, None)
    if not can_loop_over(trace, view, [value]):
        return NotImplemented
    if value.ndim > view.ndim:  # assignment drops leading axes of length 1
        value = _indexed(trace, value, (0,) * (value.ndim - view.ndim) + (...,))
    is_alike = type(value) is DistArray and value in trace and value.shape == view.shape
    if not (is_alike and trace[value][:2] == trace[view][:2]):  # as at the end of ``u[key] += v``
        operands = Operands(trace, view)
        operands.assign(view, operands.typed(value, view.dtype))
    return None


def _copy_where(trace: Trace, proceed: Proceed, _: Any, dst: Any, src: Any, mask: Any) -> Any:
    if not can_loop_over(trace, dst, [src, mask]):
        return NotImplemented
    proceed((dst, src, mask), {})
    operands = Operands(trace, dst)
    chosen, new = operands.typed(mask, BOOL), operands.typed(src, dst.dtype)
    operands.assign(dst, expressions.where(chosen, new, operands.array(dst), dst.dtype, ()))
    return None


def _converted(trace: Trace, proceed: Proceed, _: Any, array: Any, *how: Any, **where: Any) -> Any:
    result = proceed((array, *how), where)
    if not can_loop_over(trace, result, [array]):
        return NotImplemented
    operands = Operands(trace, result)
    return operands.assign(result, operands.typed(array, result.dtype))


def _allocate(trace: Trace, proceed: Proceed, _: Any, *args: Any, **options: Any) -> Any:
    result = proceed(args, options)
    if not can_loop_over(trace, result, []):
        return NotImplemented
    trace.declare(result)
    if options.get("zeroed", any(args[4:5])):
        Operands(trace, result).assign(result, expressions.constant(0, result.dtype))
    return result


def _roll(trace: Trace, proceed: Proceed, _: Any, a: Any, shifts: Any, layout: Any) -> Any:
    if isinstance(shifts, int) or layout is not None:
        return NotImplemented
    result = proceed((a, shifts, layout), {})
    if not can_loop_over(trace, result, [a]):
        return NotImplemented
    operands, parts = Operands(trace, result), []
    value = operands.array(a, shifts=shifts)
    for kept, offset in joining.rolled_boxes(a.shape, shifts):
        part = part_of(value, tuple((run.start, run.stop) for run in kept))
        parts.append((_box_at(offset, part.shape), part))
    return operands.assign(result, Join(parts, a.shape))


def _join(trace: Trace, proceed: Proceed, _: Any, parts: Any, shape: Shape, *rest: Any) -> Any:
    *_, out, layout = rest
    if out is not None or layout is not None or len(parts) > _MOST_PARTS:
        return NotImplemented
    result, arrays = proceed((parts, shape, *rest), {}), [array for array, _ in parts]
    if not (can_loop_over(trace, result, arrays) and all(_lies_along(x, result) for x in arrays)):
        return NotImplemented
    operands, pieces = Operands(trace, result), []
    for array, offset in parts:
        value = operands.array(array, is_in_place=True)
        value = expressions.cast(value, result.dtype, operands.errors)
        pieces.append((_box_at(offset, array.shape), value))
    return operands.assign(result, Join(pieces, shape))


def _lies_along(part: Any, result: Any) -> bool:
    if np.ndim(part) != result.ndim:
        return False
    tiling: Any = part._share.tiling if type(part) is DistArray else None
    return tiling is None or tiling.is_replicated or is_shift(tiling, result._share.tiling)


def _box_at(offset: Shape, shape: Shape) -> Region:
    return tuple((start, start + length) for start, length in zip(offset, shape, strict=True))


def _replicate(trace: Trace, proceed: Proceed, operation: Any, array: DistArray) -> Any:
    """An ordinary call. A small mask that is computed twice is still known to be the same."""
    result = proceed((array,), {})
    note_call(trace, operation, ([array], {}), [array] if array in trace else [], [], result)
    if result in trace:
        trace.definitions[trace[result].variable] = trace.spelling(array)
    return result


def _needs_values(*args: Any, **kwargs: Any) -> Any:
    raise NoValuesError


_RULES: dict[Any, Callable[..., Any]] = {
    **dict.fromkeys([views.index, views.permute, views.broadcast, views.with_access], _view),
    copying.converted: _converted,
    copying.to_numpy: _needs_values,
    creation.allocate: _allocate,
    indexing.copy_where: _copy_where,
    joining.join: _join,
    joining.roll: _roll,
    mapping.select_elements: _select,
    memory.have_common_memory: _needs_values,
    products.contract: contract_rule,
    products.vdot: vdot_rule,
    reductions.reduce: reduce_rule,
    results.replicate: _replicate,
    subscripts.assign_to: _assign_to,
}
