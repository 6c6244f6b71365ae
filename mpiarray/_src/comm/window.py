"""Host memory that other ranks read without its owner taking part."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..diagnostics.recording import log_event, open_logs
from ..layout.region import Shape
from .runtime import MPI, is_running

MAX_READ_BYTES = 2**30
"""Counts are C ints in some MPI libraries."""

Waiting = Callable[[], AbstractContextManager[None]]
"""`Channel.waiting`."""


class Read(NamedTuple):
    """Evenly spaced elements of one rank's memory, and the C-contiguous array that takes them."""

    rank: int
    offset: int
    strides: Shape
    into: NDArray[Any]


class Window:
    """MPI allocates its memory: in a user's own, a read would wait for the owner to call MPI."""

    def __init__(self, comm: MPI.Intracomm, nbytes: int, waiting: Waiting) -> None:
        free_abandoned(comm)
        self._waiting = waiting
        self._origin, self._comm = comm, comm.Dup()
        # Some libraries misplace the windows that follow one of a ragged size.
        self._window = MPI.Win.Allocate(nbytes + -nbytes % 64 or 64, comm=self._comm)
        self._window.Lock_all(MPI.MODE_NOCHECK)
        self.memory = np.asarray(self._window.tomemory()).view(np.uint8)[:nbytes]

    def publish(self) -> None:
        """Collective, once `memory` is filled."""
        started = time.perf_counter()
        self._window.Sync()
        with self._waiting():
            self._comm.Barrier()
        self._window.Sync()
        log_event("Win_allocate", 0, started)

    def read(self, reads: Sequence[Read]) -> None:
        started, kinds = time.perf_counter(), []
        try:
            for read in (part for whole in reads for part in _in_parts(whole)):
                kinds.append(_datatype(read.into.shape, read.strides, read.into.itemsize))
                flat = read.into.reshape(-1).view(np.uint8)
                self._window.Get([flat, MPI.BYTE], read.rank, (read.offset, 1, kinds[-1]))
            self._window.Flush_all()
        finally:
            for kind in kinds:
                kind.Free()
        if open_logs:
            remote = sum(read.into.nbytes for read in reads if read.rank != self._comm.rank)
            log_event("Get", remote, started)

    def close(self, has_failed: bool) -> None:
        """Collective. A rank that has failed waits for nobody: the others may be waiting for it.

        They learn of the failure as they leave, and all put off freeing the window.
        """
        self._failures = np.array(int(has_failed))
        self._leaving = self._comm.Iallreduce(MPI.IN_PLACE, self._failures)
        with self._waiting():
            if not has_failed:
                self._leaving.Wait()
        if has_failed or self._failures:
            _abandoned.append(self)
        else:
            self._free()

    def _free(self) -> None:
        self._leaving.Wait()
        del self.memory
        self._window.Unlock_all()
        self._window.Free()
        self._comm.Free()


_abandoned: list[Window] = []


def free_abandoned(comm: MPI.Intracomm | None = None) -> None:
    """Free the windows, of `comm` or of all, that were left by an exception. Collective."""
    for window in [w for w in _abandoned if comm is None or w._origin is comm]:
        _abandoned.remove(window)
        if is_running():
            window._free()


def _in_parts(read: Read) -> Iterator[Read]:
    rank, offset, strides, into = read
    if into.nbytes <= MAX_READ_BYTES or not into.ndim:
        yield read
    elif len(into) == 1:
        yield from _in_parts(Read(rank, offset, strides[1:], into[0, ...]))
    else:
        half = len(into) // 2
        yield from _in_parts(Read(rank, offset, strides, into[:half]))
        yield from _in_parts(Read(rank, offset + half * strides[0], strides, into[half:]))


def _datatype(shape: Shape, strides: Shape, itemsize: int) -> MPI.Datatype:
    axes = [(length, stride) for length, stride in zip(shape, strides, strict=True) if length > 1]
    dense = [itemsize]
    while axes and axes[-1][1] == math.prod(dense):
        dense.append(axes.pop()[0])
    kind = MPI.BYTE.Create_contiguous(math.prod(dense))
    for length, stride in reversed(axes):
        inner, kind = kind, kind.Create_hvector(length, 1, stride)
        inner.Free()
    return kind.Commit()
