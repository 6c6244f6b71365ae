"""Each workload twice: with mpiarray, and by hand with NumPy and mpi4py."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.fft
from by_hand import COMM, Device
from mpi4py import MPI

import mpiarray as mpa

ROWS = mpa.Layout(mpa.Mesh(), [mpa.Shard(0)])
COLUMNS = mpa.Layout(mpa.Mesh(), [mpa.Shard(1)])


class Rivals(NamedTuple):
    """Both return this rank's part of the same answer."""

    ours: Callable[[], Any]
    by_hand: Callable[[], Any]
    buffer_bytes: int = 0
    """What the hand-written version allocates beforehand, which counts as its memory."""


def random_rows(device: Device, shape: tuple[int, ...], seed: int) -> tuple[mpa.DistArray, Any]:
    """A distributed array with memory of its own, and a copy of this rank's block."""
    rng = np.random.default_rng([seed, COMM.rank])
    block = rng.random((shape[0] // COMM.size, *shape[1:]))
    return mpa.from_local(device.array(block), ROWS).copy(), device.array(block)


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


def mean_of_five(centre: Any, south: Any, north: Any, east: Any, west: Any) -> Any:
    return 0.2 * (centre + south + north + east + west)


def smooth_fused(u: Any) -> Any:
    inside, mean = u[1:-1, 1:-1], mpa.fuse(mean_of_five)
    mean(inside, u[2:, 1:-1], u[:-2, 1:-1], u[1:-1, 2:], u[1:-1, :-2], out=inside)
    return u


def fused_stencil(device: Device, n: int) -> Rivals:
    return stencil(device, n, smooth_fused)


def smooth(u: Any) -> Any:
    u[1:-1, 1:-1] = 0.2 * (u[1:-1, 1:-1] + u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    return u


def stencil(device: Device, n: int, ours: Callable[[Any], Any] = smooth) -> Rivals:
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

    def by_hand() -> Any:
        shift(1, above, -1, below)
        shift(-2, below, 0, above)
        return smooth(ghosted)[top : ghosted.shape[0] - bottom]

    return Rivals(lambda: ours(u), by_hand)


def rows_to_columns(device: Device, n: int) -> Rivals:
    a, block = random_rows(device, (n, n), 0)
    side = n // COMM.size
    packed, columns = (device.array(np.empty(s)) for s in [(COMM.size, side, side), (n, side)])

    def by_hand() -> Any:
        packed[...] = block.reshape(side, COMM.size, side).transpose(1, 0, 2)
        device.send(COMM.Alltoall, packed, columns)
        return columns

    return Rivals(lambda: a.redistribute(COLUMNS), by_hand, packed.nbytes + columns.nbytes)


def concatenation(device: Device, n: int) -> Rivals:
    (a, a_block), (b, b_block) = (random_rows(device, (n, n // 2), seed) for seed in range(2))
    rank, size, rows = COMM.rank, COMM.size, n // COMM.size

    def by_hand() -> Any:
        # Block k of the 2 * size input blocks is half k % 2 of rank k // 2's result.
        result, requests = np.empty((2, rows, n // 2)), []
        for k, block in ((rank, a_block), (size + rank, b_block)):
            if k // 2 == rank:
                result[k % 2] = block
            else:
                requests.append(COMM.Isend(block, k // 2, k % 2))
        for half in range(2):
            if (source := (2 * rank + half) % size) != rank:
                requests.append(COMM.Irecv(result[half], source, half))
        MPI.Request.Waitall(requests)
        return result.reshape(-1, n // 2)

    return Rivals(lambda: np.concatenate([a, b]), by_hand)


def random_indices(n: int) -> tuple[mpa.DistArray, Any]:
    block = np.random.default_rng(COMM.rank).integers(n, size=n // COMM.size)
    return mpa.from_local(block, ROWS), block


def sent_to_owners(indices: Any, share: int) -> tuple[Any, Any, Any, Any]:
    """The order by owner, the counts each way, and the offsets that this rank is asked for."""
    owners = (indices // share).astype(np.uint16)
    order, sent = np.argsort(owners, kind="stable"), np.bincount(owners, minlength=COMM.size)
    received = np.empty_like(sent)
    COMM.Alltoall(sent, received)
    asked = np.empty(received.sum(), np.int64)
    COMM.Alltoallv([indices[order], sent], [asked, received])
    asked -= COMM.rank * share
    return order, sent, received, asked


def lookup(device: Device, n: int) -> Rivals:
    (x, block), (i, indices) = random_rows(device, (n,), 0), random_indices(n)

    def by_hand() -> Any:
        order, sent, received, asked = sent_to_owners(indices, block.size)
        answers, result = np.empty(order.size), np.empty(order.size)
        COMM.Alltoallv([block[asked], received], [answers, sent])
        result[order] = answers
        return result

    return Rivals(lambda: x[i], by_hand)


def accumulation(device: Device, n: int) -> Rivals:
    (x, block), (v, values) = (random_rows(device, (n,), seed) for seed in range(2))
    i, indices = random_indices(n)

    def ours() -> mpa.DistArray:
        np.add.at(x, i, v)
        return x

    def by_hand() -> Any:
        order, sent, received, asked = sent_to_owners(indices, block.size)
        arrived = np.empty(asked.size)
        COMM.Alltoallv([values[order], sent], [arrived, received])
        np.add.at(block, asked, arrived)
        return block

    return Rivals(ours, by_hand)


def sorting(device: Device, n: int) -> Rivals:
    """By hand, the blocks are left a little uneven."""
    x, block = random_rows(device, (n,), 0)

    def by_hand() -> Any:
        keys, samples = np.sort(block), np.empty(COMM.size * 256)
        COMM.Allgather(keys[:: keys.size // 256][:256].copy(), samples)
        cuts = np.searchsorted(keys, np.sort(samples)[256::256])
        sent = np.diff(cuts, prepend=0, append=keys.size)
        received = np.empty_like(sent)
        COMM.Alltoall(sent, received)
        result = np.empty(received.sum())
        COMM.Alltoallv([keys, sent], [result, received])
        result.sort()
        return result

    return Rivals(lambda: np.sort(x), by_hand)


def real_transform(device: Device, n: int) -> Rivals:
    x, block = random_rows(device, (n, n, n), 0)
    side, half = n // COMM.size, n // 2 + 1
    packed = np.empty((COMM.size, side, side, half), complex)

    def by_hand() -> Any:
        packed[...] = scipy.fft.rfft2(block).reshape(side, COMM.size, side, half).swapaxes(0, 1)
        columns = np.empty((n, side, half), complex)
        COMM.Alltoall(packed, columns)
        return scipy.fft.fft(columns, axis=0, overwrite_x=True)

    return Rivals(lambda: np.fft.rfftn(x), by_hand, packed.nbytes)


def product(device: Device, n: int) -> Rivals:
    (a, a_block), (b, b_block) = (random_rows(device, (n, n), seed) for seed in range(2))
    whole = device.array(np.empty((n, n)))

    def by_hand() -> Any:
        device.send(COMM.Allgather, b_block, whole)
        return a_block @ whole

    return Rivals(lambda: a @ b, by_hand, whole.nbytes)


class Workload(NamedTuple):
    title: str
    prepare: Callable[[Device, int], Rivals]
    size: int
    ndim: int
    target: float
    """The most that our time may be, over the hand-written one, at 2 ranks on the host."""
    devices: tuple[str, ...] = ("cpu", "cuda")
    """Those for which there is a hand-written version."""

    @property
    def name(self) -> str:
        return self.prepare.__name__

    @property
    def tenfold_size(self) -> int:
        """For ten times the elements; a multiple of 16, which keeps transforms off large primes."""
        return 16 * round(self.size * 10 ** (1 / self.ndim) / 16)


WORKLOADS = [
    Workload("a + b, {n} elements", add, 1024, 1, 4),
    Workload("float(a.sum()), {n} elements", total, 1024, 1, 2),
    Workload("five-point stencil, {n} x {n}", stencil, 256, 2, 1.5),
    Workload("a * b + c * 2.0 - a, {n} x {n}", expression, 4096, 2, 1.05),
    Workload("five-point stencil, {n} x {n}", stencil, 4096, 2, 1.15),
    Workload("stencil through fuse, {n} x {n}", fused_stencil, 4096, 2, 0.6),
    Workload("rows to columns, {n} x {n}", rows_to_columns, 4096, 2, 0.65),
    Workload("concatenate two of {n} rows", concatenation, 4096, 2, 1.0, ("cpu",)),
    Workload("x[i], {n} random indices", lookup, 2**23, 1, 0.8, ("cpu",)),
    Workload("add.at, {n} random indices", accumulation, 2**23, 1, 0.8, ("cpu",)),
    Workload("sort, {n} elements", sorting, 2**23, 1, 1.1, ("cpu",)),
    Workload("rfftn, {n}^3", real_transform, 192, 3, 1.0, ("cpu",)),
    Workload("a @ b, {n} x {n}", product, 2048, 2, 1.05),
]
