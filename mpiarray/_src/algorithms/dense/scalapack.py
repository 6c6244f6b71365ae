"""NumPy's factorisations of one finite matrix by ScaLAPACK. Each fills the shares after it."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from ...array.share import TiledShare
from ...comm.predicting import poll
from ...comm.scalapack.calling import INTEGER
from .block_cyclic import Factorisation, factorisation, with_indices


def eigh(
    a: TiledShare, values: TiledShare, vectors: TiledShare | None = None, *, UPLO: str
) -> None:
    side = a.tiling.shape[0]
    with factorisation(a) as f:
        found, spaces = np.zeros(side), [f.workspace(), *[f.workspace(float)] * f.is_complex]
        for block, rows, columns in with_indices(f.a):  # clear what NumPy ignores
            block[rows < columns if UPLO == "L" else rows > columns] = 0
            block[rows == columns] = block[rows == columns].real
        if vectors is None:  # divide and conquer cannot do without the vectors
            status = f.call("syev", "heev", "N", UPLO, side, f.a, found, f.a, *spaces)
        else:
            z, spaces = f.empty(a.tiling.shape), [*spaces, f.workspace(INTEGER)]
            status = f.call("syevd", "heevd", "V", UPLO, side, f.a, found, z, *spaces)
        if status:
            raise LinAlgError("Eigenvalues did not converge")
        f.deliver_whole(found, values)
        if vectors is not None:
            del f.a
            f.deliver(z, vectors)


def svd(a: TiledShare, *results: TiledShare) -> None:
    """The reduced U, S and Vh, or S alone."""
    (rows, columns), side = a.tiling.shape, min(a.tiling.shape)
    with factorisation(a) as f:
        found, job = np.zeros(side), "V" if results[1:] else "N"
        u, vh = (
            (f.empty(result.tiling.shape) for result in results[::2]) if job == "V" else [f.a] * 2
        )
        spaces = [f.workspace(), *[np.empty(5 * max(rows, columns))] * f.is_complex]
        if f.call("gesvd", "gesvd", job, job, rows, columns, f.a, found, u, vh, *spaces):
            raise LinAlgError("SVD did not converge")
        del f.a
        f.deliver_whole(found, results[len(results) // 2])
        if job == "V":
            f.deliver(u, results[0])
            f.deliver(vh, results[2])


def qr(a: TiledShare, *results: TiledShare, mode: str) -> None:
    (rows, columns), side = a.tiling.shape, min(a.tiling.shape)
    with factorisation(a) as f:
        scales = np.zeros(max(rows, columns), f.dtype)  # a rank has those of its own columns
        f.call("geqrf", "geqrf", rows, columns, f.a, scales, f.workspace())
        if mode == "raw":
            f.deliver(f.a.transposed((1, 0)), results[0])
            row = f.empty((1, side))
            for block, _, _ in with_indices(row):
                block[0] = scales[: block.size]
            f.deliver(row, results[1].indexed((None, range(side))))
            return
        r = f.resized(f.a, results[-1].tiling.shape)
        for block, row_numbers, column_numbers in with_indices(r):
            block[row_numbers > column_numbers] = 0
        f.deliver(r, results[-1])
        del r
        if mode != "r":
            shape = results[0].tiling.shape
            f.a = f.a if shape == a.tiling.shape else f.resized(f.a, shape)
            f.call("orgqr", "ungqr", *shape, side, f.a, scales, f.workspace())
            f.deliver(f.a, results[0])


def cholesky(a: TiledShare, lower: TiledShare) -> None:
    with factorisation(a) as f:
        if f.call("potrf", "potrf", "L", a.tiling.shape[0], f.a):
            raise LinAlgError("Matrix is not positive definite")
        for block, rows, columns in with_indices(f.a):
            block[rows < columns] = 0
        f.deliver(f.a, lower)


def _lu(f: Factorisation) -> tuple[Any, Any, Any]:
    """The pivot of each of this rank's rows, counted from 1; the determinant's sign and logarithm.

    The diagonal shows a singular matrix. MKL's status does not.
    """
    pivots = np.zeros(sum(len(block) for block in f.a.blocks) + f.width, INTEGER)
    f.call("getrf", "getrf", *f.a.tiling.shape, f.a, pivots)
    own = np.ones((), f.dtype)[()], np.float64(0)
    for block, rows, columns in with_indices(f.a):
        at = np.nonzero(rows == columns)
        diagonal, is_swapped = block[at], pivots[at[0]] - 1 != rows[at[0], 0]
        if diagonal.all():
            units = np.where(is_swapped, -diagonal, diagonal) / abs(diagonal)
            own = units.prod(), np.log(abs(diagonal)).sum()
        else:
            own = 0 * own[0], own[1]
    signs, logarithms = zip(*poll(f.device, f.grid, lambda: own), strict=True)
    return (pivots, np.prod(signs), np.sum(logarithms)) if all(signs) else (pivots, 0, -np.inf)


def solve(a: TiledShare, x: TiledShare, b: TiledShare | None = None) -> None:
    """Without `b`, for the identity."""
    with factorisation(a, x.dtype) as f:
        pivots, sign, _ = _lu(f)
        if not sign:
            raise LinAlgError("Singular matrix")
        sides = f.empty(a.tiling.shape) if b is None else f.copy_of(b)
        for block, rows, columns in with_indices(sides) if b is None else ():
            block[...] = rows == columns
        f.call("getrs", "getrs", "N", *x.tiling.shape, f.a, pivots, sides)
        f.deliver(sides, x)


def slogdet(a: TiledShare, *results: TiledShare) -> None:
    with factorisation(a) as f:
        for value, result in zip(_lu(f)[1:], results, strict=True):
            f.deliver_whole(np.array(value, result.dtype), result)
