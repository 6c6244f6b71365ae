"""The one engine that chooses among a rule's candidates."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, ParamSpec

from ..layout.caching import cached
from ..layout.placements import Owner
from ..layout.plans.traffic import elements_moved
from ..layout.tiling import Tiling, without_partials

Arguments = ParamSpec("Arguments")

Operand = tuple[Tiling, int]
"""An array's tiling and item size."""

BYTES_PER_MESSAGE = 256
"""The latency of a message, in bytes. It is low, so that it never pays for large replicas."""


class Cost(NamedTuple):
    """The traffic of all ranks together. A message is one rank's part in one exchange."""

    bytes: int = 0
    messages: int = 0

    def plus(self, other: "Cost") -> "Cost":
        return Cost(self.bytes + other.bytes, self.messages + other.messages)

    def for_replicas(self) -> "Cost":
        """The cost with its bytes doubled, since a replicated byte takes memory as well."""
        return Cost(2 * self.bytes, self.messages)


class Candidate(NamedTuple):
    operands: tuple[Tiling, ...]
    """Where the operands must be."""
    result: Tiling
    cost: Cost
    method: str = ""
    preference: tuple[float, ...] = ()
    """Compared before the cost, for choices that must not depend on the rank count."""


def rule(candidates: Callable[Arguments, Iterable[Candidate]]) -> Callable[Arguments, Candidate]:
    """Turn a pure function that lists candidates into one that remembers the first cheapest."""

    @cached
    @functools.wraps(candidates)
    def choose(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Candidate:
        return min(candidates(*args, **kwargs), key=price)

    return choose


def price(candidate: Candidate) -> tuple[tuple[float, ...], int]:
    return candidate.preference, candidate.cost.bytes + candidate.cost.messages * BYTES_PER_MESSAGE


def cost_to_align(operands: Sequence[Operand], wanted: Sequence[Tiling]) -> Cost:
    total = Cost()
    for (tiling, itemsize), target in zip(operands, wanted, strict=True):
        moved = elements_moved(without_partials(tiling), target) * itemsize
        total = total.plus(Cost(moved, target.grid.size if moved else 0))
    return total


def placement_preference(
    result: Tiling, operands: Sequence[Operand], wanted: Sequence[Tiling]
) -> tuple[float, ...]:
    """Sharded before replicated, then the fewest bytes in other placements, at any rank count."""
    misplaced = sum(
        tiling.size * itemsize
        for (tiling, itemsize), target in zip(operands, wanted, strict=True)
        if not _is_placed_for(without_partials(tiling), target)
    )
    ndim = result.grid.ndim
    return -len(result.shard_axes) / ndim, len(result.replica_axes) / ndim, misplaced


def _is_placed_for(held: Tiling, wanted: Tiling) -> bool:
    """Whether each mesh axis that divides the array divides it alike in `wanted`, bounds apart."""
    if held.is_replicated or held.grid is not wanted.grid:
        return held.is_replicated
    splits = zip(held.splits, wanted.splits, strict=True)
    roles = zip(held.roles, wanted.roles, strict=True)
    return all(b.mesh_axes[: len(a.mesh_axes)] == a.mesh_axes for a, b in splits) and all(
        isinstance(b, Owner) for a, b in roles if isinstance(a, Owner)
    )
