"""Each workload twice: with mpiarray, and by hand with NumPy and mpi4py."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

import mpiarray as mpa

COMM = MPI.COMM_WORLD
ROWS = mpa.Layout(mpa.Mesh(), [mpa.Shard(0)])
COLUMNS = mpa.Layout(mpa.Mesh(), [mpa.Shard(1)])


class Rivals(NamedTuple):
    """Both return this rank's part of the same answer."""

    ours: Callable[[], Any]
    by_hand: Callable[[], Any]


def random_rows(shape: tuple[int, ...], seed: int) -> tuple[mpa.DistArray, NDArray[Any]]:
    """A distributed array, and a copy of this rank's block."""
    rng = np.random.default_rng([seed, COMM.rank])
    block = rng.random((shape[0] // COMM.size, *shape[1:]))
    return mpa.from_local(block.copy(), ROWS), block


def add(n: int) -> Rivals:
    (a, a_block), (b, b_block) = random_rows((n,), 0), random_rows((n,), 1)
    return Rivals(lambda: a + b, lambda: a_block + b_block)


def total(n: int) -> Rivals:
    a, block = random_rows((n,), 0)
    buffer = np.empty(1)

    def by_hand() -> float:
        buffer[0] = block.sum()
        COMM.Allreduce(MPI.IN_PLACE, buffer)
        return float(buffer[0])

    return Rivals(lambda: float(a.sum()), by_hand)


def expression(n: int) -> Rivals:
    arrays, blocks = zip(*(random_rows((n, n), seed) for seed in range(3)), strict=True)

    def evaluate(a: Any, b: Any, c: Any) -> Any:
        return a * b + c * 2.0 - a

    return Rivals(lambda: evaluate(*arrays), lambda: evaluate(*blocks))


def stencil(n: int) -> Rivals:
    u, block = random_rows((n, n), 0)
    above = COMM.rank - 1 if COMM.rank else MPI.PROC_NULL
    below = COMM.rank + 1 if COMM.rank + 1 < COMM.size else MPI.PROC_NULL
    top, bottom = int(above != MPI.PROC_NULL), int(below != MPI.PROC_NULL)
    ghosted = np.pad(block, ((top, bottom), (0, 0)))

    def smooth(u: Any) -> Any:
        u[1:-1, 1:-1] = 0.2 * (
            u[1:-1, 1:-1] + u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        )
        return u

    def by_hand() -> NDArray[Any]:
        COMM.Sendrecv(ghosted[1], above, recvbuf=ghosted[-1], source=below)
        COMM.Sendrecv(ghosted[-2], below, recvbuf=ghosted[0], source=above)
        return smooth(ghosted)[top : len(ghosted) - bottom]

    return Rivals(lambda: smooth(u), by_hand)


def rows_to_columns(n: int) -> Rivals:
    a, block = random_rows((n, n), 0)
    side = n // COMM.size
    packed, columns = np.empty((COMM.size, side, side)), np.empty((n, side))

    def by_hand() -> NDArray[Any]:
        packed[...] = block.reshape(side, COMM.size, side).transpose(1, 0, 2)
        COMM.Alltoall(packed, columns)
        return columns

    return Rivals(lambda: a.redistribute(COLUMNS), by_hand)


class Workload(NamedTuple):
    title: str
    prepare: Callable[[int], Rivals]
    size: int
    target: float
    """The most that our time may be, over the hand-written one, at 2 ranks."""


WORKLOADS = [
    Workload("a + b, {n} elements", add, 1024, 8),
    Workload("float(a.sum()), {n} elements", total, 1024, 4),
    Workload("a * b + c * 2.0 - a, {n} x {n}", expression, 4096, 1.2),
    Workload("five-point stencil, {n} x {n}", stencil, 4096, 1.3),
    Workload("Shard(0) to Shard(1), {n} x {n}", rows_to_columns, 4096, 0.9),
]
