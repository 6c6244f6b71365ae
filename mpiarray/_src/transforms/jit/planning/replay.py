"""The flat list of steps that a call of a compiled function runs."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ....array.share import Share
from ....comm.opening import open_device
from ....devices.monoids import OPS, identity
from ....layout.strides import memory_order
from ..frames import Frame
from ..statements import Call, Combine, Statement, Variable, used_by
from .passes import Exchange, PassStep
from .scheduling import Group, MayOverlap, Scheduler
from .sums import combining, is_plain_sum

Step = Callable[[Frame], None]
Overlaps = frozenset[tuple[int, int]]
"""The numbers of the inputs that may share memory, in pairs."""
_Planned = PassStep | Call | list[Combine]


class Replay:
    def __init__(
        self,
        variables: Sequence[Variable],
        statements: Sequence[Statement],
        inputs: Sequence[Variable],
        results: Sequence[Variable],
        overlaps: Overlaps,
    ) -> None:
        def may_overlap(first: Variable, second: Variable) -> bool:
            pair = first.root.number, second.root.number
            return pair[0] == pair[1] or pair in overlaps or pair[::-1] in overlaps

        used = [*inputs, *results, *(v for statement in statements for v in used_by(statement))]
        self.devices = {v.device: open_device(v.tiling.grid, v.device) for v in used}
        self.is_dry = not all(device.has_values for device in self.devices.values())
        self.values: list[Any] = [self._initial(variable) for variable in variables]
        scheduler = Scheduler(statements, inputs, results, may_overlap)
        self.planned = list(self._planned(scheduler.steps))
        self._plan_exchanges(may_overlap)
        for step in self.planned:
            if isinstance(step, PassStep):
                step.prepare(may_overlap)
        constants = (variable for variable in variables if variable.constant is not None)
        self.steps = list(self._steps({*inputs, *constants}, results))

    def _initial(self, variable: Variable) -> Any:
        if variable.constant is None or self.is_dry or variable.device not in self.devices:
            return None
        return self.devices[variable.device].from_host(variable.constant)

    def _planned(self, steps: Iterable[Group | Call | Combine]) -> Iterator[_Planned]:
        """Sums that are due together share their MPI call."""
        sums: list[Combine] = []
        for step in steps:
            if isinstance(step, Group):
                sums = []
                yield PassStep(step, self.devices[step.device])
            elif isinstance(step, Call):
                yield step
            elif sums and is_plain_sum(step) and step.terms.tiling is sums[0].terms.tiling:
                sums.append(step)
            else:
                yield (own := [step])
                sums = own if is_plain_sum(step) else sums

    def _plan_exchanges(self, may_overlap: MayOverlap) -> None:
        """A pass uses the latest exchange, if what it needs has not changed since that began."""
        latest: PassStep | None = None
        changed: list[Variable] = []
        for step in self.planned:
            if isinstance(step, PassStep) and step.remote:
                needed = step.remote.values()
                is_ready = not any(may_overlap(v, other) for v in needed for other in changed)
                if not (latest and is_ready and _place_of(latest) == _place_of(step)):
                    step.exchange, step.sends = Exchange(len(self.values), step.device), True
                    self.values.append(None)
                    latest, changed = step, []
                step.exchange = exchange = latest.exchange
                assert exchange is not None
                exchange.footprints += step.remote
                exchange.variables.update((variable.number, variable) for variable in needed)
            changed += _written_by(step)

    def _steps(self, ready: set[Variable], results: Sequence[Variable]) -> Iterator[Step]:
        """Each variable has memory from its first use to its last."""
        last_uses = {n: time for time, step in enumerate(self.planned) for n in _numbers_in(step)}
        for variable in (*ready, *results):
            last_uses.pop(variable.number, None)
        for time, step in enumerate(self.planned):
            reducers = step.writes if isinstance(step, PassStep) else {}
            for variable in _needed_by(step):
                if variable not in ready:
                    yield self._allocation(variable, reducers.get(variable))
            ready.update(_needed_by(step), _written_by(step))
            yield from self._steps_for(step)
            if spent := [number for number, last in last_uses.items() if last == time]:
                yield functools.partial(_release, spent)
        yield from (self._allocation(result, None) for result in results if result not in ready)

    def _steps_for(self, step: _Planned) -> list[Step]:
        if isinstance(step, list):
            return [combining(step, self.devices[step[0].terms.device])]
        if isinstance(step, PassStep) and step.sends and step.exchange and not step.exchange.kept:
            return [step.exchange.allocate, step.run]
        return [step.run]

    def _allocation(self, variable: Variable, reducer: np.ufunc | None) -> Step:
        device, tiling, dtype = self.devices[variable.device], variable.tiling, variable.dtype
        order, number = memory_order(variable.shape, variable.strides), variable.number
        start: Any = None
        if reducer is not None and not self.is_dry:
            start = device.from_host(identity(OPS[reducer], dtype))
        is_total = start is not None and not tiling.local_shape

        def allocate(frame: Frame) -> None:
            if is_total:
                frame.values[number] = start.copy()
                return
            frame.values[number] = block = Share.empty(tiling, dtype, device, order).block
            if start is not None:
                device.copy(block, start)

        return allocate


def _place_of(step: PassStep) -> Any:
    return next(iter(step.remote)).held.grid, step.device


def _written_by(step: _Planned) -> list[Variable]:
    if isinstance(step, PassStep):
        return list(step.writes)
    return [*step.writes, *step.results] if isinstance(step, Call) else [c.result for c in step]


def _needed_by(step: _Planned) -> Sequence[Variable]:
    if isinstance(step, PassStep):
        return step.variables
    return step.reads if isinstance(step, Call) else [combine.terms for combine in step]


def _numbers_in(step: _Planned) -> list[int]:
    """Of the memory that it uses. Scalars are not worth releasing."""
    numbers = [v.number for v in (*_needed_by(step), *_written_by(step)) if v.shape]
    if isinstance(step, PassStep) and step.exchange and not step.exchange.kept:
        numbers.append(step.exchange.number)
    return numbers


def _release(numbers: Sequence[int], frame: Frame) -> None:
    for number in numbers:
        frame.values[number] = None
        frame.arrays.pop(number, None)
