"""`LinearOperator`."""

import numbers
from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from numpy.typing import DTypeLike

from ..array.distarray import DistArray
from ..dispatch.arguments import any_array, scalar_values
from ..numpy.creation.filled import zeros
from .array import csr_array
from .assembly import checked_shape

Product = Callable[[Any], Any]
_ON_VECTORS = (
    "A LinearOperator's functions get distributed vectors, which SciPy's own operators and "
    "factorisations cannot take. Use mpiarray.sparse.linalg's, such as block_jacobi."
)


class LinearOperator:
    """A matrix that is known only by its products, which all ranks call together.

    `matvec` gets a distributed vector and returns one; `rmatvec` does that for the adjoint.
    `matmat` and `rmatmat` are for several vectors at once. Without `dtype`, `matvec` is tried on
    zeros. As in SciPy, a subclass may define `_matvec` and the like instead, and operators are
    combined with ``@``, ``+``, ``-`` and numbers.
    """

    __array_ufunc__ = None
    ndim = 2
    _matrix: Any = None
    """An array that shows where the vectors belong, if there is one."""

    def __init__(
        self,
        shape: Any = None,
        matvec: Any = None,
        rmatvec: Product | None = None,
        matmat: Product | None = None,
        dtype: DTypeLike | None = None,
        rmatmat: Product | None = None,
    ) -> None:
        if isinstance(
            matvec, tuple | list
        ):  # a subclass of SciPy's passes the dtype, then the shape
            dtype, shape, matvec = shape, matvec, None
        given = {"_matvec": matvec, "_rmatvec": rmatvec, "_matmat": matmat, "_rmatmat": rmatmat}
        vars(self).update({name: product for name, product in given.items() if product})
        self.shape = checked_shape(shape)
        """Of the matrix."""
        if dtype is not None:
            self.dtype = np.dtype(dtype)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """Of the matrix. If it was not given, this is collective the first time."""
        return self.matvec(zeros(self.shape[1])).dtype

    def matvec(self, x: Any) -> Any:
        """``A @ x`` for a vector, or a single column."""
        return self._applied(self._matvec, x, *self.shape)

    def rmatvec(self, x: Any) -> Any:
        """``A.H @ x`` for a vector, or a single column."""
        return self._applied(self._rmatvec, x, *self.shape[::-1])

    def matmat(self, X: Any) -> Any:
        """``A @ X`` for a matrix."""
        return self._matmat(self._checked(X, self.shape[1]))

    def rmatmat(self, X: Any) -> Any:
        """``A.H @ X`` for a matrix."""
        return self._rmatmat(self._checked(X, self.shape[0]))

    def _applied(self, product: Product, x: Any, rows: int, columns: int) -> Any:
        x = any_array(x)
        if x.shape not in ((columns,), (columns, 1)):
            raise ValueError(f"an operator of shape {self.shape} does not fit the shape {x.shape}")
        try:
            y, shape = any_array(product(x[:, 0] if x.ndim > 1 else x)), (rows, *x.shape[1:])
        except TypeError as error:
            if _ON_VECTORS not in getattr(error, "__notes__", ()):
                error.add_note(_ON_VECTORS)
            raise
        if y.size != rows:
            raise ValueError(f"the operator's function gave the shape {y.shape}, not {(rows,)}")
        return y if y.shape == shape else y.reshape(shape)

    def _checked(self, X: Any, rows: int) -> Any:
        X = any_array(X)
        if X.ndim != 2 or len(X) != rows:
            raise ValueError(f"an operator of shape {self.shape} does not fit the shape {X.shape}")
        return X

    def _matvec(self, x: Any) -> Any:
        if getattr(self._matmat, "__func__", None) is LinearOperator._matmat:
            raise NotImplementedError("this operator has neither matvec nor matmat")
        return self._matmat(x[:, None])

    def _rmatvec(self, x: Any) -> Any:
        if type(self)._adjoint is LinearOperator._adjoint:
            raise NotImplementedError("this operator has no rmatvec")
        return self._adjoint().matvec(x)

    def _matmat(self, X: Any) -> Any:
        return np.stack([self.matvec(X[:, j]) for j in range(X.shape[1])], 1)

    def _rmatmat(self, X: Any) -> Any:
        return np.stack([self.rmatvec(X[:, j]) for j in range(X.shape[1])], 1)

    def _adjoint(self) -> "LinearOperator":
        products = self.rmatvec, self.matvec, self.rmatmat, self.dtype, self.matmat
        return self._beside(LinearOperator(self.shape[::-1], *products))

    def _beside(self, other: "LinearOperator") -> "LinearOperator":
        other._matrix = self._matrix
        return other

    def _combined(self, shape: Any, product: Product, adjoint: Product, *others: Any) -> Any:
        dtype = np.result_type(self.dtype, *others)
        return self._beside(LinearOperator(shape, product, adjoint, product, dtype, adjoint))

    @property
    def H(self) -> "LinearOperator":
        """The adjoint."""
        return self._adjoint()

    @property
    def T(self) -> "LinearOperator":
        """The transpose."""
        return self._combined(
            self.shape[::-1],
            lambda x: (self.H @ x.conj()).conj(),
            lambda x: (self @ x.conj()).conj(),
        )

    def dot(self, x: Any) -> Any:
        """The product with a number, a vector, a matrix or another operator."""
        x = scalar_values(x)
        if isinstance(x, numbers.Number):
            factor: Any = x
            return self._combined(
                self.shape,
                lambda v: factor * (self @ v),
                lambda v: np.conj(factor) * (self.H @ v),
                x,
            )
        if isinstance(x, LinearOperator | csr_array):
            other = aslinearoperator(x)
            if other.shape[0] != self.shape[1]:
                raise ValueError(f"cannot multiply the shapes {self.shape} and {other.shape}")
            shape = self.shape[0], other.shape[1]
            return self._combined(
                shape, lambda v: self @ (other @ v), lambda v: other.H @ (self.H @ v), other.dtype
            )
        x = any_array(x)
        return self.matmat(x) if x.ndim > 1 else self.matvec(x)

    __call__ = __matmul__ = __mul__ = dot

    def __rmatmul__(self, x: Any) -> Any:
        return aslinearoperator(x) @ self if isinstance(x, csr_array) else (self.T @ x.T).T

    def __rmul__(self, x: Any) -> Any:
        return self * x if np.ndim(x) == 0 else self.__rmatmul__(x)

    def __truediv__(self, number: Any) -> Any:
        return self * (1 / number)

    def __add__(self, x: Any) -> Any:
        other = aslinearoperator(x)
        if other.shape != self.shape:
            raise ValueError(f"cannot add the shapes {self.shape} and {other.shape}")
        return self._combined(
            self.shape,
            lambda v: self @ v + other @ v,
            lambda v: self.H @ v + other.H @ v,
            other.dtype,
        )

    def __pow__(self, power: int) -> Any:
        if power < 1:
            raise ValueError(f"an operator's power must be a positive integer, not {power}")
        return reduce(LinearOperator.dot, [self] * power)

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, x: Any) -> Any:
        return self + -aslinearoperator(x)

    def __repr__(self) -> str:
        return f"<{self.shape[0]}x{self.shape[1]} {type(self).__name__} with dtype={self.dtype}>"


