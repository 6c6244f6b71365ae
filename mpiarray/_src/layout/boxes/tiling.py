"""A table of the parts of an array, and of the ranks that hold them."""

import itertools
import math
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..caching import Interned, charge
from ..grid import Grid
from ..region import Key, Region, Shape
from .hyperslab import ONCE, UNCUT, Hyperslab, overlaps

Part = tuple[Hyperslab, ...]
"""One box or, where an axis repeats, a lattice of boxes. A rank stores it as one array."""
Column = NDArray[np.int64]


class Table(NamedTuple):
    """A row for each part, in any order."""

    shape: Shape
    periods: Shape
    ranks: Column
    starts: Column
    """With a column for each axis, as `widths`."""
    widths: Column

    @staticmethod
    def of(ranks: Column, axes: Sequence[Hyperslab]) -> "Table":
        """A hyperslab of plain numbers is that of every row."""
        starts, widths = np.empty((2, len(ranks), len(axes)), np.int64)
        for axis, hyperslabs in enumerate(axes):
            starts[:, axis], widths[:, axis] = hyperslabs.start, hyperslabs.width
        shape, periods = tuple(c.length for c in axes), tuple(c.period for c in axes)
        return Table(shape, periods, ranks, starts, widths)

    def hyperslabs(self, axis: int) -> Hyperslab:
        starts, widths = self.starts[:, axis], self.widths[:, axis]
        return Hyperslab(starts, widths, self.periods[axis], self.shape[axis])

    def sizes(self) -> Column:
        sizes = (self.hyperslabs(axis).size for axis in range(len(self.shape)))
        return math.prod(sizes, start=np.ones_like(self.ranks))

    def taken(self, rows: Any) -> "Table":
        return Table(*self[:2], self.ranks[rows], self.starts[rows], self.widths[rows])

    def with_axes(self, axes: Sequence[Hyperslab]) -> "Table":
        return Table.of(self.ranks, axes)

    def columns(self) -> list[Hyperslab]:
        return [self.hyperslabs(axis) for axis in range(len(self.shape))]

    def order(self) -> Column:
        """The rows by rank, then by position: one order, so that equal layouts are identical."""
        return np.lexsort((*self.widths.T[::-1], *self.starts.T[::-1], self.ranks))


def uncut(length: int) -> Hyperslab:
    return Hyperslab(0, 1, UNCUT, length)


