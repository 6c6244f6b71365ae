"""A pass over memory: launches that are planned once, and run on any blocks of the same forms."""

import itertools
import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from ..devices import Block, Device
from ..layout.caching import CACHE_SIZE
from .backends import native
from .backends.flags import Flags
from .backends.sliced import Runner, copies_by_slices, launches_by_slices
from .memory import Memory
from .ordering import Scratch, in_phases
from .program import Launch, Program

WORTH_COMPILING = 2**25
"""The interpreter takes about as long for so many steps on one element as LLVM for a kernel."""
_STEP_OVERHEAD = 2**13
_MOST_ROUTINES = 8
_STRIDES = operator.attrgetter("strides")
_BYTE = np.dtype(np.uint8)

_heat: Counter[Program] = Counter()
"""How much of each program has been interpreted."""


class Messages(Protocol):
    """An exchange that sends one block of a pass, and fills another."""

    def start(self, blocks: Sequence[Block]) -> Any: ...

    def finish(self, started: Any) -> None: ...


class Routine:
    """Launches in phases, for blocks of known strides. Within a phase they run in order.

    The back ends give the same bits, except in sums. So unless it is `eager`, it compiles only
    the programs that have kept the interpreter busy.
    """

    def __init__(
        self, phases: Sequence[Sequence[Launch]], memory: Memory, device: Device, eager: bool
    ) -> None:
        self._phases, self._memory, self._device, self._is_eager = phases, memory, device, eager
        self._largest = max((launch.size for phase in phases for launch in phase), default=0)
        self._runs, self._next_look = 0, 1
        self._compiled: set[Program] | None = None
        self._runners: list[list[Runner]] = []
        self.flags = Flags()
        self.scratch_bytes = 0

    def begin(self) -> list[list[Runner]]:
        """What makes up each phase of the next run. Afterwards, call `flags.report`."""
        self._runs += 1
        if self._runs == self._next_look:
            self._choose_backends()
        return self._runners

    def _choose_backends(self) -> None:
        launches = [launch for phase in self._phases for launch in phase]
        if self._device.is_gpu:
            launches = []
        able = {p for p in {launch.program for launch in launches} if native.can_compile(p)}
        compiled = able if self._is_eager else able & _hot(launches, self._runs - self._runs // 2)
        if compiled != able:
            self._next_look *= 2
        if compiled != self._compiled:
            self._compiled = compiled
            self._runners = [list(self._runners_for(phase, compiled)) for phase in self._phases]

    def _runners_for(self, phase: Sequence[Launch], compiled: set[Program]) -> Iterable[Runner]:
        for is_compiled, group in itertools.groupby(phase, lambda one: one.program in compiled):
            if is_compiled:
                yield native.Batch(list(group), self._memory, self.flags, self._largest)
            elif isinstance(phase, _Copies):
                yield copies_by_slices(list(group), self._device)
            else:
                yield launches_by_slices(list(group), self._device)


class _Copies(list[Launch]):
    """A phase of copies that may run in any order."""


def _hot(launches: Sequence[Launch], runs: int) -> set[Program]:
    if len(_heat) > CACHE_SIZE:
        _heat.clear()
    for launch in launches:
        saved = len(launch.program.steps) - 1  # NumPy is as fast at a single step
        _heat[launch.program] += runs * (saved * launch.size + (saved + 1) * _STEP_OVERHEAD)
    return {launch.program for launch in launches if _heat[launch.program] >= WORTH_COMPILING}


class Pass:
    """Launches that all read before any writes, however their windows overlap.

    `packs` are copies into a block that is sent, and `arriving` is the number of one that is
    received. `aliases` has the pairs of a written block and another that may share its memory.
    """

    def __init__(
        self,
        launches: Sequence[Launch],
        aliases: Sequence[tuple[int, int]],
        packs: Sequence[Launch] = (),
        arriving: int | None = None,
        eager: bool = False,
    ) -> None:
        self.launches, self._aliases, self._packs = launches, tuple(aliases), packs
        self._arriving, self._is_eager = arriving, eager
        self._routines: dict[Any, Routine] = {}

    def run(self, blocks: list[Block], device: Device, messages: Messages | None = None) -> None:
        """It may add a block of its own to the list."""
        key = device, self._aliases and self._distances(blocks, device), *map(_STRIDES, blocks)
        routine = self._routines.get(key) or self._plan(key)
        if routine.scratch_bytes:
            blocks.append(device.empty((routine.scratch_bytes,), _BYTE))
        (copies, early, late), objects = routine.begin(), native.objects_of(blocks)
        for run in copies:
            run(blocks, objects)
        started = messages and messages.start(blocks)
        try:
            for run in early:
                run(blocks, objects)
        finally:
            if messages:
                messages.finish(started)
        for run in late:
            run(blocks, objects)
        routine.flags.report()

    def _distances(self, blocks: Sequence[Block], device: Device) -> Any:
        pairs = ((pair, blocks[pair[0]], blocks[pair[1]]) for pair in self._aliases)
        return tuple(
            (pair, device.address(other) - device.address(written))
            for pair, written, other in pairs
            if (other.ndim or not device.is_gpu or not isinstance(other, np.ndarray))
            and device.may_overlap(written, other)
        )

    def _plan(self, key: Any) -> Routine:
        device, distances, *strides = key
        memory, scratch = Memory(tuple(strides), dict(distances)), Scratch(len(strides))
        snapshots, early, late = in_phases(
            self.launches, self._arriving, memory, scratch, device.piece_sizes
        )
        copies = _Copies([*map(memory.arranged, self._packs), *snapshots])
        routine = Routine([copies, early, late], memory, device, self._is_eager)
        routine.scratch_bytes = scratch.nbytes
        if len(self._routines) >= _MOST_ROUTINES:
            self._routines.clear()
        self._routines[key] = routine
        return routine
