"""Group statements into passes over memory. Every rank comes to the same groups.

An assignment is not made at once: its value is kept as an expression of the memory as it is, and
later statements read that. All that has gathered is stored in one pass, once a statement needs it
in memory. A temporary that nobody needs there is never stored.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ....compiler import indices
from ....compiler.expressions import COSTLY, Expression, Join, View, nodes_of
from ....compiler.lowering import Store
from ....layout.region import shape_of
from ....layout.tiling import Tiling
from ..statements import Assign, Call, Combine, Read, Statement, Variable
from .costs import cost_of, evaluations, is_oversize, is_too_long, variables_of, work_of

MayOverlap = Callable[[Variable, Variable], bool]


class Group(NamedTuple):
    """Stores that all read before any writes. Each comes with the tiling of its loops."""

    stores: list[tuple[Tiling, Store]]
    device: str


class _Update(Join):
    """A variable's values after a write to a box of it."""

    __slots__ = ()


class Scheduler:
    def __init__(
        self,
        statements: Sequence[Statement],
        inputs: Iterable[Variable],
        results: Sequence[Variable],
        may_overlap: MayOverlap,
    ) -> None:
        self.steps: list[Group | Call | Combine] = []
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
        """The mesh and the device of all that is not stored yet."""
        self._may_overlap, self._evaluations = may_overlap, evaluations(statements)
        self._last_use = _last_uses(statements) | dict.fromkeys(results, len(statements))
        for self._now, statement in enumerate(statements):
            if isinstance(statement, Assign):
                self._assign(statement)
            else:
                self._call(statement)
        self._now = len(statements)
        self._flush(results)

    def _assign(self, statement: Assign) -> None:
        target = statement.target
        if (place := (statement.loops.grid, target.device)) != self._place:
            self._flush(filter(self._is_live, self._values))
            self._place = place
        for read in statement.reads:
            self._prepare(read, work_of(read, statement.loops.shape))
        is_box = not statement.reducer and all(abs(axis.step) <= 1 for axis in statement.index)
        if self._awaits_pass(target, None if is_box else statement):
            self._flush()
        if not is_box:
            self._require([target])
        for read in statement.reads:
            read.arguments = (self._value_of(read.variable),)
        if is_box:
            self._values[target] = self._after(statement)
        else:
            self._stores.append(statement)
            self._in_memory.add(target)
        if is_box and is_too_long(self._values[target]):
            self._flush([target])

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
        rest = indices.box_of(target.shape), self._value_of(target)
        return _Update([(box, part), rest], target.shape)

    def _prepare(self, read: Read, work: int) -> None:
        if self._awaits_pass(read.variable, read):
            self._flush()
        if read.variable in self._values and not self._is_inlined(read, work):
            self._require([read.variable])

    def _awaits_pass(self, variable: Variable, view: Read | Assign | None = None) -> bool:
        """Whether more than its entry of `_values` is still to change a variable, or this view."""
        if any(variable in _made_by(call) for call in self._later):
            return True
        if any(_meet(store, view) for store in self._stores if store.target is variable):
            return True
        changed = *self._values, *(store.target for store in self._stores)
        others = (other for other in changed if other is not variable)
        return variable in self._shared and any(self._may_overlap(variable, x) for x in others)

    def _is_inlined(self, read: Read, work: int) -> bool:
        """Whether it is better computed again than stored first."""
        variable, value = read.variable, self._values[read.variable]
        written = value.regions[0] if type(value) is _Update else indices.box_of(variable.shape)
        is_aligned = read.index in (indices.of_box(written), indices.whole(variable.shape))
        is_once = is_aligned and work == read.size and not read.shifts
        if is_once or 2 * work <= variable.tiling.size:
            return True
        extra = cost_of(value) * (self._evaluations[variable] - 1)
        return variable not in self._shared and (extra <= COSTLY or is_oversize(value))

    def _require(self, variables: Iterable[Variable]) -> None:
        """Have them in memory."""
        for variable in variables:
            if variable in self._values and variable in self._in_memory:
                self._flush([variable])
            elif variable in self._values:  # nothing reads its memory yet, so the rest may wait
                self._emit({variable: self._values.pop(variable)}, [])

    def _call(self, call: Call | Combine) -> None:
        if isinstance(call, Combine) or self._can_wait(call):
            self._later.append(call)
            return
        if call.name or any(map(self._awaits_pass, call.reads)):
            self._flush(call.reads, call.writes)
        self._require(call.reads)
        self.steps.append(call)
        self._in_memory.update(call.results, call.reads)
        for view in call.results:
            if view.base is not None:
                self._shared |= {view, view.base}

    def _can_wait(self, call: Call) -> bool:
        """Arithmetic on the results of reductions lets further statements join their pass."""
        if call.name or not all(variable.is_number for variable in (*call.reads, *call.results)):
            return False
        return any(map(self._awaits_pass, call.reads)) or bool(call.writes and self._later)

    def _is_live(self, variable: Variable) -> bool:
        return self._last_use.get(variable, -1) >= self._now

    def _flush(self, wanted: Iterable[Variable] = (), written: Sequence[Variable] = ()) -> None:
        """Store the `wanted` variables, and all else that must be before the memory changes."""
        wanted = {*wanted, *self._shared}
        due = {variable: x for variable, x in self._values.items() if variable in wanted}
        waiting = {v: x for v, x in self._values.items() if v not in due and self._is_live(v)}
        while more := self._also_due(waiting, due, written):
            due |= {variable: waiting.pop(variable) for variable in more}
        self._emit(due, self._stores)
        self.steps += self._later
        self._in_memory.update(*map(_made_by, self._later))
        self._values, self._stores, self._later = waiting, [], []

    def _also_due(
        self,
        waiting: dict[Variable, Expression],
        due: dict[Variable, Expression],
        written: Sequence[Variable],
    ) -> list[Variable]:
        """Of the temporaries: those that the pass computes anyway, or whose operands change."""
        changed = [*written, *due, *(store.target for store in self._stores)]
        computed = set(nodes_of([*due.values(), *(store.value for store in self._stores)]))
        return [
            variable
            for variable, value in waiting.items()
            if (value in computed and cost_of(value) and not is_oversize(value))
            or any(self._may_overlap(read, x) for read in variables_of(value) for x in changed)
        ]

    def _emit(self, values: dict[Variable, Expression], partial: Sequence[Assign]) -> None:
        stores = [(variable.tiling, Store(variable.load, x)) for variable, x in values.items()]
        for target, index, value, loops, _, reducer in partial:
            stores.append((loops, Store(View(target.load, index, loops.shape), value, reducer)))
        if stores:
            self.steps.append(Group(stores, self._place[1]))
        self._in_memory.update(values)


def _made_by(call: Call | Combine) -> Sequence[Variable]:
    return [call.result] if isinstance(call, Combine) else [*call.results, *call.writes]


def _meet(store: Assign, view: Read | Assign | None) -> bool:
    """Whether a write with steps has an element in common with a view of the same variable."""
    if view is None or store.reducer:
        return True
    written = indices.ranges(store.index, store.value.shape)
    other = indices.ranges(view.index, view.shape if isinstance(view, Read) else view.value.shape)
    return all(map(indices.have_common, written, other))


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
