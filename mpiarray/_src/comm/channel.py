"""The transport: every MPI call that carries array data or metadata."""

import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from ..devices import HOST, Block, Device
from ..devices.cuda import Cuda
from ..diagnostics.recording import dry_runs, log_event, open_logs
from ..layout.digests import digest_of_dtype, digest_of_text
from ..layout.grid import Grid
from ..layout.plans.packing import bytes_sent
from ..layout.plans.traffic import Routine
from . import staging
from .failure import Failure
from .guards.guard import RIDERS, Guard, ledger_for
from .guards.ledger import share_error
from .runtime import MPI
from .staging import Buffer
from .window import Window, free_abandoned

Result = TypeVar("Result")
Requests = list[MPI.Request] | None
"""None for a routine that blocks."""
Pending = tuple[Requests, int, Routine, Buffer, Buffer, float | None]
"""A started exchange with its number and, if it is logged, the seconds that starting it took."""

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
        self._ledger = ledger_for(self._private)
        self._guard = self._ledger if isinstance(self._ledger, Guard) else None

    @property
    def _comm(self) -> MPI.Intracomm:
        if dry_runs:
            dry_runs[-1].refuse("communicates outside an array operation")
            raise TypeError("a dry run cannot move real data; pass every DistArray as an argument")
        return self._private

    def _meeting(self, routine: str, is_set_up: bool = False) -> AbstractContextManager[None]:
        """Around a collective. It raises on all ranks unless they are in the same call."""
        return self._ledger.meeting(digest_of_text(routine), is_set_up)

    def free(self) -> None:
        free_abandoned(self._private)
        self._private.Free()
        self._ledger.retire()

    def waiting(self) -> AbstractContextManager[None]:
        """Around an MPI call of all ranks that is made elsewhere, so that the watchdog sees it."""
        return self._ledger.waiting()

    def subset(self, rank: int | None) -> MPI.Comm | None:
        """A new communicator for a library, of the ranks that give their `rank` in it."""
        comm = self._comm
        with self._meeting("Comm_split"):
            return comm.Split(MPI.UNDEFINED if rank is None else 0, rank or 0) or None

    def open_window(self, nbytes: int) -> Window:
        comm = self._comm
        with self._meeting("Win_allocate"):
            return Window(comm, nbytes, self.waiting)

    def rank_on_node(self) -> int:
        comm = self._comm
        with self._meeting("Split_type", is_set_up=True):
            node = comm.Split_type(MPI.COMM_TYPE_SHARED)
        rank = node.rank
        node.Free()
        return rank

    def start(
        self,
        routine: Routine,
        send: Buffer,
        receive: Buffer,
        device: Device,
        word: int,
        subject: int | None = None,
    ) -> Pending:
        """Begin the exchange that `word` stands for. Neither buffer may be touched until `finish`.

        Between neighbours, a `subject` stands for the call, and spares the search for that.
        """
        started = perf_counter() if open_logs else None
        word += 0 if routine is _NEIGHBOURS else receive[1].unit
        if device.is_gpu and (gpu := self._gpu_to_stage(device)):
            self._stage(gpu, routine, send, receive, ~word)
            requests = None
        else:
            requests = self._call(routine, send, receive, word, subject)
        seconds = started and perf_counter() - started
        return requests, self._ledger.count, routine, send, receive, seconds

    def finish(self, pending: Pending) -> None:
        """Wait for an exchange. What the rank has done since `start` is not logged as its time."""
        requests, number, routine, send, receive, seconds = pending
        started = None if seconds is None else perf_counter() - seconds
        if requests is not None:
            self._ledger.awaited = number, send[1], receive[1]
            try:
                self._wait(requests)
            finally:
                self._ledger.awaited = False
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

    def _stage(self, gpu: Cuda, routine: Routine, send: Buffer, receive: Buffer, word: int) -> None:
        comm, ledger = self._comm, self._ledger
        if routine is _NEIGHBOURS:
            tag = ledger.tag_for(word)
            ledger.awaited = ledger.count, send[1], receive[1]
            try:
                staging.exchange(gpu, comm, send, receive, tag)
            finally:
                ledger.awaited = False
            return
        with ledger.meeting(word):
            if routine is _ALLTOALLV:
                staging.exchange(gpu, comm, send, receive, 0)
            else:
                staging.gather(gpu, comm, receive)

    def _call(
        self, routine: Routine, send: Buffer, receive: Buffer, word: int, subject: int | None
    ) -> Requests:
        comm, size = self._comm, receive[1].unit
        unit = MPI.BYTE if size == 1 else MPI.BYTE.Create_contiguous(size).Commit()
        try:
            if routine is _NEIGHBOURS:
                return _post(comm, send, receive, unit, self._ledger.tag_for(word, subject))
            with self._ledger.meeting(word):
                _exchange(comm, routine, send, receive, unit)
            return None
        finally:
            if size != 1:
                unit.Free()  # MPI keeps it for the requests that use it

    def sum_number(self, term: float, subject: int) -> float:
        """`sum_in_place` in few steps. `subject` stands for the array, and spares the search."""
        if self._guard is None or dry_runs:
            Channel.sum_in_place(self, block := np.array(term), HOST, 0)
            return block.item()
        if not open_logs:
            return self._guard.sum_number(subject, term)
        started, total = perf_counter(), self._guard.sum_number(subject, term)
        log_event("Allreduce", 8, started)
        return total

    def sum_in_place(self, block: Block, device: Device, word: int) -> None:
        """`word` stands for the terms' layout."""
        started = perf_counter() if open_logs else None
        comm, word = self._comm, word + digest_of_dtype(block.dtype)
        gpu = self._gpu_to_stage(device) if device.is_gpu else None
        is_few = not device.is_gpu and block.dtype.char in "dD" and block.nbytes <= 8 * RIDERS
        if self._guard and is_few:
            self._guard.sum_few(word, block.reshape(-1).view(np.float64))
        elif gpu:
            with self._ledger.meeting(word):
                staging.sum_in_place(gpu, comm, block)
        else:
            with self._ledger.meeting(word):
                comm.Allreduce(MPI.IN_PLACE, block)
        if open_logs:
            log_event("Allreduce", block.nbytes, started)

    def swap_counts(self, counts: list[int]) -> list[int]:
        """Tell each rank its entry of `counts`, and learn what each has for this one."""
        comm, started, swapped = self._comm, perf_counter(), np.array(counts, np.int64)
        with self._meeting("Alltoall"):
            comm.Alltoall(MPI.IN_PLACE, swapped)
        log_event("Alltoall", swapped.itemsize * (self.size - 1), started)
        return swapped.tolist()

    def largest(self, count: int) -> int:
        """The maximum of `count` over all ranks."""
        comm, started, most = self._comm, perf_counter(), np.array(count, np.int64)
        with self._meeting("Allreduce"):
            comm.Allreduce(MPI.IN_PLACE, most, MPI.MAX)
        log_event("Allreduce", most.nbytes, started)
        return int(most)

    def poll(self, ask: Callable[[], Result], is_set_up: bool = False) -> list[Result]:
        """Every rank's answer to `ask`. If it fails on any rank, all raise the first error.

        Set-up is not recorded, and may be done in a different operation on each rank.
        """
        failure = None
        try:
            answer: Any = ask()
        except Exception as error:
            share_error(error)
            failure, answer = error, Failure.of(error)
        started = perf_counter()
        answers = self._from_all(answer, is_set_up)
        if open_logs and not is_set_up:
            log_event("allgather", len(pickle.dumps(answer)) * (self.size - 1), started)
        for rank, answer in enumerate(answers):
            if isinstance(answer, Failure):
                raise answer.rebuilt(rank) from failure
        return answers

    def _from_all(self, answer: Any, is_set_up: bool) -> list[Any]:
        comm = self._comm
        with self._meeting("allgather", is_set_up):
            return comm.allgather(answer)


def _post(
    comm: MPI.Intracomm, send: Buffer, receive: Buffer, unit: MPI.Datatype, tag: int
) -> list[MPI.Request]:
    """Begin an exchange between neighbours. Counts and offsets are in `unit`."""
    (outgoing, sends), (incoming, receives), requests = send, receive, []
    for peer, where, count in receives.each:
        requests.append(comm.Irecv((incoming[where], count, unit), peer, tag))
    for peer, where, count in sends.each:
        requests.append(comm.Isend((outgoing[where], count, unit), peer, tag))
    return requests


def _exchange(
    comm: MPI.Intracomm, routine: Routine, send: Buffer, receive: Buffer, unit: MPI.Datatype
) -> None:
    (outgoing, sends), (incoming, receives) = send, receive
    if routine is _ALLTOALLV:
        comm.Alltoallv([outgoing, sends.vectors, unit], [incoming, receives.vectors, unit])
    elif routine is Routine.ALLGATHERV:
        comm.Allgatherv(MPI.IN_PLACE, [incoming, receives.vectors, unit])
    else:  # the whole group wants the same box, so all have one message or, if it is empty, none
        for root, where, count in receives.each:
            comm.Bcast((incoming[where], count, unit), root)
