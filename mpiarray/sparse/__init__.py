"""Sparse matrices that are split by rows, with the names of `scipy.sparse`."""

from .._src.publishing import publish as _publish
from .._src.sparse.array import csr_array, issparse
from .._src.sparse.creation import diags_array, eye_array, kron, kronsum
from . import linalg

__all__ = ["csr_array", "diags_array", "eye_array", "issparse", "kron", "kronsum", "linalg"]

_publish(__name__)
