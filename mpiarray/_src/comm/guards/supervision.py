"""Start the watchdog and the profile with the job, and wind them up before MPI ends."""

import atexit
import math
import os
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from ...diagnostics.profile import Profile, Summary
from ...diagnostics.recording import Listener, guards, open_logs
from ...layout.digests import digest_of_text
from ...settings import GUARD, PROFILE, TIMEOUT, WATCHES_WAITS
from ..definition import Definition
from ..runtime import MPI, has_threads, is_running
from ..window import free_abandoned
from .control import Control
from .guard import ledger_for
from .ledger import Ledger, ledger_of, world_ranks
from .watchdog import Watchdog


class _Last:
    """Calls a function after all `atexit` handlers, since the program's may be what others await.

    Python lets go of the handlers once all have run, while the interpreter is still whole.
    """

    def __init__(self, function: Callable[[], None]) -> None:
        self._function, self._is_armed = function, False

    def arm(self) -> None:
        self._is_armed = True

    def __del__(self) -> None:
        if self._is_armed:
            self._function()


class Supervisor:
    def __init__(self) -> None:
        self._profile = Profile()
        self._watchdog: Watchdog | None = None
        self._everyone: MPI.Intracomm | None = None
        self._ledgers: dict[tuple[int, ...], Ledger] = {}
        """For making meshes, by the members of each `Control`."""
        self._process, self._will_abort = 0, False
        if PROFILE or WATCHES_WAITS:
            # While anything listens, operations go through `call_as`, and so have a name.
            open_logs.append(self._profile if PROFILE else Listener())
        if PROFILE:
            guards.append(self._profile.timed)

    def start(self) -> None:
        """Once MPI runs. Not collective."""
        if self._process:
            return
        if (GUARD or WATCHES_WAITS) and MPI.COMM_WORLD.size > 1:
            self._watchdog = Watchdog()
            if math.isfinite(TIMEOUT):
                _require_threads()
                self._watchdog.start()
        self._process = os.getpid()
        atexit.register(_Last(self._finish).arm)
        if "mpi4py.run" in sys.modules:
            self._listen_for_abort()
        # MPI_Finalize first deletes the attributes of COMM_SELF, while all of MPI still works.
        keyval = MPI.Comm.Create_keyval(delete_fn=lambda *_: self._finish())
        MPI.COMM_SELF.Set_attr(keyval, None)

    def _listen_for_abort(self) -> None:
        """`python -m mpi4py` aborts the job after `atexit` if the script has failed."""
        usual = vars(MPI)["_set_abort_status"]

        def set_abort_status(status: int) -> None:
            self._will_abort = bool(status)
            usual(status)

        vars(MPI)["_set_abort_status"] = set_abort_status

    def making_mesh(
        self, parent: MPI.Intracomm, definition: Definition
    ) -> AbstractContextManager[None]:
        """Collective. The ranks of `parent` are thereby known to use mpiarray, and are watched."""
        members = tuple(sorted(world_ranks(parent)))
        is_watched = any({*members} <= {*known} for known in self._ledgers)
        is_in_job = members[0] >= 0  # no process that another has spawned
        if not is_watched and is_in_job and (PROFILE or (self._watchdog and members[1:])):
            with ledger_of("meshes", members).waiting():
                self._connect(MPI.Intracomm(parent.Split(0, MPI.COMM_WORLD.rank)), members)
        # On other communicators, threads may make meshes at the same time.
        guard = self._ledgers.get(members) if parent == MPI.COMM_WORLD else None
        ledger = guard or ledger_of("meshes", members)
        return ledger.meeting(digest_of_text(definition.as_call()), is_set_up=True)

    def _connect(self, comm: MPI.Intracomm, members: tuple[int, ...]) -> None:
        self._ledgers[members] = ledger_for(comm)
        if comm.size == MPI.COMM_WORLD.size:
            self._everyone = comm
        if self._watchdog is not None and comm.size > 1:
            self._watchdog.controls.append(Control(comm, members))
            self._watchdog.start()

    def set_finished(self, has_finished: bool) -> None:
        """Whether this rank's program has ended, though its process has not."""
        if self._watchdog is not None:
            self._watchdog.has_finished = has_finished

    def _finish(self) -> None:
        is_rank = self._process == os.getpid()  # and no forked child
        if not (is_rank and is_running()) or self._will_abort:
            return
        self._process = -1
        if self._watchdog is not None:
            self._watchdog.depart()
            _await(self._watchdog.may_leave)
        if PROFILE:
            self._report()
        free_abandoned()

    def _report(self) -> None:
        control, world, summary = self._everyone, MPI.COMM_WORLD, Summary()
        if control is not None and world.rank:
            sending = control.isend(self._profile.figures, 0, 0)
            _await(sending.Test)
            return
        summary.add(world.rank, self._profile.figures)

        def has_all() -> bool:
            while control is not None and (message := control.improbe(tag=0, status=status)):
                summary.add(status.source, message.recv())
            return control is None or len(summary.ranks) == world.size

        status = MPI.Status()
        _await(has_all)
        print(summary.as_text(world.size), end="", file=sys.stderr, flush=True)


def _require_threads() -> None:
    if not has_threads():
        raise RuntimeError(
            "MPIARRAY_TIMEOUT needs MPI_THREAD_MULTIPLE, but MPI was started without it; "
            "leave mpi4py.rc.thread_level at its default"
        )


def _await(is_done: Callable[[], bool]) -> None:
    started = time.monotonic()
    while not is_done():
        time.sleep(min(0.001 + (time.monotonic() - started) / 20, 0.05))


supervisor = Supervisor()
if is_running():
    supervisor.start()
