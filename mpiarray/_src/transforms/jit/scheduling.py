"""Group statements into passes over memory. Every rank comes to the same groups.

An assignment is not made at once: its value is kept as an expression of the memory as it is, and
later statements read that. All that has gathered is stored in one pass, once a statement needs it
in memory. A temporary that nobody needs there is never stored.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ...compiler import indices
from ...compiler.backends.native import SHORT
from ...compiler.expressions import COSTLY, Apply, Expression, Join, Load, View, nodes_of, postorder
from ...compiler.lowering import Store
from ...layout.region import Shape, shape_of
from ...layout.tiling import Tiling
from .statements import Assign, Call, Combine, Read, Statement, Variable

_LONGEST = 200
"""The most steps, and the most joins, of a value that is not stored yet."""
_MOST_JOINS = 48
_MUCH_LARGER = 8


class Group(NamedTuple):
    """Stores that all read before any writes. Each comes with the tiling of its loops."""

    stores: list[tuple[Tiling, Store]]


class Update(Join):
    """A variable's values after a write to a box of it."""

    __slots__ = ()


def schedule(
    statements: Sequence[Statement],
    inputs: Iterable[Variable],
    results: Iterable[Variable],
    may_overlap: Callable[[Variable, Variable], bool],
) -> list[Group | Call | Combine]:
    scheduler = _Scheduler(statements, inputs, results, may_overlap)
    for scheduler.now, statement in enumerate(statements):
        if isinstance(statement, Assign):
            scheduler.assign(statement)
        else:
            scheduler.call(statement)
    scheduler.now = len(statements)
    scheduler.flush(results)
    return scheduler.steps


def variables_of(values: Iterable[Expression]) -> list[Variable]:
    loads = (node for node in nodes_of(values) if type(node) is Load)
    return [load.source for load in loads if type(load.source) is Variable]


class _Scheduler:
    def __init__(
        self,
        statements: Sequence[Statement],
        inputs: Iterable[Variable],
        results: Iterable[Variable],
        may_overlap: Callable[[Variable, Variable], bool],
    ) -> None:
        self.steps: list[Group | Call | Combine] = []
        self.now, self._may_overlap = 0, may_overlap
        self._values: dict[Variable, Expression] = {}
        """What variables would hold by now, in terms of what the memory does hold."""
        self._stores: list[Assign] = []
        """Writes with steps, and reductions."""
        self._later: list[Call | Combine] = []
        """They wait for the results of those."""
        self._shared = set(inputs)
        """The variables whose memory has other names."""
        self._in_memory = set(self._shared)
        self._place: Any = None
        self._last_use = _last_uses(statements) | dict.fromkeys(results, len(statements))
        self._evaluations = _evaluations(statements)

    def assign(self, statement: Assign) -> None:
        target, place = statement.target, (statement.loops.grid, statement.target.device)
        if place != self._place:
            self.flush(list(self._values))
            self._place = place
        for read in statement.reads:
            self._prepare(read, _work(read, statement.loops.shape))
        is_box = not statement.reducer and all(abs(axis.step) <= 1 for axis in statement.index)
        if self._awaits_pass(target, None if is_box else statement):
            self.flush()
        if not is_box:
            self._require([target])
        for read in statement.reads:
            read.arguments = (self._value_of(read.variable),)
        if not is_box:
            self._stores.append(statement)
            self._in_memory.add(target)
            return
        self._values[target] = value = self._after(statement)
        steps, joins = _lengths(value)
        if steps > _LONGEST or joins > _MOST_JOINS:
            self.now += 1
            self.flush([target])

    def _value_of(self, variable: Variable) -> Expression:
        if variable not in self._values:
            self._in_memory.add(variable)
        return self._values.get(variable, variable.load)

    def _after(self, statement: Assign) -> Expression:
        """All values of the target."""
        target, index, value = statement[:3]
        if index == indices.whole(target.shape) and value.shape == target.shape:
            return value
        box = indices.image(index, indices.box_of(value.shape))
        part = View(value, indices.inverse(index, value.shape), shape_of(box))
        if part.shape == target.shape:
            return part
        return Update(
            [(box, part), (indices.box_of(target.shape), self._value_of(target))], target.shape
        )

    def _prepare(self, read: Read, work: int) -> None:
        variable = read.variable
        if self._awaits_pass(variable, read):
            self.flush()
        if variable in self._values and not self._is_inlined(read, work):
            self._require([variable])

    def _awaits_pass(self, variable: Variable, view: Read | Assign | None = None) -> bool:
        """Whether something that is not in `_values` is still to change this variable, or view."""
        if any(variable in _made_by(call) for call in self._later):
            return True
        others = (other for other in self._values if other is not variable)
        if variable in self._shared and any(self._may_overlap(variable, other) for other in others):
            return True
        return any(
            _meet(store, view)
            if store.target is variable
            else self._may_overlap(variable, store.target)
            for store in self._stores
        )

    def _is_inlined(self, read: Read, work: int) -> bool:
        """Whether it is better computed again than stored first."""
        variable, value = read.variable, self._values[read.variable]
        latest = value.regions[0] if type(value) is Update else indices.box_of(variable.shape)
        is_aligned = read.index == indices.of_box(latest) or read.index == indices.whole(
            variable.shape
        )
        if (
            is_aligned and work == read.size and not read.shifts
        ) or 2 * work <= variable.tiling.size:
            return True
        if variable in self._shared:
            return False
        return _is_oversize(value) or _cost(value) * (self._evaluations[variable] - 1) <= COSTLY

    def _require(self, variables: Iterable[Variable]) -> None:
        """Have them in memory."""
        for variable in variables:
            if variable in self._values and variable in self._in_memory:
                self.flush([variable])
            elif variable in self._values:  # nothing reads its memory yet, so the rest may wait
                self._emit({variable: self._values.pop(variable)}, [])

    def call(self, call: Call | Combine) -> None:
        reads = [call.terms] if isinstance(call, Combine) else call.reads
        if (
            isinstance(call, Combine)
            or (_is_arithmetic(call) and any(map(self._awaits_pass, reads)))
            or (_is_arithmetic(call) and call.writes and self._later)
        ):
            self._later.append(call)
            return
        if call.name or any(map(self._awaits_pass, reads)):
            self.flush(reads, call.writes)
        self._require(reads)
        self.steps.append(call)
        self._in_memory.update(call.results, reads)
        for view in call.results:
            if view.base is not None:
                self._shared |= {view, view.base}

    def flush(self, wanted: Iterable[Variable] = (), written: Sequence[Variable] = ()) -> None:
        """Store the `wanted` variables, and all else that must be before the memory changes."""
        wanted = {*wanted, *self._shared}
        due = {v: value for v, value in self._values.items() if v in wanted}
        waiting = {
            v: value
            for v, value in self._values.items()
            if v not in due and self._last_use.get(v, -1) >= self.now
        }
        while True:
            changed = [*written, *due, *(store.target for store in self._stores)]
            computed = set(nodes_of([*due.values(), *(store.value for store in self._stores)]))
            more = {v: x for v, x in waiting.items() if self._is_due(x, changed, computed)}
            if not more:
                break
            due |= more
            waiting = {v: value for v, value in waiting.items() if v not in more}
        self._emit(due, self._stores)
        self.steps += self._later
        for call in self._later:
            self._in_memory.update(_made_by(call))
        self._values, self._stores, self._later = waiting, [], []

    def _is_due(
        self, value: Expression, changed: Sequence[Variable], computed: set[Expression]
    ) -> bool:
        """For a temporary that is read later."""
        if value in computed and _cost(value) and not _is_oversize(value):
            return True
        reads = variables_of([value])
        return any(
            read is other or self._may_overlap(read, other) for read in reads for other in changed
        )

    def _emit(self, values: dict[Variable, Expression], partial: Sequence[Assign]) -> None:
        stores = [
            (variable.tiling, Store(variable.load, value)) for variable, value in values.items()
        ]
        for target, index, value, loops, _, reducer in partial:
            stores.append((loops, Store(View(target.load, index, loops.shape), value, reducer)))
        if stores:
            self.steps.append(Group(stores))
        self._in_memory.update(values)


