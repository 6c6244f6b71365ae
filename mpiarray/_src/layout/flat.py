"""A tiling seen as boxes of an array that has each of its axes unravelled into several."""

import itertools
import math
from collections.abc import Iterator, Sequence

from .caching import Interned
from .region import Key, Region, Shape, Span, flat_hull, intersection, size_of
from .tiling import Tiling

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

    def holders(self, region: Region) -> Iterator[tuple[int, Region]]:
        if not size_of(region):
            return
        spans = iter(region)
        hulls = tuple(
            flat_hull(tuple(next(spans) for _ in group), tuple((0, length) for length in group))
            for group in self.groups
        )
        for rank, _ in self.merged.holders(hulls):
            for box in self.regions(rank):
                overlap = intersection(box, region)
                if overlap is not None:
                    yield rank, overlap


def boxes_of_run(run: Span, shape: Shape) -> list[tuple[Region, slice]]:
    boxes = list(_boxes(*run, shape))
    edges = itertools.accumulate(map(size_of, boxes), initial=0)
    return list(zip(boxes, itertools.starmap(slice, itertools.pairwise(edges)), strict=True))


def _boxes(start: int, stop: int, shape: Shape) -> Iterator[Region]:
    """Cover a run of elements: the end of one row, whole rows, and the beginning of another."""
    if not shape:
        yield ()
        return
    row_size = math.prod(shape[1:])
    while start < stop:
        row, column = divmod(start, row_size)
        rows = 0 if column else (stop - start) // row_size
        if rows:
            yield ((row, row + rows), *((0, length) for length in shape[1:]))
            start += rows * row_size
        else:
            end = min(row_size, column + stop - start)
            yield from (((row, row + 1), *box) for box in _boxes(column, end, shape[1:]))
            start += end - column
