"""The mosaics of views, and of operands that broadcast to a mosaic."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..caching import cached
from ..index import Part as KeyPart
from ..index import as_slice
from ..region import Key, Shape
from .comb import ONCE, UNCUT, Comb
from .mosaic import Column, Mosaic, Part, Table, in_runs, uncut


class Derived(NamedTuple):
    mosaic: Mosaic
    origins: Column
    """For each of its rows, the row that it comes from."""

    def own_origins(self, parent: Mosaic) -> list[int]:
        """For each of this rank's parts, which of its parts of `parent` that is."""
        rank = parent.grid._rank
        return (self.origins[self.mosaic.rows_of(rank)] - parent.rows_of(rank).start).tolist()


def _derived(parent: Mosaic, table: Table, origins: Column | None = None) -> Derived:
    order = table.order()
    mosaic = Mosaic.of(parent.grid, table.taken(order))
    return Derived(mosaic, order if origins is None else origins[order])


@cached
def sliced(mosaic: Mosaic, key: tuple[KeyPart, ...]) -> Derived:
    table, origins = mosaic.table, np.arange(len(mosaic.table.ranks))
    if key == tuple(map(range, mosaic.shape)):
        return Derived(mosaic, origins)
    key = tuple(map(_with_plain_step, key))
    entries = [entry for entry in key if entry is not None]
    for axis, entry in enumerate(entries):
        if isinstance(entry, int):
            rows = np.flatnonzero(table.combs(axis).holds(entry))
            table, origins = table.taken(rows), origins[rows]
        elif not _is_evenly_stored(table.combs(axis), entry.step):
            table, rows = in_runs(table, axis, entry)
            origins = origins[rows]
    columns = iter(table.columns())
    axes = [uncut(1) if entry is None else _sliced_axis(next(columns), entry) for entry in key]
    table = table.with_axes([combs for combs in axes if combs is not None])
    rows = np.flatnonzero(table.sizes())
    return _derived(mosaic, table.taken(rows), origins[rows])


def _with_plain_step(entry: KeyPart) -> KeyPart:
    """The step of a single index means nothing, and may be too large for any array."""
    if isinstance(entry, range) and len(entry) < 2:
        return range(entry.start, entry.start + len(entry))
    return entry


def _is_evenly_stored(combs: Comb, step: int) -> bool:
    """Whether one stride reaches those of a part's indices that are multiples of `step` apart."""
    width = int(combs.width.max(initial=1))
    return combs.is_one_run or not width % step or not step % width


def _one_of_each_run(combs: Comb, kept: range) -> Comb:
    """For a step of whole runs: solve for the first of `kept` that is in one of the part's."""
    width = int(combs.width.max(initial=1))
    dealt, leap = combs.period // width, kept.step // width
    behind, common = -((kept.start - combs.start) // width), math.gcd(leap, dealt)
    period = dealt // common
    first = behind // common % period * pow(leap // common, -1, period) % period
    return Comb(first, (behind % common == 0).astype(np.int64), period, len(kept))


def _sliced_axis(combs: Comb, kept: int | range) -> Comb | None:
    if isinstance(kept, int):
        return None
    if combs.period == UNCUT:
        return uncut(len(kept))
    if combs.period != ONCE and (combs.width % kept.step).any():
        return _one_of_each_run(combs, kept)
    start, stop = combs.span
    near, far = (start, stop) if kept.step > 0 else (stop - 1, start - 1)
    first, last = (-((kept.start - edge) // kept.step) for edge in (near, far))
    if combs.period != ONCE:
        period = max(combs.period // abs(kept.step), 1)
        return Comb(first % period, combs.width // abs(kept.step), period, len(kept))
    first, last = np.clip((first, last), 0, len(kept))
    return Comb(first, last - first, ONCE, len(kept))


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


def _local_slice(parent: Comb, view: Comb, kept: range) -> slice:
    if not view.size:
        return slice(0, 0)
    first = parent.before(kept[view.at(0)])
    step = parent.before(kept[view.at(1)]) - first if view.size > 1 else 1
    return as_slice(range(first, first + view.size * step, step))


@cached
def own_keys(mosaic: Mosaic, key: tuple[KeyPart, ...]) -> tuple[tuple[int, Key], ...]:
    """For each of this rank's parts of the view, the block that it is in, and where."""
    view = sliced(mosaic, key)
    pairs = zip(view.own_origins(mosaic), view.mosaic.own_parts, strict=True)
    return tuple((block, local_key(mosaic.own_parts[block], part, key)) for block, part in pairs)


@cached
def transposed(mosaic: Mosaic, axes: tuple[int, ...]) -> Derived:
    return _derived(mosaic, mosaic.table.with_axes([*map(mosaic.table.combs, axes)]))


@cached
def stretched(mosaic: Mosaic, shape: Shape) -> Derived:
    """As by `broadcast_to`: the rank that has an element has all its copies."""
    rows = np.flatnonzero(mosaic.table.sizes())
    table, added = mosaic.table.taken(rows), len(shape) - mosaic.ndim
    pairs = zip(table.columns(), shape[added:], strict=True)
    axes = [*map(uncut, shape[:added]), *(c if c.length == n else uncut(n) for c, n in pairs)]
    return _derived(mosaic, table.with_axes(axes), rows)


@cached
def refitted(mosaic: Mosaic, shape: Shape) -> Mosaic | None:
    """The same parts for another shape, if that agrees on the axes that are cut."""
    cut = {axis: c for axis, c in enumerate(mosaic.table.columns()) if c.period != UNCUT}
    if any(shape[axis : axis + 1] != (combs.length,) for axis, combs in cut.items()):
        return None
    axes = [cut[axis] if axis in cut else uncut(length) for axis, length in enumerate(shape)]
    table = mosaic.table.with_axes(axes)
    # A zero-size view has dropped its parts.
    return Mosaic.of(mosaic.grid, table) if table.sizes().sum() == math.prod(shape) else None


@cached
def with_whole_axes(mosaic: Mosaic, lengths: Shape) -> Mosaic:
    axes = [*mosaic.table.columns(), *map(uncut, lengths)]
    return Mosaic.of(mosaic.grid, mosaic.table.with_axes(axes))


@cached
def with_last_axis(mosaic: Mosaic, length: int) -> Mosaic:
    """The last axis counted in other items. If it is cut, they are smaller ones."""
    *others, last = mosaic.table.columns()
    factor = length // max(last.length, 1)
    scaled = Comb(last.start * factor, last.width * factor, ONCE, length)
    axes = [*others, uncut(length) if last.period == UNCUT else scaled]
    return Mosaic.of(mosaic.grid, mosaic.table.with_axes(axes))


@cached
def projected(result: Mosaic, shape: Shape) -> tuple[Mosaic, tuple[int, ...]]:
    """What the ranks need of an operand that broadcasts to `result`, and for each of this rank's
    parts of the result, which of its parts of the operand."""
    if shape == result.shape:
        return result, tuple(range(len(result.own_parts)))
    pairs = zip(result.table.columns()[result.ndim - len(shape) :], shape, strict=True)
    table = result.table.with_axes([c if c.length == n else uncut(n) for c, n in pairs])
    cells = np.column_stack(table[2:])
    _, distinct, inverse = np.unique(cells, return_index=True, return_inverse=True, axis=0)
    mosaic, rank = Mosaic.of(result.grid, table.taken(distinct), is_loose=True), result.grid._rank
    own = inverse.ravel()[result.rows_of(rank)] - mosaic.rows_of(rank).start
    return mosaic, tuple(own.tolist())
