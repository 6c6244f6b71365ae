"""Time what one rank of a large job works out alone: transfer plans, and the check of boxes.

The layouts exist beforehand, and every cache is emptied before each sample. The last column
compares with a job a sixteenth the size, in the same run.
"""

import argparse
import gc
import math
import time
from collections.abc import Callable

import mpiarray as mpa
from mpiarray import Box, Layout, Mesh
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


def pencil_transpose(ranks: int) -> Task:
    pencils = [("x", "y", None), ("x", None, "y")]
    layouts = (Layout.from_axes(interior_rank(ranks), axes) for axes in pencils)
    return planning(*(mpa.empty((4096,) * 3, layout=layout) for layout in layouts))


def box_check(ranks: int) -> Task:
    """Bricks in rows that are each shifted a little, so that the boxes form no grid."""
    side, boxes = round(100 * math.sqrt(ranks / 4096)), []
    for row in range(side):
        edges = [0, *range(row + 1, (side - 1) * 128, 128), side * 128]
        for column, start in enumerate(edges[:-1]):
            width = edges[column + 1] - start
            boxes.append(Box((row * 8, start), (8, width), len(boxes) % ranks))
    return lambda: Layout.from_boxes(Mesh.virtual(ranks), boxes)


TASKS = [
    ("plan a stencil's shift", stencil_shift, 1),
    ("plan a pencil transpose", pencil_transpose, 50),
    ("check 10,000 boxes", box_check, 1000),
]


def milliseconds(task: Task, rounds: int) -> float:
    caches = [c for c in gc.get_objects() if type(c) is type(plan_transfer)]
    samples = []
    for _ in range(rounds):
        for cache in caches:
            cache.cache_clear()
        started = time.perf_counter()
        task()
        samples.append(time.perf_counter() - started)
    return 1e3 * min(samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=21, help="the best of so many is reported")
    rounds = parser.parse_args().rounds
    print(f"{'at 4,096 ranks':<26}{'ms':>8}{'target':>8}{'':8}{'over 256 ranks':>15}")
    for title, prepare, target in TASKS:
        large, small = (milliseconds(prepare(ranks), rounds) for ranks in (4096, 256))
        verdict = "met" if large <= target else "missed"
        print(f"{title:<26}{large:>8.2f}{target:>8}  {verdict:<6}{large / small:>15.1f}")


if __name__ == "__main__":
    main()
