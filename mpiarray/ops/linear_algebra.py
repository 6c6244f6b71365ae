"""Inner products and norms."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..core.array import DistArray
from ..core.redistribute import aligned
from ..core.reshape import flattened
from ..core.share import Share
from ..core.transfer import transferred
from ..devices import Block, Device
from ..devices.base import DType
from ..layout.layout import Layout
from ..layout.split import Split
from ..layout.tiling import evenly_split
from ..rules.elementwise import elementwise_rule
from ..rules.reduction import terms_tiling
from .dispatch import implements, plain
from .operands import Home, combined, signature_of
from .regularising import ignores_order
from .results import deliver

MAX_TRIANGLE = 2048
"""The longest short side of a sharded matrix whose singular values are computed."""

_FAN_IN = 4


@implements(np.vdot)
@ignores_order("a", "b")
def vdot(a: Any, b: Any, /, *, layout: Layout | None = None) -> Any:
    """The inner product of the flattened arrays, `a` conjugated. Collective."""
    home = Home.of((a, b), layout)
    shares, device = [home.share(a), home.share(b)], home.device
    dtype = np.vdot(*(np.zeros(0, share.dtype) for share in shares)).dtype
    if shares[0].tiling.size != shares[1].tiling.size:
        raise ValueError(f"vdot needs equal sizes, not {[share.tiling.size for share in shares]}")
    if shares[0].tiling.shape != shares[1].tiling.shape:
        shares = [flattened(combined(share)) for share in shares]
    tiling = elementwise_rule(signature_of(shares)).result
    first, second = (aligned(share, tiling).on(device).block for share in shares)
    terms = terms_tiling(tiling, tuple(range(tiling.ndim)), False, "sum")
    total = device.zeros(terms.local_shape, np.dtype(np.float32) if dtype == np.float16 else dtype)
    # BLAS rounds by its thread count, which replicas need not share.
    by_blas = not tiling.replica_axes and total.dtype == dtype
    is_dense = by_blas and first.flags.c_contiguous and second.flags.c_contiguous
    for key in [...] if is_dense else device.chunks(first.shape):  # vdot copies what is not dense
        term = _dot(device, first[key], second[key], total.dtype, by_blas)
        device.apply(np.add, (total, term), (total,), {})
    return deliver(Share(total, terms, device), dtype, None, layout)


def _dot(device: Device, first: Block, second: Block, dtype: DType, by_blas: bool) -> Block:
    if by_blas:
        return device.xp.vdot(first, second)
    first = first.conj() if first.dtype.kind == "c" else first
    products = device.empty(first.shape, dtype)
    device.apply(np.multiply, (first, second), (products,), {"dtype": dtype})
    return device.reduce(np.add, products, tuple(range(first.ndim)), dtype, {})


@implements(np.linalg.norm)
@ignores_order("x")
def norm(
    x: Any,
    ord: Any = None,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
    *,
    layout: Layout | None = None,
) -> Any:
    """A vector or matrix norm. Collective; only the ranks' partial results move.

    The matrix norms 2, -2 and "nuc" pass triangular factors up a tree. If the matrix is sharded,
    its shorter side may be at most 2,048.
    """
    x = Home.of((x,), layout).array(x)
    dtype = np.linalg.norm(np.ones((1,) * x.ndim, x.dtype), ord, axis).dtype
    x = x if x.dtype.kind in "fc" else x.astype(float)
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    euclidean = ord in (None, "fro", "f") or (ord == 2 and len(axes) == 1)
    if euclidean and len(axes) == x.ndim and x.dtype != np.float16:
        parts = (x.real, x.imag) if x.dtype.kind == "c" else (x,)  # inf * 0 would make a NaN
        result = np.sqrt(sum(vdot(part, part) for part in parts))[(None,) * x.ndim]
    elif euclidean:
        result = np.sqrt((x.conj() * x).real.sum(axes, keepdims=True))
    else:
        result = _vector_norm(x, ord, axes) if len(axes) == 1 else _matrix_norm(x, ord, *axes)
    if not keepdims:
        result = result.sum(axes)  # of one element each
    return deliver(result.copy()._share, dtype, None, layout)


def _vector_norm(x: DistArray, order: float, axes: tuple[int, ...]) -> Any:
    if order == 0:
        return (x != 0).sum(axes, x.real.dtype, keepdims=True)
    magnitudes = abs(x)
    if order == np.inf:
        return magnitudes.max(axes, keepdims=True, initial=0)
    if order == -np.inf:
        return magnitudes.min(axes, keepdims=True)
    magnitudes **= order
    total = magnitudes.sum(axes, keepdims=True)
    return total ** np.reciprocal(order, dtype=total.dtype)


def _matrix_norm(x: DistArray, order: Any, rows: int, columns: int) -> Any:
    if order in (2, -2, "nuc"):
        values = _singular_values(x, rows, columns)
    else:
        values = abs(x).sum(rows if abs(order) == 1 else columns, keepdims=True)
    if order == "nuc":
        return values.sum((rows, columns), keepdims=True)
    if order > 0:
        return values.max((rows, columns), keepdims=True, initial=0)
    return values.min((rows, columns), keepdims=True)


def _singular_values(x: Any, rows: int, columns: int) -> Any:
    """LAPACK would fail on non-finite values, and on only the rank that meets them."""
    finite = np.isfinite(x)
    if not isinstance(is_finite := plain(finite.all()), np.bool_) or is_finite:
        return DistArray(_finite_singular_values(x._share, rows, columns)).real
    if np.isnan(x).any():
        raise np.linalg.LinAlgError("SVD did not converge")
    values = _singular_values(np.positive(x, out=np.zeros_like(x), where=finite), rows, columns)
    return np.add(values, np.nan, out=values, where=~finite.all((rows, columns), keepdims=True))


def _finite_singular_values(share: Share, rows: int, columns: int) -> Share:
    """The singular values along the longer of the two axes; the other has length 1."""
    shape, xp = share.tiling.shape, share.device.xp
    rows, columns = (rows, columns) if shape[rows] >= shape[columns] else (columns, rows)
    mesh_axes = share.tiling.mesh_axes_of((rows, columns))
    if mesh_axes and shape[columns] > MAX_TRIANGLE:
        raise ValueError(
            f"this norm of a sharded matrix needs a triangle of side {shape[columns]} on one "
            f"rank; the limit is {MAX_TRIANGLE}"
        )
    splits = list(share.tiling.splits)
    splits[rows] = evenly_split(share.tiling.grid, shape[rows], mesh_axes)
    splits[columns] = Split.whole(shape[columns])
    share = transferred(share, share.tiling.with_splits(splits))
    while len(share.tiling.splits[rows].occupied) > 1:
        share = _per_matrix(share, rows, columns, shape[columns], lambda m: xp.linalg.qr(m, "r"))
        share = transferred(
            share, share.tiling.with_split(rows, _merged(share.tiling.splits[rows]))
        )
    return _per_matrix(
        share, rows, columns, 1, lambda m: xp.linalg.svd(m, compute_uv=False)[..., None]
    )


def _per_matrix(share: Share, rows: int, columns: int, width: int, function: Any) -> Share:
    """Replace each rank's m x n matrices by ones of min(m, n) x `width`."""
    split, side, xp = share.tiling.splits[rows], share.tiling.shape[columns], share.device.xp
    tiling = share.tiling.with_split(rows, split.resized(min(n, side) for n in split.sizes))
    result = Share.empty(tiling.with_split(columns, Split.whole(width)), share.dtype, share.device)

    def matrices(block: Block) -> Block:
        return xp.moveaxis(block, (rows, columns), (-2, -1))

    if share.block.size:
        share.device.copy(matrices(result.block), function(matrices(share.block)))
    return result


def _merged(split: Split) -> Split:
    """Each few occupied blocks joined at the first of them."""
    sizes = [0] * len(split.sizes)
    for index, position in enumerate(split.occupied):
        sizes[split.occupied[index - index % _FAN_IN]] += split.sizes[position]
    return split.resized(sizes)
