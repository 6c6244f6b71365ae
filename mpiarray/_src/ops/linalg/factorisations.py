"""The factorisations of a matrix, or of each in a stack."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from ...algorithms.dense.cholesky import lower_factor
from ...algorithms.dense.stacks import Output, as_tuple, map_matrices
from ...algorithms.dense.tsqr import Tree
from ...algorithms.slicing import swapped
from ...array.distarray import DistArray
from ...array.share import TiledShare
from ...devices import Block
from ...devices.base import DType
from ...devices.lapack import Lapack
from ...dispatch.arguments import is_true
from ...dispatch.operation import operation
from ...rules.matrices import check_gatherable, takes_tree
from .matrices import Stack, matrix_at, matrix_sample


@operation()
def cholesky(a: DistArray, upper: bool) -> DistArray:
    sample, stack = np.linalg.cholesky(matrix_sample(a)), Stack(a)
    row = -1 if upper else -2  # the transpose of an upper factor is a lower one
    if stack.is_local_work:
        return stack.map(
            lambda lapack, m: lapack.cholesky(m.swapaxes(row, -2)).swapaxes(row, -2), sample
        )[0]
    result = stack.empty(a.shape[-2:], sample.dtype)
    source, target = (swapped(share, row, -2) for share in (stack.share, result))
    for index in np.ndindex(stack.batch):
        lower_factor(matrix_at(source, index)).write_to(matrix_at(target, index))
    return DistArray(result)


@operation()
def eigh(a: DistArray, triangle: str, with_vectors: bool) -> list[DistArray]:
    """The eigenvalues of a Hermitian matrix, and perhaps its eigenvectors."""
    samples = np.linalg.eigh(matrix_sample(a), triangle)  # type: ignore[call-overload]
    stack = Stack(a)
    check_gatherable("eigh" if with_vectors else "eigvalsh", stack.tiling)
    return stack.map(
        lambda lapack, m: lapack.eigh(m, triangle.upper(), with_vectors),
        samples[: 1 + with_vectors],
    )


@operation()
def eig(a: DistArray, dtype: DType, with_vectors: bool) -> list[DistArray]:
    """The eigenvalues of a square matrix, and perhaps its eigenvectors, in a complex `dtype`."""
    stack, vectors = Stack(a), np.empty(matrix_sample(a).shape, dtype)
    check_gatherable("eig" if with_vectors else "eigvals", stack.tiling)
    samples = (vectors.diagonal(0, -2, -1), vectors)[: 1 + with_vectors]
    return stack.map(lambda lapack, m: lapack.eig(m, with_vectors), samples)


@operation()
def qr(a: DistArray, mode: str) -> list[DistArray]:
    """NumPy's results in the mode "reduced", "complete", "r" or "raw"."""
    samples = as_tuple(np.linalg.qr(matrix_sample(a), mode))  # type: ignore[call-overload]
    stack, (rows, columns) = Stack(a), a.shape[-2:]
    if mode == "raw" or (mode == "complete" and rows > columns):
        check_gatherable(f"qr in mode {mode!r}", stack.tiling)
    elif takes_tree("qr", stack.tiling):
        return (_tall_qr if rows > columns else _wide_qr)(stack, samples[0].dtype, mode != "r")
    return stack.map(lambda lapack, m: lapack.qr(m, mode), samples, can_fail=False)


def _tall_qr(stack: Stack, dtype: DType, with_q: bool) -> list[DistArray]:
    tree = Tree(stack.share, with_q)
    r = stack.place(tree.r, dtype)
    return [stack.place(tree.q(), dtype), r] if with_q else [r]


def _wide_qr(stack: Stack, dtype: DType, with_q: bool) -> list[DistArray]:
    """The leading square alone decides Q."""
    a, side = stack.array, stack.array.shape[-2]
    q, triangle = (stack.place(factor._share) for factor in qr(a[..., :side], "reduced"))
    r = stack.place((q.conj().mT @ a)._share, dtype)
    r[..., :side] = triangle
    return [q, r] if with_q else [r]


@operation()
def svd(a: DistArray, full_matrices: bool, compute_uv: bool, hermitian: bool) -> list[DistArray]:
    """U, S and Vh, or S alone. `hermitian` needs `compute_uv`."""
    samples = np.linalg.svd(matrix_sample(a), full_matrices, True, hermitian)
    stack = Stack(a)
    if not compute_uv:
        return [_singular_values(stack, samples.S)]
    if full_matrices and a.shape[-2] != a.shape[-1]:
        check_gatherable("svd with full_matrices=True", stack.tiling)
    elif takes_tree("svd", stack.tiling):
        return _tree_svd(stack, samples.U.dtype, samples.S.dtype)
    kernel = Lapack.hermitian_svd if hermitian else lambda lapack, m: lapack.svd(m, full_matrices)
    return stack.map(kernel, samples)


def _as_tall(share: TiledShare) -> TiledShare:
    rows, columns = share.tiling.shape[-2:]
    return swapped(share, -2, -1) if rows < columns else share


def _tree_svd(stack: Stack, dtype: DType, real: DType) -> list[DistArray]:
    rows, columns = stack.tiling.shape[-2:]
    is_wide, square = rows < columns, (min(rows, columns),) * 2

    def kernel(lapack: Lapack, r: Block) -> tuple[Block, Block, Block]:
        """The square that multiplies Q comes first. LAPACK, too, takes a wide matrix's L."""
        u, s, vh = lapack.svd(r.swapaxes(-1, -2) if is_wide else r)
        return (vh.swapaxes(-1, -2), s, u) if is_wide else (u, s, vh)

    tree = Tree(_as_tall(stack.share), keeps_q=True)
    outputs = [Output(square, tree.r.dtype), Output(square[:1], real), Output(square, dtype)]
    inner, s, short = map_matrices(kernel, tree.root, [tree.r], outputs)
    long = tree.q(inner)
    u, vh = (short, swapped(long, -2, -1).copied(dtype)) if is_wide else (long, short)
    return [stack.place(u, dtype), stack.place(s), stack.place(vh)]


def _singular_values(stack: Stack, sample: Block) -> DistArray:
    def kernel(lapack: Lapack, matrices: Block) -> Block:
        return lapack.svd(matrices, compute_uv=False)

    if not takes_tree("svd", stack.tiling):
        return stack.map(kernel, sample)[0]
    a, tree = stack.array, Tree(_as_tall(stack.share), keeps_q=False)
    try:
        outputs = [Output((min(a.shape[-2:]),), sample.dtype)]
        return stack.place(map_matrices(kernel, tree.root, [tree.r], outputs)[0])
    except LinAlgError:
        # NumPy raises for a NaN, but answers NaN to an infinity, which the tree has made a NaN.
        if is_true(np.isnan(a).any()) or not is_true(np.isinf(a).any()):
            raise
    is_finite: Any = np.isfinite(a).all((-2, -1))
    finite: Any = np.where(is_finite[..., None, None], a, 0)
    values: Any = np.where(is_finite[..., None], _singular_values(Stack(finite), sample), np.nan)
    return stack.place(values._share)
