"""The factorisations of a matrix, or of each in a stack."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from ...algorithms.dense import scalapack
from ...algorithms.dense.cholesky import lower_factor
from ...algorithms.dense.stacks import Output, map_matrices
from ...algorithms.dense.tsqr import QRTree
from ...algorithms.slicing import swapped
from ...array.distarray import DistArray
from ...array.share import TiledShare
from ...devices.base import DType
from ...devices.fourier import complex_dtype
from ...dispatch.arguments import is_true
from ...dispatch.operation import operation
from ...rules.matrices import fits_single_ranks, is_too_large, too_large, uses_tree
from . import scalapack as large
from .matrices import Stack, matrix_at, outputs_of


@operation()
def cholesky(a: DistArray, upper: bool) -> DistArray:
    outputs, stack = outputs_of("cholesky", a.shape, a.dtype), Stack(a)
    if fits_single_ranks(stack.batch, stack.tiling):
        return stack.map("cholesky", outputs, upper=upper)[0]
    result, is_cyclic = stack.empty(*outputs[0]), large.is_better(stack)
    # The transpose of an upper factor is a lower one.
    source, target = (swapped(s, -2, -1) if upper else s for s in (stack.share, result))
    for index in np.ndindex(stack.batch):
        if is_cyclic:
            scalapack.cholesky(matrix_at(source, index), matrix_at(target, index))
        else:
            lower_factor(matrix_at(source, index)).write_to(matrix_at(target, index))
    return DistArray(result)


@operation()
def eigen(a: DistArray, name: str, **options: str) -> list[DistArray]:
    """The results of NumPy's "eigh" or "eigvalsh"; or of "eig" or "eigvals", always complex."""
    outputs, stack = outputs_of(name, a.shape, a.dtype, **options), Stack(a)
    if name in ("eig", "eigvals"):
        if is_too_large(stack.tiling):
            raise too_large(name, stack.tiling)
        outputs = tuple(Output(shape, complex_dtype(dtype)) for shape, dtype in outputs)
    elif large.is_needed(name, stack):
        large.check_input(name, stack, outputs, **options)
        return large.results_of(scalapack.eigh, stack, outputs, **options)
    return stack.map(name, outputs, **options)


@operation()
def qr(a: DistArray, mode: str) -> list[DistArray]:
    """NumPy's results in the mode "reduced", "complete", "r" or "raw"."""
    outputs, stack = outputs_of("qr", a.shape, a.dtype, mode=mode), Stack(a)
    is_tall = a.shape[-2] > a.shape[-1]
    is_reduced = not (mode == "raw" or (mode == "complete" and is_tall))
    if large.is_needed("qr" if is_reduced else f"qr in mode {mode!r}", stack, is_reduced):
        large.check_input("qr", stack, outputs)
        return large.results_of(scalapack.qr, stack, outputs, mode=mode)
    if is_reduced and uses_tree(stack.tiling):
        return (_tall_qr if is_tall else _wide_qr)(stack, outputs[0].dtype, mode != "r")
    return stack.map("qr", outputs, mode=mode)


def _tall_qr(stack: Stack, dtype: DType, with_q: bool) -> list[DistArray]:
    tree = QRTree(stack.share, with_q)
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
    options = {"full_matrices": full_matrices, "hermitian": hermitian}
    outputs, stack = outputs_of("svd", a.shape, a.dtype, **options), Stack(a)
    is_reduced = not (compute_uv and full_matrices and a.shape[-2] != a.shape[-1])
    if large.is_needed("svd" if is_reduced else "svd with full_matrices=True", stack, is_reduced):
        stack = Stack(_from_lower_triangle(stack.array)) if hermitian else stack
        large.check_input("svd", stack, outputs := outputs if compute_uv else outputs[1:2])
        return large.results_of(scalapack.svd, stack, outputs) if is_reduced else _full_svd(stack)
    if not compute_uv:
        return [_singular_values(stack, outputs[1])]
    if is_reduced and uses_tree(stack.tiling):
        return _tree_svd(stack, outputs[0].dtype, outputs[1])
    return stack.map("svd", outputs, **options)


def _from_lower_triangle(a: Any) -> Any:
    below = np.tril(a, -1)
    return below + below.conj().mT + (np.tril(a) - below).real


def _full_svd(stack: Stack) -> list[DistArray]:
    """ScaLAPACK has only the reduced one. QR completes its singular vectors to a basis."""

    def completed(vectors: Any) -> Any:
        basis = qr(vectors, "complete")[0]
        basis[..., : vectors.shape[-1]] = vectors
        return basis

    u, s, vh = svd(stack.array, False, True, False)
    if u.shape[-2] > u.shape[-1]:
        return [stack.place(completed(u)._share), s, vh]
    return [u, s, stack.place(completed(vh.mT).mT.copy()._share)]


def _as_tall(share: TiledShare) -> TiledShare:
    rows, columns = share.tiling.shape[-2:]
    return swapped(share, -2, -1) if rows < columns else share


def _tree_svd(stack: Stack, dtype: DType, values: Output) -> list[DistArray]:
    """Decompose R, or for a wide matrix its transpose as LAPACK does, and multiply by Q."""
    tall = _as_tall(stack.share)
    tree, is_wide = QRTree(tall, keeps_q=True), tall is not stack.share
    triangle = swapped(tree.r, -2, -1) if is_wide else tree.r
    square = Output(values.shape * 2, triangle.dtype)
    u, s, vh = map_matrices("svd", tree.root, [triangle], [square, values, square])
    if is_wide:
        vh = swapped(tree.q(swapped(vh, -2, -1)), -2, -1).copied(dtype)
    else:
        u = tree.q(u)
    return [stack.place(u, dtype), stack.place(s), stack.place(vh, dtype)]


def _singular_values(stack: Stack, output: Output) -> DistArray:
    if not uses_tree(stack.tiling):
        return stack.map("svd", [output], compute_uv=False)[0]
    a, tree = stack.array, QRTree(_as_tall(stack.share), keeps_q=False)
    try:
        return stack.place(map_matrices("svd", tree.root, [tree.r], [output], compute_uv=False)[0])
    except LinAlgError:
        # NumPy raises for a NaN, but answers NaN to an infinity, which the tree has made a NaN.
        if is_true(np.isnan(a).any()) or not is_true(np.isinf(a).any()):
            raise
    is_finite: Any = np.isfinite(a).all((-2, -1))
    finite: Any = np.where(is_finite[..., None, None], a, 0)
    values: Any = np.where(is_finite[..., None], _singular_values(Stack(finite), output), np.nan)
    return stack.place(values._share)
