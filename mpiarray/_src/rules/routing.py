"""Reading and writing through index arrays: gather, index and scatter.

The *table* has its indexed axes first. The *entries* are the elements or rows that the indices
select; their tiling has the indices' broadcast shape, then the table's other axes.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..layout.caching import cached
from ..layout.grid import group_size
from ..layout.placements import REPLICATE, Owner, Partial
from ..layout.region import Shape
from ..layout.split import Split
from ..layout.tiling import Tiling, replicated, without_partials
from .default import spread
from .elementwise import operand_tiling
from .engine import Candidate, Cost, Operand, cost_to_align, rule

LOCAL, ROUTED, COMBINED = "local", "routed", "combined"

_FEW_ENTRIES = 2**16
SMALL_TABLE = 2**14


class Lookup(NamedTuple):
    table: Tiling
    itemsize: int
    indices: tuple[Operand, ...]
    """One for each searched axis."""
    shape: Shape
    batch: tuple[int, ...] = ()
    """Axes of both the table and the entries, along which the index is just the position."""
    is_flat: bool = False
    """Whether each of `indices` is one and the same array of positions in C order."""

    @property
    def depth(self) -> int:
        """How many axes of the table are indexed."""
        return len(self.indices) + len(self.batch)

    @property
    def searched(self) -> list[int]:
        """The indexed axes along which an entry may be anywhere."""
        return [axis for axis in range(self.depth) if axis not in self.batch]

    @property
    def listed(self) -> list[int]:
        """The entry axes that are not tied to one of the table."""
        return [axis for axis in range(len(self.shape)) if axis not in self.batch]


@rule
def gather_rule(lookup: Lookup) -> Iterator[Candidate]:
    """Bring the table to the entries, or send the indices to the table and the values back."""
    table, itemsize = without_partials(lookup.table), lookup.itemsize
    if table.size * itemsize < sum(t.size * n for t, n in lookup.indices if t.shard_axes):
        kept = replicated(table.grid, table.shape)  # so small that its sharding must not count
        entries = entries_tiling(lookup._replace(table=kept))
        if index_tiling(entries, lookup) is not index_tiling(entries_tiling(lookup), lookup):
            yield _candidate(lookup, kept, entries, LOCAL, _replicating(lookup, kept))
            return
    entries, whole = entries_tiling(lookup), _with_searched_axes_whole(lookup)
    yield _candidate(lookup, whole, entries, LOCAL, _replicating(lookup, whole))
    routed = routed_table(lookup)
    yield _candidate(
        lookup, routed, entries, ROUTED, _routing(lookup, routed, entries.size * itemsize)
    )


@rule
def scatter_rule(lookup: Lookup, values: Operand | None, op: str | None) -> Iterator[Candidate]:
    """Let each rank pick its own from all entries, combine them locally by `op`, or route them.

    The first operand is the table to write to; values come last.
    """
    table, given = without_partials(lookup.table), () if values is None else (values,)
    entries = entries_tiling(lookup, values and values[0])
    if op is not None and op == lookup.table.partial_op:
        idle = [axis for axis in entries.replica_axes if axis in lookup.table.partial_axes]
        entries = spread(entries, idle, lookup.listed)
    elif _is_short_or_at_hand(lookup):
        candidate = _candidate(
            lookup, table, _with_listed_axes_whole(lookup), LOCAL, Cost(), *given
        )
        yield candidate._replace(cost=candidate.cost.for_replicas())
    movers = entries.mesh_axes_of(lookup.listed)
    if op is not None and movers:
        terms = _with_searched_axes_whole(lookup)
        terms = terms.with_splits(terms.splits, dict.fromkeys(movers, Partial(op)))
        others = 0 if terms is lookup.table else group_size(table.grid, movers) - 1
        merging = Cost(table.size * lookup.itemsize * others, table.grid.size * bool(others))
        yield _candidate(lookup, terms, entries, COMBINED, merging.for_replicas(), *given)
    # Replicas take a part of the table each, and share the outcome, which keeps them equal.
    routed = routed_table(lookup)
    routed = spread(
        routed, [axis for axis in movers if axis in routed.replica_axes], lookup.searched
    )
    itemsize = 0 if values is None or is_uniform(lookup, values[0]) else values[1]
    cost = _routing(lookup, routed, entries.size * itemsize)
    sharing = cost_to_align([(routed, lookup.itemsize)], [table])
    yield _candidate(lookup, routed, entries, ROUTED, cost.plus(sharing), *given)


def is_worth_replicating(table: Tiling, values: Tiling) -> bool:
    """Whether a sorted table is at hand, small, or no larger than a rank's part of the values."""
    return table.is_replicated or table.size <= max(SMALL_TABLE, values.largest)


def is_uniform(lookup: Lookup, values: Tiling) -> bool:
    """Whether all entries get the same value, or row of values."""
    row_ndim = lookup.table.ndim - lookup.depth
    return math.prod(values.shape[: max(values.ndim - row_ndim, 0)]) == 1


