"""Linear algebra, with the names of `numpy.linalg`."""

import typing as _typing

import numpy as _numpy
from numpy.linalg import LinAlgError

from ._src.numpy.linalg import array_api as _array_api
from ._src.numpy.linalg.factorisations import (
    cholesky,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    qr,
    svd,
    svdvals,
)
from ._src.numpy.linalg.norms import matrix_norm, norm, vector_norm
from ._src.numpy.linalg.products.dots import multi_dot
from ._src.numpy.linalg.singular import cond, lstsq, matrix_rank, pinv
from ._src.numpy.linalg.solving import (
    det,
    inv,
    matrix_power,
    slogdet,
    solve,
    tensorinv,
    tensorsolve,
)
from ._src.numpy.namespace import fallback_to as _fallback_to

cross = _array_api.linalg_cross
diagonal = _array_api.linalg_diagonal
matmul = _array_api.linalg_matmul
matrix_transpose = _array_api.linalg_matrix_transpose
outer = _array_api.linalg_outer
tensordot = _array_api.linalg_tensordot
trace = _array_api.linalg_trace
vecdot = _array_api.linalg_vecdot

__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals",
    "eigvalsh", "inv", "lstsq", "matmul", "matrix_norm", "matrix_power", "matrix_rank",
    "matrix_transpose", "multi_dot", "norm", "outer", "pinv", "qr", "slogdet", "solve", "svd",
    "svdvals", "tensordot", "tensorinv", "tensorsolve", "trace", "vecdot", "vector_norm",
]  # fmt: skip

if not _typing.TYPE_CHECKING:  # which would take any name for an attribute
    __getattr__ = _fallback_to(_numpy.linalg, __name__)
