"""What one rank tells of itself, when it has waited long, has finished, or is asked."""

import sys
import threading
import traceback
from enum import Enum
from types import FrameType
from typing import NamedTuple

from ...diagnostics.recording import current_call
from ...diagnostics.source import entry_point, is_installed, is_users, module_of, users_line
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
    frame = _other_frames().get(_communicating_thread() or threading.main_thread().ident or 0)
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
    if not awaited or not _only_the_main_thread_works():
        return None
    if awaited is True:
        return Wait(ledger.key, number, None)
    peers = {ledger.members[message.peer] for side in awaited[1:] for message in side.items}
    return Wait(ledger.key, awaited[0], tuple(peers))


def _only_the_main_thread_works() -> bool:
    """Libraries' own threads, as of a progress bar or a notebook's kernel, are daemons."""
    main, frames = threading.main_thread(), _other_frames()
    others = [thread for thread in threading.enumerate() if thread is not main]
    return _communicating_thread() == main.ident and not any(
        not thread.daemon or _runs_the_program(frames.get(thread.ident or 0)) for thread in others
    )


def _runs_the_program(frame: FrameType | None) -> bool:
    callers = [caller for caller, _ in traceback.walk_stack(frame)] if frame else []
    return any(not (is_users(f) and is_installed(f.f_code.co_filename)) for f in callers)


def _communicating_thread() -> int | None:
    """Another thread which is in an MPI call of ours."""
    package, frames = __name__.rpartition(".guards")[0], _other_frames().items()
    return next((thread for thread, frame in frames if module_of(frame).startswith(package)), None)


def _other_frames() -> dict[int, FrameType]:
    """With this thread's own they would form a cycle, which keeps the program's arrays alive."""
    frames = sys._current_frames()
    del frames[threading.get_ident()]
    return frames
