"""Linear systems, inverses, powers and determinants."""

import math
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...dispatch.arguments import without_boxes
from ...layout.layout import Layout
from ...ops.arrays import as_view, move_result
from ...ops.linalg import solving as ops
from ...ops.linalg.matrices import as_matrices, matrix_sample, outputs_of, result_layout
from ..composing import composed
from ..creation.filled import empty
from ..declaring import implements
from .results import SlogdetResult


@implements(np.linalg.solve)
def solve(a: Any, b: Any, *, layout: Layout | None = None) -> DistArray:
    """The `x` for which ``a @ x == b``.

    Collective. Of a sharded matrix, each panel of its LU factors is broadcast at most once; of a
    few that are broadcast against a larger stack, once for each use.
    """
    is_repeated, b = a is b, as_matrices(b, a, layout=layout)
    a = b if is_repeated else as_view(a, b, layout=layout)
    fitting = np.ones((min(a.shape[-1], 1) if a.ndim else 1, 1)[: b.ndim], b.dtype)
    dtype = np.linalg.solve(matrix_sample(a.shape, a.dtype), fitting).dtype
    sides = b[:, None] if b.ndim == 1 else b
    if sides.shape[-2] != a.shape[-1]:
        raise ValueError(f"solve: a of shape {a.shape} does not fit b of shape {b.shape}")
    x = ops.solve(a, sides, dtype)
    return move_result(x[..., 0].copy() if b.ndim == 1 else x, None, layout)


@implements(np.linalg.inv)
def inv(a: Any, *, layout: Layout | None = None) -> DistArray:
    """The inverse. Collective; it moves what `solve` does."""
    return move_result(ops.inv(as_view(a, layout=layout)), None, layout)


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its magnitude.

    Collective. Of a sharded matrix, each panel of L is broadcast once.
    """
    a = as_view(a)
    pairs = zip(outputs_of("slogdet", a.shape, a.dtype), ops.slogdet(a), strict=True)
    return SlogdetResult(*(part.astype(output.dtype, copy=False) for output, part in pairs))


@composed(np.linalg.det)
def det(a: Any) -> DistArray:
    """The determinant. Collective; it moves what `slogdet` does."""
    (output,) = outputs_of("det", a.shape, a.dtype)
    sign, logarithm = ops.slogdet(a)
    return (sign * np.exp(logarithm)).astype(output.dtype, copy=False)


@composed(np.linalg.matrix_power)
def matrix_power(a: Any, n: int) -> DistArray:
    """The `n`-th power, by repeated squaring. Collective; see `matmul` and `inv`."""
    np.linalg.matrix_power(matrix_sample(a.shape, a.dtype), n)
    if not n:
        return identity_like(a)
    result = base = inv(a) if n < 0 else without_boxes(a) if n > 1 else a
    for bit in f"{abs(int(n)):b}"[1:]:
        result = result @ result
        if bit == "1":
            result = result @ base
    return result


def identity_like(a: DistArray) -> DistArray:
    """An identity for each matrix of `a`, in the layout that `inv` gives. No communication."""
    steps, layout = np.arange(a.shape[-1]), result_layout(a, a.shape[-2:])
    result: Any = empty(a.shape, a.dtype, layout=layout, device=a.device)
    np.equal(steps[:, None], steps, out=result)
    return result


@composed(np.linalg.tensorinv)
def tensorinv(a: Any, ind: int = 2) -> DistArray:
    """The inverse under ``tensordot(..., ind)``. Collective: `inv` between two reshapes."""
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    return inv(a.reshape(math.prod(a.shape[ind:]), -1)).reshape(a.shape[ind:] + a.shape[:ind])


@composed(np.linalg.tensorsolve, arrays=2)
def tensorsolve(a: Any, b: Any, axes: Any = None) -> DistArray:
    """The `x` with ``tensordot(a, x, x.ndim) == b``. Collective: `solve` between two reshapes."""
    if axes is not None:
        a = np.moveaxis(a, list(axes), range(-len(axes), 0))
    shape = a.shape[b.ndim - a.ndim :]
    if a.size != math.prod(shape) ** 2:
        raise np.linalg.LinAlgError(
            "Input arrays must satisfy prod(a.shape[b.ndim:]) == prod(a.shape[:b.ndim])"
        )
    return solve(a.reshape(math.prod(shape), math.prod(shape)), b.ravel()).reshape(shape)
