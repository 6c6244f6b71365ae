"""A finished trace, and what a call does with it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...automatic.results import explicit
from ...automatic.shortcuts import unwrap_small
from ...devices import HOST
from ...diagnostics.recording import Untraceable, dry_runs
from ...dispatch.operands import writable_share
from ...dispatch.operation import Operation, interceptors
from ...layout.extent import overlap
from .frames import Frame
from .planning.describing import describe
from .planning.replay import Overlaps, Replay
from .results import Returned
from .statements import Assign, Call, Statement, Variable
from .tracing.trace import Trace, stand_in_for

_MOST_REPLAYS = 8
_NO_OVERLAPS: Overlaps = frozenset()


class Compiled:
    """It holds no array but those that the function has reached other than by their names."""

    def __init__(
        self,
        trace: Trace,
        name: str,
        inputs: Sequence[Variable],
        given: Sequence[Any],
        objects: Sequence[Any],
        returned: Any,
    ) -> None:
        self._variables, self._statements = trace.variables, trace.statements
        self._inputs = [*inputs, *(variable for variable, _ in trace.found)]
        self._found = [array for _, array in trace.found]
        self._returned = Returned(trace, [*given, *self._found, *objects], returned)
        written = {v.root for statement in trace.statements for v in _written_by(statement)}
        self._written = [n for n, variable in enumerate(self._inputs) if variable in written]
        if any(v.is_plain and v.device.startswith("cuda") for v in written.intersection(inputs)):
            raise Untraceable("writes to a plain array beside arrays on a GPU")
        self._arrays = [n for n, variable in enumerate(self._inputs) if not variable.is_number]
        self._are_sharded = not any(self._inputs[n].tiling.is_replicated for n in self._arrays)
        self._has_gradients = trace.has_gradients
        self._replays: dict[Overlaps, Replay] = {}
        self._operation = Operation(self._replay, name, updates=True)

    def __call__(self, inputs: list[Any], objects: Sequence[Any]) -> Any:
        """Collective. `NotImplemented` if the inputs overlap in a way that the trace would miss."""
        inputs += self._found
        if interceptors and _share_mirrors(inputs):
            return NotImplemented
        if objects and not self._are_sharded and self._writes_to_any(inputs, objects):
            return NotImplemented
        if self._has_gradients and self._overlaps(inputs):
            return NotImplemented
        return self._returned.make([*inputs, *objects, *self._operation(*inputs)])

    def _writes_to_any(self, inputs: Sequence[Any], objects: Sequence[Any]) -> bool:
        """Of the captured NumPy arrays, which are constants of the trace."""
        plain = [x for x in map(unwrap_small, objects) if type(x) is np.ndarray]
        written = (unwrap_small(inputs[position]) for position in self._written)
        return any(
            np.may_share_memory(x, y) for x in written if type(x) is np.ndarray for y in plain
        )

    def _replay(self, *inputs: Any) -> list[Any]:
        overlaps = self._overlaps(inputs) if self._written else _NO_OVERLAPS
        replay = self._replays.get(overlaps) or self._planned(overlaps)
        if dry_runs:
            dry_runs[-1].schedules.append(describe(replay))
            inputs = self._without_values(inputs)
        for position in self._written:
            if type(array := inputs[position]) is DistArray:
                writable_share(array, "an array that the function changes")
        frame = Frame(replay.values, replay.devices, replay.is_dry)
        frame.enter(self._inputs, inputs)
        for step in replay.steps:
            step(frame)
        return [result.value(frame) for result in self._returned.results]

    def _without_values(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        """In a planned job small arrays have values, until they are written. So have captured
        arrays under `explain`.
        """
        arrays = [explicit(x) if type(x) is DistArray and x._automatic else x for x in inputs]
        for array, view in ((inputs[n], arrays[n]) for n in self._written):
            if array is not view and array._whole is not None:
                array._share, array._whole = view._share, None
        return tuple(
            stand_in_for(x) if type(x) is DistArray and x.has_values else x for x in arrays
        )

    def _planned(self, overlaps: Overlaps) -> Replay:
        if len(self._replays) >= _MOST_REPLAYS:
            self._replays.clear()
        results = list(dict.fromkeys(r.reference.variable for r in self._returned.results))
        replay = Replay(self._variables, self._statements, self._inputs, results, overlaps)
        return self._replays.setdefault(overlaps, replay)

    def _overlaps(self, inputs: Sequence[Any]) -> Overlaps:
        if self._are_sharded:  # the usual case, in few steps
            owners = set()
            for position in self._arrays:
                storage = inputs[position]._storage
                owners.add(
                    None if storage and storage.has_escaped else id(storage or inputs[position])
                )
            if len(owners) == len(self._arrays):
                return _NO_OVERLAPS
        return frozenset(
            (self._inputs[written].number, self._inputs[other].number)
            for written in self._written
            for other in self._arrays
            if other != written and _may_overlap(inputs[written], inputs[other])
        )


def _share_mirrors(inputs: Sequence[Any]) -> bool:
    """Then a write to one array must reach another before the next statement."""
    storages = {x._storage for x in inputs if type(x) is DistArray}
    families = [id(storage.mirror.members) for storage in storages if storage and storage.mirror]
    return len(set(families)) < len(families)


def _written_by(statement: Statement) -> Sequence[Variable]:
    if isinstance(statement, Assign):
        return [statement.target]
    return statement.writes if isinstance(statement, Call) else ()


def _may_overlap(first: Any, second: Any) -> bool:
    """Views of one array are judged by their nominal extents, and so alike on every rank."""
    if type(first) is type(second) is DistArray:
        is_of_one = first._shared_storage() is second._shared_storage()
        if is_of_one and not first._share.tiling.is_replicated:
            return overlap(first._extent(), second._extent())
    ours, theirs = _exposed_blocks(first), _exposed_blocks(second)
    if not (ours and theirs) or type(ours[0]) is not type(theirs[0]):
        return False
    device = next((x._share.device for x in (first, second) if type(x) is DistArray), HOST)
    return device.any_overlap(ours, theirs)


def _exposed_blocks(value: Any) -> Sequence[Any]:
    """Those that an array with another storage may share."""
    if type(value) is not DistArray:
        return [value]
    is_exposed = value._share.tiling.is_replicated or value._shared_storage().has_escaped
    return value._share.blocks if is_exposed else ()
