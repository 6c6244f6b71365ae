"""Count what a process holds: MPI's objects, open files, Python's objects and resident memory."""

import functools
import gc
import os
import sys
from pathlib import Path

from mpi4py import MPI

from mpiarray._src.compiler import evaluation, passes
from mpiarray._src.dispatch import identity
from mpiarray._src.layout import caching

PROBES = 200
"""More than are ever alive at once."""


def _free_handles(make):
    """MPI reuses freed handles, so a batch of new objects gets the same ones unless some leak."""
    objects = [make() for _ in range(PROBES)]
    handles = {each.py2f() for each in objects}
    for each in reversed(objects):
        each.Free()
    return handles


class CountedType(MPI.Datatype):
    """Open MPI numbers a datatype only on request, so these are counted as they are derived."""

    made = freed = 0

    def __getattribute__(self, name):
        CountedType.made += name.startswith("Create_") or name == "Dup"
        CountedType.freed += name in ("Free", "free")
        return super().__getattribute__(name)


class Census:
    def __init__(self):
        self.communicators = _free_handles(MPI.COMM_SELF.Dup)
        self.windows = _free_handles(lambda: MPI.Win.Allocate(8, comm=MPI.COMM_SELF))
        self.datatypes = CountedType.made - CountedType.freed
        self.files = len(os.listdir("/proc/self/fd"))

    def leaked_since(self, earlier):
        counts = {
            "communicators": len(self.communicators - earlier.communicators),
            "windows": len(self.windows - earlier.windows),
            "datatypes": self.datatypes - earlier.datatypes,
            "files": self.files - earlier.files,
        }
        return {kind: count for kind, count in counts.items() if count}


def python_objects():
    """Without those in caches that have a bound."""
    for each in gc.get_objects():
        if type(each) is functools._lru_cache_wrapper and each.cache_info().maxsize is not None:
            each.cache_clear()
    caching.forget()
    for table in identity._known, identity._depths, identity._sites:
        table.clear()
    evaluation._plans.clear()
    passes._heat.clear()
    while gc.collect():
        pass
    return sys.getallocatedblocks()


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
