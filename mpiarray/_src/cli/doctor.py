"""Describe the job, test each device against NumPy, and measure redistribution bandwidth."""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

from ..comm.mesh import Mesh, channel_along
from ..comm.opening import cuda_awareness, open_device, staging_forced
from ..comm.runtime import has_threads, library_name, node_name
from ..comm.scalapack.library import library
from ..comm.threads import usable_cores
from ..devices.cuda import Cuda
from ..devices.selection import device_name, load_device
from ..rules.matrices import MAX_SIDE
from ..settings import GUARD
from .selftest import CHECKS, bandwidth, failures, scalapack_error

_IF_IT_CRASHES = """\
GPU buffers go straight to MPI. If the job crashes now, MPI cannot take them after all:
  Cray MPICH needs mpi4py linked with its GTL library, and Open MPI a UCX that was built with CUDA.
  Until that is mended, set MPIARRAY_CUDA_AWARE=0."""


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
        devices, is_direct = ["cpu"], False
        try:
            devices += self._describe_gpus()
            verdict = cuda_awareness(self.mesh)
        except (RuntimeError, ValueError) as error:
            self._problem("set-up", str(error))
        else:
            self._say("CUDA-aware MPI", f"{'yes' if verdict.aware else 'no'} ({verdict.reason})")
            is_direct = verdict.aware and self.mesh.size > 1
        for device in devices:
            self._try(device, "staged" if device.startswith("cuda") else "")
        if devices[1:] and is_direct:  # last, since it may crash
            self._say("next", _IF_IT_CRASHES)
            self._try(devices[1], "direct")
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
        self._try_scalapack()

    def _try_scalapack(self) -> None:
        try:
            paths = self._from_all(lambda: found.path if (found := library()) else None)
        except RuntimeError as error:
            self._problem("ScaLAPACK", str(error))
            return
        if not all(paths):
            self._say("ScaLAPACK", f"none, so eigh, svd and qr stop at {MAX_SIDE} a side")
            return
        self._say("ScaLAPACK", _summary(paths))
        difference = scalapack_error()
        if difference < 1e-10:
            self._say("self-test, ScaLAPACK", "eigenvalues agree with NumPy")
        else:
            self._problem(
                "self-test, ScaLAPACK", f"eigenvalues differ from NumPy's by {difference:g}"
            )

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

    def _try(self, device: str, mode: str) -> None:
        label = f"{device} {mode}".strip()
        try:
            open_device(self.mesh, device)
        except (RuntimeError, ValueError) as error:
            self._problem(f"self-test, {label}", str(error))
            return
        with staging_forced(self.mesh) if mode == "staged" else nullcontext():
            if self._passes_self_test(device, label):
                self._measure(device, label)

    def _passes_self_test(self, device: str, label: str) -> bool:
        mine = failures(device)  # not in a poll: a rank that raises must end the job
        wrong = sorted({name for theirs in self._from_all(lambda: mine) for name in theirs})
        if wrong:
            self._problem(f"self-test, {label}", f"differs from NumPy in {', '.join(wrong)}")
        else:
            self._say(f"self-test, {label}", f"{len(CHECKS)} checks agree with NumPy")
        return not wrong

    def _measure(self, device: str, label: str) -> None:
        if self.mesh.size == 1:
            self._say(f"bandwidth, {label}", "needs 2 or more ranks")
            return
        mine = bandwidth(device, self.block_bytes)
        least = min(self._from_all(lambda: mine))
        self._say(f"bandwidth, {label}", f"{least / 1e9:.2f} GB/s sent per rank")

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
