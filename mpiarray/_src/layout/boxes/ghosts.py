"""Which cells of an array the ghost cells around each box stand for."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..caching import cached
from ..region import Key
from .hyperslab import ONCE, Hyperslab
from .tiling import BoxTiling, Column, Table, in_runs

Widths = tuple[tuple[int, int], ...]
"""For each axis, how many ghost cells come before a box and how many after it."""


class Ghosts(NamedTuple):
    images: BoxTiling
    """The ghost regions, wrapped into the array or cut off at its edge."""
    places: tuple[tuple[int, Key], ...]
    """For each of this rank's ghost regions, which padded block it is in, and where."""


@cached
def in_boxes(box_tiling: BoxTiling) -> BoxTiling:
    """The same tiling with one part for each box, also where it is block-cyclic."""
    table = box_tiling.table
    for axis in range(box_tiling.ndim):
        if not table.hyperslabs(axis).is_one_run:
            table, _ = in_runs(table, axis, range(box_tiling.shape[axis]))
    return BoxTiling.sorted(box_tiling.grid, table) if box_tiling.repeats else box_tiling


@cached
def padded(boxes: BoxTiling, widths: Widths) -> BoxTiling:
    """Each box with its ghost cells, in an array that is padded alike."""
    axes = [
        Hyperslab(c.span[0], c.size + sum(width), ONCE, c.length + sum(width))
        for c, width in zip(boxes.table.columns(), widths, strict=True)
    ]
    return BoxTiling.of(boxes.grid, boxes.table.with_axes(axes), is_loose=True)


@cached
def ghosts_of(boxes: BoxTiling, widths: Widths, periodic: tuple[bool, ...]) -> Ghosts:
    rows = len(boxes.table.ranks)
    per_axis = [
        list(_zones(hyperslabs, rows, width, wraps))
        for hyperslabs, width, wraps in zip(boxes.table.columns(), widths, periodic, strict=True)
    ]
    choices = [c for c in itertools.product(*per_axis) if not all(z.is_interior for z in c)]
    table, origins, offsets = _stacked(boxes, choices)
    images, rank = BoxTiling.of(boxes.grid, table, boxes.replicas, is_loose=True), boxes.grid._rank
    own, first = images.rows_of(rank), boxes.rows_of(rank).start
    edges = zip(offsets[own].tolist(), (offsets + table.widths)[own].tolist(), strict=True)
    keys: list[Key] = [(*map(slice, starts, stops), ...) for starts, stops in edges]
    return Ghosts(images, tuple(zip((origins[own] - first).tolist(), keys, strict=True)))


class _Zone(NamedTuple):
    """Along one axis, a stretch of every padded box that is one stretch of the array."""

    start: Column
    width: Column
    offset: Column
    """Where it starts in the padded box."""
    is_interior: bool


def _zones(
    hyperslabs: Hyperslab, rows: int, width: tuple[int, int], wraps: bool
) -> Iterator[_Zone]:
    start, stop = (np.broadcast_to(edge, rows) for edge in hyperslabs.span)
    (before, after), length = width, hyperslabs.length
    yield _Zone(start, stop - start, np.full(rows, before), True)
    shifts = range(-before // length * length, length + after, length) if wraps and length else [0]
    sides = (start - before, start), (stop, stop + after)
    for (low, high), shift in itertools.product(sides, shifts):
        first, last = np.clip((low - shift, high - shift), 0, length)
        if (first < last).any():
            yield _Zone(first, last - first, first + shift - start + before, False)


def _stacked(boxes: BoxTiling, choices: Sequence[Sequence[_Zone]]) -> tuple[Table, Column, Column]:
    """The non-empty products of zones, with the row of each one's box and its offset in that."""
    rows, ndim = len(boxes.table.ranks), boxes.ndim
    cells = np.array([[zone[:3] for zone in choice] for choice in choices], np.int64)
    by_box = cells.reshape(len(choices), ndim, 3, rows).transpose(2, 3, 0, 1)
    starts, widths, offsets = by_box.reshape(3, rows * len(choices), ndim)
    origins = np.repeat(np.arange(rows), len(choices))
    table = Table(boxes.shape, (ONCE,) * ndim, boxes.table.ranks[origins], starts, widths)
    kept = widths.all(axis=1)
    return table.taken(kept), origins[kept], offsets[kept]
