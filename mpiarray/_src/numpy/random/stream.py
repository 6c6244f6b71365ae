"""The one sequence of 64-bit words that all ranks share, of which each reads only its places."""

import copy
import functools
import math
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ...diagnostics.recording import DryRun, dry_runs
from ...layout.boxes.hyperslab import Hyperslab
from .jumps import Wide, Words, geometric_sums, words_after

_DENSE = 4
"""Up to this many words for each one wanted, drawing all and dropping the rest is fastest."""
_LONG_RUN = 256
"""From this many words in a run, it pays to let NumPy jump to each run."""
_PATTERNS_KEPT = 4


class Places:
    """Where a tile of a rank's part lies in the C order of the whole array."""

    def __init__(self, hyperslabs: Sequence[Hyperslab] = (), tile: Sequence[slice] = ()) -> None:
        self._axes = list(zip(hyperslabs, tile, strict=True))
        self.size = math.prod(cut.stop - cut.start for cut in tile)
        self.first = self.last = 0
        for hyperslab, cut in self._axes:
            self.first = self.first * hyperslab.length + hyperslab.at(cut.start)
            self.last = self.last * hyperslab.length + hyperslab.at(cut.stop - 1)

    @staticmethod
    def leading(count: int) -> "Places":
        return Places([Hyperslab(0, count, count, count)], [slice(0, count)])

    @functools.cached_property
    def offsets(self) -> NDArray[np.int64]:
        """From `first`, in ascending order."""
        offsets = np.zeros(1, np.int64)
        for hyperslab, cut in self._axes:
            indices = np.arange(cut.start, cut.stop)
            indices = indices if hyperslab.is_one_run else hyperslab.at(indices)
            offsets = np.add.outer(offsets * hyperslab.length, indices - indices[0]).ravel()
        return offsets


class Stretch:
    """The words that one call has reserved. Reading takes time in proportion to what is read."""

    def __init__(self, origin: np.random.PCG64, cursor: np.random.PCG64) -> None:
        self._state, self._cursor = origin.state, cursor
        self._patterns: list[tuple[NDArray[np.int64], Wide]] = []

    def read(self, places: Places, skip: int = 0) -> Words:
        """The words at `places`, counted from `skip` words in."""
        cursor, span = self._cursor, places.last - places.first + 1
        cursor.state = self._state
        cursor.advance(skip + places.first)
        if span == places.size:
            return cursor.random_raw(span)
        if span <= _DENSE * places.size:
            return cursor.random_raw(span)[places.offsets]
        breaks = np.flatnonzero(np.diff(places.offsets) > 1) + 1
        if breaks.size * _LONG_RUN <= places.size:
            return self._run_by_run(places.offsets, breaks.tolist())
        now = cursor.state["state"]
        return words_after(now["state"], now["inc"], self._sums_for(places.offsets))

    def _run_by_run(self, offsets: NDArray[np.int64], breaks: list[int]) -> Words:
        words, reached = np.empty(offsets.size, np.uint64), 0
        for start, stop in zip([0, *breaks], [*breaks, offsets.size], strict=True):
            offset = int(offsets[start])
            self._cursor.advance(offset - reached)
            words[start:stop] = self._cursor.random_raw(stop - start)
            reached = offset + stop - start
        return words

    def _sums_for(self, offsets: NDArray[np.int64]) -> Wide:
        """Most tiles of a block have the pattern of one just before."""
        for known, sums in self._patterns:
            if np.array_equal(known, offsets):
                return sums
        sums = geometric_sums(offsets)
        self._patterns = [(offsets, sums), *self._patterns[: _PATTERNS_KEPT - 1]]
        return sums


class Stream:
    """All its state is in `bit_generator`, which is the same on every rank."""

    def __init__(self, bit_generator: np.random.PCG64) -> None:
        self.bit_generator = bit_generator
        self._cursor = np.random.PCG64(0)
        self._depth = len(dry_runs)
        self._rehearsals: WeakKeyDictionary[DryRun, np.random.PCG64] = WeakKeyDictionary()

    def reserve(self, count: int) -> Stretch:
        """The next `count` words, whether or not this rank will read any."""
        source = self.bit_generator
        if len(dry_runs) > self._depth:  # `explain` changes nothing, and may run on one rank only
            source = self._rehearsals.setdefault(dry_runs[-1], copy.deepcopy(source))
        stretch = Stretch(source, self._cursor)
        source.advance(count)
        return stretch
