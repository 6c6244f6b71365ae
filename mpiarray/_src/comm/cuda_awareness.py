"""Whether this MPI takes GPU pointers. It must be asked: a wrong guess is a segfault."""

import ctypes
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from .runtime import MPI

OVERRIDE = "MPIARRAY_CUDA_AWARE"
_MPIX_GPU_SUPPORT_CUDA = 0


class Verdict(NamedTuple):
    aware: bool
    reason: str


def local_verdict() -> Verdict:
    """This rank's answer. MPI must be initialised: before that, MPICH exits when asked."""
    library = ctypes.CDLL(MPI.__file__)
    return decide(os.environ, MPI.Get_library_version(), MPI.get_vendor(), library)


def decide(
    environment: Mapping[str, str], version: str, vendor: tuple[str, tuple[int, ...]], library: Any
) -> Verdict:
    override = environment.get(OVERRIDE, "")
    if override not in ("", "0", "1"):
        raise ValueError(f"{OVERRIDE} must be 0 or 1, not {override!r}")
    if environment.get("CUPY_ENABLE_UMP", "0") != "0":
        return Verdict(False, "with CUPY_ENABLE_UMP, CuPy misreports buffer lengths to mpi4py")
    if override:
        return Verdict(override == "1", f"{OVERRIDE}={override}")
    if "CRAY MPICH" in version:
        return _by_variables(environment, "MPICH_GPU_SUPPORT_ENABLED")
    if "MVAPICH" in version:
        return _by_variables(environment, "MV2_USE_CUDA", "MVP_ENABLE_GPU")
    if hasattr(library, "MPIX_GPU_query_support"):  # first, as MPICH 3.4 can abort in the other
        flag = ctypes.c_int(0)
        failed = library.MPIX_GPU_query_support(_MPIX_GPU_SUPPORT_CUDA, ctypes.pointer(flag))
        return _answer("MPIX_GPU_query_support", not failed and bool(flag.value))
    if vendor[0] == "Open MPI" and hasattr(library, "MPIX_Query_cuda_support"):
        verdict = _answer("MPIX_Query_cuda_support", bool(library.MPIX_Query_cuda_support()))
        if verdict.aware and vendor[1] < (5,):
            return Verdict(False, "Open MPI before 5 tells only how it was built, not how it runs")
        return verdict
    return Verdict(False, "this MPI library has no way to ask")


def agreed(verdicts: list[Verdict]) -> Verdict:
    """Yes only if every rank says so."""
    rank = next((rank for rank, verdict in enumerate(verdicts) if not verdict.aware), 0)
    aware, reason = verdicts[rank]
    return Verdict(aware, reason if len(set(verdicts)) == 1 else f"on rank {rank}, {reason}")


def _by_variables(environment: Mapping[str, str], *names: str) -> Verdict:
    enabled = [name for name in names if environment.get(name) == "1"]
    if enabled:
        return Verdict(True, f"{enabled[0]}=1")
    return Verdict(False, f"{' or '.join(names)} is not 1")


def _answer(function: str, aware: bool) -> Verdict:
    return Verdict(aware, f"{function} says {'yes' if aware else 'no'}")
