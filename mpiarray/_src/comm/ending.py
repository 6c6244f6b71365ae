"""End a job whose ranks each run a script: together if they can, and by force if they cannot."""

import sys
import threading
import time
from typing import Any, NamedTuple

from ..diagnostics.formatting import some_ranks
from .communicators import meshes_of
from .runtime import MPI, end_job, is_running

GRACE = 3.0
"""Seconds for which a failed rank waits for the others, which have most often failed alike."""

_POLL_SECONDS = 0.25


class _Notice(NamedTuple):
    """A rank has finished, after so many MPI calls on each mesh."""

    rank: int
    calls: dict[Any, int]


class Ending:
    """Ends the job, also if some rank waits in an MPI call that a finished rank never made.

    A finished rank may have to wait long for good reasons, as while rank 0 writes a film. So it
    sends its call counts round a ring, and only a rank that is stuck beyond them aborts.
    """

    def __init__(self) -> None:
        self._comm = MPI.COMM_WORLD.Dup()
        self._meshes = meshes_of(MPI.COMM_WORLD)
        self._sent: list[MPI.Request] = []
        self._received: list[_Notice] = []
        self._is_over = threading.Event()
        self._listener = threading.Thread(target=self._listen, name="mpiarray ending", daemon=True)
        if self._comm.size > 1 and MPI.Query_thread() == MPI.THREAD_MULTIPLE:
            self._listener.start()
            # MPI_Finalize first deletes the attributes of COMM_SELF, and a script may call it.
            MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=lambda *_: self._stop()), None)

    def finish(self, status: int, report: str) -> int:
        """The job's status, once all ranks have finished. Equal reports are printed once."""
        self._stop()
        if not is_running():
            sys.stderr.write(report)
            return status
        self._wait_for_all(status, report)
        outcomes = self._comm.allgather((status, report, len(self._sent)))
        statuses, reports, sent = zip(*outcomes, strict=True)
        for _ in range(sent[self._comm.rank - 1] - len(self._received)):
            self._comm.recv()
        MPI.Request.Waitall(self._sent)
        ranks = [rank for rank, other in enumerate(reports) if other == report]
        if report and ranks[0] == self._comm.rank:
            heading = f"mpiarray: on {some_ranks(ranks)}:\n" if len(ranks) < len(reports) else ""
            sys.stderr.write(heading + report)
            sys.stderr.flush()
        self._comm.Barrier()  # a launcher stops all ranks as soon as one has failed
        return next(filter(None, statuses), 0)

    def _wait_for_all(self, status: int, report: str) -> None:
        arrival, started = self._comm.Ibarrier(), time.monotonic()
        has_told = False
        while not arrival.Test():
            waited = time.monotonic() - started
            if status and waited > GRACE:
                heading = f"mpiarray: rank {self._comm.rank} ends the job with status {status}\n"
                end_job(heading + report, status)
            if waited > _POLL_SECONDS and not has_told:
                has_told = True
                if not status:
                    self._tell_next(_Notice(self._comm.rank, self._calls(self._comm.rank)))
            time.sleep(min(waited / 10, 0.05))

    def _calls(self, rank: int) -> dict[Any, int]:
        """How many MPI calls this rank has made on each mesh that it shares with `rank`."""
        return {
            (definition, axes): part._channel.calls
            for definition, mesh in list(self._meshes.items())
            for axes, part in mesh._family.items()
            if part._channel is not None and rank in part._processes
        }

    def _tell_next(self, notice: _Notice) -> None:
        self._sent.append(self._comm.isend(notice, (self._comm.rank + 1) % self._comm.size))

    def _listen(self) -> None:
        seen, since = None, 0.0
        while not self._is_over.wait(_POLL_SECONDS):
            while message := self._comm.improbe():
                self._received.append(message.recv())
                self._tell_next(self._received[-1])
            now = [(n.rank, self._calls(n.rank)) for n in self._received if self._is_past(n)]
            if now != seen:
                seen, since = now, time.monotonic()
            elif now and time.monotonic() - since > 4 * _POLL_SECONDS:
                text = f"rank {now[0][0]} has exited, so rank {self._comm.rank} would wait for ever"
                end_job(f"mpiarray: {text}; ending the job\n", 0)

    def _is_past(self, notice: _Notice) -> bool:
        """Whether this rank has begun a call that the finished one never made."""
        calls = self._calls(notice.rank)
        return any(count > notice.calls.get(key, count) for key, count in calls.items())

    def _stop(self) -> None:
        self._is_over.set()
        if self._listener.is_alive():
            self._listener.join()


class Announcements:
    """Broadcasts from rank 0 that may wait for user input, and so sleep instead of spinning."""

    def __init__(self) -> None:
        self._comm = MPI.COMM_WORLD.Dup()

    def next(self, message: Any = None) -> Any:
        """Rank 0's `message`. Collective."""
        arrival = self._comm.Ibarrier()
        while not arrival.Test():
            time.sleep(0.001)  # MPI's own waiting would keep a core busy
        return self._comm.bcast(message)
