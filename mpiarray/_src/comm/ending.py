"""End a job whose ranks each run a script: together if they can, and by force if they cannot."""

import sys
import time
from typing import Any

from ..diagnostics.formatting import some_ranks
from .guards.supervision import supervisor
from .runtime import MPI, end_job, is_running

GRACE = 3.0
"""Seconds for which a failed rank waits for the others, which have most often failed alike."""


class Ending:
    """A rank that has finished well may wait long, as while rank 0 writes a film.

    If others wait for it instead, the watchdog ends the job.
    """

    def __init__(self) -> None:
        self._comm = MPI.COMM_WORLD.Dup()

    def finish(self, status: int, report: str) -> int:
        """The job's status, once all ranks have finished. Equal reports are printed once."""
        if not is_running():
            sys.stderr.write(report)
            return status
        supervisor.set_finished(not status)
        self._wait_for_all(status, report)
        supervisor.set_finished(False)  # the script's `atexit` functions have yet to run
        statuses, reports = zip(*self._comm.allgather((status, report)), strict=True)
        ranks = [rank for rank, other in enumerate(reports) if other == report]
        if report and ranks[0] == self._comm.rank:
            heading = f"mpiarray: on {some_ranks(ranks)}:\n" if len(ranks) < len(reports) else ""
            sys.stderr.write(heading + report)
            sys.stderr.flush()
        self._comm.Barrier()  # a launcher stops all ranks as soon as one has failed
        return next(filter(None, statuses), 0)

    def _wait_for_all(self, status: int, report: str) -> None:
        arrival, started = self._comm.Ibarrier(), time.monotonic()
        while not arrival.Test():
            waited = time.monotonic() - started
            if status and waited > GRACE:
                heading = f"mpiarray: rank {self._comm.rank} ends the job with status {status}\n"
                end_job(heading + report, status)
            time.sleep(min(waited / 10, 0.05))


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