def aslinearoperator(A: Any) -> LinearOperator:
    """The operator of a sparse or dense matrix, or of an object with `shape` and `matvec`.

    Collective for a SciPy matrix, which is distributed first.
    """
    if isinstance(A, LinearOperator):
        return A
    if hasattr(A, "matvec"):
        rmatvec, dtype = getattr(A, "rmatvec", None), getattr(A, "dtype", None)
        return LinearOperator(A.shape, A.matvec, rmatvec, None, dtype)
    A = csr_array(A) if scipy.sparse.issparse(A) else A
    if not isinstance(A, csr_array | DistArray | np.ndarray):
        raise TypeError(f"a matrix or a LinearOperator is needed, not {type(A).__name__}")

    def adjoint(x: Any) -> Any:
        return (A.T @ x.conj()).conj() if A.dtype.kind == "c" else A.T @ x

    def product(x: Any) -> Any:
        return A @ x

    operator = LinearOperator(A.shape, product, adjoint, product, A.dtype, adjoint)
    operator._matrix = None if isinstance(A, np.ndarray) else A
    return operator


def operator_beside(A: Any, *others: Any) -> LinearOperator:
    """`aslinearoperator`. A SciPy matrix goes to the mesh and the device of the `others`."""
    arrays = (getattr(x, "_matrix", x) for x in others)
    model = next((x for x in arrays if isinstance(x, csr_array | DistArray)), None)
    if scipy.sparse.issparse(A) and model is not None:
        A = csr_array(A, mesh=model.mesh, device=model.device)
    return aslinearoperator(A)


def square(A: Any) -> Any:
    if len(A.shape) != 2 or A.shape[0] != A.shape[1]:
        raise ValueError(f"expected a square matrix, not the shape {A.shape}")
    return A
