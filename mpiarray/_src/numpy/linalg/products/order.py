"""In which order to multiply many arrays, two at a time."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from ....layout.caching import cached
from .pairwise import Labels, Lengths

_SEARCHED = 5
"""For up to so many arrays, all orders are compared. For more, each step is the cheapest one."""


class Step(NamedTuple):
    """Two arrays leave the list, and their product is appended to it."""

    first: int
    second: int
    labels: Labels


@cached
def product_order(
    inputs: tuple[Labels, ...], output: Labels, lengths: tuple[tuple[int, int], ...]
) -> list[Step]:
    """The steps with the fewest multiplications. The last one gives `output`."""
    return _best(inputs, output, dict(lengths))[1]


def _best(inputs: tuple[Labels, ...], output: Labels, lengths: Lengths) -> tuple[int, list[Step]]:
    if len(inputs) == 1:
        return 0, []

    def cost(pair: tuple[int, int]) -> int:
        return math.prod(lengths[label] for label in {*inputs[pair[0]], *inputs[pair[1]]})

    def starting_with(pair: tuple[int, int]) -> tuple[int, list[Step]]:
        others = tuple(labels for i, labels in enumerate(inputs) if i not in pair)
        needed = {*output, *itertools.chain(*others)}
        both = dict.fromkeys(inputs[pair[0]] + inputs[pair[1]])
        kept = tuple(label for label in both if label in needed) if others else output
        rest, steps = _best((*others, kept), output, lengths)
        return cost(pair) + rest, [Step(*pair, kept), *steps]

    pairs = list(itertools.combinations(range(len(inputs)), 2))
    if len(inputs) > _SEARCHED:  # an outer product is cheap at first, and dear afterwards
        linked = [(i, j) for i, j in pairs if {*inputs[i]} & {*inputs[j]}]
        pairs = [min(linked or pairs, key=cost)]
    return min(map(starting_with, pairs))


def chain_cuts(sides: Sequence[int]) -> dict[tuple[int, int], int]:
    """For each run in a chain of matrices, where the factors of its last product best meet."""
    count, cuts = len(sides) - 1, {}
    costs = {(first, first + 1): 0 for first in range(count)}
    for length in range(2, count + 1):
        for first in range(count - length + 1):
            stop = first + length
            size = sides[first] * sides[stop]
            costs[first, stop], cuts[first, stop] = min(
                (costs[first, cut] + costs[cut, stop] + size * sides[cut], cut)
                for cut in range(first + 1, stop)
            )
    return cuts
