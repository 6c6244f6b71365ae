"""The box tilings of views, and of operands that broadcast to a box tiling."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..caching import cached
from ..index import Part as KeyPart
from ..index import as_slice
from ..region import Key, Shape
from .hyperslab import ONCE, UNCUT, Hyperslab
from .tiling import BoxTiling, Column, Part, Table, in_runs, uncut


class Derived(NamedTuple):
    box_tiling: BoxTiling
    origins: Column
    """For each row of `box_tiling`, the row of the parent that it comes from."""

    def own_origins(self, parent: BoxTiling) -> list[int]:
        """For each of this rank's parts, the index of its part of `parent` that it views."""
        rank = parent.grid._rank
        return (self.origins[self.box_tiling.rows_of(rank)] - parent.rows_of(rank).start).tolist()


def _derived(parent: BoxTiling, table: Table, origins: Column | None = None) -> Derived:
    order = table.order()
    tiling = BoxTiling.of(parent.grid, table.taken(order))
    return Derived(tiling, order if origins is None else origins[order])


@cached
def sliced(tiling: BoxTiling, key: tuple[KeyPart, ...]) -> Derived:
    table, origins = tiling.table, np.arange(len(tiling.table.ranks))
    if key == tuple(map(range, tiling.shape)):
        return Derived(tiling, origins)
    key = tuple(map(_with_plain_step, key))
    entries = [entry for entry in key if entry is not None]
    for axis, entry in enumerate(entries):
        if isinstance(entry, int):
            rows = np.flatnonzero(table.hyperslabs(axis).holds(entry))
            table, origins = table.taken(rows), origins[rows]
        elif not _is_evenly_stored(table.hyperslabs(axis), entry.step):
            table, rows = in_runs(table, axis, entry)
            origins = origins[rows]
    columns = iter(table.columns())
    axes = [uncut(1) if entry is None else _sliced_axis(next(columns), entry) for entry in key]
    table = table.with_axes([hyperslabs for hyperslabs in axes if hyperslabs is not None])
    rows = np.flatnonzero(table.sizes())
    return _derived(tiling, table.taken(rows), origins[rows])


def _with_plain_step(entry: KeyPart) -> KeyPart:
    """The step of a single index means nothing, and may be too large for any array."""
    if isinstance(entry, range) and len(entry) < 2:
        return range(entry.start, entry.start + len(entry))
    return entry


def _is_evenly_stored(hyperslabs: Hyperslab, step: int) -> bool:
    """Whether one stride reaches those of a part's indices that are multiples of `step` apart."""
    width = int(hyperslabs.width.max(initial=1))
    return hyperslabs.is_one_run or not width % step or not step % width


