"""Linear systems, inverses and determinants."""

import math
from typing import Any

import numpy as np

from ...algorithms.dense import lu
from ...algorithms.dense.stacks import (
    Output,
    each_matrix,
    identity,
    locally,
    operand,
    sample,
    working_dtype,
)
from ...array.distarray import DistArray
from ...array.share import Share
from ...devices.base import DType
from ...devices.lapack import Lapack
from ...dispatch.arguments import with_axes
from ...dispatch.operands import Context, model_tiling
from ...dispatch.results import as_result, new_array
from ...layout.layout import Layout
from ...layout.region import Shape
from ...ops.arrays import move_result
from ...primitives.transfer import moved, transfer
from ...rules.matrices import (
    batch_tiling,
    by_columns,
    is_local_work,
    result_tiling,
    solution_tiling,
)
from ..composing import composed
from ..declaring import implements

_SlogdetResult: Any = type(np.linalg.slogdet([[1]]))


@implements(np.linalg.solve)
def solve(a: Any, b: Any, *, layout: Layout | None = None) -> Any:
    """The `x` for which ``a @ x == b``.

    Collective. Of a sharded matrix, each panel of its LU factors is broadcast at most once; of a
    few that are broadcast against a larger stack, once for each use.
    """
    context = Context.of((a, b), layout)
    a, b = context.array(a), context.array(b)
    dtype = np.linalg.solve(sample(a), np.ones(_fitting(a, b), b.dtype)).dtype
    sides = b[:, None] if b.ndim == 1 else b
    if sides.shape[-2] != a.shape[-1]:
        raise ValueError(f"solve: a of shape {a.shape} does not fit b of shape {b.shape}")
    x = _solved(a, sides, dtype)
    return move_result(x[..., 0].copy() if b.ndim == 1 else x, None, layout)


def _fitting(a: DistArray, b: DistArray) -> Shape:
    """The shape of a stand-in for `b` that fits `sample(a)`."""
    return (min(a.shape[-1], 1) if a.ndim else 1, 1)[: b.ndim]


def _solved(a: DistArray, b: DistArray, dtype: DType) -> DistArray:
    batch, device = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a._share.device
    tiling = solution_tiling(model_tiling(a), model_tiling(b), batch)
    if is_local_work(batch, a._share.tiling, b._share.tiling, tiling):
        work = batch_tiling(a._share.tiling if a.shape[:-2] == batch else tiling)
        (x,) = locally(Lapack.solve, work, [a._share, b._share], [Output(b.shape[-2:], dtype)])
        return DistArray(moved(x, tiling))
    if math.prod(a.shape[:-2]) == 1 < math.prod(batch):
        return DistArray(moved(_solved_side_by_side(a, b, dtype)._share, tiling))
    result, columns = new_array(tiling, dtype, device), by_columns(a.mesh, b.shape[-2:])
    for index in np.ndindex(batch):
        sides = Share.empty(columns, working_dtype(dtype), device)
        transfer(_broadcast_member(b, index)._share, sides)
        transfer(lu.solution(_broadcast_member(a, index), sides), result[index]._share)
    return result


def _solved_side_by_side(a: DistArray, b: Any, dtype: DType) -> Any:
    """One matrix serves a stack of right-hand sides, so it is factorised once."""
    columns = np.moveaxis(with_axes(b, a.ndim), -2, 0)
    x = _solved(a[(0,) * (a.ndim - 2)], columns.reshape(len(columns), -1), dtype)
    return np.moveaxis(x.reshape(columns.shape), 0, -2).copy()


def _broadcast_member(stack: DistArray, index: Shape) -> DistArray:
    own = index[len(index) + 2 - stack.ndim :]
    return stack[tuple(i % length for i, length in zip(own, stack.shape, strict=False))]


@implements(np.linalg.inv)
def inv(a: Any, *, layout: Layout | None = None) -> Any:
    """The inverse. Collective; it moves what `solve` does."""
    a = operand(a, layout)
    dtype, device = np.linalg.inv(sample(a)).dtype, a._share.device
    if is_local_work(a.shape[:-2], a._share.tiling):
        (result,) = each_matrix(Lapack.inv, a, [Output(a.shape[-2:], dtype)])
    else:
        result = new_array(model_tiling(a), dtype, device)
        for index in np.ndindex(a.shape[:-2]):
            sides = identity(by_columns(a.mesh, a.shape[-2:]), working_dtype(dtype), device)
            transfer(lu.solution(a[index], sides), result[index]._share)
    return move_result(result, None, layout)


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    """The determinant's sign, and the logarithm of its magnitude.

    Collective. Of a sharded matrix, each panel of L is broadcast once.
    """
    a = operand(a)
    dtypes = [part.dtype for part in np.linalg.slogdet(sample(a))]
    return _SlogdetResult(*map(_narrowed, _log_determinants(a), dtypes))


@implements(np.linalg.det)
def det(a: Any, *, layout: Layout | None = None) -> Any:
    """The determinant. Collective; it moves what `slogdet` does."""
    a = operand(a, layout)
    dtype = np.linalg.det(sample(a)).dtype
    sign, logarithm = _log_determinants(a)
    return move_result(_narrowed(sign * np.exp(logarithm), dtype), None, layout)


def _narrowed(result: DistArray, dtype: DType) -> DistArray:
    return as_result(result.astype(dtype, copy=False)._share)


def _log_determinants(a: DistArray) -> list[DistArray]:
    outputs = [Output((), working_dtype(a.dtype)), Output((), np.dtype(float))]
    if is_local_work(a.shape[:-2], a._share.tiling):
        return each_matrix(Lapack.slogdet, a, outputs, can_fail=False)
    tiling = result_tiling(model_tiling(a), ())
    results = [new_array(tiling, output.dtype, a._share.device) for output in outputs]
    for index in np.ndindex(a.shape[:-2]):
        for result, value in zip(results, lu.log_determinant(a[index]), strict=True):
            transfer(value, result[(*index, ...)]._share)
    return results


@composed(np.linalg.tensorinv)
def tensorinv(a: Any, ind: int = 2) -> Any:
    """The inverse under ``tensordot(..., ind)``. Collective: `inv` between two reshapes."""
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    return inv(a.reshape(math.prod(a.shape[ind:]), -1)).reshape(a.shape[ind:] + a.shape[:ind])


@composed(np.linalg.tensorsolve, arrays=2)
def tensorsolve(a: Any, b: Any, axes: Any = None) -> Any:
    """The `x` with ``tensordot(a, x, x.ndim) == b``. Collective: `solve` between two reshapes."""
    if axes is not None:
        a = np.moveaxis(a, list(axes), range(-len(axes), 0))
    shape = a.shape[b.ndim - a.ndim :]
    if a.size != math.prod(shape) ** 2:
        raise np.linalg.LinAlgError(
            "Input arrays must satisfy prod(a.shape[b.ndim:]) == prod(a.shape[:b.ndim])"
        )
    return solve(a.reshape(math.prod(shape), math.prod(shape)), b.ravel()).reshape(shape)
