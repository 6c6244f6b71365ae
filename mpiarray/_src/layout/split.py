"""How one array axis is divided among ranks."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .caching import Interned
from .region import Span


class Split(metaclass=Interned):
    """The span held at each position along `mesh_axes`, outermost mesh axis first.

    The spans tile the axis in ascending or descending order, and any of them may be empty. That
    covers even, uneven, nested and reversed blocks, so every slice of a split is a split.
    """

    def __init__(self, mesh_axes: tuple[int, ...], spans: tuple[Span, ...]) -> None:
        self.mesh_axes = mesh_axes
        self.spans = spans
        self.sizes = tuple(stop - start for start, stop in spans)
        self.length = sum(self.sizes)
        self.longest = max(self.sizes)
        self.occupied = sorted((p for p, n in enumerate(self.sizes) if n), key=spans.__getitem__)
        """The positions that hold something, in the order of the array axis."""
        self.descending = bool(self.occupied) and self.occupied[0] > self.occupied[-1]
        self._starts = [spans[position][0] for position in self.occupied]

    @staticmethod
    def whole(length: int) -> "Split":
        return Split((), ((0, length),))

    @staticmethod
    def of_sizes(
        mesh_axes: tuple[int, ...], sizes: Iterable[int], descending: bool = False
    ) -> "Split":
        sizes = list(sizes)
        # One occupied block has no order; giving it just one form keeps equal splits identical.
        descending = descending and sum(size > 0 for size in sizes) > 1
        spans, start = [], 0
        for size in reversed(sizes) if descending else sizes:
            spans.append((start, start + size))
            start += size
        return Split(mesh_axes, tuple(reversed(spans) if descending else spans))

    def nested(self, mesh_axis: int, parts: int, sizes: Sequence[int] | None = None) -> "Split":
        """Divide each block again along `mesh_axis`, evenly unless `sizes` are given."""
        inner = (n for outer in self.sizes for n in sizes or even_sizes(outer, parts))
        return Split.of_sizes((*self.mesh_axes, mesh_axis), inner, self.descending)

    def sliced(self, indices: range) -> "Split":
        sizes = (len(indices_within(indices, span)) for span in self.spans)
        return Split.of_sizes(self.mesh_axes, sizes, self.descending != (indices.step < 0))

    def resized(self, sizes: Iterable[int]) -> "Split":
        return Split.of_sizes(self.mesh_axes, sizes, self.descending)

    def holder(self, index: int) -> int:
        """The position that holds `index`."""
        return self.occupied[bisect_right(self._starts, index) - 1]

    def overlaps(self, span: Span) -> Iterator[tuple[int, Span]]:
        """Each position that holds some of `span`, with that part."""
        start, stop = span
        while start < stop:
            position = self.holder(start)
            end = min(stop, self.spans[position][1])
            yield position, (start, end)
            start = end

    @cached_property
    def table(self) -> NDArray[np.int64]:
        """The starts and the stops as two rows, for questions about all ranks at once."""
        return np.array(self.spans, dtype=np.int64).T

    def holders(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """`holder` of many indices."""
        occupied = np.array(self.occupied)
        return occupied[np.searchsorted(self.table[0, occupied], indices, side="right") - 1]


def even_sizes(length: int, parts: int) -> list[int]:
    size, longer = divmod(length, parts)
    return [size + 1] * longer + [size] * (parts - longer)


def indices_within(indices: range, span: Span) -> range:
    """The members of `indices` that lie in `span`, in the same order."""
    start, stop = span
    near, far = (start, stop) if indices.step > 0 else (stop - 1, start - 1)
    before, through = (max(0, -((indices.start - edge) // indices.step)) for edge in (near, far))
    return indices[before:through]
