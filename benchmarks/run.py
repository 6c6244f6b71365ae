"""Time each workload beside its hand-written version, and print the ratios.

The two take turns within one run, so that both meet the same noise. The exit status is 1 if
their answers differ; a missed target is only reported.
"""

import argparse
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from by_hand import COMM, Cpu, Device, Gpu
from mpi4py import MPI
from workloads import ROWS, WORKLOADS, Rivals

import mpiarray as mpa

SAMPLE_SECONDS = 0.05


def seconds_per_call(device: Device, function: Callable[[], Any], calls: int) -> float:
    """On the slowest rank."""
    COMM.Barrier()
    started = time.perf_counter()
    for _ in range(calls):
        function()
    device.synchronize()
    return COMM.allreduce((time.perf_counter() - started) / calls, MPI.MAX)


def best_times(device: Device, rivals: Rivals, rounds: int) -> list[float]:
    warm_up = [seconds_per_call(device, function, 3) for function in rivals]
    calls = max(1, int(SAMPLE_SECONDS / min(warm_up)))
    samples = [
        [seconds_per_call(device, function, calls) for function in rivals] for _ in range(rounds)
    ]
    return [min(times) for times in zip(*samples, strict=True)]


def answers_agree(device: Device, rivals: Rivals) -> bool:
    ours, by_hand = rivals.ours(), rivals.by_hand()
    if isinstance(ours, mpa.DistArray):
        if ours.ndim == 1:  # a sort by hand leaves other block sizes
            by_hand = mpa.from_local(by_hand, ROWS).redistribute(ours.layout).local
        ours, by_hand = device.to_host(ours.local), device.to_host(by_hand)
    tolerance = 1e-13 * np.abs(by_hand).max()
    same = np.shape(ours) == np.shape(by_hand) and np.abs(ours - by_hand).max() <= tolerance
    return COMM.allreduce(bool(same), MPI.LAND)


def show(line: str) -> None:
    if COMM.rank == 0:
        print(line, flush=True)


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.2f} us" if seconds < 1e-3 else f"{seconds * 1e3:.1f} ms"


def judged(ratio: float, target: float | None) -> str:
    return "" if target is None else f"{target:>8}  {'met' if ratio <= target else 'missed'}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=21, help="the best of so many is reported")
    parser.add_argument("--shrink", type=int, default=1, help="divide every length by this")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    arguments = parser.parse_args()
    device = Gpu() if arguments.device == "cuda" else Cpu()

    show(f"{COMM.size} ranks on {device.name}, float64, best of {arguments.rounds}")
    show(f"{'workload':<38}{'mpiarray':>11}{'by hand':>11}{'ratio':>7}{'target':>8}")
    all_agree = True
    for title, prepare, size, target, devices in WORKLOADS:
        if device.name not in devices:
            continue
        n = size // arguments.shrink // COMM.size * COMM.size  # by hand, blocks are even
        rivals = prepare(device, n)
        ours, by_hand = best_times(device, rivals, arguments.rounds)
        agree = answers_agree(device, rivals)
        all_agree &= agree
        verdict = judged(ours / by_hand, target) if agree else "  WRONG ANSWER"
        times = f"{duration(ours):>11}{duration(by_hand):>11}{ours / by_hand:>7.2f}"
        show(f"{title.format(n=n):<38}{times}{verdict}")
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
