"""Where an array's elements would lie in the memory of NumPy's array: nominal addresses."""

import math
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from .caching import cached
from .region import Shape
from .strides import Strides, is_dense

_ORIGIN = 2**61
"""Offsets may be negative, and an address may not."""
_MOST_WORK = 10_000


class Extent(NamedTuple):
    """The same on every rank. All is in bytes, counted from the base's first element."""

    offset: int
    shape: Shape
    strides: Strides
    itemsize: int

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.itemsize

    @property
    def is_contiguous(self) -> bool:
        return is_dense(self.shape, self.strides, self.itemsize, None)

    @property
    def bounds(self) -> tuple[int, int]:
        """The first byte, and the one after the last."""
        reaches = [(n - 1) * step for n, step in zip(self.shape, self.strides, strict=True)]
        below, above = sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0)
        return self.offset + below, self.offset + above + self.itemsize

    def covers(self, other: "Extent") -> bool:
        """True only if it has all of the other's bytes; it may be False even then."""
        (start, stop), (first, last) = self.bounds, other.bounds
        is_solid = stop - start == self.nbytes
        return self == other or (is_solid and start <= first and last <= stop)

    def within(self, memory: "Extent", strides: Strides) -> "Extent":
        """In a base's terms, if it lies in a dense copy, with `strides`, of the base's `memory`."""
        axes = zip(strides, memory.strides, memory.shape, strict=True)
        steps = sorted((own, theirs) for own, theirs, length in axes if length > 1)

        def address(offset: int) -> int:
            total = memory.offset
            for own, theirs in reversed(steps):
                index, offset = divmod(offset, own)
                total += index * theirs
            return total + offset

        start = address(self.offset)
        moved = tuple(address(self.offset + stride) - start for stride in self.strides)
        return Extent(start, self.shape, moved, self.itemsize)


@cached
def overlap(first: Extent, second: Extent, max_work: int = _MOST_WORK) -> bool:
    """Whether they have a byte in common, or `max_work` does not rule that out; as in NumPy."""
    return np.may_share_memory(_unreadable(first), _unreadable(second), max_work)  # type: ignore[arg-type]


def _unreadable(extent: Extent) -> Any:
    """What NumPy takes for an array at that address. It must never be read."""
    interface = {
        "data": (_ORIGIN + extent.offset, True),
        "shape": extent.shape,
        "strides": extent.strides,
        "typestr": f"|V{extent.itemsize}",
        "version": 3,
    }
    return SimpleNamespace(__array_interface__=interface)
