"""How one array axis is divided among ranks."""

import functools
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .caching import Interned, cached, charge
from .region import Span

Sizes = NDArray[np.int64]

_FEW = 128
"""A split of up to so many blocks is not packed, and keeps its edges. Of others, the latest do."""


class _Packed(NamedTuple):
    """Block sizes in a few bytes.

    Even blocks, and any slice of them, are the longest or one shorter, but for those at the ends.
    So the last bit of each shortfall is stored by itself, and the rest in runs of equal values.
    """

    last_bits: bytes
    runs: bytes

    @staticmethod
    def of(sizes: Sizes) -> "_Packed":
        if len(sizes) <= _FEW:
            return _Packed(b"", sizes.tobytes())
        is_odd = (sizes.max() - sizes).astype(np.uint8) & 1
        rounded = sizes + is_odd
        stops = np.append(np.flatnonzero(rounded[1:] != rounded[:-1]) + 1, len(sizes))
        return _Packed(
            np.packbits(is_odd).tobytes(), stops.tobytes() + rounded[stops - 1].tobytes()
        )

    def unpacked(self) -> Sizes:
        if not self.last_bits:
            return np.frombuffer(self.runs, np.int64)
        stops, rounded = np.frombuffer(self.runs, np.int64).reshape(2, -1)
        counts = stops.copy()
        counts[1:] -= stops[:-1]
        is_odd = np.unpackbits(np.frombuffer(self.last_bits, np.uint8), count=stops[-1])
        return rounded.repeat(counts) - is_odd


class Split(metaclass=Interned):
    """The span held at each position along `mesh_axes`, outermost mesh axis first.

    The spans tile the axis in ascending or descending order, and any of them may be empty. That
    covers even, uneven, nested and reversed blocks, so every slice of a split is a split.
    """

    def __init__(self, mesh_axes: tuple[int, ...], packed: _Packed, descending: bool) -> None:
        self.mesh_axes, self._packed, self.descending = mesh_axes, packed, descending
        sizes = packed.unpacked()
        self.parts = len(sizes)
        self.length, self.longest, self.shortest = _statistics(sizes)
        self.occupancy = int(np.count_nonzero(sizes))
        """How many positions hold something."""
        self.digest = hash((mesh_axes, descending, *map(zlib.crc32, packed)))
        self._kept_edges = _edges_of(sizes, descending) if self.parts <= _FEW else None
        charge(2 * sum(map(len, packed)))

    @staticmethod
    @cached
    def whole(length: int) -> "Split":
        return Split.of_sizes((), [length])

    @staticmethod
    def of_sizes(
        mesh_axes: tuple[int, ...], sizes: Sequence[int] | Sizes, descending: bool = False
    ) -> "Split":
        sizes = np.asarray(sizes, np.int64)
        # One occupied block has no order; giving it just one form keeps equal splits identical.
        descending = descending and bool(np.count_nonzero(sizes) > 1)
        return Split(mesh_axes, _Packed.of(sizes), descending)

    def nested(self, mesh_axis: int, parts: int, sizes: Sequence[int] | None = None) -> "Split":
        """Divide each block again along `mesh_axis`, evenly unless `sizes` are given."""
        inner = np.tile(sizes, self.parts) if sizes else even_sizes(self.sizes[:, None], parts)
        return Split.of_sizes((*self.mesh_axes, mesh_axis), inner.ravel(), self.descending)

    def sliced(self, indices: range) -> "Split":
        if not self.mesh_axes:
            return Split.whole(len(indices))
        if indices == range(self.length):
            return self
        rising = indices if indices.step > 0 else indices[::-1]
        first, step = rising[0] if rising else 0, rising.step if len(rising) > 1 else 1
        below = self.edges - first if step == 1 else (self.edges + (step - 1 - first)) // step
        np.minimum(np.maximum(below, 0, out=below), len(rising), out=below)
        sizes = self._by_position(below[1:] - below[:-1])
        return Split.of_sizes(self.mesh_axes, sizes, self.descending != (indices.step < 0))

    def resized(self, sizes: Sequence[int] | Sizes) -> "Split":
        return Split.of_sizes(self.mesh_axes, sizes, self.descending)

    @property
    def _edges(self) -> Any:
        return self._kept_edges or _recent_edges(self)

    @property
    def edges(self) -> Sizes:
        """Where each block starts, in the order of the array axis, and then the length."""
        return self._edges.obj

    @property
    def starts(self) -> Sizes:
        return self._by_position(self.edges[:-1])

    @property
    def stops(self) -> Sizes:
        return self._by_position(self.edges[1:])

    @property
    def sizes(self) -> Sizes:
        return self.stops - self.starts

    @property
    def occupied(self) -> Sizes:
        """The positions that hold something, in the order of the array axis."""
        return self._by_position(np.flatnonzero(self.sizes))

    def _by_position(self, values: Sizes) -> Sizes:
        return values[::-1] if self.descending else values

    def _turned(self, number: Any) -> Any:
        """A block's number along the array axis from its position, or the other way round."""
        return self.parts - 1 - number if self.descending else number

    def span(self, position: int) -> Span:
        edges, number = self._edges, self._turned(position)
        return edges[number], edges[number + 1]

    def holder(self, index: int) -> int:
        """The position that holds `index`."""
        return self._turned(bisect_right(self._edges, index) - 1)

    def holders(self, indices: Sizes) -> Sizes:
        """`holder` of many indices."""
        return self._turned(self.edges.searchsorted(indices, "right") - 1)

    def overlaps(self, span: Span) -> tuple[Sizes, Sizes]:
        """The positions that hold some of the non-empty `span`; and those parts, as in `Cover`."""
        if not self.mesh_axes:
            return np.zeros(1, np.int64), np.array(span).reshape(1, 2, 1)
        first, last = bisect_right(self._edges, span[0]) - 1, bisect_left(self._edges, span[1])
        edges = self.edges[first : last + 1].copy()
        edges[0], edges[-1] = span
        held = (edges[1:] != edges[:-1]).nonzero()[0]
        return self._turned(held + first), np.array([[edges[held], edges[held + 1]]])


def _statistics(sizes: Sizes) -> tuple[int, int, int]:
    if len(sizes) <= _FEW:
        return sum(listed := sizes.tolist()), max(listed), min(listed)
    return int(sizes.sum()), int(sizes.max()), int(sizes.min())


def _edges_of(sizes: Sizes, descending: bool) -> memoryview:
    """As a memoryview, which gives Python's integers, and is quick to bisect."""
    edges = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes[::-1] if descending else sizes, out=edges[1:])
    edges.flags.writeable = False
    return edges.data


@functools.lru_cache(maxsize=16)
def _recent_edges(split: Split) -> memoryview:
    return _edges_of(split._packed.unpacked(), split.descending)


def even_sizes(length: int | Sizes, parts: int) -> Sizes:
    return length // parts + (np.arange(parts) < length % parts)


def indices_within(indices: range, span: Span) -> range:
    """The members of `indices` that lie in `span`, in the same order."""
    start, stop = span
    near, far = (start, stop) if indices.step > 0 else (stop - 1, start - 1)
    before, through = (max(0, -((indices.start - edge) // indices.step)) for edge in (near, far))
    return indices[before:through]
