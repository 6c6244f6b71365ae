"""Cholesky, QR, the singular value decomposition and eigenproblems."""

from typing import Any, Literal, overload

import numpy as np

from ...array.distarray import DistArray
from ...layout.layout import Layout
from ...ops.arrays import as_view, move_result
from ...ops.linalg import factorisations as ops
from ...ops.linalg.matrices import outputs_of
from ..composing import composed
from ..declaring import implements
from .results import EighResult, EigResult, QRResult, SVDResult


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False, layout: Layout | None = None) -> DistArray:
    """The lower or `upper` triangular factor, from that triangle of `a`.

    Collective. Of a sharded matrix, each panel of the factor is broadcast once.
    """
    return move_result(ops.cholesky(as_view(a, layout=layout), bool(upper)), None, layout)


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
    its shorter side move. Any other sharded matrix is gathered if no side exceeds 2,048, and else
    needs ScaLAPACK.
    """
    if mode in ("f", "full", "e", "economic"):
        np.linalg.qr([[1]], mode)  # for NumPy's warning that these are deprecated
        return qr(a) if mode in ("f", "full") else qr(a, "raw")[0].mT
    factors = ops.qr(as_view(a), str(mode))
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
    other sharded matrix is gathered if no side exceeds 2,048, and else needs ScaLAPACK.
    """
    if hermitian and not compute_uv:
        return svd(a, hermitian=True).S
    factors = ops.svd(as_view(a), bool(full_matrices), compute_uv, bool(hermitian))
    return SVDResult(*factors) if compute_uv else factors[0]


@composed(np.linalg.svdvals)
def svdvals(x: Any, /) -> DistArray:
    """The singular values. Collective; see `svd`."""
    return svd(x, compute_uv=False)


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: str = "L") -> EighResult:
    """The ascending eigenvalues and the eigenvectors of a Hermitian matrix.

    Collective. A sharded matrix is gathered if its side is at most 2,048, and else needs ScaLAPACK.
    """
    return EighResult(*ops.eigen(as_view(a), "eigh", UPLO=UPLO.upper()))


@composed(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L") -> DistArray:
    """The ascending eigenvalues of a Hermitian matrix. Collective; see `eigh`."""
    return ops.eigen(a, "eigvalsh", UPLO=UPLO.upper())[0]


@implements(np.linalg.eig)
def eig(a: Any) -> EigResult:
    """The eigenvalues and right eigenvectors, which are real if `a` and all eigenvalues are.

    Collective. A sharded matrix is gathered, if its side is at most 2,048.
    """
    return EigResult(*_real_if_possible(as_view(a), "eig"))


@composed(np.linalg.eigvals)
def eigvals(a: Any) -> DistArray:
    """The eigenvalues. Collective; see `eig`."""
    return _real_if_possible(a, "eigvals")[0]


def _real_if_possible(a: DistArray, name: str) -> list[DistArray]:
    results = ops.eigen(a, name)
    if outputs_of(name, a.shape, a.dtype)[0].dtype.kind == "c" or results[0].imag.any():
        return results
    return [result.real.copy() for result in results]
