"""Diagonals and triangles."""

import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...dispatch.operands import Context, model_tiling
from ...dispatch.placing import fresh_tiling
from ...dispatch.regularising import takes_boxes
from ...dispatch.results import new_array
from ...layout.layout import Layout, layout_of
from ...ops.creation import fill_blocks
from ..composing import composed, positions_along
from ..declaring import creator, implements
from ..manipulation.diagonal import diagonal
from .filled import eye, zeros


@composed(np.trace)
def trace(
    a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> Any:
    """The sum of a diagonal. Collective."""
    return diagonal(a, offset, axis1, axis2).sum(-1, dtype, out)


@composed(np.diag)
def diag(v: Any, k: int = 0) -> DistArray:
    """A matrix's `diagonal`, or a matrix in the default layout with `v` on one. Collective."""
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    tiling = fresh_tiling(v.mesh, (v.size + abs(k),) * 2)
    result: Any = zeros(tiling.shape, v.dtype, layout=layout_of(tiling), device=v.device)
    fill_diagonal(result[max(-k, 0) :, max(k, 0) :], v)
    return result


@composed(np.diagflat)
def diagflat(v: Any, k: int = 0) -> DistArray:
    """`diag` of the flattened array. Collective."""
    return diag(v.ravel(), k)


@implements(np.fill_diagonal)
@takes_boxes
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    """Write `val`, repeated as needed, on the main diagonal. Collective."""
    if a.ndim < 2:
        raise ValueError("array must be at least 2-d")
    if a.ndim > 2 and len(set(a.shape)) > 1:
        raise ValueError("All dimensions of input must be of equal length")
    array = Context.of((a, val)).view(a)
    step = sum(int(np.prod(a.shape[axis + 1 :])) for axis in range(a.ndim))
    stop = a.size if wrap or a.ndim > 2 else min(a.size, a.shape[1] ** 2)
    np.put(a, positions_along(array, 0, 0, stop, step), val)


def _triangle(namesake: Any) -> Any:
    def function(m: Any, k: int = 0) -> DistArray:
        k = operator.index(k)
        namesake(np.empty((0,) * m.ndim), k)
        m = m if m.ndim > 1 else np.broadcast_to(m, m.shape * 2)
        m = m if model_tiling(m) is m._share.tiling else m.copy()
        share, device = m._share, m._share.device
        result = new_array(share.tiling, m.dtype, device)

        def write(block: Any, region: Any) -> None:
            (top, _), (left, _) = region[-2:]
            device.copy(block, getattr(device.xp, namesake.__name__)(share.block, k + top - left))

        return fill_blocks(result, write)

    function.__name__ = function.__qualname__ = namesake.__name__
    side = "above" if namesake is np.tril else "below"
    function.__doc__ = f"A copy with zeros {side} diagonal `k`. No communication."
    return composed(namesake, boxes=False)(function)


tril, triu = _triangle(np.tril), _triangle(np.triu)


@creator
@takes_boxes
def tri(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike = float,
    *,
    layout: Layout | None = None,
    device: str | None = None,
) -> DistArray:
    """Ones at and below diagonal `k`, and zeros above. No communication."""
    result = zeros((N, N if M is None else M), dtype, layout=layout, device=device)
    where, k = result._share.device, operator.index(k)

    def write(block: Any, region: Any) -> None:
        rows, columns = (where.xp.arange(*span) for span in region)
        where.copy(block, rows[:, None] + k >= columns)

    return fill_blocks(result, write)


@creator
@takes_boxes
def identity(
    n: int, dtype: DTypeLike = float, *, layout: Layout | None = None, device: str | None = None
) -> DistArray:
    """A square matrix with ones on its diagonal. No communication."""
    return eye(n, dtype=dtype, layout=layout, device=device)
