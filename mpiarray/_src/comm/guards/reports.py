"""What one rank tells of itself, when it has waited long, has finished, or is asked."""

import sys
import threading
import traceback
from collections.abc import Iterable
from enum import Enum
from types import FrameType
from typing import NamedTuple

from ...diagnostics.recording import current_call
from ...diagnostics.source import entry_point, is_installed, is_users, users_line
from ..runtime import MPI
from .engines import Cell, current_cell, is_idle
from .ledger import KernelError, Ledger, Site, ledgers


class State(Enum):
    RUNNING = "running"
    WAITING = "waiting"
    IDLE = "is idle"
    FINISHED = "has exited"


class Step(NamedTuple):
    """A call that has communicated."""

    digest: int
    site: Site
    line: str
    """Only its own rank can read a notebook's cell."""
    errors: tuple[KernelError, ...]


class Position(NamedTuple):
    """How far a rank has come on one communicator."""

    calls: int
    steps: dict[int, Step]
    """The latest, by their numbers."""
    errors: tuple[KernelError, ...]
    """Those since the last call."""


class Wait(NamedTuple):
    """A rank can do nothing until others have begun this call."""

    key: int
    number: int
    peers: tuple[int, ...] | None
    """None for all members."""


class Report(NamedTuple):
    rank: int
    state: State
    call: str
    activity: str
    positions: dict[int, Position]
    wait: Wait | None
    cell: Cell | None


def own_state(has_finished: bool) -> State:
    if has_finished:
        return State.FINISHED
    if waiting_ledger() is not None:
        return State.WAITING
    return State.IDLE if is_idle() else State.RUNNING


def waiting_ledger() -> Ledger | None:
    return next((ledger for ledger in list(ledgers.values()) if ledger.awaited), None)


def own_report(has_finished: bool) -> Report:
    """Any thread may ask. The wait is left out unless it has lasted through the whole reading."""
    wait, state = own_wait(), own_state(has_finished)
    frame = _communicating_frame() or sys._current_frames().get(threading.main_thread().ident or 0)
    call, activity = "", state.value
    if frame is not None and state in (State.RUNNING, State.WAITING):
        call = current_call() or entry_point(frame)
        activity += f" in {call}" * bool(call) + f" at {users_line(frame)}"
    positions = {key: position_in(ledger) for key, ledger in list(ledgers.items())}
    wait = wait if wait == own_wait() else None
    return Report(MPI.COMM_WORLD.rank, state, call, activity, positions, wait, current_cell())


def position_in(ledger: Ledger) -> Position:
    trail = ledger.trail[:]
    lines = {site: str(site) for site in {entry[2] for entry in trail}}
    steps = {n: Step(digest, site, lines[site], errors) for n, digest, site, errors in trail}
    return Position(ledger.count, steps, tuple(ledger.errors))


def own_wait() -> Wait | None:
    """None also if another of the program's threads might make the call that others wait for."""
    ledger = waiting_ledger()
    if ledger is None:
        return None
    number, awaited = ledger.count, ledger.awaited
    if not awaited or sum(map(_runs_the_program, sys._current_frames().values())) > 1:
        return None
    if awaited is True:
        return Wait(ledger.key, number, None)
    peers = {ledger.members[message.peer] for side in awaited[1:] for message in side.items}
    return Wait(ledger.key, awaited[0], tuple(peers))


def _frames_from(frame: FrameType) -> Iterable[FrameType]:
    return (caller for caller, _ in traceback.walk_stack(frame))


def _runs_the_program(frame: FrameType) -> bool:
    return any(is_users(f) and not is_installed(f.f_code.co_filename) for f in _frames_from(frame))


def _communicating_frame() -> FrameType | None:
    """That of another thread which is in an MPI call of ours."""
    package = __name__.rpartition(".guards")[0]
    for thread, frame in sys._current_frames().items():
        is_in_comm = frame.f_globals.get("__name__", "").startswith(package)
        if is_in_comm and thread != threading.get_ident():
            return frame
    return None
