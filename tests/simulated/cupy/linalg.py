"""CuPy's dense solvers. A failure gives garbage, unless `cupyx.errstate` asks for an error."""

import numpy as np

from . import _array, _machine

_on_failure = ["ignore"]


def _solver(function, *arrays, **options):
    operands = [_array.memory_of(array) for array in arrays]
    try:
        with np.errstate(all="ignore"):
            found, spoil = function(*operands, **options), lambda result: result
    except np.linalg.LinAlgError:
        if _on_failure[-1] == "raise" and np.isfinite(operands[0]).all():
            raise
        unit = np.zeros_like(operands[0]) + np.eye(*operands[0].shape[-2:], dtype=bool)
        found = function(unit, *operands[1:], **options)

        def spoil(result):
            return _machine.garbage(result.shape, result.dtype)

    if isinstance(found, tuple):
        return tuple(_array.fresh(spoil(result)) for result in found)
    return _array.fresh(spoil(found))


def _always_complex(found):
    return found.astype(np.promote_types(found.dtype, np.complex64))


def cholesky(a):
    return _solver(np.linalg.cholesky, a)


def solve(a, b):
    return _solver(np.linalg.solve, a, b)


def inv(a):
    return _solver(np.linalg.inv, a)


def slogdet(a):
    return _solver(np.linalg.slogdet, a)


def qr(a, mode="reduced"):
    return _solver(np.linalg.qr, a, mode=mode)


def svd(a, full_matrices=True, compute_uv=True):
    return _solver(np.linalg.svd, a, full_matrices=full_matrices, compute_uv=compute_uv)


def eigh(a, UPLO="L"):
    return _solver(np.linalg.eigh, a, UPLO=UPLO)


def eigvalsh(a, UPLO="L"):
    return _solver(np.linalg.eigvalsh, a, UPLO=UPLO)


def eig(a):
    return tuple(map(_always_complex, _solver(np.linalg.eig, a)))


def eigvals(a):
    return _always_complex(_solver(np.linalg.eigvals, a))