class BoxTiling(metaclass=Interned):
    """A table whose rows are in rank order. A rank may have any number of them.

    An array's parts tile it, once for each replica. The ghost cells of a halo, and what the ranks
    need of a broadcast operand, do not: they are *loose*.
    """

    partial_op = None
    is_replicated = False

    def __init__(
        self,
        grid: Grid,
        shape: Shape,
        periods: Shape,
        rows: bytes,
        replicas: Shape | None,
        is_loose: bool,
    ) -> None:
        self.grid, self.shape, self.periods = grid, shape, periods
        self.ndim, self.size = len(shape), math.prod(shape)
        self.is_loose, self.replicas = is_loose, replicas
        """Each rank's replica number, if there are several. Data moves only within a replica."""
        charge(2 * len(rows) + 56 * grid.size)  # with the columns that are derived from it
        cells = np.frombuffer(rows, np.int64).reshape(-1, 1 + 2 * self.ndim)
        self.table = Table(shape, periods, cells[:, 0], *np.hsplit(cells[:, 1:], 2))
        self.repeats = any(period not in (ONCE, UNCUT) for period in periods)

    @staticmethod
    def of(
        grid: Grid, table: Table, replicas: Shape | None = None, is_loose: bool = False
    ) -> "BoxTiling":
        rows = np.column_stack((table.ranks, table.starts, table.widths)).astype(np.int64)
        return BoxTiling(grid, table.shape, table.periods, rows.tobytes(), replicas, is_loose)

    @staticmethod
    def sorted(grid: Grid, table: Table) -> "BoxTiling":
        return BoxTiling.of(grid, table.taken(table.order()))

    @cached_property
    def digest(self) -> int:
        columns = (zlib.crc32(column.tobytes()) for column in self.table[2:])
        return hash((self.shape, self.periods, *columns))

    @cached_property
    def _first_rows(self) -> Column:
        return np.searchsorted(self.table.ranks, np.arange(self.grid.size + 1))

    @cached_property
    def sizes_by_rank(self) -> Column:
        return np.diff(np.append(0, self.table.sizes().cumsum())[self._first_rows])

    @cached_property
    def largest(self) -> int:
        return int(self.sizes_by_rank.max())

    @cached_property
    def most_parts(self) -> int:
        return int(np.diff(self._first_rows).max())

    @cached_property
    def own_parts(self) -> tuple[Part, ...]:
        return self.parts(self.grid._rank)

    @cached_property
    def own_shapes(self) -> tuple[Shape, ...]:
        return tuple(map(shape_of_part, self.own_parts))

    @cached_property
    def _sorted_axis(self) -> tuple[int, Column, Column, int] | None:
        """The axis whose parts are shortest for its length, the rows by their start on it, those
        starts, and the longest width."""
        axes = [axis for axis, period in enumerate(self.periods) if period == ONCE]
        if not axes or not self.size:
            return None
        longest = self.table.widths.max(axis=0, initial=0).tolist()
        axis = min(axes, key=lambda axis: longest[axis] / self.shape[axis])
        rows = np.argsort(self.table.starts[:, axis], kind="stable")  # replicas add in this order
        return axis, rows, self.table.starts[rows, axis], longest[axis]

    def rows_near(self, part: Part) -> Column:
        """Found by bisection; they include all that share an element with `part`."""
        if self._sorted_axis is None or not part[self._sorted_axis[0]].is_one_run:
            return np.arange(len(self.table.ranks))
        axis, rows, starts, longest = self._sorted_axis
        start, stop = part[axis].span
        return rows[slice(*starts.searchsorted((start - longest + 1, stop)))]

    def rows_of(self, rank: int) -> range:
        return range(*self._first_rows[rank : rank + 2].tolist())

    def part(self, row: int) -> Part:
        starts, widths = self.table.starts[row].tolist(), self.table.widths[row].tolist()
        return tuple(map(Hyperslab, starts, widths, self.periods, self.shape))

    def parts(self, rank: int) -> tuple[Part, ...]:
        return tuple(map(self.part, self.rows_of(rank)))

    def regions(self, rank: int) -> Sequence[Region]:
        return [region for part in self.parts(rank) for region, _ in boxes_of(part)]


def shape_of_part(part: Part) -> Shape:
    return tuple(hyperslab.size for hyperslab in part)


def boxes_of(part: Part) -> Iterator[tuple[Region, Key]]:
    """Each box of a part in C order, and where it is stored."""
    per_axis = [[(span, slice(*map(c.before, span))) for span in c.runs()] for c in part]
    for choice in itertools.product(*per_axis):
        yield tuple(span for span, _ in choice), (*(where for _, where in choice), ...)


def shared_sizes(part: Part, table: Table) -> Column:
    """How many elements `part` has in common with each row."""
    return math.prod(map(overlaps, part, table.columns()), start=np.ones_like(table.ranks))


def in_runs(table: Table, axis: int, indices: range) -> tuple[Table, Column]:
    """A row for each run of a repeating axis, at least of those that have any of `indices`, and
    the row that it was a part of."""
    start, width, period, length = table.hyperslabs(axis)
    if abs(indices.step) > period:
        turns = np.arange(indices.start, indices.stop, indices.step) // period
        turns = np.union1d(turns - 1, turns)
    else:
        first, last = sorted((indices[0], indices[-1])) if indices else (0, 0)
        turns = np.arange(first // period - 1, last // period + 1)
    starts = start[:, None] + turns * period
    starts, stops = np.maximum(starts, 0), np.minimum(starts + width[:, None], length)
    rows, turns = np.nonzero(starts < stops)
    runs = table.taken(rows)
    axes = runs.columns()
    axes[axis] = Hyperslab(starts[rows, turns], (stops - starts)[rows, turns], ONCE, length)
    return runs.with_axes(axes), rows
