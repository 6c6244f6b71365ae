"""The rules for reductions and inner products, which join the pass that computes their operand."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from ....array.distarray import DistArray
from ....compiler import expressions, indices
from ....compiler.expressions import Expression, View
from ....compiler.indices import Axis
from ....devices.base import DType
from ....devices.monoids import OPS, identity
from ....dispatch.placing import is_automatic_call
from ....layout.plans.traffic import is_shift
from ....layout.region import Shape
from ....layout.tiling import Tiling
from ....rules.reduction import terms_tiling
from ..statements import Combine
from .operands import BOOL, Operands, can_loop_over
from .trace import Proceed, Trace

_FEW = 9
"""Up to so many terms, as the components of a field, are combined like any other operands."""


class _Reduction(NamedTuple):
    ufunc: np.ufunc
    axes: tuple[int, ...]
    keepdims: bool

    def kept(self, ndim: int) -> list[int]:
        """The operand's axis for each of the result's."""
        return [axis for axis in range(ndim) if self.keepdims or axis not in self.axes]


def reduce_rule(trace: Trace, proceed: Proceed, _: Any, *args: Any) -> Any:
    a, mask, ufunc, axes, _, keepdims, initial, out, layout, reproducible = args
    if not (initial is out is layout is None and not reproducible and a.ndim):
        return NotImplemented
    result = proceed(args, {})
    if not (can_loop_over(trace, a, [mask]) and _can_reduce(ufunc, result.dtype)):
        return NotImplemented
    operands = Operands(trace, a)
    value = operands.typed(a, result.dtype)
    if mask is not True:
        neutral = identity(OPS[ufunc], result.dtype)
        value = expressions.where(operands.typed(mask, BOOL), value, neutral, result.dtype, ())
    reduction = _Reduction(ufunc, tuple(range(a.ndim)) if axes is None else axes, keepdims)
    return _reduced(trace, operands, value, reduction, result)


def vdot_rule(trace: Trace, proceed: Proceed, _: Any, *args: Any) -> Any:
    a, b, _, reproducible, layout = args
    if reproducible or layout is not None:
        return NotImplemented
    return _inner_product(trace, a, b, proceed(args, {}), conjugates=True)


def contract_rule(trace: Trace, proceed: Proceed, _: Any, *args: Any, **options: Any) -> Any:
    a, b, (first, second), output, _, *others = args
    places = *others[:2], options.get("out"), options.get("layout")
    if output or first != second or any(place is not None for place in places):
        return NotImplemented
    return _inner_product(trace, a, b, proceed(args, options), conjugates=False)


def _inner_product(trace: Trace, a: Any, b: Any, result: DistArray, conjugates: bool) -> Any:
    if not (type(b) is DistArray and a.shape == b.shape and can_loop_over(trace, a, [b])):
        return NotImplemented
    operands, other = Operands(trace, a), b._share.tiling
    is_near = isinstance(other, Tiling) and is_shift(operands.loops, other)
    if not (a.ndim and _can_reduce(np.add, result.dtype) and is_near):
        return NotImplemented
    left, right = operands.typed(a, result.dtype), operands.typed(b, result.dtype)
    if conjugates and result.dtype.kind == "c":
        (left,) = expressions.apply(np.conjugate, [left], operands.errors)
    (value,) = expressions.apply(np.multiply, [left, right], operands.errors)
    return _reduced(trace, operands, value, _Reduction(np.add, tuple(range(a.ndim)), False), result)


def _can_reduce(ufunc: np.ufunc, dtype: DType) -> bool:
    return dtype.char in "?bBhHiIlLqQfd" or (dtype.char in "FD" and ufunc is np.add)


def _reduced(
    trace: Trace, operands: Operands, value: Expression, reduction: _Reduction, result: DistArray
) -> DistArray:
    (ufunc, axes, keepdims), shape = reduction, operands.loops.shape
    tiling = terms_tiling(operands.loops, axes, keepdims, OPS[ufunc])
    is_final = tiling is result._share.tiling and bool(result.ndim)
    if is_final and math.prod(shape[axis] for axis in axes) <= _FEW:
        total, *terms = (View(value, index, result.shape) for index in _slices(shape, reduction))
        for term in terms:
            (total,) = expressions.apply(ufunc, [total, term], operands.errors)  # type: ignore[assignment]
        return operands.assign(result, total)
    is_plain = operands.are_plain or (is_automatic_call() and not result.ndim)
    variable = trace.declare(result, is_plain=is_plain)
    target = variable if is_final else trace.variable(tiling, result.dtype, result.device)
    kept = reduction.kept(len(shape))
    index = tuple(indices.fixed(0) if axis in axes else Axis(axis, 0, 1) for axis in kept)
    operands.reduce(target, index, value, ufunc)
    if not is_final:
        trace.statements.append(Combine(target, variable))
    return result


def _slices(shape: Shape, reduction: _Reduction) -> list[indices.Index]:
    """Each position on the reduced axes, in the loops of the result."""
    kept = reduction.kept(len(shape))
    choices = (
        map(indices.fixed, range(n)) if axis in reduction.axes else [Axis(kept.index(axis), 0, 1)]
        for axis, n in enumerate(shape)
    )
    return list(itertools.product(*choices))
