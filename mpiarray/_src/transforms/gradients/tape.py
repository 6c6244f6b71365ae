"""Recording the base operations that a function applies to what depends on its arguments."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from ...array.distarray import Access, DistArray
from ...array.storage import Mirror, Storage
from ...array.taping import tapes
from ...automatic.operands import mapped
from ...automatic.results import automatic
from ...diagnostics.recording import dry_runs, is_tracing
from ...dispatch.operation import dispatch
from .adjoints import Adjoints, Node, View
from .calls import CALLING_BACK, Call, gives_view, is_inexact, listed, with_lists_stacked
from .errors import no_gradient
from .places import extent_of, owner_of
from .rules import rule_for
from .rules.moving import refresh_rule
from .saving import Saver, Values
from .steps import Entry, Step, Sweep


class Tape:
    """Within ``with tape:`` it sees every base operation. An array that has a node is *active*."""

    def __init__(self) -> None:
        self.nodes: WeakKeyDictionary[Storage, Node] = WeakKeyDictionary()
        self.concealed: list[Any] = []
        self._entries: list[Entry] = []
        self._saver = Saver(self.nodes)
        self._writers: dict[Mirror | None, Node | None] = {}
        """A mirror that has been written may be gone before the write reaches the others."""

    def __enter__(self) -> Self:
        tapes.append(self)
        return self

    def __exit__(self, *error: object) -> None:
        tapes.pop()
        for array in (reference() for reference in self.concealed):
            if array is not None:
                automatic(array)
        self.concealed.clear()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """For the innermost tape."""
        tapes.pop()
        try:
            yield
        finally:
            tapes.append(self)

    def node_of(self, value: Any) -> Node | None:
        if type(value) is not DistArray or value._storage is None:
            return None
        return self.nodes.get(value._storage) if value._share.dtype.kind in "fc" else None

    def view_of(self, value: Any) -> View | None:
        node = self.node_of(value)
        return node.view(extent_of(value), value.dtype) if node and value.size else None

    def number_of(self, value: Any) -> float | complex | None:
        """The Python number that it stands for."""
        node = self.node_of(value)
        is_whole = node and value._access is Access.SCALAR and value.dtype == node.dtype
        return node.number if node and is_whole else None

    def activate(self, array: DistArray, number: float | complex | None = None) -> None:
        storage = array._shared_storage()
        self.nodes[storage] = node = Node(array)
        if number is not None:
            node.number, storage.stands_for = number, type(number)

    def keep(self, values: Any) -> Any:
        return self._saver.keep(values)

    def append(self, entry: Entry) -> None:
        self._entries.append(entry)

    def follows(self, array: Any) -> bool:
        return self.node_of(array) is not None or self._is_behind(array)

    def before_look(self, array: Any, how: str) -> None:
        if self.node_of(array) or self._is_behind(array):
            raise no_gradient(f"{how} would take a value out of the gradient")
        self._saver.before_escape(array)

    def settle(self, arrays: Sequence[DistArray]) -> None:
        """Bring them up to date, before they are used off this tape."""
        for array in arrays:
            if array._storage and array._storage.mirror and array._storage.mirror.missed:
                array.copy()

    def before_draw(self) -> None:
        """A draw is a constant."""

    def before(self, call: Call) -> None:
        """Called before each operation but a view."""

    def after(self, call: Call, results: Sequence[Any]) -> None:
        """Called after it."""

    def __call__(self, operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        args = with_lists_stacked(operation, args)
        tapes.pop()
        try:
            if gives_view(operation):
                return operation(*args, **kwargs)
            return (self._on_stand_ins if is_tracing() else self.run)(operation, args, kwargs)
        finally:
            tapes.append(self)

    def _on_stand_ins(self, operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Under `jit`, a captured array and its views meet only in their stand-ins."""
        given: dict[int, DistArray] = {}
        dry_runs[-1].has_gradients = True

        def substitute(array: DistArray) -> DistArray:
            given[id(stand_in := dry_runs[-1].substituted(array))] = array
            return stand_in

        args = [mapped(substitute, value) for value in args]
        result = self.run(operation, args, {k: mapped(substitute, v) for k, v in kwargs.items()})
        return given.get(id(result), result)

    def run(self, operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Run and record an operation, while the tape is paused."""
        call, step, proceed = Call(operation, args, kwargs), Step(self), None
        self.before(call)
        self._note_refreshes([*call.read, *call.written])
        if call.changes_nothing:
            return operation(*args, **kwargs)
        active = [array for array in call.read if self.node_of(array) and call.uses(array)]
        if (active or any(map(self._is_tracked, call.written))) and (rule := rule_for(operation)):
            proceed = rule(step, *args, **kwargs)
        has_rule = all(id(array) in step.covered for array in active)
        if active:
            call.check_targets(has_rule)
        step.undos = [undo for x in call.written if (undo := self._saver.undo_for(x, step.patch))]
        results: Any = []
        try:
            if operation in CALLING_BACK and not (active or tapes):
                proceed = functools.partial(_Seal(self, call).around, operation, args, kwargs)
            result = proceed() if proceed else operation(*args, **kwargs)
            if not has_rule:
                call.check_constant(listed(result))
            results = call.written[0] if result is None and call.written else result
        finally:
            self.record(step, results)
        self.after(call, listed(results))
        return result

    def _is_tracked(self, array: DistArray) -> bool:
        storage = array._storage
        return storage is not None and (storage in self.nodes or storage in self._saver.pasts)

    def record(self, step: Step, results: Any) -> None:
        views = [self._result_view(step, array) for array in listed(results)]
        if step.undos or any(view for view, _ in views):
            step.finish(results, views)
            self.append(step)

    def _result_view(self, step: Step, array: Any) -> tuple[View | None, bool]:
        if type(array) is not DistArray:
            return None, False
        if is_new := step.has_flows and is_inexact(array) and not self.node_of(array):
            self.activate(array, step.number)
        if array._storage and array._storage.mirror:
            self._writers[array._storage.mirror] = self.node_of(array)
        return self.view_of(array), is_new

    def _is_behind(self, array: DistArray) -> bool:
        """Whether it has yet to get active values that were written to a mirror of it."""
        mirror = array._storage.mirror if array._storage else None
        writes = mirror.missed if mirror else ()
        return any(write.source and self._writers.get(write.source.mirror) for write in writes)

    def _note_refreshes(self, arrays: Sequence[DistArray]) -> None:
        """An operation first copies to its operands the writes to mirrors that they have missed."""
        mirrored = {x._storage.mirror: x for x in arrays if x._storage and x._storage.mirror}
        for mirror, array in mirrored.items():
            for write in (write for write in mirror.missed if write.source):
                step, whole = Step(self), owner_of(array)
                writer = self._writers.get(write.source and write.source.mirror)
                refresh_rule(step, whole, mirror.extent, write, writer)
                step.undos = list(filter(None, [self._saver.undo_for(whole, is_stale=True)]))
                self.record(step, whole)

    def close(self, is_kept: bool = False) -> "Record":
        """One that `is_kept` may be reversed later, and more than once."""
        self._saver.close(is_kept)
        record, self._entries = Record(self._entries, is_kept), []
        self.nodes.clear()
        return record


class _Seal(Tape):
    """Within an operation that runs the program's code, which may reach an active array."""

    def __init__(self, tape: Tape, call: Call) -> None:
        super().__init__()
        self.nodes, self._call = tape.nodes, call

    def around(self, operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        with self:
            return dispatch(operation, args, kwargs)

    def before(self, call: Call) -> None:
        if any(map(self.node_of, call.read)):
            raise self._call.no_rule()


class Record:
    def __init__(self, entries: list[Entry], is_kept: bool) -> None:
        self._entries, self._is_kept = entries, is_kept

    def reverse(self, adjoints: Adjoints) -> None:
        """Turn the adjoints of the end into those of the start. Collective."""
        entries = self._entries[:] if self._is_kept else self._entries
        sweep = Sweep(adjoints, Values())
        with np.errstate(all="ignore"):
            while entries:
                entries.pop().reverse(sweep)
