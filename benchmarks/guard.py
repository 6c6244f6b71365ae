"""What the guard against ranks out of step costs: each workload with it, and without.

Within one job the two take turns, on arrays of two meshes. One mesh is made with the guard off.
"""

import argparse
import statistics
from unittest import mock

import workloads
from by_hand import COMM, Cpu
from measuring import Call, best_times
from workloads import WORKLOADS, Rivals, Workload, random_rows

import mpiarray as mpa
from mpiarray._src.comm.guards import guard


def small(name: str, call: Call) -> Workload:
    def prepare(device: Cpu, n: int) -> Rivals:
        a, _ = random_rows(device, (n,), 0)
        return Rivals(lambda: call(a), lambda: None)

    return Workload(name + ", {n} elements", prepare, 1024, 1, 0)


SMALL = [
    small("float(a @ a)", lambda a: float(a @ a)),
    small("float(a.max())", lambda a: float(a.max())),
]


def on_mesh(mesh: mpa.Mesh, workload: Workload, n: int) -> Call:
    with mesh, mock.patch.object(workloads, "ROWS", mpa.Layout(mesh, [mpa.Shard(0)])):
        call = workload.prepare(Cpu(), n).ours
    call()
    return call


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--rounds", type=int, default=3, help="samples of each in a run")
    parser.add_argument("--shrink", type=int, default=1, help="divide the sizes by this")
    options = parser.parse_args()
    guarded = mpa.Mesh()
    with mock.patch.object(guard, "GUARD", False):
        unguarded = mpa.Mesh(names=["unguarded"])
    lines = ["| Workload | With, µs | Without, µs | Ratio | Range |", "|---|---|---|---|---|"]
    for workload in [*WORKLOADS[:2], *SMALL, *WORKLOADS[2:]]:
        n = workload.size // options.shrink // COMM.size * COMM.size
        calls = [on_mesh(mesh, workload, n) for mesh in (guarded, unguarded)]
        runs = [best_times(Cpu(), calls, options.rounds) for _ in range(options.runs)]
        ratios = [with_guard / without for with_guard, without in runs]
        times = " | ".join(
            f"{statistics.median(each) * 1e6:,.1f}" for each in zip(*runs, strict=True)
        )
        spread = f"{statistics.median(ratios):.2f} | {min(ratios):.2f} to {max(ratios):.2f}"
        lines.append(f"| {workload.title.format(n=n)} | {times} | {spread} |")
    if COMM.rank == 0:
        print(*lines, sep="\n")


if __name__ == "__main__":
    main()