def _is_short_or_at_hand(lookup: Lookup) -> bool:
    """Whether a rank can go through all entries; not so if small indices broadcast to very many."""
    count = math.prod(lookup.shape[axis] for axis in lookup.listed)
    return count <= max(_FEW_ENTRIES, *(tiling.size for tiling, _ in lookup.indices))


@rule
def mask_rule(table: Operand, mask: Operand) -> Iterator[Candidate]:
    """Move the mask to the table. A table that is whole on those axes takes the mask's splits."""
    tiling, depth = without_partials(table[0]), mask[0].ndim
    free = mask[0].grid is tiling.grid and {*mask[0].shard_axes} <= {*tiling.replica_axes}
    if free and not tiling.mesh_axes_of(range(depth)):
        tiling = tiling.with_splits((*mask[0].splits, *tiling.splits[depth:]))
    wanted = tiling, tiling.with_splits(tiling.splits[:depth])
    yield Candidate(wanted, tiling, cost_to_align((table, mask), wanted))


@cached
def entries_tiling(lookup: Lookup, values: Tiling | None = None) -> Tiling:
    """The table's sharding on the axes that pass through; on the others, the index's.

    Mesh axes that divide the table or an index, and find no such use, split the entries evenly.
    """
    table, ndim = without_partials(lookup.table), len(lookup.shape)
    entries = _with_listed_axes_whole(lookup, keep_owners=False)
    needed = {*table.mesh_axes_of(lookup.searched), *table.owner_axes}
    leaders = [(tiling, ndim - tiling.ndim) for tiling, _ in lookup.indices]
    leaders += [] if values is None else [(values, entries.ndim - values.ndim)]
    for leader, first in leaders:
        if leader.grid is not table.grid:
            needed.update(range(table.grid.ndim) if leader.shard_axes else ())
            continue
        needed.update(leader.shard_axes)
        for axis, split in enumerate(leader.splits, first):
            if axis in lookup.listed and entries.can_take(axis, split):
                entries = entries.with_split(axis, split)
    return spread(entries, [m for m in entries.replica_axes if m in needed], lookup.listed)


@cached
def index_tiling(entries: Tiling, lookup: Lookup) -> Tiling:
    """Where the indices must be, once broadcast."""
    return entries.with_splits(entries.splits[: len(lookup.shape)])


@cached
def routed_table(lookup: Lookup) -> Tiling:
    """The table's tiling, with each `Owner` written as a split in which one rank has everything."""
    table, axis = without_partials(lookup.table), lookup.searched[0]
    for mesh_axis in table.owner_axes:
        owner, split = table.roles[mesh_axis], table.splits[axis]
        assert isinstance(owner, Owner)
        sizes = np.outer(split.sizes, np.arange(table.grid.shape[mesh_axis]) == owner.coord).ravel()
        table = table.with_split(
            axis, Split.of_sizes((*split.mesh_axes, mesh_axis), sizes, split.descending)
        )
    return table


def _with_searched_axes_whole(lookup: Lookup) -> Tiling:
    table = without_partials(lookup.table)
    splits = [
        Split.whole(s.length) if a in lookup.searched else s for a, s in enumerate(table.splits)
    ]
    return table.with_splits(splits, dict.fromkeys(table.owner_axes, REPLICATE))


def _with_listed_axes_whole(lookup: Lookup, keep_owners: bool = True) -> Tiling:
    table = without_partials(lookup.table)
    splits = [*map(Split.whole, lookup.shape), *table.splits[lookup.depth :]]
    for axis in lookup.batch:
        splits[axis] = table.splits[axis]
    return table.with_splits(
        splits, dict.fromkeys(() if keep_owners else table.owner_axes, REPLICATE)
    )


def _candidate(
    lookup: Lookup, table: Tiling, entries: Tiling, method: str, cost: Cost, *values: Operand
) -> Candidate:
    listed = index_tiling(entries, lookup)
    wanted = [operand_tiling(listed, tiling.shape) for tiling, _ in lookup.indices]
    wanted += [operand_tiling(entries, tiling.shape) for tiling, _ in values]
    cost = cost.plus(cost_to_align([*lookup.indices, *values], wanted))
    return Candidate((table, *wanted), entries, cost, method)


def _replicating(lookup: Lookup, table: Tiling) -> Cost:
    return cost_to_align([(lookup.table, lookup.itemsize)], [table]).for_replicas()


def _routing(lookup: Lookup, table: Tiling, value_bytes: int) -> Cost:
    """The cost if indices are uniform. Counts, indices and values take an exchange each."""
    ranks = group_size(table.grid, table.mesh_axes_of(lookup.searched))
    nbytes = math.prod(lookup.shape) * key_itemsize(lookup) + value_bytes
    return Cost(nbytes * (ranks - 1) // ranks, 3 * table.grid.size * (ranks > 1))


def key_itemsize(lookup: Lookup) -> int:
    """The bytes of the flat position that an entry's indices travel as."""
    return 4 if math.prod(lookup.table.shape[: lookup.depth]) < 2**31 else 8
