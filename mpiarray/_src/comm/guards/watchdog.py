"""A thread that ends the job on proof that it hangs, or when its rank has waited over the limit.

It looks at its rank's ledgers a few times a second. A rank that has long been waiting or idle, or
has exited, sends one report to the judge, and another once it goes on. The judge looks for proof.
"""

import _thread
import math
import threading
import time
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from ...diagnostics.formatting import by_rank, some_ranks
from ...settings import TIMEOUT
from ..runtime import MPI, end_job, has_threads
from .control import Control
from .engines import behind, is_engine
from .ledger import Ledger, ledgers
from .proofs import Proof, awaited_by, find_proof, positions_by_key
from .reports import Report, State, Wait, own_report, own_state, own_wait, waiting_ledger
from .verdicts import verdict

PATIENCE = 2.0
"""Seconds after which a rank reports."""
_TICK = 0.05 if math.isfinite(TIMEOUT) else 0.25
_LONGEST_TICK = 0.5
"""Any longer, and the job was suspended, as by Ctrl-Z or a scheduler. That is not waiting."""
_GRACE = 1.0
"""Seconds for the others to answer."""
_SILENT = "no answer: it has exited, or is busy in compiled code"


class _Signal(Enum):
    QUESTION = auto()
    ALARM = auto()
    """A question from a rank that has waited over the limit."""
    DEPARTURE = auto()
    DISMISSAL = auto()


class _Notice(NamedTuple):
    """For an engine, if it is still in this call."""

    key: int
    number: int
    text: str
    raises: bool


