"""The operations that rest on LU: by LAPACK for stacks and small matrices, else in panels."""

import math

import numpy as np

from ...algorithms.dense import lu, scalapack
from ...algorithms.dense.stacks import Output, map_matrices, working_dtype
from ...array.distarray import DistArray
from ...array.share import Share
from ...devices.base import DType
from ...dispatch.arguments import with_axes
from ...dispatch.operation import operation
from ...dispatch.results import as_result
from ...primitives.transfer import moved, transfer
from ...rules.matrices import batch_tiling, by_columns, fits_single_ranks, solution_tiling
from . import scalapack as large
from .matrices import Stack, matrix_at, outputs_of


@operation()
def solve(a: DistArray, b: DistArray, dtype: DType) -> DistArray:
    """The `x` with ``a @ x == b``, where both are stacks of matrices that broadcast."""
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    left, right = Stack(a), Stack(b)
    tiling, device = solution_tiling(left.model, right.model, batch), left.share.device
    if fits_single_ranks(batch, left.tiling, right.tiling, tiling):
        work = batch_tiling(left.tiling if left.batch == batch else tiling)
        (x,) = map_matrices("solve", work, [left.share, right.share], [Output(b.shape[-2:], dtype)])
        return DistArray(moved(x, tiling))
    if math.prod(left.batch) == 1 < math.prod(batch):
        return DistArray(moved(_side_by_side(left.array, right.array, dtype)._share, tiling))
    result, is_cyclic = Share.empty(tiling, dtype, device), large.is_better(left, right)
    for index in np.ndindex(batch):
        if is_cyclic:
            scalapack.solve(*(matrix_at(s, index) for s in (left.share, result, right.share)))
            continue
        sides = Share.empty(by_columns(a.mesh, b.shape[-2:]), working_dtype(dtype), device)
        transfer(matrix_at(right.share, index), sides)
        transfer(lu.solution(matrix_at(left.share, index), sides), matrix_at(result, index))
    return DistArray(result)


def _side_by_side(a: DistArray, b: DistArray, dtype: DType) -> DistArray:
    """One matrix serves a stack of right-hand sides, so it is factorised once."""
    columns = np.moveaxis(with_axes(b, a.ndim), -2, 0)
    x = solve(a[(0,) * (a.ndim - 2)], columns.reshape(len(columns), -1), dtype)
    return x.reshape(columns.shape).transpose(*range(1, columns.ndim - 1), 0, -1).copy()


@operation()
def inv(a: DistArray) -> DistArray:
    outputs, stack = outputs_of("inv", a.shape, a.dtype), Stack(a)
    if fits_single_ranks(stack.batch, stack.tiling):
        return stack.map("inv", outputs)[0]
    if large.is_better(stack):
        return large.results_of(scalapack.solve, stack, outputs)[0]
    result, device = stack.empty(*outputs[0]), stack.share.device
    for index in np.ndindex(stack.batch):
        identity = Share.empty(by_columns(a.mesh, a.shape[-2:]), working_dtype(a.dtype), device)
        for (rows, columns), block in identity.boxes():
            device.copy(block, device.xp.arange(*rows)[:, None] == device.xp.arange(*columns))
        transfer(lu.solution(matrix_at(stack.share, index), identity), matrix_at(result, index))
    return DistArray(result)


@operation()
def slogdet(a: DistArray) -> list[DistArray]:
    """The determinant's sign and the logarithm of its magnitude, in double precision."""
    outputs, stack = outputs_of("slogdet", a.shape, working_dtype(a.dtype)), Stack(a)
    if fits_single_ranks(stack.batch, stack.tiling):
        return stack.map("slogdet", outputs)
    if large.is_better(stack):
        return large.results_of(scalapack.slogdet, stack, outputs)
    results = [stack.empty(*output) for output in outputs]
    for index in np.ndindex(stack.batch):
        values = lu.log_determinant(matrix_at(stack.share, index))
        for value, result in zip(values, results, strict=True):
            transfer(value, result.indexed(index))
    return list(map(as_result, results))
