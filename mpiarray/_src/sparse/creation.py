"""Sparse matrices of which no rank builds more than its own rows."""

import operator
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import DTypeLike

from ..algorithms.sparse.rows import Csr, Vector, fetched_rows, own_span, paired_rows
from ..array.distarray import DistArray
from ..comm.mesh import Mesh
from ..dispatch.arguments import scalar_values
from ..layout.region import as_integers
from .array import csr_array, wrapped
from .assembly import Assembly, as_scipy, checked_shape


def diags_array(
    diagonals: Any,
    /,
    *,
    offsets: Any = 0,
    shape: tuple[int, int] | None = None,
    format: str | None = None,
    dtype: DTypeLike | None = None,
    mesh: Mesh | None = None,
    device: str | None = None,
) -> csr_array:
    """The matrix with these diagonals, which are numbers or vectors of any kind. Collective.

    Without `dtype`, integers become `float64`.
    """
    _check_format(format)
    vectors = [_as_vector(x) for x in ([diagonals] if np.ndim(offsets) == 0 else diagonals)]
    offsets = as_integers(offsets)
    if any(vector.ndim != 1 for vector in vectors) or len(vectors) != len(offsets):
        raise ValueError("different number of diagonals and offsets")
    if len(set(offsets)) < len(offsets):
        raise ValueError(f"the offsets {offsets} have duplicates")
    size = checked_shape((len(vectors[0]) + abs(offsets[0]),) * 2 if shape is None else shape)
    if dtype is None:
        dtype = np.result_type(*(x.dtype if x.dtype.kind in "fc" else float for x in vectors))
    return wrapped(Assembly(vectors, mesh, device).of_diagonals(vectors, offsets, size, dtype))


def _as_vector(values: Any) -> Any:
    values = scalar_values(values)
    return values if isinstance(values, DistArray) else np.atleast_1d(values)


def eye_array(
    m: int,
    n: int | None = None,
    *,
    k: int = 0,
    dtype: DTypeLike = float,
    format: str | None = None,
    mesh: Mesh | None = None,
    device: str | None = None,
) -> csr_array:
    """The `m` x `n` matrix with ones on its `k`-th diagonal. Collective."""
    _check_format(format)
    shape = checked_shape((m, m if n is None else n))
    k = min(max(operator.index(k), -shape[0]), shape[1])
    return wrapped(Assembly([], mesh, device).of_diagonals([np.ones(1)], [k], shape, dtype))


def kron(A: Any, B: Any, format: str | None = None) -> csr_array:
    """The Kronecker product. Collective: a rank fetches only the rows that its own are made of.

    A factor may also be a SciPy matrix or a NumPy array that every rank has.
    """
    _check_format(format)
    assembly = Assembly([A, B])
    first, second = (_as_factor(x, assembly) for x in (A, B))
    if first.shape[1] * second.shape[1] >= 2**63:
        raise ValueError(f"the product of the shapes {first.shape} and {second.shape} is too large")
    rows = assembly.rows(first.shape[0] * second.shape[0])
    outer, inner = np.divmod(np.arange(*own_span(rows)), max(second.shape[0], 1))
    return wrapped(assembly.finished(paired_rows(_rows(first, outer), _rows(second, inner)), rows))


def kronsum(A: Any, B: Any, format: str | None = None) -> csr_array:
    """``kron(I, A) + kron(B, I)``, as for a Laplacian on a grid. Collective; see `kron`."""
    assembly = Assembly([A, B])
    first, second = (_as_factor(x, assembly) for x in (A, B))
    for name, factor in ("A", first), ("B", second):
        if factor.shape[0] != factor.shape[1]:
            raise ValueError(f"{name} is not square")
    dtype, where = np.result_type(first.dtype, second.dtype), assembly.device.name
    inner, outer = (
        eye_array(x.shape[0], dtype=dtype, mesh=assembly.mesh, device=where)
        for x in (first, second)
    )
    return kron(outer, first, format) + kron(second, inner)


def _as_factor(value: Any, assembly: Assembly) -> Any:
    if isinstance(value, csr_array) and value.mesh is assembly.mesh:
        return value
    if isinstance(value, DistArray | csr_array):
        return csr_array(value, mesh=assembly.mesh)
    return assembly.check_agreement(as_scipy(value))


def _rows(matrix: Any, numbers: Vector) -> Csr:
    if scipy.sparse.issparse(matrix):
        return matrix[numbers]
    wanted, places = np.unique(numbers, return_inverse=True)
    return fetched_rows(matrix.local, matrix._share.rows, wanted)[places]


def _check_format(format: str | None) -> None:
    if format not in (None, "csr"):
        raise ValueError(f"a distributed sparse array has only the format 'csr', not {format!r}")
