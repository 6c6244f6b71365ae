"""Each workload twice: with mpiarray, and by hand with NumPy and mpi4py."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from by_hand import COMM, Device
from mpi4py import MPI

import mpiarray as mpa

ROWS = mpa.Layout(mpa.Mesh(), [mpa.Shard(0)])
COLUMNS = mpa.Layout(mpa.Mesh(), [mpa.Shard(1)])


class Rivals(NamedTuple):
    """Both return this rank's part of the same answer."""

    ours: Callable[[], Any]
    by_hand: Callable[[], Any]


def random_rows(device: Device, shape: tuple[int, ...], seed: int) -> tuple[mpa.DistArray, Any]:
    """A distributed array, and a copy of this rank's block."""
    rng = np.random.default_rng([seed, COMM.rank])
    block = rng.random((shape[0] // COMM.size, *shape[1:]))
    return mpa.from_local(device.array(block), ROWS), device.array(block)


def add(device: Device, n: int) -> Rivals:
    (a, a_block), (b, b_block) = random_rows(device, (n,), 0), random_rows(device, (n,), 1)
    return Rivals(lambda: a + b, lambda: a_block + b_block)


def total(device: Device, n: int) -> Rivals:
    a, block = random_rows(device, (n,), 0)
    buffer = np.empty(1)

    def by_hand() -> float:
        buffer[0] = float(block.sum())
        COMM.Allreduce(MPI.IN_PLACE, buffer)
        return float(buffer[0])

    return Rivals(lambda: float(a.sum()), by_hand)


def expression(device: Device, n: int) -> Rivals:
    arrays, blocks = zip(*(random_rows(device, (n, n), seed) for seed in range(3)), strict=True)

    def evaluate(a: Any, b: Any, c: Any) -> Any:
        return a * b + c * 2.0 - a

    return Rivals(lambda: evaluate(*arrays), lambda: evaluate(*blocks))


def stencil(device: Device, n: int) -> Rivals:
    u, block = random_rows(device, (n, n), 0)
    above = COMM.rank - 1 if COMM.rank else MPI.PROC_NULL
    below = COMM.rank + 1 if COMM.rank + 1 < COMM.size else MPI.PROC_NULL
    top, bottom = int(above != MPI.PROC_NULL), int(below != MPI.PROC_NULL)
    spare = device.array(np.empty(n))
    ghosted = device.array(np.pad(device.to_host(block), ((top, bottom), (0, 0))))

    def shift(row: int, to: int, ghost: int, source: int) -> None:
        def sendrecv(send: Any, receive: Any) -> None:
            COMM.Sendrecv(send, to, recvbuf=receive, source=source)

        device.send(sendrecv, ghosted[row], spare if source == MPI.PROC_NULL else ghosted[ghost])

    def smooth(u: Any) -> Any:
        u[1:-1, 1:-1] = 0.2 * (
            u[1:-1, 1:-1] + u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        )
        return u

    def by_hand() -> Any:
        shift(1, above, -1, below)
        shift(-2, below, 0, above)
        return smooth(ghosted)[top : ghosted.shape[0] - bottom]

    return Rivals(lambda: smooth(u), by_hand)


def rows_to_columns(device: Device, n: int) -> Rivals:
    a, block = random_rows(device, (n, n), 0)
    side = n // COMM.size
    packed, columns = (device.array(np.empty(s)) for s in [(COMM.size, side, side), (n, side)])

    def by_hand() -> Any:
        packed[...] = block.reshape(side, COMM.size, side).transpose(1, 0, 2)
        device.send(COMM.Alltoall, packed, columns)
        return columns

    return Rivals(lambda: a.redistribute(COLUMNS), by_hand)


class Workload(NamedTuple):
    title: str
    prepare: Callable[[Device, int], Rivals]
    size: int
    target: float
    """The most that our time may be, over the hand-written one, at 2 ranks on the host."""


WORKLOADS = [
    Workload("a + b, {n} elements", add, 1024, 8),
    Workload("float(a.sum()), {n} elements", total, 1024, 4),
    Workload("a * b + c * 2.0 - a, {n} x {n}", expression, 4096, 1.2),
    Workload("five-point stencil, {n} x {n}", stencil, 4096, 1.3),
    Workload("Shard(0) to Shard(1), {n} x {n}", rows_to_columns, 4096, 0.9),
]
