"""`loop`: time steps whose gradient keeps a few states, and runs the steps between them again."""

import contextlib
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...array.distarray import DistArray
from ...array.storage import Storage
from ...array.taping import tapes
from ...ops.subscripts import assign_to
from ..captures.captures import Captures
from ..captures.randomness import undoing_draws
from ..captures.snapshots import Snapshot
from ..trees import leaves_of, rebuilt
from .adjoints import Adjoints, View
from .arguments import as_operand, up_to_date
from .errors import not_repeatable
from .saving import have_equal_blocks
from .schedule import states_in_reverse
from .states import copied, entered, is_mutable, refilled
from .steps import Sweep
from .survey import Survey
from .tape import Tape

State = TypeVar("State")


def loop(
    step: Callable[[int, State], State], state: State, n: int, snapshots: int | None = None
) -> State:
    """Run ``state = step(i, state)`` for `i` from 0 to ``n - 1``, and return the last state.

    A gradient through it keeps only `snapshots` states, by default about ``sqrt(2 n)``, and runs
    steps again. So a step may write to its state, but to nothing else, and may not draw random
    numbers. The state is an array, a number, or a tuple, list or dict of those.
    """
    if operator.index(n) < 0 or (snapshots is not None and operator.index(snapshots) < 1):
        raise ValueError(f"loop needs n >= 0 and snapshots >= 1, not {n} and {snapshots}")
    if n and len(tapes) == 1 and type(tape := tapes[0]) is not Survey and isinstance(tape, Tape):
        return _Loop(step, n, snapshots or math.isqrt(2 * n)).run(tape, state)
    for i in range(n):
        state = step(i, state)
    return state


class _Start(NamedTuple):
    """An array of the first state. It gets what the steps write to its copy."""

    original: Any
    copy: Any


