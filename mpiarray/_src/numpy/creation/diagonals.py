"""Diagonals and triangles."""

import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...devices import Block, Device
from ...dispatch.placing import fresh_tiling
from ...layout.layout import Layout, has_boxes
from ...layout.region import Region
from ...ops.arrays import as_view
from ...ops.creation import allocate, fill_boxes, tiling_like
from ..composing import composed, positions_along
from ..declaring import creator, implements
from ..manipulation.diagonal import diagonal
from ..searching.conditions import where
from .filled import empty, eye


@composed(np.trace)
def trace(
    a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> DistArray:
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
    result = allocate(tiling, v.dtype, v.device, zeroed=True)
    fill_diagonal(result[max(-k, 0) :, max(k, 0) :], v)
    return result


@composed(np.diagflat)
def diagflat(v: Any, k: int = 0) -> DistArray:
    """`diag` of the flattened array. Collective."""
    return diag(v.ravel(), k)


@implements(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    """Write `val`, repeated as needed, on the main diagonal. Collective."""
    if a.ndim < 2:
        raise ValueError("array must be at least 2-d")
    if a.ndim > 2 and len(set(a.shape)) > 1:
        raise ValueError("All dimensions of input must be of equal length")
    array = as_view(a, val)
    step = sum(int(np.prod(a.shape[axis + 1 :])) for axis in range(a.ndim))
    stop = a.size if wrap or a.ndim > 2 else min(a.size, a.shape[1] ** 2)
    np.put(a, positions_along(array, 0, 0, stop, step), val)


@composed(np.tril)
def tril(m: Any, k: int = 0) -> DistArray:
    """A copy with zeros above diagonal `k`. No communication."""
    m, is_lower = _with_mask(m, operator.index(k), np.tril)
    return where(is_lower, m, np.zeros((), m.dtype), layout=is_lower.layout)


@composed(np.triu)
def triu(m: Any, k: int = 0) -> DistArray:
    """A copy with zeros below diagonal `k`. No communication."""
    m, is_lower = _with_mask(m, operator.index(k) - 1, np.triu)
    return where(is_lower, np.zeros((), m.dtype), m, layout=is_lower.layout)


def _with_mask(m: Any, k: int, namesake: Any) -> tuple[DistArray, DistArray]:
    """`m` with at least two axes, and `tri` in the layout of the result."""
    if m.ndim < 2:
        namesake(np.empty((0,) * m.ndim))  # for NumPy's error
        m = np.broadcast_to(m, m.shape * 2)
    tiling = fresh_tiling(m.mesh, m.shape) if has_boxes(m.layout) else tiling_like(m, m.shape)
    return m, _fill_lower(allocate(tiling, np.dtype(bool), m.device), k)


def _fill_lower(array: DistArray, k: int) -> DistArray:
    def write(device: Device, block: Block, region: Region) -> None:
        (top, _), (left, _), (rows, columns) = *region[-2:], block.shape[-2:]
        offset = min(max(top + k - left, -rows), columns)  # so that 32 bits hold it
        last = device.xp.arange(offset, offset + rows).astype(np.int32)
        device.copy(block, last[:, None] >= device.xp.arange(columns).astype(np.int32))

    return fill_boxes(array, write)


@creator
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
    result = empty((N, N if M is None else M), dtype, layout=layout, device=device)
    return _fill_lower(result, operator.index(k))


@creator
def identity(
    n: int, dtype: DTypeLike = float, *, layout: Layout | None = None, device: str | None = None
) -> DistArray:
    """A square matrix with ones on its diagonal. No communication."""
    return eye(n, dtype=dtype, layout=layout, device=device)
