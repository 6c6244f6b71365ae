"""Find, in the ranks' reports, proof that they are out of step.

Reports are made at different times, and may be old. Each proof holds all the same, since it rests
only on the order of each rank's own calls. So a rank that is slow, or stopped, proves nothing.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from .ledger import Scope, Site
from .reports import Position, Report, State, Step, Wait

Reports = Mapping[int, Report]
Positions = Mapping[int, Position]


class Cause(Enum):
    DIFFERENT_CALLS = auto()
    EXIT = auto()
    CYCLE = auto()


class Proof(NamedTuple):
    cause: Cause
    key: int
    number: int
    """Of the first call on that communicator that the ranks do not all make alike."""
    ranks: frozenset[int]
    """Those that it is about."""


def find_proof(reports: Reports) -> Proof | None:
    shared = positions_by_key(reports)
    finished = {rank for rank, report in reports.items() if report.state is State.FINISHED}
    for key, positions in shared.items():
        if (number := first_difference(positions)) is not None:
            return Proof(Cause.DIFFERENT_CALLS, key, number, frozenset(positions))
        last = min((positions[rank].calls for rank in finished & positions.keys()), default=None)
        if last is not None and any(position.calls > last for position in positions.values()):
            return Proof(Cause.EXIT, key, last + 1, frozenset(positions))
    return _find_cycle(reports, shared)


def positions_by_key(reports: Reports) -> dict[int, Positions]:
    shared: dict[int, dict[int, Position]] = defaultdict(dict)
    for rank, report in reports.items():
        for key, position in report.positions.items():
            shared[key][rank] = position
    return dict(shared)


def steps_by_number(positions: Positions) -> list[tuple[int, list[Step]]]:
    steps = defaultdict(list)
    for position in positions.values():
        for number, step in position.steps.items():
            steps[number].append(step)
    return sorted(steps.items())


def first_difference(positions: Positions) -> int | None:
    for number, steps in steps_by_number(positions):
        if len({step.digest for step in steps}) > 1 or _name_other_arrays(s.site for s in steps):
            return number
    return None


def _name_other_arrays(sites: Iterable[Site]) -> bool:
    """Other lines alone prove nothing: both branches of an ``if`` may make the same call."""
    distinct = {tuple(scope[1:4] for scope in site.scopes): site.scopes for site in sites}
    return any(itertools.starmap(_differ, itertools.combinations(distinct.values(), 2)))


def _differ(first: Sequence[Scope], second: Sequence[Scope]) -> bool:
    """Whether a rank uses an array that the other knows by the same name, and does not use.

    An expression may name an array only for its shape, so there it has to hold both ways round.
    """
    for depth, (a, b) in enumerate(zip(first, second, strict=False)):
        unused = [(a.used - b.used) & b.known, (b.used - a.used) & a.known]
        if a.function != b.function:  # only two methods of one class have names in common
            are_methods = a.function.rpartition(".")[0] == b.function.rpartition(".")[0]
            is_shared = any(name.startswith("self.") for name in unused[0] | unused[1])
            return depth > 0 and are_methods and is_shared
        if a.names != b.names and (any(unused) if depth else all(unused)):
            return True
    return False


def awaited_by(wait: Wait, positions: Positions) -> list[int]:
    """Those of the ranks with a position that have not begun the call."""
    ranks = positions if wait.peers is None else positions.keys() & wait.peers
    return [rank for rank in ranks if positions[rank].calls < wait.number]


def _find_cycle(reports: Reports, shared: Mapping[int, Positions]) -> Proof | None:
    """A node is a wait. All ranks in one collective share theirs, so the graph stays small."""
    waits = {rank: report.wait for rank, report in reports.items() if report.wait}
    graph = {
        wait: {waits[rank] for rank in awaited_by(wait, shared[wait.key]) if rank in waits}
        for wait in set(waits.values())
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = error.args[1]
        ranks = frozenset(rank for rank, wait in waits.items() if wait in cycle)
        return Proof(Cause.CYCLE, cycle[0].key, cycle[0].number, ranks)
    return None
