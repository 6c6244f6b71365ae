"""The flat list of steps that a call of a compiled function runs."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ...array.share import Share, TiledShare
from ...comm.opening import open_device
from ...comm.predicting import predict
from ...devices import HOST, Device
from ...devices.monoids import OPS, identity
from ...dispatch.results import finish_result
from ...layout.strides import memory_order
from ...primitives.combine import sum_in_place, sum_number
from .frames import Frame
from .passes import Exchange, PassStep
from .scheduling import Group, schedule
from .statements import Call, Combine, Statement, Variable

Step = Callable[[Frame], None]
_Planned = PassStep | Call | list[Combine]


class Replay:
    """For inputs of which these pairs may overlap in memory."""

    def __init__(
        self,
        variables: Sequence[Variable],
        statements: Sequence[Statement],
        inputs: Sequence[Variable],
        results: Sequence[Variable],
        overlaps: frozenset[tuple[int, int]],
    ) -> None:
        def may_overlap(first: Variable, second: Variable) -> bool:
            pair = first.root.number, second.root.number
            return pair[0] == pair[1] or pair in overlaps or pair[::-1] in overlaps

        self.devices = {v.device: open_device(v.tiling.grid, v.device) for v in variables}
        self.is_dry = not all(device.has_values for device in self.devices.values())
        self.values: list[Any] = [self._initial(variable) for variable in variables]
        self.planned = list(self._planned(schedule(statements, inputs, results, may_overlap)))
        self._plan_exchanges(may_overlap)
        for step in self.planned:
            if isinstance(step, PassStep):
                step.prepare(may_overlap)
        constants = (variable for variable in variables if variable.constant is not None)
        self.steps = list(self._steps({*inputs, *constants}, results))

    def _initial(self, variable: Variable) -> Any:
        if variable.constant is None or self.is_dry:
            return None
        return self.devices[variable.device].from_host(variable.constant)

    def _planned(self, steps: Iterable[Group | Call | Combine]) -> Iterator[_Planned]:
        """Sums that are due together share their MPI call."""
        sums: list[Combine] = []
        for step in steps:
            if isinstance(step, Group):
                sums = []
                target = step.stores[0][1].target
                yield PassStep(step, self.devices[(target.arguments or [target])[0].source.device])
            elif isinstance(step, Call):
                yield step
            elif sums and _is_plain_sum(step) and step.terms.tiling is sums[0].terms.tiling:
                sums.append(step)
            else:
                yield (own := [step])
                sums = own if _is_plain_sum(step) else sums

    def _plan_exchanges(self, may_overlap: Callable[[Variable, Variable], bool]) -> None:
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
            yield (
                step.run
                if isinstance(step, Call)
                else step
                if isinstance(step, PassStep)
                else self._combining(step)
            )
            if spent := [number for number, last in last_uses.items() if last == time]:
                yield functools.partial(_release, spent)
        yield from (
            self._allocation(variable, None) for variable in results if variable not in ready
        )

    def _allocation(self, variable: Variable, reducer: np.ufunc | None) -> Step:
        device, tiling, dtype = self.devices[variable.device], variable.tiling, variable.dtype
        order, number = memory_order(variable.shape, variable.strides), variable.number
        start = (
            None
            if reducer is None or self.is_dry
            else device.from_host(identity(OPS[reducer], dtype))
        )
        is_total = start is not None and not tiling.local_shape

        def allocate(frame: Frame) -> None:
            if is_total:
                frame.values[number] = start.copy()
                return
            frame.values[number] = block = Share.empty(tiling, dtype, device, order).block
            if start is not None:
                device.copy(block, start)

        return allocate

    def _combining(self, combines: list[Combine]) -> Step:
        device = self.devices[combines[0].terms.device]
        if _is_plain_sum(combines[0]):
            return functools.partial(_sum, combines, device)
        return functools.partial(_combine, *combines[0], device)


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
    return numbers + (
        [step.exchange.number] if isinstance(step, PassStep) and step.exchange else []
    )


def _release(numbers: Sequence[int], frame: Frame) -> None:
    for number in numbers:
        frame.values[number] = None
        frame.arrays.pop(number, None)


def _is_plain_sum(combine: Combine) -> bool:
    """Whether it is one real number, to which every rank of the mesh has a term."""
    terms = combine.terms.tiling
    is_total = not terms.ndim and len(terms.partial_axes) == terms.grid.ndim
    return is_total and terms.partial_op == "sum" and combine.terms.dtype.kind == "f"


def _sum(combines: Sequence[Combine], device: Device, frame: Frame) -> None:
    """As doubles on the host, which ride in the guard's handshake."""
    tiling, values = combines[0].terms.tiling, frame.values
    if frame.is_dry:
        if tiling.grid.size > 1:
            predict(device, tiling.grid, "Allreduce", 8 * len(combines))
        return
    totals: Any = [float(device.to_host(values[terms.number])) for terms, _ in combines]
    if tiling.grid.size > 1 and len(totals) == 1:
        totals = [sum_number(totals[0], tiling, hash((tiling.digest, combines[0].result.number)))]
    elif tiling.grid.size > 1:
        sum_in_place(totals := np.array(totals), tiling, HOST)
    for (_, result), total in zip(combines, totals, strict=True):
        values[result.number] = result.dtype.type(total)


def _combine(terms: Variable, result: Variable, device: Device, frame: Frame) -> None:
    share = TiledShare(frame.values[terms.number], terms.tiling, device)
    frame.keep(result, finish_result(share, result.dtype))
