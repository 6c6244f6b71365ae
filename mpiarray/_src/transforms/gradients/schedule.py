"""Binomial checkpointing: the states of a loop in reverse order, by the fewest steps.

With s states kept, and no step run more than r times, comb(s + r, s) steps can be reversed.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import TypeVar

State = TypeVar("State")


def states_in_reverse(
    first: State,
    count: int,
    snapshots: int,
    advance: Callable[[int, State], State],
    copy: Callable[[State], State],
) -> Iterator[tuple[int, State]]:
    """Each step's number and the state before it, which the caller may use up. `first` stays."""
    kept = [(0, first)]
    for target in reversed(range(count)):
        at = kept[-1][0]
        state = kept.pop()[1] if 0 < at == target else copy(kept[-1][1])
        while at < target:
            steps = _steps_to_next(target + 1 - at, snapshots + 1 - len(kept))
            for number in range(at, at := at + steps):
                state = advance(number, state)
            if at < target:
                kept.append((at, copy(state)))
        yield target, state


def _steps_to_next(count: int, snapshots: int) -> int:
    """From the first of `snapshots` to the second, if `count` steps are to be reversed."""
    runs = next(r for r in itertools.count(1) if math.comb(snapshots + r, r) >= count)
    before = math.comb(snapshots + runs - 1, snapshots)
    return min(before, count - math.comb(snapshots + runs - 2, snapshots - 1))
