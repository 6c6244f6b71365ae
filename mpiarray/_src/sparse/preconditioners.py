"""Approximate inverses, for the solvers' `M`."""

from typing import Any

import numpy as np
import scipy.sparse.linalg
from numpy.linalg import LinAlgError

from ..algorithms.sparse.rows import row_numbers, with_columns
from ..comm.mesh import channel_along
from ..layout.region import as_integers
from ..numpy.declaring import entry_point
from ..ops.sparse import map_rows
from .array import csr_array
from .operators import LinearOperator, Product, square


def jacobi(A: Any) -> LinearOperator:
    """The preconditioner that divides by the diagonal of a sparse or dense matrix. Collective."""
    A = square(csr_array(A) if scipy.sparse.issparse(A) else A)
    if not (diagonal := A.diagonal()).all():
        raise LinAlgError("the Jacobi preconditioner needs a diagonal without zeros")
    inverse = 1 / diagonal
    return LinearOperator(
        A.shape, inverse.__mul__, lambda x: inverse.conj() * x, None, inverse.dtype
    )


def block_jacobi(A: Any, block_size: int | None = None) -> LinearOperator:
    """The preconditioner that solves with the square blocks on a sparse matrix's diagonal.

    A rank's rows are one block, or are cut into blocks of `block_size` rows. Collective: each rank
    factorises its blocks with SciPy's `splu`, on the host. Using it sends nothing.
    """
    A = square(A if isinstance(A, csr_array) else csr_array(A))
    if block_size is not None and as_integers(block_size)[0] < 1:
        raise ValueError(f"block_size must be positive, not {block_size}")
    dtype = np.result_type(A.dtype, np.float32)
    factors: list[Any] = []

    def factorise() -> None:
        block = A.local[:, A.local_rows.start : A.local_rows.stop].astype(dtype)
        if block_size:
            block.data[row_numbers(block) // block_size != block.indices // block_size] = 0
            block.eliminate_zeros()
        try:
            factors.append(
                scipy.sparse.linalg.splu(with_columns(block, block.indices, block.shape[1]).tocsc())
                if block.shape[0]
                else None
            )
        except RuntimeError as error:
            raise LinAlgError(f"a block on the diagonal is singular: {error}") from None

    def solver(kind: str) -> Product:
        def solve(x: Any) -> Any:
            if x.dtype.kind == "c" and dtype.kind != "c":
                return solve(x.real) + 1j * solve(x.imag)
            return factors[0].solve(x.astype(dtype), kind)

        return lambda x: _map_rows(A._share, x, solve)

    channel_along(A.mesh).poll(factorise)
    return LinearOperator(A.shape, solver("N"), solver("H"), None, dtype)


_map_rows = entry_point(map_rows, "block_jacobi")
