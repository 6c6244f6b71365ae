"""A tiling seen as boxes of an array that has each of its axes unravelled into several."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .caching import Interned, cached
from .region import Key, Region, Shape, Span, flat_hull, size_of
from .split import Sizes
from .tiling import Cover, Tiling

Groups = tuple[Shape, ...]
"""A shape, with the axes that merge into one, in C order, bracketed together."""


class Unravelled(metaclass=Interned):
    """A `Geometry` in which a rank holds, for each group of n axes, at most 2n - 1 boxes."""

    def __init__(self, merged: Tiling, groups: Groups) -> None:
        self.merged, self.groups = merged, groups
        self.shape: Shape = sum(groups, ())
        self.grid, self.replica_axes = merged.grid, merged.replica_axes
        self.largest = merged.largest

    @property
    def digest(self) -> int:
        return hash((self.merged.digest, self.groups))

    def parts(self, rank: int) -> Iterator[tuple[Region, Key]]:
        """Each box of `rank`, and where it is in the rank's merged block."""
        for block in self.merged.regions(rank):
            for choice in itertools.product(*map(boxes_of_run, block, self.groups)):
                yield sum((box for box, _ in choice), ()), (*(where for _, where in choice), ...)

    def regions(self, rank: int) -> Sequence[Region]:
        return [box for box, _ in self.parts(rank)]

    def cover(self, region: Region) -> Cover:
        spans, parts = iter(region), []
        for split, group in zip(self.merged.splits, self.groups, strict=True):
            wanted = tuple(next(spans) for _ in group)
            positions, _ = split.overlaps(flat_hull(wanted, tuple((0, n) for n in group)))
            numbers, boxes = _boxes(split.starts[positions], split.stops[positions], group)
            limits = np.array(wanted, np.int64).reshape(-1, 2, 1)
            boxes = boxes.clip(limits[:, :1], limits[:, 1:])
            is_met = (boxes[:, 0] < boxes[:, 1]).all(0)
            parts.append((positions[numbers[is_met]], boxes[..., is_met]))
        return self.merged.cover_of(parts)


@cached
def boxes_of_run(run: Span, shape: Shape) -> list[tuple[Region, slice]]:
    _, spans = _boxes(np.array(run[:1]), np.array(run[1:]), shape)
    boxes = [tuple(map(tuple, box)) for box in spans.transpose(2, 0, 1).tolist()]
    edges = itertools.accumulate(map(size_of, boxes), initial=0)
    return list(zip(boxes, itertools.starmap(slice, itertools.pairwise(edges)), strict=True))


def _boxes(starts: Sizes, stops: Sizes, shape: Shape) -> tuple[Sizes, Sizes]:
    """Cover runs of elements: the end of one row, whole rows, and the beginning of another.

    Returns the number of each box's run, and the spans as in `Cover`. A run's boxes are in order.
    """
    if not shape:
        return np.arange(len(starts)), np.empty((0, 2, len(starts)), np.int64)
    size = max(math.prod(shape[1:]), 1)
    first, last = -(-starts // size), stops // size

    def within_rows(is_met: Any, rows: Sizes) -> tuple[Sizes, Sizes]:
        runs = np.flatnonzero(is_met & (starts < stops))
        if not runs.size:
            return runs, np.empty((len(shape), 2, 0), np.int64)
        ends = ((end[runs] - rows[runs] * size).clip(0, size) for end in (starts, stops))
        numbers, inner = _boxes(next(ends), next(ends), shape[1:])
        rows = rows[runs[numbers]]
        return runs[numbers], np.concatenate([[[rows, rows + 1]], inner])

    full = np.flatnonzero(first < last)
    middle = np.zeros((len(shape), 2, len(full)), np.int64)
    middle[:, 1], middle[0] = np.array(shape)[:, None], (first[full], last[full])
    head = within_rows(starts % size > 0, first - 1)
    tail = within_rows((stops % size > 0) & (first <= last), last)
    return np.concatenate([head[0], full, tail[0]]), np.concatenate([head[1], middle, tail[1]], -1)
