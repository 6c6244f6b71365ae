import numpy as np

from ._array import result_of


def qr(a, mode="reduced"):
    return result_of(np.linalg.qr, a, mode=mode)


def svd(a, full_matrices=True, compute_uv=True):
    return result_of(np.linalg.svd, a, full_matrices=full_matrices, compute_uv=compute_uv)
