"""The rules for reductions and inner products, which join the pass that computes their operand."""

import functools
import itertools
import math
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...compiler import expressions, indices
from ...compiler.expressions import Expression, View
from ...compiler.indices import Axis
from ...devices.monoids import OPS, identity
from ...dispatch.operation import Operation
from ...dispatch.placing import is_automatic_call
from ...layout.plans.traffic import is_shift
from ...ops import reductions
from ...ops.linalg import products
from ...rules.reduction import terms_tiling
from .operands import Operands, can_loop_over
from .statements import Combine
from .tracing import Proceed, Rule, Trace

_SHORT = 9
"""Up to so many terms, as the components of a field, are added like any other operands."""


def _reduce(trace: Trace, proceed: Proceed, operation: Any, *args: Any) -> Any:
    a, mask, ufunc, axes, _, keepdims, initial, out, layout, reproducible = args
    if not (initial is out is layout is None and not reproducible and a.ndim):
        return NotImplemented
    result = proceed(args, {})
    if not (a in trace and can_loop_over(trace, a, [mask]) and _can_reduce(ufunc, result.dtype)):
        return NotImplemented
    operands = Operands(trace, a)
    value = operands.typed(a, result.dtype)
    if mask is not True:
        neutral, chosen = identity(OPS[ufunc], result.dtype), operands.typed(mask, np.dtype(bool))
        value = expressions.where(chosen, value, neutral, result.dtype, ())
    axes = tuple(range(a.ndim)) if axes is None else axes
    return _reduced(trace, operands, a, value, ufunc, axes, keepdims, result)


def _can_reduce(ufunc: np.ufunc, dtype: Any) -> bool:
    return dtype.char in "?bBhHiIlLqQfd" or (dtype.char in "FD" and ufunc is np.add)


def _reduced(
    trace: Trace,
    operands: Operands,
    like: DistArray,
    value: Expression,
    ufunc: np.ufunc,
    axes: tuple[int, ...],
    keepdims: bool,
    result: DistArray,
) -> DistArray:
    tiling = terms_tiling(like._share.tiling, axes, keepdims, OPS[ufunc])
    kept = [axis for axis in range(like.ndim) if keepdims or axis not in axes]
    is_final = tiling is result._share.tiling and bool(result.ndim)
    if is_final and math.prod(like.shape[axis] for axis in axes) <= _SHORT:
        terms = [View(value, index, result.shape) for index in _slices(like.shape, axes, kept)]
        return operands.assign(
            result,
            functools.reduce(
                lambda x, y: expressions.apply(
                    ufunc, [x, y], operands.errors, {"dtype": result.dtype}
                )[0],
                terms,
            ),
        )
    is_plain = operands.are_plain or (is_automatic_call() and not result.ndim)
    variable = trace.declare(result, is_plain=is_plain)
    target = variable if is_final else trace.variable(tiling, result.dtype, like.device)
    index = tuple(indices.fixed(0) if axis in axes else Axis(axis, 0, 1) for axis in kept)
    operands.reduce(target, index, value, ufunc)
    if not is_final:
        trace.statements.append(Combine(target, variable))
    return result


def _slices(shape: Any, axes: tuple[int, ...], kept: list[int]) -> list[indices.Index]:
    """Each position on the reduced axes, in the loops of the result."""
    choices = (
        map(indices.fixed, range(length)) if axis in axes else [Axis(kept.index(axis), 0, 1)]
        for axis, length in enumerate(shape)
    )
    return list(itertools.product(*choices))


def _vdot(trace: Trace, proceed: Proceed, operation: Any, *args: Any) -> Any:
    a, b, _, reproducible, layout = args
    if reproducible or layout is not None:
        return NotImplemented
    return _inner_product(trace, a, b, proceed(args, {}), conjugates=True)


def _contract(trace: Trace, proceed: Proceed, operation: Any, *args: Any, **options: Any) -> Any:
    a, b, (first, second), output, _, *others = args
    if (
        output
        or first != second
        or any(x is not None for x in (*others[:2], options.get("out"), options.get("layout")))
    ):
        return NotImplemented
    return _inner_product(trace, a, b, proceed(args, options), conjugates=False)


def _inner_product(trace: Trace, a: Any, b: Any, result: DistArray, conjugates: bool) -> Any:
    is_traced = (
        all(type(x) is DistArray and x in trace for x in (a, b)) and a.shape == b.shape and a.ndim
    )
    if not (is_traced and can_loop_over(trace, a, [b]) and _can_reduce(np.add, result.dtype)):
        return NotImplemented
    if not is_shift(a._share.tiling, b._share.tiling):
        return NotImplemented
    operands = Operands(trace, a)
    left, right = operands.typed(a, result.dtype), operands.typed(b, result.dtype)
    if conjugates and result.dtype.kind == "c":
        (left,) = expressions.apply(np.conjugate, [left], operands.errors)
    (value,) = expressions.apply(np.multiply, [left, right], operands.errors)
    return _reduced(trace, operands, a, value, np.add, tuple(range(a.ndim)), False, result)


RULES: dict[Operation[..., Any], Rule] = {
    products.contract: _contract,
    products.vdot: _vdot,
    reductions.reduce: _reduce,
}
