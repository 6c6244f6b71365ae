"""The transport: every MPI call that carries array data or metadata."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any, NamedTuple, TypeVar

from ..devices import Block
from ..layout.packing import Messages
from ..layout.traffic import Routine
from .recording import log_event, open_logs
from .runtime import MPI

Result = TypeVar("Result")


class Parcel(NamedTuple):
    """A flat buffer of bytes, and where in it each peer's message is."""

    buffer: Block
    messages: Messages


class Channel:
    """A private communicator, so that users' own messages can never match ours."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self._comm = comm.Dup()
        self.rank, self.size = comm.rank, comm.size

    def free(self) -> None:
        self._comm.Free()

    def exchange(self, routine: Routine, send: Parcel, receive: Parcel) -> None:
        """Carry out a plan. ``Bcast`` and ``Allgatherv`` work in `receive` alone."""
        started = perf_counter()
        with _unit_type(receive.messages.unit) as unit:
            _ROUTINES[routine](self._comm, send, receive, unit)
        if open_logs:
            log_event(routine.value, self._bytes_sent(send.messages, receive.messages), started)

    def _bytes_sent(self, sends: Messages, receives: Messages) -> int:
        shared = sum(count for peer, _, count in receives.items if peer == self.rank)
        return sends.nbytes + shared * receives.unit * (self.size - 1)

    def sum_in_place(self, block: Block) -> None:
        started = perf_counter()
        self._comm.Allreduce(MPI.IN_PLACE, block)
        if open_logs:
            log_event("Allreduce", block.nbytes, started)

    def poll(self, ask: Callable[[], Result]) -> list[Result]:
        """Every rank's answer to `ask`. If it fails on any rank, all raise the first error."""
        failure = None
        try:
            answer: Any = ask()
        except Exception as error:
            failure, answer = error, _Failure.of(error)
        started = perf_counter()
        answers = self._comm.allgather(answer)
        if open_logs:
            log_event("allgather", len(pickle.dumps(answer)) * (self.size - 1), started)
        for rank, answer in enumerate(answers):
            if isinstance(answer, _Failure):
                raise answer.rebuilt(rank) from failure
        return answers


class _Failure(NamedTuple):
    """An exception in a form that any rank can unpickle."""

    pickled: bytes

    @staticmethod
    def of(error: Exception) -> "_Failure":
        try:
            pickled = pickle.dumps(error)
            pickle.loads(pickled)
        except Exception:
            pickled = pickle.dumps(RuntimeError(f"{type(error).__name__}: {error}"))
        return _Failure(pickled)

    def rebuilt(self, rank: int) -> Exception:
        error = pickle.loads(self.pickled)
        error.add_note(f"(found on rank {rank})")
        return error


@contextmanager
def _unit_type(nbytes: int) -> Iterator[MPI.Datatype]:
    if nbytes == 1:
        yield MPI.BYTE
        return
    unit = MPI.BYTE.Create_contiguous(nbytes).Commit()
    try:
        yield unit
    finally:
        unit.Free()


def _vector(parcel: Parcel, unit: MPI.Datatype) -> Any:
    return [parcel.buffer, parcel.messages.vectors, unit]


def _each(parcel: Parcel, unit: MPI.Datatype) -> Iterator[tuple[Any, int]]:
    size = parcel.messages.unit
    for peer, offset, count in parcel.messages.items:
        yield [parcel.buffer[offset * size : (offset + count) * size], count, unit], peer


def _alltoallv(comm: MPI.Intracomm, send: Parcel, receive: Parcel, unit: MPI.Datatype) -> None:
    comm.Alltoallv(_vector(send, unit), _vector(receive, unit))


def _allgatherv(comm: MPI.Intracomm, send: Parcel, receive: Parcel, unit: MPI.Datatype) -> None:
    comm.Allgatherv(MPI.IN_PLACE, _vector(receive, unit))


def _bcast(comm: MPI.Intracomm, send: Parcel, receive: Parcel, unit: MPI.Datatype) -> None:
    # The whole group wants the same box, so all have one message or, if it is empty, none.
    for message, root in _each(receive, unit):
        comm.Bcast(message, root)


def _neighbours(comm: MPI.Intracomm, send: Parcel, receive: Parcel, unit: MPI.Datatype) -> None:
    requests = [comm.Irecv(message, peer, 0) for message, peer in _each(receive, unit)]
    requests += [comm.Isend(message, peer, 0) for message, peer in _each(send, unit)]
    MPI.Request.Waitall(requests)


_ROUTINES = {
    Routine.ALLTOALLV: _alltoallv,
    Routine.ALLGATHERV: _allgatherv,
    Routine.BCAST: _bcast,
    Routine.NEIGHBOURS: _neighbours,
}
