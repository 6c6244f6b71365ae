"""Diagonals and triangles."""

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...devices import Block, Device
from ...dispatch.arguments import without_boxes
from ...dispatch.placing import fresh_tiling
from ...layout.layout import Layout
from ...layout.region import Region, as_shape
from ...ops.arrays import as_view
from ...ops.creation import allocate, check_out, fill_boxes
from ..composing import composed, positions_along
from ..declaring import creator, implements
from ..manipulation.diagonal import diagonal
from .filled import empty, zeros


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
    step = sum(math.prod(a.shape[axis + 1 :]) for axis in range(a.ndim))
    stop = a.size if wrap or a.ndim > 2 else min(a.size, a.shape[1] ** 2)
    np.put(a, positions_along(array, 0, 0, stop, step), val)


@composed(np.tril)
def tril(m: Any, k: int = 0) -> DistArray:
    """A copy with zeros above diagonal `k`. No communication."""
    return _triangle(m, operator.index(k), keeps_lower=True)


@composed(np.triu)
def triu(m: Any, k: int = 0) -> DistArray:
    """A copy with zeros below diagonal `k`. No communication."""
    return _triangle(m, operator.index(k) - 1, keeps_lower=False)


def _triangle(m: Any, k: int, keeps_lower: bool) -> DistArray:
    def write(device: Device, block: Block, region: Region) -> None:
        is_lower, zero = _lower_mask(device, region, k), device.xp.zeros((), block.dtype)
        device.xp.copyto(block, zero, where=~is_lower if keeps_lower else is_lower)

    if m.ndim < 2:
        np.tril(np.empty((0,) * m.ndim))  # for NumPy's error
        m = np.broadcast_to(m, m.shape * 2)
    moved = without_boxes(m)
    return fill_boxes(m.copy() if moved is m else moved, write)


def _lower_mask(device: Device, region: Region, k: int) -> Block:
    """Which elements of a region's last two axes are at or below diagonal `k`."""
    (top, bottom), (left, right) = region[-2:]
    rows, columns = bottom - top, right - left
    offset = min(max(top + k - left, -rows), columns)  # so that 32 bits hold it
    last_columns = device.xp.arange(offset, offset + rows).astype(np.int32)
    return last_columns[:, None] >= device.xp.arange(columns).astype(np.int32)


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
    k = operator.index(k)

    def write(device: Device, block: Block, region: Region) -> None:
        device.copy(block, _lower_mask(device, region, k))

    return fill_boxes(result, write)


@creator
def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike = float,
    order: str = "C",
    *,
    layout: Layout | None = None,
    device: str | None = None,
    out: DistArray | None = None,
) -> DistArray:
    """A matrix with ones on diagonal `k`, in `out` and its dtype if given. No communication."""
    k, shape = operator.index(k), as_shape((N, N if M is None else M))
    if out is None:
        out = zeros(shape, dtype, order, layout=layout, device=device)
    elif not isinstance(out, DistArray) or device not in (None, out.device):
        raise TypeError(f"out must be a DistArray on the device asked for, not {out!r}")
    else:
        check_out(out, shape, layout)
        out[...] = np.zeros((), out.dtype)

    def write(device: Device, block: Block, region: Region) -> None:
        (top, _), (left, _) = region
        offset = top + k - left
        device.xp.fill_diagonal(block[max(-offset, 0) :, max(offset, 0) :], 1)

    return fill_boxes(out, write, in_chunks=False)


@creator
def identity(
    n: int, dtype: DTypeLike = float, *, layout: Layout | None = None, device: str | None = None
) -> DistArray:
    """A square matrix with ones on its diagonal. No communication."""
    return eye(n, dtype=dtype, layout=layout, device=device)
