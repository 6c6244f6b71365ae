"""Eigenvalues and eigenvectors. Each matrix goes to one rank."""

from typing import Any

import numpy as np

from ...algorithms.dense.stacks import Output, each_matrix, operand, sample
from ...array.distarray import DistArray
from ...layout.layout import Layout
from ...ops.arrays import move_result
from ...rules.matrices import check_gatherable
from ..declaring import implements

_EigResult: Any = type(np.linalg.eig([[1]]))
_EighResult: Any = type(np.linalg.eigh([[1]]))


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: str = "L") -> Any:
    """The ascending eigenvalues and the eigenvectors of a Hermitian matrix.

    Collective. A sharded matrix is gathered, if its side is at most 2,048.
    """
    return _EighResult(*_hermitian("eigh", operand(a), UPLO, with_vectors=True))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L", *, layout: Layout | None = None) -> Any:
    """The ascending eigenvalues of a Hermitian matrix. Collective; see `eigh`."""
    (values,) = _hermitian("eigvalsh", operand(a, layout), UPLO, with_vectors=False)
    return move_result(values, None, layout)


@implements(np.linalg.eig)
def eig(a: Any) -> Any:
    """The eigenvalues and right eigenvectors, which are real if `a` and all eigenvalues are.

    Collective. A sharded matrix is gathered, if its side is at most 2,048.
    """
    return _EigResult(*_general("eig", operand(a), with_vectors=True))


@implements(np.linalg.eigvals)
def eigvals(a: Any, *, layout: Layout | None = None) -> Any:
    """The eigenvalues. Collective; see `eig`."""
    (values,) = _general("eigvals", operand(a, layout), with_vectors=False)
    return move_result(values, None, layout)


def _hermitian(name: str, a: DistArray, triangle: Any, with_vectors: bool) -> list[DistArray]:
    values, vectors = np.linalg.eigh(sample(a), triangle)
    check_gatherable(name, a._share.tiling)
    outputs = [Output(a.shape[-1:], values.dtype), Output(a.shape[-2:], vectors.dtype)]
    return each_matrix(
        lambda lapack, m: lapack.eigh(m, triangle.upper(), with_vectors),
        a,
        outputs[: 1 + with_vectors],
    )


def _general(name: str, a: DistArray, with_vectors: bool) -> list[DistArray]:
    plainest = np.linalg.eigvals(sample(a)).dtype
    check_gatherable(name, a._share.tiling)
    dtype = np.promote_types(plainest, np.complex64)
    outputs = [Output(a.shape[-1:], dtype), Output(a.shape[-2:], dtype)][: 1 + with_vectors]
    results = each_matrix(lambda lapack, m: lapack.eig(m, with_vectors), a, outputs)
    if dtype == plainest or results[0].imag.any():
        return results
    return [result.real.copy() for result in results]
