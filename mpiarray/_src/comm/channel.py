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
from ..layout.plans.packing import bytes_sent
from ..layout.plans.traffic import Routine
from ..settings import WATCHES_WAITS
from .failure import Failure
from .runtime import MPI
from .staging import Parcel, staged_block, staged_parcels
from .window import Window, free_abandoned

Result = TypeVar("Result")


class Channel:
    """A private communicator, so that users' own messages can never match ours."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self._private = comm.Dup()
        self.rank, self.size = comm.rank, comm.size
        self.devices: set[str] = set()
        """Those besides "cpu" that all ranks are known to have."""
        self.takes_gpu_buffers = False
        self.calls = 0
        """How many all its ranks have made together, or this one has begun."""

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
        return Window(self._comm, nbytes)

    def rank_on_node(self) -> int:
        node = self._comm.Split_type(MPI.COMM_TYPE_SHARED)
        rank = node.rank
        node.Free()
        return rank

    def exchange(self, routine: Routine, send: Parcel, receive: Parcel, device: Device) -> None:
        """Carry out a plan. ``Bcast`` and ``Allgatherv`` work in `receive` alone."""
        started = perf_counter()
        if device.is_gpu and (gpu := self._gpu_to_stage(device)):
            with staged_parcels(gpu, send, receive, self.rank) as on_host:
                self._call(routine, *on_host)
        else:
            self._call(routine, send, receive)
        if open_logs:
            log_event(
                routine.value, bytes_sent(send.messages, receive.messages, self.rank), started
            )

    def exchange_during(
        self,
        work: Callable[[], None],
        routine: Routine,
        send: Parcel,
        receive: Parcel,
        device: Device,
    ) -> None:
        """Do `work`, which touches neither parcel, and if possible while the messages travel."""
        is_timed = open_logs or WATCHES_WAITS  # and the work must not count as waiting
        is_simple = routine is Routine.NEIGHBOURS and receive.messages.unit == 1
        if is_timed or device.is_gpu or not is_simple:
            self.exchange(routine, send, receive, device)
            work()
            return
        requests = _posted(self._comm, send, receive, MPI.BYTE)
        try:
            work()
        finally:
            MPI.Request.Waitall(requests)

    def _gpu_to_stage(self, device: Device) -> Cuda | None:
        """None if MPI can take the device's buffers, which are then ready for it."""
        assert isinstance(device, Cuda)
        if not self.takes_gpu_buffers:
            return device
        device.synchronize()  # MPI knows nothing of streams, and mpi4py does not wait
        return None

    def _call(self, routine: Routine, send: Parcel, receive: Parcel) -> None:
        if receive.messages.unit == 1:
            _ROUTINES[routine](self._comm, send, receive, MPI.BYTE)
            return
        unit = MPI.BYTE.Create_contiguous(receive.messages.unit).Commit()
        try:
            _ROUTINES[routine](self._comm, send, receive, unit)
        finally:
            unit.Free()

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
        if open_logs:
            log_event("Alltoall", swapped.itemsize * (self.size - 1), started)
        return swapped.tolist()

    def largest(self, count: int) -> int:
        started, most = perf_counter(), np.array(count, np.int64)
        self._comm.Allreduce(MPI.IN_PLACE, most, MPI.MAX)
        if open_logs:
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


def _vector(parcel: Parcel, unit: MPI.Datatype) -> Any:
    return [parcel.buffer, parcel.messages.vectors, unit]


def _alltoallv(comm: MPI.Intracomm, send: Parcel, receive: Parcel, unit: MPI.Datatype) -> None:
    comm.Alltoallv(_vector(send, unit), _vector(receive, unit))


def _allgatherv(comm: MPI.Intracomm, send: Parcel, receive: Parcel, unit: MPI.Datatype) -> None:
    comm.Allgatherv(MPI.IN_PLACE, _vector(receive, unit))


def _bcast(comm: MPI.Intracomm, send: Parcel, receive: Parcel, unit: MPI.Datatype) -> None:
    # The whole group wants the same box, so all have one message or, if it is empty, none.
    for root, where, count in receive.messages.each:
        comm.Bcast((receive.buffer[where], count, unit), root)


def _neighbours(comm: MPI.Intracomm, send: Parcel, receive: Parcel, unit: MPI.Datatype) -> None:
    MPI.Request.Waitall(_posted(comm, send, receive, unit))


def _posted(comm: MPI.Intracomm, send: Parcel, receive: Parcel, unit: MPI.Datatype) -> list[Any]:
    requests = []
    for peer, where, count in receive.messages.each:
        requests.append(comm.Irecv((receive.buffer[where], count, unit), peer, 0))
    for peer, where, count in send.messages.each:
        requests.append(comm.Isend((send.buffer[where], count, unit), peer, 0))
    return requests


_ROUTINES = {
    Routine.ALLTOALLV: _alltoallv,
    Routine.ALLGATHERV: _allgatherv,
    Routine.BCAST: _bcast,
    Routine.NEIGHBOURS: _neighbours,
}
