"""A 1-D tiling seen as boxes of the N-d array that it is the C-order flattening of."""

import math
from collections.abc import Iterator, Sequence

from .caching import Interned
from .region import Region, Shape, flat_hull, intersection, size_of
from .tiling import Tiling


class Unravelled(metaclass=Interned):
    """A `Geometry` in which a rank holds at most ``2 * ndim - 1`` boxes, in C order."""

    def __init__(self, flat: Tiling, shape: Shape) -> None:
        self.flat, self.shape = flat, shape
        self.grid, self.largest, self.replica_axes = flat.grid, flat.largest, flat.replica_axes

    def regions(self, rank: int) -> Sequence[Region]:
        return [box for (run,) in self.flat.regions(rank) for box in _boxes(*run, self.shape)]

    def holders(self, region: Region) -> Iterator[tuple[int, Region]]:
        if not size_of(region):
            return
        hull = flat_hull(region, tuple((0, length) for length in self.shape))
        for rank, _ in self.flat.holders((hull,)):
            for box in self.regions(rank):
                overlap = intersection(box, region)
                if overlap is not None:
                    yield rank, overlap


def _boxes(start: int, stop: int, shape: Shape) -> Iterator[Region]:
    """Cover a run of elements: the end of one row, whole rows, and the beginning of another."""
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
