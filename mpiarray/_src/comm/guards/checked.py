"""The transport under `MPIARRAY_CHECK`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ...diagnostics.recording import dry_runs
from ...diagnostics.source import entry_point
from ...layout.plans.traffic import Routine
from ..channel import Channel, Pending
from ..definition import Definition
from ..runtime import MPI
from .agreement import Checker, Group, sessions
from .ledger import world_ranks


def _checked(method: Callable[..., Any], routine: str) -> Callable[..., Any]:
    def call(self: "CheckedChannel", *arguments: Any) -> Any:
        self._check(routine)
        return method(self, *arguments)

    return call


class CheckedChannel(Channel):
    def __init__(self, comm: MPI.Intracomm) -> None:
        super().__init__(comm)
        self._group = Group(world_ranks(comm))
        self.checker = Checker.join(self._group, comm)

    def _check(self, routine: str) -> None:
        """That all ranks are about to call `routine`."""
        if dry_runs:  # which refuses the call
            return
        if sessions:
            sessions[-1].before_mpi_call(self._group)
        else:  # not an operation, such as a checkpoint's bookkeeping
            self.checker.compare(f"{routine} in {entry_point(sys._getframe())}")

    def free(self) -> None:
        super().free()
        self.checker.leave()

    def start(self, routine: Routine, *arguments: Any) -> Pending:
        self._check(routine.value)
        return super().start(routine, *arguments)

    open_window = _checked(Channel.open_window, "Win_allocate")
    rank_on_node = _checked(Channel.rank_on_node, "Split_type")
    sum_in_place = _checked(Channel.sum_in_place, "Allreduce")
    sum_number = _checked(Channel.sum_number, "Allreduce")
    swap_counts = _checked(Channel.swap_counts, "Alltoall")
    largest = _checked(Channel.largest, "Allreduce")
    _from_all = _checked(Channel._from_all, "allgather")


@contextmanager
def checking_mesh(parent: MPI.Intracomm, definition: Definition) -> Iterator[None]:
    """Making a mesh is as collective as any operation."""
    checker = Checker.join(Group(world_ranks(parent)), parent)
    try:
        if not sessions:
            checker.compare(definition.as_call())
        yield
    finally:
        checker.leave()