def _one_of_each_run(hyperslabs: Hyperslab, kept: range) -> Hyperslab:
    """For a step of whole runs: solve for the first of `kept` that is in one of the part's."""
    width = int(hyperslabs.width.max(initial=1))
    dealt, leap = hyperslabs.period // width, kept.step // width
    behind, common = -((kept.start - hyperslabs.start) // width), math.gcd(leap, dealt)
    period = dealt // common
    first = behind // common % period * pow(leap // common, -1, period) % period
    return Hyperslab(first, (behind % common == 0).astype(np.int64), period, len(kept))


def _sliced_axis(hyperslabs: Hyperslab, kept: int | range) -> Hyperslab | None:
    if isinstance(kept, int):
        return None
    if hyperslabs.period == UNCUT:
        return uncut(len(kept))
    if hyperslabs.period != ONCE and (hyperslabs.width % kept.step).any():
        return _one_of_each_run(hyperslabs, kept)
    start, stop = hyperslabs.span
    near, far = (start, stop) if kept.step > 0 else (stop - 1, start - 1)
    first, last = (-((kept.start - edge) // kept.step) for edge in (near, far))
    if hyperslabs.period != ONCE:
        period = max(hyperslabs.period // abs(kept.step), 1)
        return Hyperslab(first % period, hyperslabs.width // abs(kept.step), period, len(kept))
    first, last = np.clip((first, last), 0, len(kept))
    return Hyperslab(first, last - first, ONCE, len(kept))


def local_key(parent: Part, view: Part, key: Sequence[KeyPart]) -> Key:
    """What selects the part `view`, of an array indexed by `key`, from where `parent` is stored."""
    before, after = iter(parent), iter(view)
    entries: list[Any] = []
    for entry in key:
        if entry is None:
            entries.append(None)
            next(after)
        elif isinstance(entry, int):
            entries.append(next(before).before(entry))
        else:
            entries.append(_local_slice(next(before), next(after), entry))
    return (*entries, ...)


def _local_slice(parent: Hyperslab, view: Hyperslab, kept: range) -> slice:
    if not view.size:
        return slice(0, 0)
    first = parent.before(kept[view.at(0)])
    step = parent.before(kept[view.at(1)]) - first if view.size > 1 else 1
    return as_slice(range(first, first + view.size * step, step))


@cached
def own_keys(tiling: BoxTiling, key: tuple[KeyPart, ...]) -> tuple[tuple[int, Key], ...]:
    """For each of this rank's parts of the view, the block that it is in, and where."""
    view = sliced(tiling, key)
    pairs = zip(view.own_origins(tiling), view.box_tiling.own_parts, strict=True)
    return tuple((block, local_key(tiling.own_parts[block], part, key)) for block, part in pairs)


@cached
def transposed(tiling: BoxTiling, axes: tuple[int, ...]) -> Derived:
    return _derived(tiling, tiling.table.with_axes([*map(tiling.table.hyperslabs, axes)]))


@cached
def stretched(tiling: BoxTiling, shape: Shape) -> Derived:
    """As by `broadcast_to`: the rank that has an element has all its copies."""
    rows = np.flatnonzero(tiling.table.sizes())
    table, added = tiling.table.taken(rows), len(shape) - tiling.ndim
    pairs = zip(table.columns(), shape[added:], strict=True)
    axes = [*map(uncut, shape[:added]), *(c if c.length == n else uncut(n) for c, n in pairs)]
    return _derived(tiling, table.with_axes(axes), rows)


@cached
def refitted(tiling: BoxTiling, shape: Shape) -> BoxTiling | None:
    """The same parts for another shape, if that agrees on the axes that are cut."""
    cut = {axis: c for axis, c in enumerate(tiling.table.columns()) if c.period != UNCUT}
    if any(shape[axis : axis + 1] != (hyperslabs.length,) for axis, hyperslabs in cut.items()):
        return None
    axes = [cut[axis] if axis in cut else uncut(length) for axis, length in enumerate(shape)]
    table = tiling.table.with_axes(axes)
    # A zero-size view has dropped its parts.
    return BoxTiling.of(tiling.grid, table) if table.sizes().sum() == math.prod(shape) else None


@cached
def with_whole_axes(tiling: BoxTiling, lengths: Shape) -> BoxTiling:
    axes = [*tiling.table.columns(), *map(uncut, lengths)]
    return BoxTiling.of(tiling.grid, tiling.table.with_axes(axes))


@cached
def with_last_axis(tiling: BoxTiling, length: int) -> BoxTiling:
    """The parts after a view as another dtype. If the last axis is cut, the items are smaller."""
    *others, last = tiling.table.columns()
    factor = length // max(last.length, 1)
    scaled = Hyperslab(last.start * factor, last.width * factor, ONCE, length)
    axes = [*others, uncut(length) if last.period == UNCUT else scaled]
    return BoxTiling.of(tiling.grid, tiling.table.with_axes(axes))


@cached
def projected(result: BoxTiling, shape: Shape) -> tuple[BoxTiling, tuple[int, ...]]:
    """The parts that the ranks need of an operand that broadcasts to `result`.

    With them comes, for each of this rank's parts of `result`, the number of the one that it reads.
    """
    if shape == result.shape:
        return result, tuple(range(len(result.own_parts)))
    pairs = zip(result.table.columns()[result.ndim - len(shape) :], shape, strict=True)
    table = result.table.with_axes([c if c.length == n else uncut(n) for c, n in pairs])
    cells = np.column_stack(table[2:])
    _, distinct, inverse = np.unique(cells, return_index=True, return_inverse=True, axis=0)
    tiling = BoxTiling.of(result.grid, table.taken(distinct), is_loose=True)
    rank = result.grid._rank
    own = inverse.ravel()[result.rows_of(rank)] - tiling.rows_of(rank).start
    return tiling, tuple(own.tolist())
