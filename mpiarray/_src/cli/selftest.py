"""A short workout for one device, which uses every MPI routine that carries array data."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ..algorithms.dense.scalapack import eigh
from ..comm.mesh import Mesh
from ..comm.opening import open_device
from ..diagnostics.recording import record
from ..dispatch.operands import tiled
from ..layout.layout import Layout
from ..layout.placements import Shard
from ..numpy.creation.conversion import asarray
from ..numpy.creation.filled import ones, zeros

CHECKS: dict[str, Callable[[Any], Any]] = {
    "round trip": lambda x: x,
    "arithmetic": lambda x: np.sqrt(x) * 2 - x // 0.1,
    "stencil": lambda x: x[2:, 1:-1] + x[:-2, 1:-1] - x[1:-1, 2:],
    "transpose": lambda x: x + x.T,
    "element": lambda x: x[-1, 3],
    "sum": lambda x: x.sum(axis=0),
    "argmax": lambda x: x.argmax(axis=0),
    "cumsum": lambda x: x.cumsum(axis=0),
}


def failures(device: str) -> list[str]:
    """The checks in which this rank sees another answer than NumPy's. Collective."""
    side = min(3 * Mesh().size, 500) + 5
    plain = np.random.default_rng(0).random((side, side))
    x = asarray(plain, layout=Layout(Mesh(), [Shard(0)]), device=device)
    return [name for name, f in CHECKS.items() if not np.allclose(f(x).to_numpy(), f(plain))]


def bandwidth(device: str, block_bytes: int) -> float:
    """Bytes that this rank sends per second from rows to columns, packing included. Collective."""
    mesh = Mesh()
    side = max(math.isqrt(block_bytes // 8 // mesh.size), 1) * mesh.size
    x = ones((side, side), layout=Layout(mesh, [Shard(0)]), device=device)
    times = []
    for _ in range(5):
        float(x[:, 0].sum())  # the ranks start together
        started = time.perf_counter()
        with record() as log:
            x.redistribute(Layout(mesh, [Shard(1)]))
        open_device(mesh, device).synchronize()
        times.append(time.perf_counter() - started)
    return log.bytes_sent / min(times)


def scalapack_error() -> float:
    """How far its eigenvalues of a small matrix are from NumPy's. Collective."""
    plain = np.random.default_rng(0).random((100, 100))
    a, values = asarray(plain, device="cpu"), zeros(100, device="cpu")
    eigh(tiled(a._share), tiled(values._share), UPLO="L")
    return float(abs(values.to_numpy() - np.linalg.eigvalsh(plain)).max())