class _Loop:
    """One entry of a tape."""

    def __init__(self, step: Callable[[int, Any], Any], count: int, snapshots: int) -> None:
        self._step, self._count, self._snapshots = step, count, snapshots
        self._errors, self._captures = np.geterr(), Captures(step)
        self._are_active: list[list[bool]] = []
        """For each step, which leaves of the state before it are."""
        self._starts: list[_Start] = []
        self._is_in_place = True
        """Whether each step has returned the list or the dict that it got."""
        self._dropped: list[tuple[int, int, View]] = []
        """The copies that a step has left out of the state: its number, and their place before."""

    def run(self, tape: Tape, state: Any) -> Any:
        self._captures.update([])
        before, self._given = Snapshot(self._captures, []), leaves_of(state)
        objects = [value for _, value in before.objects]
        tape.settle([x for x in (*objects, *self._given) if type(x) is DistArray])
        self._like = next((leaf for leaf in self._given if type(leaf) is DistArray), None)
        self._inputs = [tape.view_of(as_operand(leaf)) for leaf in self._given]
        with tape.paused():
            survey = Survey(tape.nodes, map(as_operand, objects))
            with undoing_draws(objects) as draws:
                final = self._first_run(survey, copied(state, tape))
            self._check_effects(before, survey, draws)
            written = [start for start in self._starts if _is_written(start, survey)]
            self._join(tape, survey, final)
        for original, copy in written:
            original[...] = copy
        originals = {id(copy): original for original, copy in self._starts}
        del self._starts, self._given
        final = rebuilt(final, lambda leaf: originals.get(id(leaf), leaf))
        return refilled(state, final) if self._is_in_place else final

    def _first_run(self, survey: Survey, first: Any) -> Any:
        self._first = first
        self._survey: Survey | None = survey
        states = self._in_reverse()
        last, state = next(states)
        self._states: Iterator[Any] | None = itertools.chain([(last, self._copied(state))], states)
        final = self._surveyed(survey, last, state)
        self._survey = None
        return final

    def _in_reverse(self) -> Iterator[tuple[int, Any]]:
        arguments = self._first, self._count, self._snapshots
        return states_in_reverse(*arguments, self._advance, self._copied)

    def _copied(self, state: Any) -> Any:
        return copied(state, self._survey)

    def _advance(self, number: int, state: Any) -> Any:
        if self._survey is not None:
            return self._surveyed(self._survey, number, state)
        if all(node.number is None for node in self._nodes.values()):
            return self._step(number, state)
        with Survey(self._nodes) as tape:  # on which a float argument takes the arrays' precision
            tape.inside.update(_storages_in(state))
            state = self._step(number, state)
        return copied(state, tape)

    def _surveyed(self, survey: Survey, number: int, state: Any) -> Any:
        with survey:
            if not number:
                state = self._begin(survey, state)
            inputs = leaves_of(state)
            self._are_active.append([bool(survey.view_of(as_operand(x))) for x in inputs])
            returned = self._step(number, state)
            self._is_in_place &= returned is state and type(state) in (dict, list)
            state = rebuilt(returned, up_to_date)
            outputs = leaves_of(state)
            survey.note_reads(as_operand(leaf) for leaf in outputs if type(leaf) is DistArray)
        for start in self._starts[:]:
            places = [place for place, leaf in enumerate(inputs) if leaf is start.copy]
            if places and not any(leaf is start.copy for leaf in outputs):
                self._note_dropped(start, number, places[0], survey)
        return state

    def _begin(self, survey: Survey, state: Any) -> Any:
        state, _ = entered(survey, state, list(map(bool, self._inputs)), self._like)
        survey.inside.update(_storages_in(state))
        pairs = zip(self._given, leaves_of(state), strict=True)
        self._starts = list({id(x): _Start(x, y) for x, y in pairs if is_mutable(x)}.values())
        return state

    def _note_dropped(self, start: _Start, number: int, place: int, survey: Survey) -> None:
        if not _is_written(start, survey):
            self._starts = [other for other in self._starts if other is not start]
        elif view := survey.view_of(as_operand(start.copy)):
            self._dropped.append((number, place, view))

    def _check_effects(self, before: Snapshot, survey: Survey, draws: Sequence[Any]) -> None:
        if draws:
            raise not_repeatable("draws random numbers")
        if name := before.changed_name(or_arrays=True):
            raise not_repeatable(f"changes {name}, which is outside its state")
        written = [start.original for start in self._starts if _is_written(start, survey)]
        if not survey.outside.keys().isdisjoint(_storages_in(written)):
            raise not_repeatable(
                "writes to an array of its state that it also reads by another name"
            )

    def _join(self, tape: Tape, survey: Survey, final: Any) -> None:
        """Put the results on the tape, and keep what the steps will read again."""
        self._python = Snapshot(self._captures, [])
        self._nodes = {key: tape.nodes[key] for key in survey.outside if key in tape.nodes}
        self._outside = [
            (whole, tape.keep(whole))
            for key, whole in survey.outside.items()
            if whole.ndim and not (whole._share.tiling.is_replicated and key not in tape.nodes)
        ]
        made = {key: node for key, node in survey.nodes.items() if key not in tape.nodes}
        views = (survey.view_of(as_operand(leaf)) for leaf in leaves_of(final))
        self._outputs = [view if view and view.node in made.values() else None for view in views]
        ends = [*filter(None, self._outputs), *(view for _, _, view in self._dropped)]
        self._strays = set(made.values()) - {view.node for view in ends}
        tape.nodes.update(made)
        tape.append(self)

    def reverse(self, sweep: Sweep) -> None:
        adjoints = sweep.adjoints
        if any(node in adjoints for node in self._strays):
            raise not_repeatable("has kept an array outside its state")
        seeds = [view and adjoints.take(view) for view in self._outputs]
        late = [(number, place, adjoints.take(view)) for number, place, view in self._dropped]
        states, self._states = self._states or self._in_reverse(), None
        with self._python.rewound(), self._outside_as_it_was(sweep), np.errstate(**self._errors):
            for number, state in states:
                also = [(place, g) for at, place, g in late if at == number]
                seeds = self._reverse_step(number, state, seeds, also, adjoints)
        for view, g in zip(self._inputs, seeds, strict=True):
            if view is not None and g is not None:
                adjoints.add(view, g)

    @contextlib.contextmanager
    def _outside_as_it_was(self, sweep: Sweep) -> Iterator[None]:
        """The steps reach these arrays by their names, so earlier values must be put in them."""
        with contextlib.ExitStack() as stack:
            for whole, kept in self._outside:
                if (earlier := sweep.values.of(kept))._storage is whole._storage:
                    continue
                if not (whole._share.device.has_values and have_equal_blocks(earlier, whole)):
                    stack.callback(assign_to, whole, ..., whole.copy())
                    assign_to(whole, ..., earlier)
            yield

    def _reverse_step(
        self, number: int, state: Any, seeds: list[Any], also: Sequence[Any], adjoints: Adjoints
    ) -> list[Any]:
        """From the adjoints of the state after a step, which it uses up, to those before."""
        with Tape() as tape:
            tape.nodes.update(self._nodes)
            state, views = entered(tape, state, self._are_active[number], self._like)
            ends = [(leaves_of(state)[place], g) for place, g in also]
            state = rebuilt(self._step(number, state), up_to_date)
        for leaf, g in (*zip(leaves_of(state), seeds, strict=True), *ends):
            if g is not None:
                if (view := tape.view_of(as_operand(leaf))) is None:
                    raise not_repeatable("does something else when it runs again")
                adjoints.add(view, g)
        state = leaf = g = seeds[:] = ()
        tape.close().reverse(adjoints)
        return [view and adjoints.pop(view) for view in views]


def _storages_in(tree: Any) -> list[Storage]:
    return [as_operand(x)._shared_storage() for x in leaves_of(tree) if type(x) is DistArray]


def _is_written(start: _Start, survey: Survey) -> bool:
    """NumPy writes to small arrays unseen."""
    original, copy = start
    if type(copy) is not DistArray:
        return original.tobytes() != copy.tobytes()
    is_small = copy._share.tiling.is_replicated and copy._share.device.has_values
    return copy._shared_storage() in survey.written or (
        is_small and not have_equal_blocks(original, copy)
    )
