"""Linear systems, inverses and determinants."""

import math
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...layout.layout import Layout
from ...ops.arrays import as_view, move_result
from ...ops.linalg import solving as ops
from ...ops.linalg.matrices import as_matrices, matrix_sample
from ..composing import composed
from ..declaring import implements
from .results import SlogdetResult


@implements(np.linalg.solve)
def solve(a: Any, b: Any, *, layout: Layout | None = None) -> DistArray:
    """The `x` for which ``a @ x == b``.

    Collective. Of a sharded matrix, each panel of its LU factors is broadcast at most once; of a
    few that are broadcast against a larger stack, once for each use.
    """
    a, b = as_view(a, b, layout=layout), as_matrices(b, a, layout=layout)
    fitting = np.ones((min(a.shape[-1], 1) if a.ndim else 1, 1)[: b.ndim], b.dtype)
    dtype = np.linalg.solve(matrix_sample(a), fitting).dtype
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
    pairs = zip(np.linalg.slogdet(matrix_sample(a)), ops.slogdet(a), strict=True)
    return SlogdetResult(*(part.astype(sample.dtype, copy=False) for sample, part in pairs))


@implements(np.linalg.det)
def det(a: Any, *, layout: Layout | None = None) -> DistArray:
    """The determinant. Collective; it moves what `slogdet` does."""
    a = as_view(a, layout=layout)
    dtype = np.linalg.det(matrix_sample(a)).dtype
    sign, logarithm = ops.slogdet(a)
    return move_result((sign * np.exp(logarithm)).astype(dtype, copy=False), None, layout)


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
