"""Time the distributed factorisations against serial NumPy, and compare their answers.

OPENBLAS_NUM_THREADS=1 mpiexec -n 2 python benchmarks/factorisations.py
"""

from time import perf_counter

import numpy as np
from mpi4py import MPI

import mpiarray as mpa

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


def main():
    rng = np.random.default_rng(0)
    square, tall = rng.normal(size=(3000, 3000)), rng.normal(size=(200_000, 64))
    compare(np.linalg.solve, square, rng.normal(size=len(square)))
    compare(np.linalg.cholesky, square + square.T + len(square) * np.eye(len(square)))
    compare(np.linalg.qr, tall)
    compare(np.linalg.lstsq, tall, rng.normal(size=len(tall)))


if __name__ == "__main__":
    main()
