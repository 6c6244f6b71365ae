"""Measure the time and the memory of a call, on the rank that needs most. All is collective."""

import ctypes
import math
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from by_hand import COMM, Device
from mpi4py import MPI

from mpiarray import DistArray
from mpiarray._src.array.deferred import DeferredShare, store_now
from mpiarray._src.devices import HOST

Call = Callable[[], Any]

SAMPLE_SECONDS = 0.05
CLEAR_REFS = Path("/proc/self/clear_refs")


def finish(result: Any) -> None:
    """A deferred result that is dropped would never be computed."""
    if type(result) is DistArray and type(result._share) is DeferredShare:
        store_now(result._share)


def seconds_per_call(device: Device, function: Call, calls: int) -> float:
    COMM.Barrier()
    started = time.perf_counter()
    for _ in range(calls):
        finish(function())
    device.synchronize()
    return COMM.allreduce((time.perf_counter() - started) / calls, MPI.MAX)


def best_times(
    device: Device, functions: Sequence[Call], rounds: int, patience: float = math.inf
) -> list[float]:
    """The functions take turns, and are called equally often, since some change their arrays.

    No round starts after `patience` seconds. With `rounds=1` there is one call of each, for when
    only the answers matter.
    """
    samples: list[list[float]] = []
    calls, spent = 1, 0.0
    while len(samples) < rounds and spent < patience:
        times = [seconds_per_call(device, function, calls) for function in functions]
        pace = max(min(times), max(times) / 10)  # a far slower rival must not take minutes
        if calls * pace < SAMPLE_SECONDS / 2 and not samples and rounds > 1:
            calls = math.ceil(SAMPLE_SECONDS / pace)  # that round was too short to count
        else:
            samples.append(times)
            spent += calls * sum(times)
    return [min(times) for times in zip(*samples, strict=True)]


def can_measure_memory() -> bool:
    return CLEAR_REFS.exists() and hasattr(ctypes.CDLL(None), "malloc_trim")


def resident_bytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024


def extra_peak(function: Call) -> int:
    """The growth of the resident set, so MPI's own buffers count too."""
    HOST.pool.clear()
    ctypes.CDLL(None).malloc_trim(0)  # memory that is free but resident would hide growth
    CLEAR_REFS.write_text("5")  # resets the peak
    before = resident_bytes("VmRSS")
    finish(function())
    return COMM.allreduce(max(0, resident_bytes("VmHWM") - before), MPI.MAX)
