"""Start the watchdog and the profile with the job, and wind them up before MPI ends."""

import atexit
import math
import sys
import time
from collections.abc import Callable

from ...diagnostics.profile import Profile, Summary
from ...diagnostics.recording import Listener, guards, open_logs
from ...settings import PROFILE, TIMEOUT, WATCHES_WAITS
from ..runtime import MPI, is_running
from .watchdog import Watchdog

_ABORT_SECONDS = 3.0


class Supervisor:
    def __init__(self) -> None:
        self._profile = Profile()
        self._watchdog: Watchdog | None = None
        self._control: MPI.Intracomm | None = None
        self._is_started = False
        # While anything listens, operations go through `call_as`, and so have a name.
        open_logs.append(self._profile if PROFILE else Listener())
        if PROFILE:
            guards.append(self._profile.timed)

    def start(self) -> None:
        """Once MPI runs. Not collective."""
        if self._is_started:
            return
        if WATCHES_WAITS and MPI.COMM_WORLD.size > 1:
            self._watchdog = _started_watchdog()
        self._is_started = True
        atexit.register(self._finish)
        # MPI_Finalize first deletes the attributes of COMM_SELF, while all of MPI still works.
        keyval = MPI.Comm.Create_keyval(delete_fn=lambda *_: self._finish())
        MPI.COMM_SELF.Set_attr(keyval, None)

    def connect(self, everyone: MPI.Intracomm) -> None:
        """Collective over the whole job, which is thereby known to use mpiarray."""
        self._control = MPI.Intracomm(everyone.Split(0, MPI.COMM_WORLD.rank))
        if self._watchdog is not None:
            self._watchdog.control = self._control

    def _finish(self) -> None:
        """It waits for no rank that `MPI_Finalize` would not wait for."""
        if not (self._is_started and is_running()):
            return
        self._is_started = False
        # `python -m mpi4py` may be about to abort the job instead, and does not tell.
        deadline = time.monotonic() + (_ABORT_SECONDS if "mpi4py.run" in sys.modules else math.inf)
        if self._watchdog is not None:
            self._watchdog.has_exited = True
            if self._control is not None:  # stay, to tell any rank that waits for this one
                _await(self._control.Ibarrier().Test, deadline)
            self._watchdog.stop()
        if PROFILE:
            self._report(deadline)

    def _report(self, deadline: float) -> None:
        control, world, summary = self._control, MPI.COMM_WORLD, Summary()
        if control is not None and world.rank:
            self._sending = control.isend(self._profile.figures, 0, 0)
            _await(self._sending.Test, deadline)
            return
        summary.add(world.rank, self._profile.figures)

        def has_all() -> bool:
            while control is not None and (message := control.improbe(tag=0, status=status)):
                summary.add(status.source, message.recv())
            return control is None or len(summary.ranks) == world.size

        status = MPI.Status()
        _await(has_all, deadline)
        print(summary.as_text(world.size), end="", file=sys.stderr, flush=True)


def _started_watchdog() -> Watchdog | None:
    if MPI.Query_thread() == MPI.THREAD_MULTIPLE:
        watchdog = Watchdog()
        watchdog.start()
        return watchdog
    if math.isfinite(TIMEOUT):
        raise RuntimeError(
            "MPIARRAY_TIMEOUT needs MPI_THREAD_MULTIPLE, but MPI was started without it; "
            "leave mpi4py.rc.thread_level at its default"
        )
    return None


def _await(is_done: Callable[[], bool], deadline: float) -> None:
    while not is_done() and time.monotonic() < deadline:
        time.sleep(0.002)


supervisor = Supervisor() if WATCHES_WAITS or PROFILE else None
if supervisor is not None and is_running():
    supervisor.start()
