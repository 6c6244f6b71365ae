"""The transport under `MPIARRAY_CHECK` or `MPIARRAY_TIMEOUT`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from ...diagnostics.recording import dry_runs
from ...diagnostics.source import entry_point
from ...layout.plans.traffic import Routine
from ...settings import CHECK
from ..channel import Channel, Requests
from ..definition import Definition
from ..runtime import MPI
from ..staging import Buffer
from .agreement import Checker, sessions
from .waiting import Group, waiting, world_ranks


def _watched(method: Callable[..., Any], routine: str) -> Callable[..., Any]:
    def call(self: "WatchedChannel", *arguments: Any) -> Any:
        with self._together(routine):
            return method(self, *arguments)

    return call


class WatchedChannel(Channel):
    def __init__(self, comm: MPI.Intracomm) -> None:
        super().__init__(comm)
        self._group = Group(world_ranks(comm))
        self.checker = Checker.join(self._group, comm) if CHECK and comm.size > 1 else None

    def _together(self, routine: str) -> AbstractContextManager[None]:
        """Check that all ranks are about to call `routine`. Enter the result while it blocks."""
        if dry_runs or self.size == 1:  # one refuses the call, and the other waits for nobody
            return nullcontext()
        if sessions:
            sessions[-1].before_mpi_call(self._group)
        elif self.checker is not None:  # not an operation, such as a checkpoint's bookkeeping
            self.checker.compare(f"{routine} in {entry_point(sys._getframe())}")
        return self.waiting()

    def waiting(self) -> AbstractContextManager[None]:
        return waiting(self._group)

    def free(self) -> None:
        with self.waiting():
            super().free()
        if self.checker is not None:
            self.checker.leave()

    def _call(self, routine: Routine, send: Buffer, receive: Buffer) -> Requests:
        blocking = self._together(routine.value)
        with nullcontext() if routine is Routine.NEIGHBOURS else blocking:  # that blocks in `_wait`
            return super()._call(routine, send, receive)

    def _wait(self, requests: list[MPI.Request]) -> None:
        with self.waiting():
            super()._wait(requests)

    open_window = _watched(Channel.open_window, "Win_allocate")
    rank_on_node = _watched(Channel.rank_on_node, "Split_type")
    sum_in_place = _watched(Channel.sum_in_place, "Allreduce")
    swap_counts = _watched(Channel.swap_counts, "Alltoall")
    largest = _watched(Channel.largest, "Allreduce")
    _from_all = _watched(Channel._from_all, "allgather")


@contextmanager
def making_mesh(parent: MPI.Intracomm, definition: Definition) -> Iterator[None]:
    """Making a mesh is as collective as any operation."""
    group = Group(world_ranks(parent))
    checker = Checker.join(group, parent) if CHECK and parent.size > 1 else None
    try:
        if checker is not None and not sessions:
            given = (f"{name}={value}" for name, value in definition._asdict().items() if value)
            checker.compare(f"Mesh({', '.join(given)})")
        with waiting(group):
            yield
    finally:
        if checker is not None:
            checker.leave()
