"""A thread that ends the job when its rank has waited too long, and says for whom.

The MPI calls stay as they are. Only a rank that is kept waiting asks the others' threads where they
are, so the ranks need not meet, and one that is asleep or computing still answers.
"""

import sys
import threading
import time
from typing import NamedTuple

from ...diagnostics.formatting import by_rank, some_ranks
from ...diagnostics.recording import current_call
from ...diagnostics.source import entry_point, users_line
from ...settings import TIMEOUT
from ..runtime import MPI, end_job
from .waiting import Wait, calls_entered, waits

_TICK = 0.05
_LONGEST_TICK = 0.5
"""Any longer, and the job was suspended, as by Ctrl-Z or a scheduler. That is not waiting."""
_GRACE = 1.0
"""Seconds for the others to answer."""
_SILENT = "no answer: it has exited, or is busy in compiled code"


class _Question(NamedTuple):
    group: int
    is_alarm: bool


class _Answer(NamedTuple):
    group: int
    call_number: int
    has_exited: bool
    activity: str


class Watchdog(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="mpiarray watchdog", daemon=True)
        self.has_exited = False
        self.control: MPI.Intracomm | None = None
        """A duplicate of `COMM_WORLD`. Without one, only an alarm is worth using the original."""
        self._rank, self._size = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size
        self._tag = (MPI.COMM_WORLD.Get_attr(MPI.TAG_UB) or 32767) - 17
        self._stopping = threading.Event()
        self._answers: dict[int, _Answer] = {}
        self._sending: list[MPI.Request] = []
        self._last_asked = 0.0
        self._alarms: dict[int, float] = {}
        """When other ranks have raised one."""

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def run(self) -> None:
        watched, waited, last_tick = None, 0.0, time.monotonic()
        while not self._stopping.wait(_TICK):
            self._listen()
            now, wait = time.monotonic(), next(iter(waits[-1:]), None)
            waited = waited + min(now - last_tick, _LONGEST_TICK) if wait is watched else 0.0
            watched, last_tick = wait, now
            if wait is not None:
                self._check(wait, waited)

    def _check(self, wait: Wait, waited: float) -> None:
        now = time.monotonic()
        if any(now - raised < 5 * _GRACE for raised in self._alarms.values()):
            return
        # Staggered, so that thousands of ranks do not all ask each other at once.
        if waited > TIMEOUT + _GRACE * self._rank / self._size:
            self._raise_alarm(wait, f"has waited over {TIMEOUT:g} s (MPIARRAY_TIMEOUT)")
        elif waited > _GRACE and self.control is not None:
            # If any of the group has exited, it comes before one that has not.
            before = wait.group.members[wait.group.members.index(self._rank) - 1]
            answer = self._answers.pop(before, None)
            if answer and answer.has_exited and not _has_arrived(answer, wait, unknown=True):
                self._raise_alarm(wait, "waits for a rank that has exited")
            elif now - self._last_asked > _GRACE:
                self._last_asked = now
                self._send(_Question(wait.group.key, is_alarm=False), before)

    def _raise_alarm(self, wait: Wait, cause: str) -> None:
        own = _activity(wait)
        answers = self._ask_all(wait)
        if not any(rank < self._rank for rank in self._alarms):  # else that one reports
            heading = f"mpiarray: rank {self._rank} {cause}. It is {own}\n"
            end_job(heading + _diagnosis(wait, answers))

    def _ask_all(self, wait: Wait) -> dict[int, _Answer | None]:
        others = [rank for rank in wait.group.members if rank != self._rank]
        self._answers.clear()
        self._alarms.clear()
        for rank in others:
            self._send(_Question(wait.group.key, is_alarm=True), rank)
        deadline = time.monotonic() + _GRACE
        while len(self._answers) < len(others) and time.monotonic() < deadline:
            time.sleep(_TICK)
            self._listen()
        return {rank: self._answers.get(rank) for rank in others}

    def _listen(self) -> None:
        self._sending = [request for request in self._sending if not request.Test()]
        status = MPI.Status()
        for comm in filter(None, (MPI.COMM_WORLD, self.control)):
            while found := comm.improbe(tag=self._tag, status=status):
                message = found.recv()
                if isinstance(message, _Answer):
                    self._answers[status.source] = message
                    continue
                if message.is_alarm:
                    self._alarms[status.source] = time.monotonic()
                answer = self._answer(message.group)
                self._sending.append(comm.isend(answer, status.source, self._tag))

    def _answer(self, group: int) -> _Answer:
        doing = "has exited" if self.has_exited else _activity(*waits[-1:])
        return _Answer(group, calls_entered[group], self.has_exited, doing)

    def _send(self, question: _Question, rank: int) -> None:
        self._sending.append((self.control or MPI.COMM_WORLD).isend(question, rank, self._tag))


def _has_arrived(answer: _Answer | None, wait: Wait, unknown: bool = False) -> bool:
    if answer is None or answer.group != wait.group.key:
        return unknown
    return answer.call_number >= wait.call_number


def _activity(wait: Wait | None = None) -> str:
    thread = wait.thread if wait else threading.main_thread().ident
    frame = sys._current_frames().get(thread or 0)
    call = current_call() or entry_point(frame)
    doing = ("waiting" if wait else "running") + f" in {call}" * bool(call)
    return f"{doing} at {users_line(frame)}" if frame else doing


def _diagnosis(wait: Wait, answers: dict[int, _Answer | None]) -> str:
    absent = [rank for rank, answer in answers.items() if not _has_arrived(answer, wait)]
    verdict = (
        f"Never arrived: {some_ranks(absent)}."
        if absent
        else "All ranks arrived. Their calls differ (try MPIARRAY_CHECK=1), or the call is slow."
    )
    doing = {rank: answer.activity if answer else _SILENT for rank, answer in answers.items()}
    return f"{verdict}\n{by_rank(doing)}\n"
