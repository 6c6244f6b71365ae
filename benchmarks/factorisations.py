"""Time the distributed factorisations against serial NumPy, and compare their answers.

OPENBLAS_NUM_THREADS=1 mpiexec -n 2 python benchmarks/factorisations.py
"""

from time import perf_counter

import numpy as np
from measuring import extra_peak
from mpi4py import MPI

import mpiarray as mpa
from mpiarray._src.comm.scalapack.library import library

WORLD = MPI.COMM_WORLD


def best_time(function, operands):
    times = []
    for _ in range(3):
        started = perf_counter()
        result = function(*operands)
        times.append(perf_counter() - started)
    return min(times), result[0] if isinstance(result, tuple) else result


def compare(function, *operands):
    WORLD.Barrier()
    ours, result = best_time(function, [mpa.asarray(operand) for operand in operands])
    ours, result = WORLD.allreduce(ours, MPI.MAX), result.to_numpy(root=0)
    if WORLD.rank == 0:
        serial, expected = best_time(function, operands)
        np.testing.assert_allclose(result, expected, atol=1e-7)
        print(f"{function.__name__} {operands[0].shape}: NumPy {serial:.2f} s, ours {ours:.2f} s")


def compare_once(function, matrix):
    """ScaLAPACK's take long. Singular vectors and eigenvectors may differ in their signs."""
    a, results = mpa.asarray(matrix), []
    started = perf_counter()
    shares = extra_peak(lambda: results.append(function(a))) / (a.nbytes / WORLD.size)
    ours = perf_counter() - started
    result = (results[0][1] if isinstance(results[0], tuple) else results[0]).to_numpy(root=0)
    if WORLD.rank == 0:
        started, expected = perf_counter(), function(matrix)
        serial = perf_counter() - started
        expected = expected[1] if isinstance(expected, tuple) else expected
        np.testing.assert_allclose(abs(result), abs(expected), atol=1e-7)
        times = f"NumPy {serial:.1f} s, ours {ours:.1f} s and {shares:.1f} shares"
        print(f"{function.__name__} {matrix.shape}: {times}", flush=True)
    WORLD.Barrier()


def main():
    rng = np.random.default_rng(0)
    square, tall = rng.normal(size=(3000, 3000)), rng.normal(size=(200_000, 64))
    compare(np.linalg.solve, square, rng.normal(size=len(square)))
    compare(np.linalg.cholesky, square + square.T + len(square) * np.eye(len(square)))
    compare(np.linalg.qr, tall)
    compare(np.linalg.lstsq, tall, rng.normal(size=len(tall)))
    for name in ("eigh", "eigvalsh", "qr", "svdvals", "svd") if library() else ():
        compare_once(getattr(np.linalg, name), square[:2200, :2200])


if __name__ == "__main__":
    main()
