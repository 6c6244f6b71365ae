"""One entry of a tape: how a result's adjoint flows back to the operands."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...array.distarray import DistArray
from .adjoints import Adjoints, View
from .saving import Patch, Undo, Values

RESULT = type("Result", (), {})()
"""Among the values that a flow needs, it stands for the operation's result, or list of results."""


class Sweep(NamedTuple):
    adjoints: Adjoints
    values: Values


class Entry(Protocol):
    def reverse(self, sweep: Sweep) -> None: ...


class Recording(Protocol):
    def view_of(self, value: Any) -> View | None:
        """None unless it is an array that depends on the arguments."""

    def keep(self, values: Any) -> Any: ...


class _Flow(NamedTuple):
    views: Sequence[View | None]
    function: Callable[..., Any]
    kept: list[Any]
    is_in_place: bool = False


class Step:
    """A rule fills it in, before the operation runs.

    A rule's functions get the result's adjoint `g`, and then the values that they have asked for.
    For several results, `g` is a list with None for a zero. They must not close over any array, as
    that would be neither restored nor released.
    """

    def __init__(self, tape: Recording) -> None:
        self._tape: Any = tape
        self._flows: list[_Flow] = []
        self.covered: set[int] = set()
        """The `id` of each operand that the rule has dealt with."""
        self.keeps_adjoint = False
        """Whether the target's earlier values are only added to."""
        self.patch: Patch | None = None
        self.number: float | complex | None = None
        """See `Node.number`."""
        self.undos: list[Undo] = []
        self._take: tuple[Callable[..., Any], list[Any]] | None = None
        self._results: list[tuple[View | None, bool]] = []
        self._is_single, self._result = True, None

    @property
    def has_flows(self) -> bool:
        return bool(self._flows)

    def is_active(self, operand: Any) -> bool:
        return self._tape.view_of(operand) is not None

    def number_of(self, operand: Any) -> Any:
        """One of Python's numbers if the operand stands for that; else the operand."""
        number = self._tape.number_of(operand)
        return operand if number is None else number

    def flows(self, operand: Any, function: Callable[..., Any], *needed: Any) -> None:
        """`function` gives what is added to the operand's adjoint, but for broadcasting."""
        self._add([operand], lambda *values: [function(*values)], needed, False)

    def flow_together(self, operands: Sequence[Any], function: Any, *needed: Any) -> None:
        """`function` gives that for each operand, or None."""
        self._add(operands, function, needed, False)

    def flows_from(self, view: View | None) -> None:
        """The result is a copy of this."""
        self._flows += [_Flow([view], lambda g: [g], [])] if view else []

    def adds(self, operand: Any, function: Callable[..., None], *needed: Any) -> None:
        """`function` gets the operand's adjoint first, and adds to it in place."""
        self._add([operand], function, needed, True)

    def _add(self, operands: Sequence[Any], function: Any, needed: Any, is_in_place: bool) -> None:
        self.ignores(*operands)
        if any(views := [self._tape.view_of(operand) for operand in operands]):
            self._flows.append(_Flow(views, function, self._kept(needed), is_in_place))

    def _kept(self, needed: Sequence[Any]) -> list[Any]:
        return [value if value is RESULT else self._tape.keep(value) for value in needed]

    def ignores(self, *operands: Any) -> None:
        """The result is piecewise constant in them."""
        self.covered.update(map(id, operands))

    def takes(self, target: DistArray, function: Callable[..., Any], *needed: Any) -> None:
        """`function` turns the target's adjoint into that of its earlier values, and gives `g`."""
        self.ignores(target)
        if self._flows or self.is_active(target):
            self._take = function, self._kept(needed)

    def patches(self, read: Callable[..., Any], restore: Callable[..., None], where: Any) -> None:
        """The write changes only some entries of its target, so no more has to be logged."""
        self.patch = Patch(read, restore, where)

    def finish(self, results: Any, views: Sequence[tuple[View | None, bool]]) -> None:
        """With each result's view, and whether its storage has only now become active."""
        self._results, self._is_single = list(views), not isinstance(results, list | tuple)
        if any(value is RESULT for flow in self._flows for value in flow.kept):
            self._result = self._tape.keep(results)
        self._tape = self.patch = None
        self.covered.clear()

    def reverse(self, sweep: Sweep) -> None:
        adjoints, values = sweep
        is_reached = any(view and view.node in adjoints for view, _ in self._results)
        result = values.of(self._result) if is_reached else None
        if self.undos and type(result) is DistArray:
            result = result.copy()
        for undo in reversed(self.undos):
            values.undo(undo)
        if is_reached:
            g = [self._taken(*pair, sweep) for pair in reversed(self._results)][::-1]
            for flow in self._flows:
                needed = [result if value is RESULT else values.of(value) for value in flow.kept]
                _run(flow, g, [g[0] if self._is_single else g, *needed], adjoints)

    def _taken(self, view: View | None, is_new: bool, sweep: Sweep) -> Any:
        adjoints = sweep.adjoints
        if view is None or view.node not in adjoints:
            return None
        if self._take is not None:
            function, needed = self._take[0], sweep.values.of(self._take[1])
            g = adjoints.update(view, lambda part: function(part, *needed))
            if is_new:
                adjoints.pop(view)
            return g
        if is_new:
            return adjoints.pop(view)
        g = adjoints.read(view) if self._flows else None
        if not self.keeps_adjoint:
            adjoints.clear(view)
        return g


def _run(flow: _Flow, taken: Sequence[Any], arguments: Sequence[Any], adjoints: Adjoints) -> None:
    if flow.is_in_place:
        (view,) = flow.views
        assert view is not None
        _add_in_place(view, lambda part: flow.function(part, *arguments), adjoints)
        return
    shared = [g._shared_storage() for g in taken if type(g) is DistArray]
    for view, values in zip(flow.views, flow.function(*arguments), strict=True):
        if view is not None and values is not None:
            is_fresh = len(flow.views) == 1 and values._shared_storage() not in shared
            adjoints.add(view, values, is_fresh)


def _add_in_place(view: View, change: Callable[[DistArray], None], adjoints: Adjoints) -> None:
    if view.place.kept == view.place.shape:
        adjoints.update(view, change, is_sum=True)
    else:  # a broadcast view cannot be written
        part: Any = np.zeros_like(view.place.read(view.node.zeros()))
        change(part)
        adjoints.add(view, part, is_fresh=True)
