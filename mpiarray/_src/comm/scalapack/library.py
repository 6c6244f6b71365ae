"""Find and open the site's ScaLAPACK, or the one in the `mkl` wheel."""

import ctypes
import functools
import importlib.metadata
import os
from collections.abc import Sequence
from typing import Any

from ..runtime import MPI, library_name

VARIABLE = "MPIARRAY_SCALAPACK"
_HOW_TO_MEND = (
    f"Set {VARIABLE} to a ScaLAPACK with 32-bit integers that was built for this MPI, or to 0."
)


class Library:
    """Shared objects that together have BLACS and ScaLAPACK."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.path = paths[-1]
        # MKL does not name the MPI that it calls, but expects to find it among the global symbols.
        ctypes.CDLL(MPI.__file__, os.RTLD_GLOBAL)
        for path in paths:
            _check_name(path)
        self._parts = list(map(_opened, paths))
        for path, part in zip(paths, self._parts, strict=True):
            if hasattr(part, "MPI_Init"):  # then it is linked to an MPI
                _check_mpi(path, hasattr(part, "ompi_mpi_comm_world"))
        for name in ("Cblacs_gridinit", "pdsyevd_"):
            self.function(name)

    def function(self, name: str) -> Any:
        for part in self._parts:
            if hasattr(part, name):
                return getattr(part, name)
        raise RuntimeError(f"{self.path} is no whole ScaLAPACK: it lacks {name}. {_HOW_TO_MEND}")


def library() -> Library | None:
    """None if there is none. Raises `RuntimeError` if the one that is there cannot be used."""
    return _library(os.environ.get(VARIABLE, ""))


@functools.cache
def _library(setting: str) -> Library | None:
    paths = [] if setting == "0" else setting.split(os.pathsep) if setting else _paths_in_mkl()
    return Library(paths) if paths else None


def _paths_in_mkl() -> list[str]:
    try:
        files = importlib.metadata.files("mkl") or []
    except importlib.metadata.PackageNotFoundError:
        return []
    blacs = f"blacs_{'openmpi' if _is_open_mpi() else 'intelmpi'}_lp64"
    paths = {file.name.partition(".")[0]: os.path.normpath(file.locate()) for file in files}
    parts = [f"libmkl_{n}" for n in ("core", "sequential", "intel_lp64", blacs, "scalapack_lp64")]
    return [paths[part] for part in parts] if paths.keys() >= set(parts) else []


def _opened(path: str) -> ctypes.CDLL:
    """Lazily, since MKL's parts need each other. `CDLL` alone would resolve all names at once."""
    system = ctypes.CDLL(None)
    system.dlopen.restype, system.dlerror.restype = ctypes.c_void_p, ctypes.c_char_p
    handle = path and system.dlopen(os.fsencode(path), os.RTLD_LAZY | os.RTLD_GLOBAL)
    if not handle:
        reason = os.fsdecode(system.dlerror()) if path else "the name is empty"
        raise RuntimeError(f"cannot open the ScaLAPACK {path!r}: {reason}. {_HOW_TO_MEND}")
    return ctypes.CDLL(path, handle=handle)


def _is_open_mpi() -> bool:
    """The others in use all have MPICH's binary interface."""
    return hasattr(ctypes.CDLL(MPI.__file__), "ompi_mpi_comm_world")


def _check_name(path: str) -> None:
    name = os.path.basename(path)
    if "ilp64" in name:
        raise RuntimeError(f"{path} takes 64-bit integers. {_HOW_TO_MEND}")
    if "mkl_blacs" in name:
        _check_mpi(path, "openmpi" in name)


def _check_mpi(path: str, is_for_open_mpi: bool) -> None:
    if is_for_open_mpi != _is_open_mpi():
        family = "Open MPI" if is_for_open_mpi else "MPICH and its relatives"
        raise RuntimeError(
            f"{path} was built for {family}, but this job runs on {library_name()}. {_HOW_TO_MEND}"
        )
