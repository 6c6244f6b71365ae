"""A trace with its results, and what a call does with it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...array.distarray import Access, DistArray
from ...automatic.results import automatic
from ...devices import HOST
from ...diagnostics.recording import Untraceable, dry_runs
from ...dispatch.mirrors import is_mirrored
from ...dispatch.operands import writable_share
from ...dispatch.operation import Operation
from ...layout.extent import overlap
from .describing import describe
from .frames import Frame, Reference
from .replay import Replay
from .signatures import rebuilt
from .statements import Assign, Call, Variable
from .tracing import Trace

_MOST_REPLAYS = 8


class _Result(NamedTuple):
    reference: Reference
    is_automatic: bool
    origin: int

    def value(self, frame: Frame) -> Any:
        variable, views, access = self.reference
        if (
            variable.is_number
            and variable.is_plain
            and access is Access.SCALAR
            and not frame.is_dry
        ):
            return frame.values[variable.number]
        array = self.reference.array(frame)
        if variable.is_plain and not (self.is_automatic or frame.is_dry):
            return array._share.device.to_host(array._share.blocks[0])
        if not views:
            array._origin = self.origin
        return automatic(array) if self.is_automatic else array


class _Placeholder:
    """Stands for an array in what the function has returned."""

    def __init__(self, taken: Callable[[Sequence[Any], Sequence[Any]], Any]) -> None:
        self.taken = taken
        """Finds it among a call's inputs and results."""


def _input(position: int) -> _Placeholder:
    return _Placeholder(lambda inputs, results: inputs[position])


def _output(position: int) -> _Placeholder:
    return _Placeholder(lambda inputs, results: results[position])


def _constant(array: Any) -> _Placeholder:
    """Each call gives its own copy."""
    kept = array.copy()
    return _Placeholder(lambda inputs, results: kept.copy())


class Compiled:
    """It holds no array but those that the function reaches only through attributes."""

    def __init__(
        self,
        trace: Trace,
        name: str,
        inputs: Sequence[Variable],
        given: Sequence[Any],
        returned: Any,
    ) -> None:
        self._variables, self._statements = trace.variables, trace.statements
        self._inputs = [*inputs, *(variable for variable, _ in trace.found)]
        self._found = [array for _, array in trace.found]
        self._results: list[Any] = []
        self._known: dict[int, Any] = {
            id(x): _input(n) for n, x in enumerate(given) if type(x) is DistArray
        }
        self._returned = rebuilt(returned, lambda value: self._noted(trace, value))
        del self._known
        written = {v.root for s in self._statements for v in _written_by(s)}
        self._written = [n for n, variable in enumerate(self._inputs) if variable in written]
        if any(
            self._inputs[n].is_plain and self._inputs[n].device.startswith("cuda")
            for n in self._written
        ):
            raise Untraceable("writes to a plain array beside arrays on a GPU")
        self._arrays = [n for n, variable in enumerate(self._inputs) if not variable.is_number]
        self._are_sharded = not any(self._inputs[n].tiling.is_replicated for n in self._arrays)
        self._replays: dict[frozenset[tuple[int, int]], Replay] = {}
        self._operation = Operation(self._replay, name, updates=True)

    def _noted(self, trace: Trace, value: Any) -> Any:
        if type(value) is np.ndarray:
            return _constant(value)
        if type(value) is not DistArray:
            if any(
                type(part) is DistArray and part in trace
                for part in getattr(value, "__dict__", {}).values()
            ):
                raise Untraceable(f"returns arrays within a {type(value).__name__}")
            return value
        if id(value) not in self._known:
            if value not in trace:
                return _constant(value) if value._whole is not None else value
            if is_mirrored(value):
                raise Untraceable("returns an array of which a reshape has made a copy")
            result = _Result(trace.reference(value), value._automatic, value._origin)
            self._known[id(value)] = _output(len(self._results))
            self._results.append(result)
        return self._known[id(value)]

    def __call__(self, inputs: list[Any]) -> Any:
        inputs += self._found
        results = self._operation(*inputs)
        if self._returned is None:
            return None
        return rebuilt(
            self._returned,
            lambda value: (
                value.taken(inputs, results) if isinstance(value, _Placeholder) else value
            ),
        )

    def _replay(self, *inputs: Any) -> list[Any]:
        overlaps = self._overlaps(inputs) if self._written else _NO_OVERLAPS
        replay = self._replays.get(overlaps) or self._planned(overlaps)
        for position in self._written:
            if type(array := inputs[position]) is DistArray:
                writable_share(array, "an array that the function changes")
        frame = Frame(replay.values, replay.devices, replay.is_dry)
        for variable, value in zip(self._inputs, inputs, strict=True):
            if type(value) is DistArray:
                frame.keep(variable, value)
            elif not replay.is_dry:
                is_array = not variable.is_number
                frame.values[variable.number] = (
                    replay.devices[variable.device].from_host(value) if is_array else value
                )
        if dry_runs:
            dry_runs[-1].schedules.append(describe(replay))
        for step in replay.steps:
            step(frame)
        return [result.value(frame) for result in self._results]

    def _planned(self, overlaps: frozenset[tuple[int, int]]) -> Replay:
        if len(self._replays) >= _MOST_REPLAYS:
            self._replays.clear()
        results = list(dict.fromkeys(result.reference.variable for result in self._results))
        replay = Replay(self._variables, self._statements, self._inputs, results, overlaps)
        return self._replays.setdefault(overlaps, replay)

    def _overlaps(self, inputs: Sequence[Any]) -> frozenset[tuple[int, int]]:
        if self._are_sharded:
            storages = [inputs[n]._storage or inputs[n]._shared_storage() for n in self._arrays]
            if len(set(storages)) == len(storages) and sum([s.has_escaped for s in storages]) < 2:
                return _NO_OVERLAPS
        pairs = [
            (self._inputs[written].number, self._inputs[other].number)
            for written in self._written
            for other, value in enumerate(inputs)
            if other != written and _may_overlap(inputs[written], value)
        ]
        return frozenset(pairs) if pairs else _NO_OVERLAPS


_NO_OVERLAPS: frozenset[tuple[int, int]] = frozenset()


def _written_by(statement: Any) -> Sequence[Variable]:
    if isinstance(statement, Assign):
        return [statement.target]
    return statement.writes if isinstance(statement, Call) else ()


def _may_overlap(first: Any, second: Any) -> bool:
    """Views of one array are judged by their nominal extents, and so alike on every rank."""
    if type(first) is type(second) is DistArray:
        ours, theirs = first._storage, second._storage
        if first is second:
            return True
        if ours is not None and ours is theirs and not first._share.tiling.is_replicated:
            return overlap(first._extent(), second._extent())
    blocks = [_exposed_blocks(first), _exposed_blocks(second)]
    if not all(blocks) or type(blocks[0][0]) is not type(blocks[1][0]):
        return False
    device = next((x._share.device for x in (first, second) if type(x) is DistArray), HOST)
    return device.any_overlap(*blocks)


def _exposed_blocks(value: Any) -> Sequence[Any]:
    """Those that an array with another storage may share."""
    if type(value) is not DistArray:
        return [value] if getattr(value, "ndim", 0) else ()
    is_exposed = value._share.tiling.is_replicated or (
        value._storage and value._storage.has_escaped
    )
    return value._share.blocks if is_exposed else ()
