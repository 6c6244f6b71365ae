import warnings

import numpy as np
import scipy.linalg
from cupy._array import fresh, memory_of
from cupy._machine import MACHINE


def lu_factor(a, check_finite=True):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        factors, pivots = scipy.linalg.lu_factor(memory_of(a), check_finite=check_finite)
    MACHINE.synchronize()  # to read the status
    if not factors.diagonal().all():
        warnings.warn("Singular matrix.", RuntimeWarning, stacklevel=2)
    return fresh(factors), fresh(pivots.astype(np.intc))


def solve_triangular(a, b, lower=False, unit_diagonal=False, check_finite=False):
    """cuBLAS divides by a zero on the diagonal."""
    a, b = memory_of(a), memory_of(b)
    trsm = scipy.linalg.get_blas_funcs("trsm", (a,))
    return fresh(trsm(1, a, b, lower=lower, diag=unit_diagonal))
