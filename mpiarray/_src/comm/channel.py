"""The transport: every MPI call that carries array data or metadata."""

import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from ..devices import Block, Device
from ..devices.cuda import Cuda
from ..diagnostics.recording import dry_runs, log_event, open_logs
from ..layout.grid import Grid
from ..layout.plans.packing import bytes_sent
from ..layout.plans.traffic import Routine
from .failure import Failure
from .runtime import MPI
from .staging import Buffer, staged_block, staged_buffers
from .window import Window, free_abandoned

Result = TypeVar("Result")
Requests = list[MPI.Request] | None
"""None for a routine that blocks."""
Pending = tuple[Requests, Routine, Buffer, Buffer, float | None]
"""An exchange that has been started, and, if it is logged, the seconds that starting it took."""

_NEIGHBOURS, _ALLTOALLV = Routine.NEIGHBOURS, Routine.ALLTOALLV  # an Enum is slow to look in


class Channel:
    """A private communicator, so that users' own messages can never match ours."""

    grid: Grid
    """The mesh whose ranks it connects. The mesh sets it."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self._private = comm.Dup()
        self.rank, self.size = comm.rank, comm.size
        self.devices: set[str] = set()
        """The devices besides "cpu" that all its ranks are known to have."""
        self.takes_gpu_buffers = False
        self.calls = 0
        """How many MPI calls this rank has begun on it."""

    @property
    def _comm(self) -> MPI.Intracomm:
        if dry_runs:
            raise TypeError("a dry run cannot move real data; pass every DistArray as an argument")
        self.calls += 1
        return self._private

    def free(self) -> None:
        free_abandoned(self._private)
        self._private.Free()

    def waiting(self) -> AbstractContextManager[None]:
        """Around an MPI call of all ranks that is made elsewhere, so that a timeout sees it."""
        return nullcontext()

    def open_window(self, nbytes: int) -> Window:
        return Window(self._comm, nbytes, self.waiting)

    def rank_on_node(self) -> int:
        node = self._comm.Split_type(MPI.COMM_TYPE_SHARED)
        rank = node.rank
        node.Free()
        return rank

    def start(self, routine: Routine, send: Buffer, receive: Buffer, device: Device) -> Pending:
        """Begin an exchange. Neither buffer may be touched until `finish`."""
        started = perf_counter() if open_logs else None
        if device.is_gpu and (gpu := self._gpu_to_stage(device)):
            with staged_buffers(gpu, send, receive, self.rank) as on_host:
                if (requests := self._call(routine, *on_host)) is not None:
                    self._wait(requests)
            requests = None
        else:
            requests = self._call(routine, send, receive)
        return requests, routine, send, receive, started and perf_counter() - started

    def finish(self, pending: Pending) -> None:
        """Wait for an exchange. What the rank has done since `start` is not logged as its time."""
        requests, routine, send, receive, seconds = pending
        started = None if seconds is None else perf_counter() - seconds
        if requests is not None:
            self._wait(requests)
        if open_logs:
            log_event(routine.value, bytes_sent(send[1], receive[1], self.rank), started)

    def _wait(self, requests: list[MPI.Request]) -> None:
        MPI.Request.Waitall(requests)

    def _gpu_to_stage(self, device: Device) -> Cuda | None:
        """None if MPI can take the device's buffers, which are then ready for it."""
        assert isinstance(device, Cuda)
        if not self.takes_gpu_buffers:
            return device
        device.synchronize()  # MPI knows nothing of streams, and mpi4py does not wait
        return None

    def _call(self, routine: Routine, send: Buffer, receive: Buffer) -> Requests:
        if receive[1].unit == 1:
            return _post(self._comm, routine, send, receive, MPI.BYTE)
        unit = MPI.BYTE.Create_contiguous(receive[1].unit).Commit()
        try:
            return _post(self._comm, routine, send, receive, unit)
        finally:
            unit.Free()  # MPI keeps it for the requests that use it

    def sum_in_place(self, block: Block, device: Device) -> None:
        started = perf_counter()
        if device.is_gpu and (gpu := self._gpu_to_stage(device)):
            with staged_block(gpu, block) as on_host:
                self._comm.Allreduce(MPI.IN_PLACE, on_host)
        else:
            self._comm.Allreduce(MPI.IN_PLACE, block)
        if open_logs:
            log_event("Allreduce", block.nbytes, started)

    def swap_counts(self, counts: list[int]) -> list[int]:
        """Tell each rank its entry of `counts`, and learn what each has for this one."""
        started, swapped = perf_counter(), np.array(counts, np.int64)
        self._comm.Alltoall(MPI.IN_PLACE, swapped)
        log_event("Alltoall", swapped.itemsize * (self.size - 1), started)
        return swapped.tolist()

    def largest(self, count: int) -> int:
        """The maximum of `count` over all ranks."""
        started, most = perf_counter(), np.array(count, np.int64)
        self._comm.Allreduce(MPI.IN_PLACE, most, MPI.MAX)
        log_event("Allreduce", most.nbytes, started)
        return int(most)

    def poll(self, ask: Callable[[], Result], recorded: bool = True) -> list[Result]:
        """Every rank's answer to `ask`. If it fails on any rank, all raise the first error."""
        failure = None
        try:
            answer: Any = ask()
        except Exception as error:
            failure, answer = error, Failure.of(error)
        started = perf_counter()
        answers = self._from_all(answer)
        if open_logs and recorded:
            log_event("allgather", len(pickle.dumps(answer)) * (self.size - 1), started)
        for rank, answer in enumerate(answers):
            if isinstance(answer, Failure):
                raise answer.rebuilt(rank) from failure
        return answers

    def _from_all(self, answer: Any) -> list[Any]:
        return self._comm.allgather(answer)


def _post(
    comm: MPI.Intracomm, routine: Routine, send: Buffer, receive: Buffer, unit: MPI.Datatype
) -> Requests:
    """The MPI calls of an exchange. Counts and offsets are in `unit`."""
    (outgoing, sends), (incoming, receives) = send, receive
    if routine is _NEIGHBOURS:
        requests = []
        for peer, where, count in receives.each:
            requests.append(comm.Irecv((incoming[where], count, unit), peer, 0))
        for peer, where, count in sends.each:
            requests.append(comm.Isend((outgoing[where], count, unit), peer, 0))
        return requests
    if routine is _ALLTOALLV:
        comm.Alltoallv([outgoing, sends.vectors, unit], [incoming, receives.vectors, unit])
    elif routine is Routine.ALLGATHERV:
        comm.Allgatherv(MPI.IN_PLACE, [incoming, receives.vectors, unit])
    else:  # the whole group wants the same box, so all have one message or, if it is empty, none
        for root, where, count in receives.each:
            comm.Bcast((incoming[where], count, unit), root)
    return None