class Watchdog:
    def __init__(self) -> None:
        self.has_finished = False
        self.controls: list[Control] = []
        self._rank, self._size = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size
        # A program's own receive could take a message on `COMM_WORLD`, so only an alarm goes there.
        world = Control(MPI.COMM_WORLD, tuple(range(self._size)))
        self._last_resorts = [world] if math.isfinite(TIMEOUT) else []
        self._stopping, self._running = threading.Event(), threading.Lock()
        self._seen: object = None
        self._wait: Wait | None = None
        """As last reported. It changes when the program's other threads end."""
        self._waited, self._last_tick, self._has_reported = 0.0, time.monotonic(), False
        self._alarms: dict[int, float] = {}
        """When other ranks have raised one."""
        self._notices: set[tuple[int, _Notice]] = set()

    def start(self) -> None:
        """Unknown to `threading`, since programs wait until all the threads listed there end."""
        if has_threads() and self._running.acquire(blocking=False):
            _thread.start_new_thread(self._run, ())

    def depart(self) -> None:
        """From now on the main thread stands in, by calling `may_leave`."""
        self._stopping.set()
        with self._running:
            self.has_finished = True
        self._report()
        for control in self.controls:
            control.send(_Signal.DEPARTURE, control.judge)

    def may_leave(self) -> bool:
        """The judge stays until all have departed. Under a time limit all stay, to answer."""
        self._listen()
        self._judge()
        is_needed = (c for c in self.controls if self._rank in _staying(c) and not c.is_dismissed)
        return not any(is_needed) and all(control.has_sent_all() for control in self.controls)

    def _run(self) -> None:
        try:
            while not self._stopping.wait(_TICK):
                self._listen()
                self._look()
                self._judge()
        finally:
            self._running.release()

    def _look(self) -> None:
        now, ledger, state = time.monotonic(), waiting_ledger(), own_state(self.has_finished)
        seen = state, [known.count for known in list(ledgers.values())]
        elapsed, self._last_tick = min(now - self._last_tick, _LONGEST_TICK), now
        if seen != self._seen:
            if self._has_reported:
                self._report()
            self._seen, self._waited, self._has_reported = seen, 0.0, False
        elif state is not State.RUNNING:
            self._waited += elapsed
            if self._waited > PATIENCE and not (self._has_reported and own_wait() == self._wait):
                self._has_reported = True
                self._report()
            # Staggered, so that thousands of ranks do not all ask each other at once.
            is_overdue = self._waited > TIMEOUT + _GRACE * self._rank / self._size
            if ledger and is_overdue and all(now - at > 5 * _GRACE for at in self._alarms.values()):
                self._raise_alarm(ledger)

    def _report(self) -> None:
        report = own_report(self.has_finished)
        self._wait = report.wait
        for control in self.controls:
            control.send(report, control.judge)

    def _listen(self) -> None:
        for control in [*self.controls, *self._last_resorts]:
            for rank, message in control.received():
                self._take(control, rank, message)

    def _take(self, control: Control, rank: int, message: Report | _Notice | _Signal) -> None:
        if isinstance(message, Report):
            control.reports[rank], control.has_news = message, True
        elif isinstance(message, _Notice):
            if ledger := ledgers.get(message.key):
                ledger.notices.append(message[1:])
        elif message is _Signal.DEPARTURE:
            control.departed.add(rank)
            control.has_news = True
        elif message is _Signal.DISMISSAL:
            control.is_dismissed = True
        else:
            if message is _Signal.ALARM:
                self._alarms[rank] = time.monotonic()
            answer = own_report(self.has_finished)
            self._wait = answer.wait  # it replaces the last report, and may have missed the wait
            control.send(answer, rank)

    def _judge(self) -> None:
        for control in self.controls:
            if control.judge != self._rank or not control.has_news:
                continue
            control.has_news = False
            if proof := find_proof(control.reports):
                self._hear_all(control)
                proof = find_proof(control.reports) or (None if is_engine() else proof)
            if is_engine():
                self._tell_engines(control, proof)
            elif proof is not None:
                end_job(f"mpiarray: {verdict(proof, control.reports)}\n")
            if len(control.departed) == len(control.members):
                for rank in _staying(control):
                    control.send(_Signal.DISMISSAL, rank)
                control.departed.clear()

    def _hear_all(self, control: Control) -> None:
        """Some ranks that a proof is about may not have reported yet, and others may not answer."""
        known = control.reports.copy()
        finished = {rank for rank, report in known.items() if report.state is State.FINISHED}
        control.reports = known | self._ask(
            control, {*control.members} - finished, _Signal.QUESTION
        )

    def _tell_engines(self, control: Control, proof: Proof | None) -> None:
        """Each notice goes out once. Engines in the newest cell go on waiting for the others."""
        reports, notices = control.reports, set()
        shared = positions_by_key(reports)
        waits = {rank: report.wait for rank, report in reports.items() if report.wait}
        raising = behind({r: reports[r].cell for r in proof.ranks if r in waits}) if proof else ()
        for rank, wait in waits.items():
            idle = [r for r in awaited_by(wait, shared[wait.key]) if reports[r].state is State.IDLE]
            if proof and rank in raising:
                notices.add((rank, _Notice(*wait[:2], verdict(proof, reports), True)))
            elif idle:
                notices.add((rank, _Notice(*wait[:2], _awaits_idle(reports[rank], idle), False)))
        for rank, notice in notices - self._notices:
            control.send(notice, rank)
        self._notices = notices

    def _raise_alarm(self, ledger: Ledger) -> None:
        own, number = own_report(False), ledger.count
        others = [rank for rank in ledger.members if rank != self._rank]
        control = next(
            c for c in [*self.controls, *self._last_resorts] if {*others} <= {*c.members}
        )
        self._alarms.clear()
        answers = self._ask(control, others, _Signal.ALARM)
        if not any(rank < self._rank for rank in self._alarms):  # else that one reports
            cause = f"has waited over {TIMEOUT:g} s (MPIARRAY_TIMEOUT)"
            heading = f"mpiarray: rank {self._rank} {cause}. It is {own.activity}\n"
            end_job(heading + _diagnosis(ledger.key, number, {r: answers.get(r) for r in others}))

    def _ask(self, control: Control, ranks: Iterable[int], signal: _Signal) -> dict[int, Report]:
        """The reports of those that answer in time."""
        asked = set(ranks)
        for rank in asked:
            control.reports.pop(rank, None)
            control.send(signal, rank)
        deadline = time.monotonic() + _GRACE
        while not asked <= control.reports.keys() and time.monotonic() < deadline:
            time.sleep(0.02)
            self._listen()
        return control.reports


def _staying(control: Control) -> tuple[int, ...]:
    return control.members if math.isfinite(TIMEOUT) else (control.judge,)


def _awaits_idle(report: Report, idle: list[int]) -> str:
    return (
        f"mpiarray: rank {report.rank} is {report.activity}\n"
        f"It waits for idle {some_ranks(idle)}. Run the same cell there, or run another with "
        "a collective call on all engines: then this call raises an error."
    )


def _diagnosis(key: int, number: int, answers: dict[int, Report | None]) -> str:
    positions = {rank: answer.positions.get(key) for rank, answer in answers.items() if answer}
    absent = [r for r in answers if not (at := positions.get(r)) or at.calls < number]
    summary = f"Never arrived: {some_ranks(absent)}." if absent else "All ranks arrived."
    doing = {rank: answer.activity if answer else _SILENT for rank, answer in answers.items()}
    return f"{summary}\n{by_rank(doing)}\n"
