"""Time steps in plain NumPy, over the same steps as Numba loops with mpi4py.

Each runs under `jit`, with no decorator, and with deferral switched off. They take turns with the
loops, and the fields are compared. The exit status is 1 if one differs.
"""

import argparse
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import loops
import numpy as np
import tables
from by_hand import COMM, Cpu
from measuring import best_times, can_measure_memory, extra_peak
from mpi4py import MPI

import mpiarray as mpa
from mpiarray._src import settings
from mpiarray._src.compiler.backends import native
from mpiarray._src.devices import HOST

HEADER = ["Step", "Loops", "jit", "Target", "Plain", "Target", "Eager", "First call", "Kernels"]
MEMORY_HEADER = ["Step", "jit, MiB", "Plain, MiB", "Eager, MiB"]
COMPARED_STEPS = 3


def five_points(u, v):
    v[1:-1, 1:-1] = 0.2 * (u[1:-1, 1:-1] + u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    return v, u


def five_points_in_place(u):
    five_points(u, u)
    return (u,)


def laplacian(z):
    return np.roll(z, 1, 0) + np.roll(z, -1, 0) + np.roll(z, 1, 1) + np.roll(z, -1, 1) - 4 * z


def gray_scott(u, v, dt=0.5):
    uvv = u * v * v
    u += dt * (0.16 * laplacian(u) - uvv + 0.035 * (1 - u))
    v += dt * (0.08 * laplacian(v) + uvv - 0.1 * v)
    return u, v


def conjugate_gradients(x, r, p, q, squares):
    q[1:-1, 1:-1] = 4 * p[1:-1, 1:-1] - p[2:, 1:-1] - p[:-2, 1:-1] - p[1:-1, 2:] - p[1:-1, :-2]
    alpha = squares / (p * q).sum()
    x += alpha * p
    r -= alpha * q
    new = (r * r).sum()
    p = r + new / squares * p
    return x, r, p, q, new


def diffusion(u, k, dt=0.05):
    x = (k[1:] + k[:-1]) * (u[1:] - u[:-1])
    y = (k[:, 1:] + k[:, :-1]) * (u[:, 1:] - u[:, :-1])
    z = (k[:, :, 1:] + k[:, :, :-1]) * (u[:, :, 1:] - u[:, :, :-1])
    along_x = x[1:, 1:-1, 1:-1] - x[:-1, 1:-1, 1:-1]
    along_y = y[1:-1, 1:, 1:-1] - y[1:-1, :-1, 1:-1]
    along_z = z[1:-1, 1:-1, 1:] - z[1:-1, 1:-1, :-1]
    u[1:-1, 1:-1, 1:-1] += dt * (along_x + along_y + along_z)
    return u, k


def spins(m, dt=0.1):
    turned = m[1:-1, 1:-1] + dt * (m[2:, 1:-1] + m[:-2, 1:-1] + m[1:-1, 2:] + m[1:-1, :-2])
    m[1:-1, 1:-1] = turned / np.sqrt((turned * turned).sum(axis=-1, keepdims=True))
    return (m,)


def all_pairs(x, v, dt=1e-6):
    d = x[None] - x[:, None]
    squared = (d * d).sum(axis=-1) + 0.01
    v += dt * (d * (1 / (squared * np.sqrt(squared)))[..., None]).sum(axis=1)
    return x, v


class Step(NamedTuple):
    title: str
    function: Callable
    shape: tuple[int, ...]
    """A length of 3 stays as it is when the size changes."""
    targets: tuple[float | str, float | str] = "", ""
    """The most that the time under `jit`, and with no decorator, may be over that of the loops."""
    dtype: type = float
    layout: str = "rows"


STEPS = [
    Step("five-point stencil", five_points, (4096, 4096), (1.2, 1.6)),
    Step("five-point stencil", five_points, (256, 256), (2, "eager")),
    Step("Gray-Scott with roll", gray_scott, (2048, 2048), (1.5, 4)),
    Step("conjugate gradients", conjugate_gradients, (2048, 2048), (1.3, 2.2)),
    Step("conjugate gradients", conjugate_gradients, (256, 256), (2, "eager")),
]
OTHERS = [
    Step("stencil in place", five_points_in_place, (4096, 4096)),
    Step("stencil, float32", five_points, (4096, 4096), dtype=np.float32),
    Step("stencil, complex", five_points, (2048, 2048), dtype=complex),
    Step("stencil, uneven blocks", five_points, (4099, 4093), layout="uneven"),
    Step("stencil, 2-D mesh", five_points, (4096, 4096), layout="grid"),
    Step("3-D diffusion with fluxes", diffusion, (256, 256, 256)),
    Step("three components", spins, (2048, 2048, 3)),
    Step("all pairs", all_pairs, (4096, 3)),
]


def layouts(step, shape):
    """Ours, and that of the loops. The grid splits columns, even at 2 ranks."""
    sizes = None
    if step.layout == "uneven" and COMM.size > 1:
        sizes = np.diff(np.linspace(0, 1, COMM.size + 1) ** 1.3 * shape[0]).astype(int).tolist()
        sizes[0] += shape[0] - sum(sizes)
    rows = mpa.Layout(mpa.Mesh(), [mpa.Shard(0, sizes)])
    if step.layout != "grid":
        return rows, rows
    mesh = mpa.Mesh(tuple(sorted(MPI.Compute_dims(COMM.size, 2))))
    return mpa.Layout(mesh, [mpa.Shard(0), mpa.Shard(1)]), rows


def initial_state(step, shape, layout):
    """The arguments of the first step, and how many of them the loops have."""
    rng = mpa.random.default_rng(0)
    a, b = (rng.random(shape, layout=layout).astype(step.dtype) for _ in "ab")
    if step.function is conjugate_gradients:
        a[0] = a[-1] = a[:, 0] = a[:, -1] = 0
        return (np.zeros_like(a), a, a.copy(), np.zeros_like(a), (a * a).sum()), 4
    if step.function is five_points:
        return (a, a.copy()), 1
    return ((a,), 1) if step.function in (five_points_in_place, spins) else ((a, b / 4), 2)


class Run:
    """A loop of steps. What one leaves deferred, the next computes."""

    def __init__(self, function, state, is_deferred=True):
        self.function, self.state, self.is_deferred = function, state, is_deferred

    def __call__(self):
        settings.FUSE = self.is_deferred
        self.state = self.function(*self.state)

    def blocks(self, count, layout):
        return [array.redistribute(layout).copy().local for array in self.state[:count]]


def agree(found, expected):
    tolerance = 1e4 * np.finfo(expected[0].dtype).eps
    errors = [abs(a - b).max() / max(abs(b).max(), 1) for a, b in zip(found, expected, strict=True)]
    return COMM.allreduce(max(errors) <= tolerance, MPI.LAND)


def measure(step, scale, options):
    growing = sum(n != 3 for n in step.shape) + (step.function is all_pairs)
    shape = tuple(
        n if n == 3 else max(round(n * scale ** (1 / growing)), 4 * COMM.size) for n in step.shape
    )
    ours, rows = layouts(step, shape)
    ways = [(mpa.jit(step.function), True), (step.function, True), (step.function, False)]
    runs = [Run(f, initial_state(step, shape, ours)[0], deferred) for f, deferred in ways]
    count = initial_state(step, (4,) * len(shape), None)[1]
    by_loops = getattr(loops, step.function.__name__.removesuffix("_in_place"))
    advance, blocks = by_loops(*runs[0].blocks(count, rows))
    kernels, started = native.compiled.cache_info().misses, time.perf_counter()
    runs[0]()
    first_call = time.perf_counter() - started
    kernels = native.compiled.cache_info().misses - kernels
    for run in [advance, *runs] * (COMPARED_STEPS - 1) + [advance, *runs[1:]]:
        run()
    is_right = all([agree(run.blocks(count, rows), blocks()) for run in runs])  # noqa: C419
    theirs, *times = best_times(Cpu(), [advance, *runs], options.rounds, patience=15)
    jit, plain, eager = (f"{seconds / theirs:.2f}" for seconds in times)
    title = f"{step.title}, {' x '.join(map(str, shape))}" + ("" if is_right else ": WRONG")
    cells = [title, tables.duration(theirs), jit, str(step.targets[0]), plain, str(step.targets[1])]
    peaks = [f"{extra_peak(run) / 2**20:.1f}" for run in runs if can_measure_memory()]
    return [*cells, eager, tables.duration(first_call), str(kernels)], [title, *peaks], is_right


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="the best of so many is reported")
    parser.add_argument("--scale", type=float, default=1, help="times the elements, such as 10")
    parser.add_argument("--only", default="", metavar="TEXT", help="the steps with it in the title")
    options = parser.parse_args()
    results = []
    for step in STEPS + OTHERS:
        if options.only in step.title:
            HOST.pool.clear()
            results.append(measure(step, options.scale, options))
    if COMM.rank == 0:
        print(f"Time over that of the loops: {COMM.size} ranks, best of {options.rounds}\n")
        print(tables.markdown(HEADER, [cells for cells, _, _ in results]))
        print("\nPeak memory of a rank in one step, beyond the fields\n")
        print(tables.markdown(MEMORY_HEADER, [peaks for _, peaks, _ in results]))
    return 0 if all(is_right for _, _, is_right in results) else 1


if __name__ == "__main__":
    sys.exit(main())
