"""The one sequence of 64-bit words that all ranks share, of which each reads only its part."""

import copy
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ...array.taping import before_draw
from ...diagnostics.recording import DryRun, dry_runs, refuse_in_trace
from ...ops.random import FlatIndices
from .jumps import UInt128, Words, geometric_sums, words_after, words_on_gpu

_DENSE = 4
"""Up to this many words for each one wanted, drawing all and dropping the rest is fastest."""
_LONG_RUN = 256
"""From this many words in a run, it pays to let NumPy jump to each run."""
_PATTERNS_KEPT = 4


class Reservation:
    """The words that one call has reserved. Reading takes time in proportion to what is read."""

    def __init__(self, origin: np.random.PCG64, cursor: np.random.PCG64) -> None:
        self._state, self._cursor = origin.state, cursor
        self._patterns: list[tuple[NDArray[np.int64], UInt128]] = []

    def read(self, indices: FlatIndices, skip: int = 0) -> Words:
        """The words at `indices`, counted from `skip` words in."""
        cursor, span = self._cursor, indices.last - indices.first + 1
        cursor.state = self._state
        cursor.advance(skip + indices.first)
        if indices.device.is_gpu:
            now = cursor.state["state"]
            return words_on_gpu(indices.device, now["state"], now["inc"], indices.offsets)
        if span == indices.size:
            return cursor.random_raw(span)
        if span <= _DENSE * indices.size:
            return cursor.random_raw(span)[indices.offsets]
        breaks = np.flatnonzero(np.diff(indices.offsets) > 1) + 1
        if breaks.size * _LONG_RUN <= indices.size:
            return self._run_by_run(indices.offsets, breaks.tolist())
        now = cursor.state["state"]
        return words_after(now["state"], now["inc"], self._sums_for(indices.offsets))

    def _run_by_run(self, offsets: NDArray[np.int64], breaks: list[int]) -> Words:
        words, reached = np.empty(offsets.size, np.uint64), 0
        for start, stop in zip([0, *breaks], [*breaks, offsets.size], strict=True):
            offset = int(offsets[start])
            self._cursor.advance(offset - reached)
            words[start:stop] = self._cursor.random_raw(stop - start)
            reached = offset + stop - start
        return words

    def _sums_for(self, offsets: NDArray[np.int64]) -> UInt128:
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
        self._copies: WeakKeyDictionary[DryRun, np.random.PCG64] = WeakKeyDictionary()

    def reserve(self, count: int) -> Reservation:
        """The next `count` words, whether or not this rank will read any."""
        refuse_in_trace("draws random numbers")
        before_draw()
        source = self.bit_generator
        if len(dry_runs) > self._depth:  # `explain` changes nothing, and may run on one rank only
            source = self._copies.setdefault(dry_runs[-1], copy.deepcopy(source))
        reserved = Reservation(source, self._cursor)
        source.advance(count)
        return reserved
