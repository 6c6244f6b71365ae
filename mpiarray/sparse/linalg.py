"""Iterative solvers for sparse, dense and matrix-free operators, as in `scipy.sparse.linalg`."""

from scipy.sparse.linalg import ArpackNoConvergence

from .._src.sparse.eigen import eigsh, svds
from .._src.sparse.operators import LinearOperator, aslinearoperator
from .._src.sparse.preconditioners import block_jacobi, jacobi
from .._src.sparse.solvers import cg, gmres

__all__ = [
    "ArpackNoConvergence", "LinearOperator", "aslinearoperator", "block_jacobi", "cg", "eigsh",
    "gmres", "jacobi", "svds",
]  # fmt: skip
