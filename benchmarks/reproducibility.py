"""What it costs to get the same bits at every rank count.

Reproducible sums are timed beside plain ones, and draws beside a NumPy generator on each rank.
"""

from functools import partial
from time import perf_counter

import numpy as np

import mpiarray as mpa

SIZE = 2**23
MESH = mpa.Mesh()


def milliseconds(call, repeats=7):
    times = []
    for _ in range(repeats):
        MESH.comm.Barrier()
        started = perf_counter()
        call()
        times.append(max(MESH.comm.allgather(perf_counter() - started)))
    return 1e3 * min(times)


def compare(name, ours, baseline):
    cost, base = milliseconds(ours), milliseconds(baseline)
    if MESH.rank == 0:
        print(f"| {name} | {cost:.1f} | {base:.1f} | {cost / base:.1f} |")


def main():
    rng, local = mpa.random.default_rng(0), np.random.default_rng(MESH.rank)
    share = SIZE // MESH.size
    for shape, dtype, axis in [
        (SIZE, "float64", None),
        (SIZE, "float32", None),
        ((2048, 4096), "float64", 0),
        ((2048, 4096), "float64", 1),
        ((SIZE // 4, 4), "float64", 1),
        ((64, SIZE // 64), "float64", 0),
    ]:
        total = partial(rng.standard_normal(shape, dtype).sum, axis)
        name = f"`sum`, {dtype}" if axis is None else f"`sum({axis})` of {shape}"
        compare(name, partial(total, reproducible=True), total)
    for dtype in ("float64", "float32", "complex128"):
        product = partial(mpa.vdot, *(rng.random(SIZE).astype(dtype) for _ in range(2)))
        compare(f"`vdot`, {dtype}", partial(product, reproducible=True), product)
    for name in ("random", "standard_normal", "permutation"):
        compare(
            f"`{name}`", partial(getattr(rng, name), SIZE), partial(getattr(local, name), share)
        )
    compare("`integers`", partial(rng.integers, 0, 9, SIZE), partial(local.integers, 0, 9, share))
    dealt = partial(rng.random, SIZE, layout=mpa.Layout.block_cyclic(MESH, 1))
    compare("`random`, cyclic in blocks of 1", dealt, partial(local.random, share))


if __name__ == "__main__":
    main()
