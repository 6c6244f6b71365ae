"""Print what `mpiarray plan` predicts for a stencil and an FFT of fixed size, at many ranks."""

import argparse
import json
import subprocess
import sys
from typing import Any

import tables

import mpiarray as mpa

STENCIL_SIZE, TRANSFORM_SIZE = 2**16, 2**12


def stencil() -> None:
    u = mpa.empty((STENCIL_SIZE,) * 2, layout=mpa.Layout.from_axes(mpa.Mesh((-1, -1)), ("x", "y")))
    u[1:-1, 1:-1] = 0.2 * (u[1:-1, 1:-1] + u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])


def transform() -> None:
    pencils = mpa.Layout.from_axes(mpa.Mesh((-1, -1)), ("x", "y", None))
    mpa.fft.rfftn(mpa.empty((TRANSFORM_SIZE,) * 3, layout=pencils))


JOBS = {
    "stencil": (
        stencil,
        f"five-point stencil, {STENCIL_SIZE:,} x {STENCIL_SIZE:,}, 2-D mesh",
        STENCIL_SIZE**2,
    ),
    "transform": (transform, f"`rfftn`, {TRANSFORM_SIZE:,}^3, pencils", TRANSFORM_SIZE**3),
}


def plan(job: str, ranks: int) -> dict[str, Any]:
    command = [sys.executable, "-m", "mpiarray", "plan", "--json", "--ranks", str(ranks)]
    report = json.loads(subprocess.check_output([*command, __file__, "--job", job]))
    if report["stopped"]:
        sys.exit(f"the plan of the {job} stopped early: {report['stopped']}")
    return report


def cells(job: str, ranks: int) -> list[str]:
    _, title, elements = JOBS[job]
    report = plan(job, ranks)
    figures = [8 * elements / ranks, max(report["bytes"]), max(report["peak_bytes"])]
    return [title, f"{ranks:,}", *map(tables.size, figures)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[64, 256, 1024, 4096])
    parser.add_argument("--job", choices=JOBS, help="be that job: this is what gets planned")
    options = parser.parse_args()
    if options.job:
        JOBS[options.job][0]()
        return
    header = ["Job (float64)", "Ranks", "A rank's block", "Predicted sent", "Predicted peak memory"]
    print(tables.markdown(header, [cells(job, ranks) for job in JOBS for ranks in options.ranks]))


if __name__ == "__main__":
    main()
