"""Reuse of large host buffers.

The system returns large freed blocks to the kernel, and faulting their pages in again costs as
much as a pass of arithmetic. NumPy hides this by reusing an expression's temporaries, which it
cannot do through a wrapper.
"""

import threading

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

MAX_IDLE_BUFFERS = 16
_CACHE_LINE = 64


class Pool:
    """Keeps up to `limit` bytes that no array uses, and drops the oldest first.

    It lets go of idle memory before it allocates past the most that was ever in use at once.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._idle: list[Bytes] = []
        self._leased = self._most_leased = 0
        # Re-entrant, because the garbage collector can end a lease at any point.
        self._lock = threading.RLock()

    @property
    def idle_bytes(self) -> int:
        return sum(buffer.size for buffer in self._idle)

    def take(self, nbytes: int) -> Bytes:
        """Memory that comes back to the pool when the last view of it is gone."""
        buffer = self._reuse(nbytes)
        if buffer is None:
            size = nbytes if nbytes > self.limit else _rounded_up(nbytes)
            self.make_room(size)
            buffer = _aligned(size)
        with self._lock:
            self._leased += buffer.size
            self._most_leased = max(self._most_leased, self._leased)
        return np.asarray(_Lease(self, buffer, nbytes))

    def make_room(self, nbytes: int) -> None:
        """Prepare for an allocation that no idle buffer serves."""
        self._shrink_to(self._most_leased - self._leased - nbytes)

    def clear(self) -> None:
        self._shrink_to(0)

    def _shrink_to(self, nbytes: int) -> None:
        with self._lock:
            while self._idle and (len(self._idle) > MAX_IDLE_BUFFERS or self.idle_bytes > nbytes):
                del self._idle[0]

    def _reuse(self, nbytes: int) -> Bytes | None:
        with self._lock:
            idle, self._idle = self._idle, []
            # The newest first: it is the likeliest to be in the processor's cache.
            fits = (i for i in reversed(range(len(idle))) if 1 <= idle[i].size / nbytes <= 1.25)
            found = next(fits, None)
            buffer = None if found is None else idle.pop(found)
            self._idle[:0] = idle
            return buffer

    def _give_back(self, buffer: Bytes) -> None:
        with self._lock:
            self._leased -= buffer.size
            if buffer.size <= self.limit:
                self._idle.append(buffer)
                self._shrink_to(self.limit)


class _Lease:
    """The base object of a pooled array. Every view keeps it alive, and so out of the pool."""

    def __init__(self, pool: Pool, buffer: Bytes, nbytes: int) -> None:
        self._pool, self._buffer = pool, buffer
        self.__array_interface__ = {**buffer.__array_interface__, "shape": (nbytes,)}

    def __del__(self) -> None:
        self._pool._give_back(self._buffer)


def _rounded_up(nbytes: int) -> int:
    """Up by at most an eighth, so that blocks that differ by a row can share buffers."""
    step = 1 << max(nbytes.bit_length() - 4, 0)
    return -(-nbytes // step) * step


def _aligned(nbytes: int) -> Bytes:
    """Start on a cache line, which malloc does not, so that no vector store straddles two."""
    memory = np.empty(nbytes + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + nbytes]
