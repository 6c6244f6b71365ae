"""`csr_array`."""

import numbers
import operator
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import DTypeLike

from ..algorithms.sparse.rows import csr, own_span, vector_tiling
from ..algorithms.sparse.share import SparseShare
from ..array.distarray import DistArray
from ..array.share import TiledShare
from ..array.taping import is_taped
from ..comm.mesh import Mesh, channel_along
from ..devices import HOST
from ..dispatch.arguments import checked_root, scalar_values
from ..dispatch.operands import mixed_devices
from ..layout.layout import Layout, layout_of
from ..layout.tiling import Tiling, window
from ..numpy.creation.filled import ones
from ..numpy.declaring import entry_point
from ..ops.arrays import move_result
from ..ops.sparse import sparse_product
from .assembly import Assembly, as_scipy, check_values, checked_shape


class csr_array:
    """A sparse matrix of which each rank holds some consecutive rows. It cannot be changed.

    `arg1` is one of these, or anything else that SciPy's `csr_array` takes. Collective.

    - ``(data, (row, col))`` with a `DistArray` among the three. Duplicates are summed.
    - a dense `DistArray`, or another `csr_array`
    - a SciPy matrix or a NumPy array that is the same on every rank, which keeps only its rows

    ``@`` takes a vector, a dense matrix or a sparse one; ``+`` and ``-`` a matrix; and ``*``
    and ``/`` a number, a row or a column. All are collective, except with a number.
    """

    __array_ufunc__ = None
    ndim, format = 2, "csr"
    _share: SparseShare

    def __init__(
        self,
        arg1: Any,
        shape: tuple[int, int] | None = None,
        dtype: DTypeLike | None = None,
        copy: bool = False,
        *,
        mesh: Mesh | None = None,
        device: str | None = None,
    ) -> None:
        is_entries = (
            isinstance(arg1, tuple) and len(arg1) == 2 and isinstance(arg1[1], tuple | list)
        )
        operands = [arg1[0], *arg1[1]] if is_entries else [arg1]
        assembly = Assembly(operands, mesh, device)
        if isinstance(arg1, csr_array):
            if assembly.mesh is not arg1.mesh:
                raise ValueError(f"a sparse array cannot move from {arg1.mesh} to {mesh}")
            self._share = assembly.finished(arg1._share.block(), arg1._share.rows, dtype)
        elif isinstance(arg1, DistArray):
            self._share = assembly.of_dense(arg1, dtype)
        elif any(isinstance(operand, DistArray) for operand in operands):
            data, (row, column) = arg1
            self._share = assembly.of_entries(data, row, column, shape, dtype)
        elif isinstance(arg1, tuple) and all(map(_is_number, arg1)):
            count, length = checked_shape(arg1)
            rows = assembly.rows(count)
            self._share = assembly.finished(csr((rows.local_size, length)), rows, dtype)
        else:
            self._share = assembly.of_whole(as_scipy(arg1, shape, dtype), dtype)
        if shape is not None and checked_shape(shape) != self.shape:
            raise ValueError(f"the matrix has the shape {self.shape}, not {shape}")

    @staticmethod
    def from_local(
        rows: Any, *, mesh: Mesh | None = None, device: str | None = None
    ) -> "csr_array":
        """The matrix of each rank's `rows`, one below the other. Collective.

        They are a SciPy matrix with all the columns, and are copied.
        """
        return wrapped(Assembly([], mesh, device).of_own_rows(rows))

    @property
    def shape(self) -> tuple[int, int]:
        """Of the whole matrix."""
        return self._share.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of the entries."""
        return self._share.dtype

    @property
    def nnz(self) -> int:
        """The number of stored entries on all ranks together."""
        return self._share.nnz

    @property
    def mesh(self) -> Mesh:
        """The rows are split over all its ranks, in their order."""
        return self.layout.mesh

    @property
    def device(self) -> str:
        """Where the entries are, and where products are computed."""
        return self._share.device.name

    @property
    def layout(self) -> Layout:
        """Of the vectors that a product gives. A square matrix takes those without moving them."""
        return layout_of(self._share.rows)

    @property
    def local(self) -> Any:
        """A copy of this rank's rows, with all the columns, as SciPy's `csr_array`."""
        return self._share.block()

    @property
    def local_rows(self) -> range:
        """The numbers of those rows."""
        return range(*own_span(self._share.rows))

    @property
    def T(self) -> "csr_array":
        """The transpose. It is a copy, which is kept, and is collective the first time."""
        return wrapped(self._share.transposed)

    def transpose(self, axes: None = None, copy: bool = False) -> "csr_array":
        """`T`."""
        if axes not in (None, (1, 0)):
            raise ValueError(f"a sparse array's axes can only be swapped, so {axes} is not valid")
        return self.T

    def conj(self, copy: bool = True) -> "csr_array":
        """The complex conjugate. No communication."""
        return wrapped(self._share.mapped(lambda a: a.conj())) if self.dtype.kind == "c" else self

    conjugate = conj

    @property
    def real(self) -> "csr_array":
        """The real parts. Collective."""
        return self._entrywise(lambda a, _: a.real.copy(), self)

    @property
    def imag(self) -> "csr_array":
        """The imaginary parts. Collective."""
        return self._entrywise(lambda a, _: a.imag.copy(), self)

    def __abs__(self) -> "csr_array":
        return self._entrywise(lambda a, _: abs(a), self)

    def astype(self, dtype: DTypeLike, casting: Any = "unsafe", copy: bool = True) -> "csr_array":
        """With entries of another dtype. No communication."""
        dtype = np.empty(0, self.dtype).astype(dtype, casting=casting).dtype
        self._share.device.check_sparse_dtype(dtype)
        return wrapped(self._share.mapped(lambda a: a.astype(dtype)))

    def tocsr(self, copy: bool = False) -> "csr_array":
        """The array itself."""
        return self

    def copy(self) -> "csr_array":
        """The array itself, since it cannot be changed."""
        return self

    def diagonal(self, k: int = 0) -> DistArray:
        """The `k`-th diagonal, each element on the rank of its row. No communication."""
        (rows, columns), k = self.shape, operator.index(k)
        first = min(max(-k, 0), rows)
        tiling = window(
            self._share.rows, (first,), (max(min(rows - first, columns - max(k, 0)), 0),)
        )
        values = self.local.diagonal(k + self.local_rows.start) if tiling.local_size else ()
        return self._dense(np.array(values, self.dtype), tiling)

    def toarray(self) -> DistArray:
        """The dense matrix, split by rows. No communication."""
        tiling = self._share.rows.with_whole_axes(self.shape[1])
        return self._dense(self.local.toarray(), tiling)

    todense = toarray

    def _dense(self, block: Any, tiling: Tiling) -> DistArray:
        return DistArray(TiledShare(block, tiling, HOST).on(self._share.device))

    def sum(
        self, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
    ) -> DistArray:
        """The sum of all entries, or along `axis`. Collective."""
        np.zeros((0, 0)).sum(axis)
        dtype = np.zeros(0, self.dtype).sum(dtype=dtype).dtype
        matrix = (self.T if axis in (0, -2) else self).astype(dtype)
        layout = layout_of(matrix._share.columns)
        sums = matrix @ ones(matrix.shape[1], dtype, layout=layout, device=self.device)
        return move_result(sums.sum(dtype=dtype) if axis is None else sums, out, None)

    def to_scipy(self, root: int | None = None) -> Any:
        """The whole matrix on every rank; or only on `root`, and None elsewhere. Collective."""
        if root is not None:
            target = checked_root(root, self.mesh)
            sizes = [self.shape[0] * (rank == target) for rank in range(self.mesh.size)]
            whole = self._share.block_in(vector_tiling(self.mesh, self.shape[0], sizes))
            return whole if self.mesh.rank == target else None
        return scipy.sparse.vstack(channel_along(self.mesh).poll(self._share.block), format="csr")

    def dot(self, other: Any) -> Any:
        """``self @ other``, or the product with a number."""
        return self * other if _is_number(other) else self @ other

    def multiply(self, other: Any) -> Any:
        """``self * other``."""
        return self * other

    def __matmul__(self, other: Any) -> Any:
        if hasattr(other, "matvec"):
            return NotImplemented
        other = self._sparse(other) or (other if hasattr(other, "shape") else np.asarray(other))
        if other.ndim not in (1, 2) or other.shape[0] != self.shape[1]:
            raise ValueError(f"matmul: the shapes {self.shape} and {other.shape} do not fit")
        if isinstance(other, csr_array):
            return wrapped(self._share.times(other._share))
        return _product(self._share, other, self._share.digest)

    def __rmatmul__(self, other: Any) -> Any:
        if sparse := self._sparse(other):
            return sparse @ self
        return (self.T @ (other if hasattr(other, "shape") else np.asarray(other)).T).T

    def __add__(self, other: Any) -> Any:
        if _is_number(other) and other == 0:  # as the start of Python's sum
            return self
        if isinstance(other, DistArray | np.ndarray) and other.ndim:
            return self.toarray() + other
        return (
            self._entrywise(operator.add, sparse)
            if (sparse := self._sparse(other))
            else NotImplemented
        )

    __radd__ = __add__

    def _entrywise(self, function: Any, other: "csr_array") -> "csr_array":
        if other.shape != self.shape:
            raise ValueError(f"inconsistent shapes: {self.shape} and {other.shape}")
        share = self._share
        block = function(share.block(), other._share.block_in(share.rows))
        return wrapped(SparseShare(block, share.rows, share.columns, share.device))

    def __sub__(self, other: Any) -> Any:
        return self.__add__(-other)

    def __rsub__(self, other: Any) -> Any:
        return (-self).__add__(other)

    def __neg__(self) -> "csr_array":
        return wrapped(self._share.mapped(operator.neg))

    def __mul__(self, other: Any) -> Any:
        return self._scaled(operator.mul, other)

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Any:
        return self._scaled(operator.truediv, other)

    def _scaled(self, function: Any, factors: Any) -> Any:
        if is_taped(factors):
            raise TypeError("a sparse array's entries have no gradient; scale the product instead")
        factors = scalar_values(factors)
        if _is_number(factors):
            check_values(self.mesh, factors)
            self._share.device.check_sparse_dtype(function(np.ones(0, self.dtype), factors).dtype)
            return wrapped(self._share.mapped(lambda a: function(a, factors)))
        if function is operator.mul and (sparse := self._sparse(factors)):
            return self._entrywise(lambda a, b: a.multiply(b), sparse)
        factors = np.asarray(factors) if isinstance(factors, list) else factors
        if not isinstance(factors, DistArray | np.ndarray):
            return NotImplemented
        is_row = factors.shape in ((self.shape[1],), (1, self.shape[1]))
        if not (is_row or factors.shape == (self.shape[0], 1)):
            raise ValueError(
                f"a sparse array of shape {self.shape} is scaled by a number, a row or a column, "
                f"not by the shape {factors.shape}. For the matrix product, use @"
            )
        values = factors.reshape(-1) if function is operator.mul else 1 / factors.reshape(-1)
        assembly = Assembly([self])
        scales = wrapped(assembly.of_diagonals([values], [0], (len(values),) * 2, values.dtype))
        return self @ scales if is_row else scales @ self

    def _sparse(self, other: Any) -> "csr_array | None":
        """`other` as a distributed matrix beside this one, if it is sparse."""
        if scipy.sparse.issparse(other):
            return csr_array(other, mesh=self.mesh, device=self.device)
        if not isinstance(other, csr_array):
            return None
        if other.device != self.device:
            raise mixed_devices(self.device, other.device)
        if other.mesh is not self.mesh:
            raise ValueError(f"sparse arrays need one mesh, not {self.mesh} and {other.mesh}")
        return other

    def __eq__(self, other: object) -> bool:
        if isinstance(other, DistArray | np.ndarray) or issparse(other) or _is_number(other):
            raise TypeError("sparse arrays cannot be compared here; look at abs(a - b).sum()")
        return NotImplemented

    __hash__ = object.__hash__

    def __array__(self, *args: Any, **options: Any) -> Any:
        raise TypeError(
            "NumPy and SciPy cannot read a distributed sparse array. Use mpiarray.sparse's own "
            "functions and make the other operand one of its arrays, or gather it with to_scipy()"
        )

    def __reduce__(self) -> Any:
        raise TypeError("a distributed sparse array cannot be pickled; use .local or to_scipy()")

    def __repr__(self) -> str:
        return f"<csr_array {self.dtype} {self.shape} with {self.nnz} entries on {self.mesh}>"


_product = entry_point(sparse_product, "matmul")


def wrapped(share: SparseShare) -> csr_array:
    array = object.__new__(csr_array)
    array._share = share
    return array


def issparse(x: object) -> bool:
    """Whether it is a `csr_array` of ours, or one of SciPy's sparse arrays."""
    return isinstance(x, csr_array) or scipy.sparse.issparse(x)


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Number | np.bool_)
