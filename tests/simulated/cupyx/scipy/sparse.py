import scipy.sparse
from cupy._array import fresh, memory_of
from cupy._machine import MACHINE


class csr_matrix:
    def __init__(self, matrix):
        if matrix.dtype.char not in "?fdFD":
            raise ValueError("Only bool, float32, float64, complex64 and complex128 are supported")
        self._matrix = scipy.sparse.csr_matrix(matrix, copy=True)
        self.shape, self.dtype, self.nnz = matrix.shape, matrix.dtype, matrix.nnz

    def get(self):
        MACHINE.synchronize()
        return self._matrix.copy()

    def __matmul__(self, dense):
        """cuSPARSE gives a matrix in Fortran's order."""
        return fresh((self._matrix @ memory_of(dense)).copy("F"))

    def __mul__(self, number):
        return csr_matrix(self._matrix * number)

    def __truediv__(self, number):
        return csr_matrix(self._matrix / number)

    def __neg__(self):
        return self * -1

    def conj(self):
        return csr_matrix(self._matrix.conj())

    def astype(self, dtype):
        return csr_matrix(self._matrix.astype(dtype))
