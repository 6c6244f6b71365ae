"""Cholesky, QR, the singular value decomposition and eigenproblems."""

from typing import Any, Literal, overload

import numpy as np

from ...array.distarray import DistArray
from ...layout.layout import Layout
from ...ops.arrays import as_view, move_result
from ...ops.linalg import factorisations as ops
from ...ops.linalg.matrices import matrix_sample
from ..declaring import implements
from .results import EighResult, EigResult, QRResult, SVDResult


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False, layout: Layout | None = None) -> DistArray:
    """The lower or `upper` triangular factor, from that triangle of `a`.

    Collective. Of a sharded matrix, each panel of the factor is broadcast once.
    """
    return move_result(ops.cholesky(as_view(a, layout=layout), upper), None, layout)


@overload
def qr(a: Any, mode: Literal["reduced", "complete"] = "reduced") -> QRResult: ...
@overload
def qr(a: Any, mode: Literal["r"]) -> DistArray: ...
@overload
def qr(a: Any, mode: Literal["raw"]) -> tuple[DistArray, DistArray]: ...
@implements(np.linalg.qr)
def qr(a: Any, mode: Any = "reduced") -> DistArray | tuple[DistArray, ...]:
    """The factors Q and R, with LAPACK's signs.

    Collective. Of a tall or wide sharded matrix in the modes "reduced" and "r", only squares of
    its shorter side move. Any other sharded matrix is gathered, if no side exceeds 2,048.
    """
    if mode in ("f", "full", "e", "economic"):
        np.linalg.qr([[1]], mode)  # for NumPy's warning that these are deprecated
        return qr(a) if mode in ("f", "full") else qr(a, "raw")[0].mT
    factors = ops.qr(as_view(a), mode)
    return factors[0] if mode == "r" else tuple(factors) if mode == "raw" else QRResult(*factors)


@overload
def svd(
    a: Any, full_matrices: bool = True, compute_uv: Literal[True] = True, hermitian: bool = False
) -> SVDResult: ...
@overload
def svd(
    a: Any, full_matrices: bool = True, *, compute_uv: Literal[False], hermitian: bool = False
) -> DistArray: ...
@overload
def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> SVDResult | DistArray: ...
@implements(np.linalg.svd)
def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> SVDResult | DistArray:
    """The factors U, S and Vh, or S alone.

    Collective. Without `full_matrices`, a tall or wide sharded matrix moves what `qr` does. Any
    other sharded matrix is gathered, if no side exceeds 2,048.
    """
    if hermitian and not compute_uv:
        return svd(a, hermitian=True).S
    factors = ops.svd(as_view(a), full_matrices, compute_uv, hermitian)
    return SVDResult(*factors) if compute_uv else factors[0]


@implements(np.linalg.svdvals)
def svdvals(x: Any, /, *, layout: Layout | None = None) -> DistArray:
    """The singular values. Collective; see `svd`."""
    return move_result(svd(as_view(x, layout=layout), compute_uv=False), None, layout)


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: str = "L") -> EighResult:
    """The ascending eigenvalues and the eigenvectors of a Hermitian matrix.

    Collective. A sharded matrix is gathered, if its side is at most 2,048.
    """
    return EighResult(*ops.eigh(as_view(a), UPLO, with_vectors=True))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L", *, layout: Layout | None = None) -> DistArray:
    """The ascending eigenvalues of a Hermitian matrix. Collective; see `eigh`."""
    (values,) = ops.eigh(as_view(a, layout=layout), UPLO, with_vectors=False)
    return move_result(values, None, layout)


@implements(np.linalg.eig)
def eig(a: Any) -> EigResult:
    """The eigenvalues and right eigenvectors, which are real if `a` and all eigenvalues are.

    Collective. A sharded matrix is gathered, if its side is at most 2,048.
    """
    return EigResult(*_real_if_possible(as_view(a), with_vectors=True))


@implements(np.linalg.eigvals)
def eigvals(a: Any, *, layout: Layout | None = None) -> DistArray:
    """The eigenvalues. Collective; see `eig`."""
    (values,) = _real_if_possible(as_view(a, layout=layout), with_vectors=False)
    return move_result(values, None, layout)


def _real_if_possible(a: DistArray, with_vectors: bool) -> list[DistArray]:
    narrowest = np.linalg.eigvals(matrix_sample(a)).dtype
    results = ops.eig(a, np.promote_types(narrowest, np.complex64), with_vectors)
    if narrowest.kind == "c" or results[0].imag.any():
        return results
    return [result.real.copy() for result in results]
