"""A record of the MPI calls that operations make."""

import functools
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple, TypeVar

from ..devices import Device
from ..layout.grid import Grid

Result = TypeVar("Result")


@dataclass(frozen=True)
class Event:
    """One MPI call on this rank."""

    call: str
    """The operation that the program called, such as ``"redistribute"`` or ``"add"``."""
    routine: str
    """The MPI routine. ``"allgather"``, in lower case, carries metadata."""
    bytes: int
    """Sent to other ranks. For ``Allreduce``, whose traffic is MPI's choice, the buffer's size."""
    seconds: float
    """Including the wait for other ranks."""


class Listener:
    """What `open_logs` holds: a `Log`, or the profile."""

    def _on_event(self, event: Event) -> None:
        """Called after each MPI call."""

    def _on_gather(self, nbytes: int) -> None:
        """Called when an automatic array is gathered implicitly."""


@dataclass(eq=False)
class Log(Listener):
    """What ``with record() as log:`` gives."""

    events: list[Event] = field(default_factory=list)
    """An `Event` for each of this rank's MPI calls, in order."""

    def _on_event(self, event: Event) -> None:
        self.events.append(event)

    @property
    def bytes_sent(self) -> int:
        """The sum of the bytes of `events`."""
        return sum(event.bytes for event in self.events)


class Load(NamedTuple):
    """The bytes of one MPI call: a number for each rank of its mesh, or one for all."""

    sent: Any
    buffers: Any = 0
    is_estimate: bool = False


class Schedule(NamedTuple):
    """What a call of a function under `jit` does."""

    lines: tuple[str, ...]
    passes: int
    kernels: int


class Untraceable(BaseException):
    """A function under `jit` has done what cannot be replayed. The program must not catch it."""


@dataclass(eq=False)
class DryRun:
    """A run on arrays without values, which is told of the MPI calls that it skips."""

    device: Device | None = None
    """If given, it stands in for every device."""
    schedules: deque[Schedule] = field(default_factory=lambda: deque(maxlen=100))
    has_gradients: bool = False
    """Whether a tape has been open. That relies on knowing which arrays share memory."""
    is_trace = False
    """Whether it is that of `jit`, whose operations are to be replayed on values."""

    def add_call(self, grid: Grid, routine: str, load: Callable[[], Load]) -> None:
        """Called for each MPI call that the ranks of `grid` would make."""

    def refuse(self, action: str) -> None:
        """Called before something that a trace would miss, or freeze."""

    def on_copy(self, copy: Any, source: Any) -> None:
        """Called when a share with values is replaced by one without."""

    def arguments_for(self, name: str, values: Sequence[Any]) -> Sequence[Any]:
        """What one of NumPy's functions gets in place of these."""
        return values

    def substituted(self, array: Any) -> Any:
        """What an operation gets in its place."""
        return array

    def stands_in_for(self, name: str) -> bool:
        """Whether a small array that this function of NumPy's makes is to have no values."""
        return False

    def selection(self, array: Any, key: Any) -> Any:
        """What stands for ``array[key]`` although its shape is not known; else None."""


Guard = Callable[
    [Callable[[], Any], str, Callable[..., Any], Sequence[Any], Mapping[str, Any]], Any
]
"""Wraps each outermost call. It gets ``(run, name, function, args, kwargs)``, and calls `run`."""

guards: list[Guard] = []
open_logs: list[Listener] = []
dry_runs: list[DryRun] = []
_calls: list[str] = []


@contextmanager
def record() -> Iterator[Log]:
    """Log this rank's MPI calls inside the block. Not collective; blocks may nest."""
    log = Log()
    open_logs.append(log)
    try:
        yield log
    finally:
        open_logs.remove(log)


@contextmanager
def dry_run(run: DryRun) -> Iterator[Log]:
    """Log the calls that arrays without values would make, apart from any real record."""
    suspended = open_logs[:]
    open_logs[:] = [log := Log()]
    dry_runs.append(run)
    try:
        yield log
    finally:
        dry_runs.pop()
        open_logs[:] = suspended


def is_tracing() -> bool:
    return bool(dry_runs) and dry_runs[-1].is_trace


def refuse_in_trace(action: str) -> None:
    if dry_runs:
        dry_runs[-1].refuse(action)


def call_as(
    name: str, function: Callable[..., Result], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Result:
    """Run `function`, and attribute its events to `name` unless another operation called it."""
    _calls.append(name)
    try:
        if not guards or len(_calls) > 1:
            return function(*args, **kwargs)
        run = functools.partial(function, *args, **kwargs)
        for guard in guards:
            run = functools.partial(guard, run, name, function, args, kwargs)
        return run()
    finally:
        _calls.pop()


def current_call() -> str:
    return _calls[0] if _calls else ""


def log_event(routine: str, nbytes: int, started: float | None = None) -> None:
    """Tell the open logs of an MPI call. A dry run gives no start time."""
    if not open_logs:
        return
    seconds = 0.0 if started is None else perf_counter() - started
    event = Event(current_call(), routine, nbytes, seconds)
    for log in open_logs:
        log._on_event(event)


def log_gather(nbytes: int) -> None:
    for log in open_logs:
        log._on_gather(nbytes)
