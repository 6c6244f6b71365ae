"""Describe the job, test each device against NumPy, and measure redistribution bandwidth."""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

from ..comm.mesh import Mesh, channel_along
from ..comm.opening import cuda_awareness, open_device, staging_forced
from ..comm.runtime import has_threads, library_name, node_name
from ..comm.threads import usable_cores
from ..devices.cuda import Cuda
from ..devices.selection import device_name, load_device
from ..settings import GUARD
from .selftest import CHECKS, bandwidth, failures


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--mib", type=_positive, default=32, help="MiB per rank in the bandwidth test (default 32)"
    )


def main(options: argparse.Namespace) -> int:
    return Doctor(Mesh(), options.mib * 2**20).examine()


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is no positive whole number")
    return int(text)


class Doctor:
    """Every rank runs every step, and rank 0 prints."""

    def __init__(self, mesh: Mesh, block_bytes: int) -> None:
        self.mesh, self.block_bytes = mesh, block_bytes
        self.problems = 0

    def examine(self) -> int:
        """Returns the exit status."""
        self._describe_job()
        devices = ["cpu"]
        try:
            devices += self._describe_gpus()
            verdict = cuda_awareness(self.mesh)
        except (RuntimeError, ValueError) as error:
            self._problem("set-up", str(error))
        else:
            self._say("CUDA-aware MPI", f"{'yes' if verdict.aware else 'no'} ({verdict.reason})")
        for device in [device for device in devices if self._passes_self_test(device)]:
            self._measure(device)
        summary = f"{self.problems} problem(s) found" if self.problems else "all is well"
        self._say("verdict", summary)
        return 1 if self.problems else 0

    def _describe_job(self) -> None:
        self._say("software", f"Python {sys.version.split()[0]}, NumPy {np.__version__}")
        self._say("MPI library", _summary(self._from_all(library_name)))
        nodes = Counter(self._from_all(node_name))
        self._say("ranks", f"{self.mesh.size} on {len(nodes)} node(s)")
        self._say("ranks per node", _summary(nodes.values(), "node"))
        self._say("threads per rank", _summary(self._from_all(_threads)))
        self._say("ranks out of step", _summary(self._from_all(_guard)))

    def _describe_gpus(self) -> list[str]:
        """The devices to test. No GPU is a problem only if one is asked for or others have one."""
        wanted = self._from_all(lambda: device_name(None))[0]
        name = wanted if wanted.startswith("cuda") else "cuda"
        rank_on_node = channel_along(self.mesh).rank_on_node()
        found = self._from_all(lambda: _try_gpu(name, rank_on_node))
        if not any(present for present, _ in found):
            report = self._say if wanted == "cpu" else self._problem
            report("GPUs", f"none: {found[0][1]}")
            return []
        for rank, (present, text) in enumerate(found):
            (self._say if present else self._problem)(f"rank {rank}", text)
        return [name, "pinned"] if all(present for present, _ in found) else []

    def _passes_self_test(self, device: str) -> bool:
        try:
            open_device(self.mesh, device)
        except (RuntimeError, ValueError) as error:
            self._problem(f"self-test, {device}", str(error))
            return False
        mine = failures(device)  # not in a poll: a rank that raises must end the job
        wrong = sorted({name for theirs in self._from_all(lambda: mine) for name in theirs})
        if wrong:
            self._problem(f"self-test, {device}", f"differs from NumPy in {', '.join(wrong)}")
        else:
            self._say(f"self-test, {device}", f"{len(CHECKS)} checks agree with NumPy")
        return not wrong

    def _measure(self, device: str) -> None:
        def measured() -> str:
            mine = bandwidth(device, self.block_bytes)
            return f"{min(self._from_all(lambda: mine)) / 1e9:.2f} GB/s sent per rank"

        label = f"bandwidth, {device}"
        if self.mesh.size == 1:
            self._say(label, "needs 2 or more ranks")
        elif not device.startswith("cuda"):
            self._say(label, measured())
        else:
            aware = cuda_awareness(self.mesh).aware
            self._say(f"{label} direct", measured() if aware else "needs a CUDA-aware MPI")
            with staging_forced(self.mesh):
                self._say(f"{label} staged", measured())

    def _from_all(self, ask: Callable[[], Any]) -> list[Any]:
        return channel_along(self.mesh).poll(ask)

    def _say(self, label: str, text: str) -> None:
        if self.mesh.rank == 0:
            print(f"{label + ':':<26} {text}", flush=True)

    def _problem(self, label: str, text: str) -> None:
        self.problems += 1
        self._say(label, f"PROBLEM: {text}")


def _guard() -> str:
    if not GUARD:
        return "not caught, since MPIARRAY_GUARD is 0"
    if not has_threads():
        return "wrong numbers are prevented, but a hang is not noticed without MPI_THREAD_MULTIPLE"
    return "caught"


def _try_gpu(name: str, rank_on_node: int) -> tuple[bool, str]:
    try:
        gpu = load_device(name, rank_on_node)
    except RuntimeError as error:
        return False, str(error)
    assert isinstance(gpu, Cuda)
    return True, f"{node_name()}, {gpu.describe()}"


def _threads() -> str:
    blas = max((pool["num_threads"] for pool in threadpool_info()), default=1)
    return f"{blas} for BLAS, on {len(usable_cores())} core(s)"


def _summary(values: Iterable[object], holder: str = "rank") -> str:
    counts = Counter(values)
    if len(counts) == 1:
        return str(next(iter(counts)))
    return "; ".join(f"{value} ({count} {holder}(s))" for value, count in counts.items())
