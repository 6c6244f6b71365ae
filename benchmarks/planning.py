"""Time what one rank of a large job works out alone: transfer plans, and the check of boxes.

The layouts exist beforehand, and every cache is emptied before each sample. The last column
compares with a job a sixteenth the size, in the same run.
"""

import argparse
import itertools
import math
import time
from collections.abc import Callable

import mpiarray as mpa
from mpiarray import Box, Layout, Mesh
from mpiarray._src.layout.caching import forget
from mpiarray._src.layout.plans.transfer import plan_transfer

Task = Callable[[], object]


def interior_rank(ranks: int) -> Mesh:
    side = math.isqrt(ranks)
    return Mesh.virtual((side, side), rank=side * (side // 2) + side // 2)


def planning(source: mpa.DistArray, target: mpa.DistArray) -> Task:
    ends = source._share.tiling, target._share.tiling
    return lambda: plan_transfer(*ends, source.itemsize, source.mesh.rank)


def stencil_shift(ranks: int) -> Task:
    u = mpa.empty((2**16, 2**16), layout=Layout.from_axes(interior_rank(ranks), ("x", "y")))
    return planning(u[2:, 1:-1], u[1:-1, 1:-1])


def new_slice(ranks: int) -> Task:
    with Mesh.virtual(ranks, rank=ranks // 2):
        x, starts = mpa.empty(ranks * 2**18), itertools.count(1)
    return lambda: x[next(starts) :: 3]


def new_shift(ranks: int) -> Task:
    with Mesh.virtual(ranks, rank=ranks // 2):
        x = mpa.empty(ranks * 2**18)
    return planning(x[7:], x[:-7])


def new_lag(ranks: int) -> Task:
    with Mesh.virtual(ranks, rank=ranks // 2):
        x, lags = mpa.empty(ranks * 2**18), itertools.count(1)
    return lambda: x[(lag := next(lags)) :] * x[:-lag]


def new_roll(ranks: int) -> Task:
    with Mesh.virtual(ranks, rank=ranks // 2):
        x, shifts = mpa.empty(ranks * 2**18), itertools.count(1)
    return lambda: mpa.roll(x, next(shifts))


def pencil_transpose(ranks: int) -> Task:
    pencils = [("x", "y", None), ("x", None, "y")]
    layouts = (Layout.from_axes(interior_rank(ranks), axes) for axes in pencils)
    return planning(*(mpa.empty((4096,) * 3, layout=layout) for layout in layouts))


def box_check(ranks: int) -> Task:
    """Bricks in rows that are each shifted a little, so that the boxes form no grid."""
    side, boxes = round(100 * math.sqrt(ranks / 16384)), []
    for row in range(side):
        edges = [0, *range(row + 1, (side - 1) * 128, 128), side * 128]
        for column, start in enumerate(edges[:-1]):
            width = edges[column + 1] - start
            boxes.append(Box((row * 8, start), (8, width), len(boxes) % ranks))
    return lambda: Layout.from_boxes(Mesh.virtual(ranks), boxes)


TASKS = [
    ("take a new slice", new_slice, 1),
    ("plan a vector's shift", new_shift, 1),
    ("x[k:] * x[:-k], all three", new_lag, 3),
    ("a new roll", new_roll, 1),
    ("plan a stencil's shift", stencil_shift, 1),
    ("plan a pencil transpose", pencil_transpose, 50),
    ("check 10,000 boxes", box_check, 1000),
]


def milliseconds(task: Task, rounds: int) -> float:
    samples = []
    for _ in range(rounds):
        forget()
        started = time.perf_counter()
        task()
        samples.append(time.perf_counter() - started)
    return 1e3 * min(samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=21, help="the best of so many is reported")
    rounds = parser.parse_args().rounds
    print(f"{'at 16,384 ranks':<26}{'ms':>8}{'target':>8}{'':8}{'over 1,024 ranks':>17}")
    for title, prepare, target in TASKS:
        large, small = (milliseconds(prepare(ranks), rounds) for ranks in (16384, 1024))
        verdict = "met" if large <= target else "missed"
        print(f"{title:<26}{large:>8.2f}{target:>8}  {verdict:<6}{large / small:>17.1f}")


if __name__ == "__main__":
    main()