def _made_by(call: Call | Combine) -> Sequence[Variable]:
    return [call.result] if isinstance(call, Combine) else [*call.results, *call.writes]


def _is_arithmetic(call: Call) -> bool:
    return not call.name and all(variable.is_number for variable in (*call.reads, *call.results))


def _meet(store: Assign, view: Read | Assign | None) -> bool:
    """Whether a write with steps has an element in common with a view of the same variable."""
    if view is None or store.reducer:
        return True
    shape = view.shape if isinstance(view, Read) else view.value.shape
    pairs = zip(
        indices.ranges(store.index, store.value.shape),
        indices.ranges(view.index, shape),
        strict=True,
    )
    return all(indices.have_common(*pair) for pair in pairs)


def _last_uses(statements: Sequence[Statement]) -> dict[Variable, int]:
    uses = {}
    for time, statement in enumerate(statements):
        if isinstance(statement, Assign):
            used = [read.variable for read in statement.reads]
            if statement.value.size < statement.target.tiling.size or statement.reducer:
                used.append(statement.target)
        else:
            used = [statement.terms] if isinstance(statement, Combine) else list(statement.reads)
        uses.update(dict.fromkeys(used, time))
    return uses


def _evaluations(statements: Sequence[Statement]) -> dict[Variable, float]:
    """How often each element would be computed if its variable were never stored."""
    works: dict[Variable, dict[Any, int]] = defaultdict(dict)
    for statement in statements:
        for read in statement.reads if isinstance(statement, Assign) else ():
            shape = statement.loops.shape
            works[read.variable][read.index, read.shifts, shape] = _work(read, shape)
    return {v: sum(own.values()) / max(v.tiling.size, 1) for v, own in works.items()}


def _work(read: Read, shape: Shape) -> int:
    """How many elements loops of this shape take. A short last one is unrolled, and shares them."""
    is_shared = read.shape[-1:] == (1,) and shape[-1] < SHORT
    return math.prod(shape[:-1] if is_shared else shape)


def _evaluated(value: Expression) -> list[Expression]:
    """Each step and load, once for each view in which the most usual element needs it."""

    def arguments(item: tuple[Expression, Any]) -> list[tuple[Expression, Any]]:
        node, path = item
        if isinstance(node, Join):
            return [(node.arguments[0], (*path, node.regions))]
        if isinstance(node, View) and node.index != indices.whole(node.arguments[0].shape):
            path = (*path, node.index)
        return [(argument, path) for argument in node.arguments]

    return [node for node, _ in postorder([(value, ())], arguments)]


def _cost(value: Expression) -> int:
    """In additions, beyond that of a load."""
    nodes = _evaluated(value)
    loads = sum(type(node) is Load and node.size > 1 for node in nodes)
    return sum(node.cost for node in nodes if type(node) is Apply) + max(loads - 1, 0)


def _lengths(value: Expression) -> tuple[int, int]:
    steps = sum(type(node) is Apply for node in _evaluated(value))
    return steps, sum(isinstance(node, Join) for node in nodes_of([value]))


def _is_oversize(value: Expression) -> bool:
    """Whether it is much larger than all that it is computed from, as all pairs are."""
    read = sum(variable.tiling.size for variable in variables_of([value]))
    return value.size >= _MUCH_LARGER * read
