"""The QR and singular value decompositions."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from ...algorithms.dense.stacks import (
    Output,
    adjoint,
    as_tuple,
    each_matrix,
    locally,
    operand,
    placed,
    sample,
)
from ...algorithms.dense.tsqr import Tree
from ...array.distarray import DistArray
from ...devices import Block
from ...devices.base import DType
from ...devices.lapack import Lapack
from ...dispatch.arguments import unwrap_scalars
from ...layout.layout import Layout
from ...ops.arrays import move_result
from ...rules.matrices import check_gatherable, takes_tree
from ..declaring import implements

_QRResult: Any = type(np.linalg.qr([[1]]))
_SVDResult: Any = type(np.linalg.svd([[1]]))
_DEPRECATED_MODES = {"f": "reduced", "full": "reduced", "e": "economic"}


@implements(np.linalg.qr)
def qr(a: Any, mode: str = "reduced") -> Any:
    """The factors Q and R, with LAPACK's signs.

    Collective. Of a tall or wide sharded matrix in the modes "reduced" and "r", only squares of
    its shorter side move. Any other sharded matrix is gathered, if no side exceeds 2,048.
    """
    a = operand(a)
    dtype = as_tuple(np.linalg.qr(sample(a), mode))[0].dtype  # type: ignore[call-overload]
    mode, (rows, columns) = _DEPRECATED_MODES.get(mode, mode), a.shape[-2:]
    if mode == "economic":
        return qr(a, "raw")[0].mT
    if mode == "raw" or (mode == "complete" and rows > columns):
        check_gatherable(f"qr in mode {mode!r}", a._share.tiling)
    elif takes_tree("qr", a._share.tiling):
        return (_tall_qr if rows > columns else _wide_qr)(a, dtype, mode != "r")
    side = rows if mode == "complete" else min(rows, columns)
    others = {"r": [(side, columns)], "raw": [(columns, rows), (side,)]}
    outputs = [Output(core, dtype) for core in others.get(mode, [(rows, side), (side, columns)])]
    factors = each_matrix(lambda lapack, m: lapack.qr(m, mode), a, outputs, can_fail=False)
    return factors[0] if mode == "r" else tuple(factors) if mode == "raw" else _QRResult(*factors)


def _tall_qr(a: DistArray, dtype: DType, with_q: bool) -> Any:
    tree = Tree(a, with_q)
    r = placed(tree.r, a, dtype)
    return _QRResult(placed(tree.q(), a, dtype), r) if with_q else r


def _wide_qr(a: DistArray, dtype: DType, with_q: bool) -> Any:
    """The leading square alone decides Q."""
    side = a.shape[-2]
    q, triangle = (placed(factor._share, a) for factor in qr(a[..., :side]))
    r = placed((adjoint(q) @ a)._share, a, dtype)
    r[..., :side] = triangle
    return _QRResult(q, r) if with_q else r


@implements(np.linalg.svd)
def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """The factors U, S and Vh, or S alone.

    Collective. Without `full_matrices`, a tall or wide sharded matrix moves what `qr` does. Any
    other sharded matrix is gathered, if no side exceeds 2,048.
    """
    a = operand(a)
    u, s, _ = np.linalg.svd(sample(a), hermitian=hermitian)
    tiling, (rows, columns), side = a._share.tiling, a.shape[-2:], min(a.shape[-2:])
    if hermitian and not compute_uv:
        return svd(a, hermitian=True).S
    if not compute_uv:
        return _singular_values(a, s.dtype)
    if full_matrices and rows != columns:
        check_gatherable("svd with full_matrices=True", tiling)
    elif takes_tree("svd", tiling):
        return _tree_svd(a, u.dtype, s.dtype)
    left, right = (rows, columns) if full_matrices else (side, side)
    cores, dtypes = [(rows, left), (side,), (right, columns)], [u.dtype, s.dtype, u.dtype]
    kernel = Lapack.hermitian_svd if hermitian else lambda lapack, m: lapack.svd(m, full_matrices)
    return _SVDResult(*each_matrix(kernel, a, list(map(Output, cores, dtypes))))


@implements(np.linalg.svdvals)
def svdvals(x: Any, /, *, layout: Layout | None = None) -> Any:
    """The singular values. Collective; see `svd`."""
    return move_result(svd(operand(x, layout), compute_uv=False), None, layout)


def _tree_svd(a: DistArray, dtype: DType, real: DType) -> Any:
    is_wide, side = a.shape[-2] < a.shape[-1], min(a.shape[-2:])

    def kernel(lapack: Lapack, r: Block) -> tuple[Block, Block, Block]:
        """The square that multiplies Q comes first. LAPACK, too, takes a wide matrix's L."""
        u, s, vh = lapack.svd(r.swapaxes(-1, -2) if is_wide else r)
        return (vh.swapaxes(-1, -2), s, u) if is_wide else (u, s, vh)

    tree = Tree(a.mT if is_wide else a, keeps_q=True)
    outputs = [
        Output((side, side), tree.r.dtype),
        Output((side,), real),
        Output((side, side), dtype),
    ]
    inner, s, short = locally(kernel, tree.root, [tree.r], outputs)
    long = DistArray(tree.q(inner))
    u, vh = (short, long.mT.copy()._share) if is_wide else (long._share, short)
    return _SVDResult(placed(u, a, dtype), placed(s, a), placed(vh, a, dtype))


def _singular_values(a: Any, dtype: DType) -> DistArray:
    def kernel(lapack: Lapack, matrices: Block) -> Block:
        return lapack.svd(matrices, compute_uv=False)

    outputs = [Output((min(a.shape[-2:]),), dtype)]
    if not takes_tree("svd", a._share.tiling):
        return each_matrix(kernel, a, outputs)[0]
    tree = Tree(a.mT if a.shape[-2] < a.shape[-1] else a, keeps_q=False)
    try:
        return placed(locally(kernel, tree.root, [tree.r], outputs)[0], a)
    except LinAlgError:
        # NumPy raises for a NaN, but answers NaN to an infinity, which the tree has made a NaN.
        if np.isnan(a).any() or not unwrap_scalars(np.isinf(a).any()):
            raise
    is_finite = np.isfinite(a).all((-2, -1))
    values = _singular_values(np.where(is_finite[..., None, None], a, 0), dtype)
    return placed(np.where(is_finite[..., None], values, np.nan)._share, a)  # type: ignore[attr-defined]
