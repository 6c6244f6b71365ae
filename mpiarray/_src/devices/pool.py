"""Reuse of large host buffers.

The system returns large freed blocks to the kernel, and faulting their pages in again costs as
much as a pass of arithmetic. NumPy hides this by reusing an expression's temporaries, which it
cannot do through a wrapper.
"""

import itertools
import threading

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

MAX_IDLE_BUFFERS = 16
_CACHE_LINE, _PAGE = 64, 4096
_starts = itertools.count(0, 23 * _CACHE_LINE)


class _Buffer:
    """Memory that starts on a cache line, unlike malloc's, so no vector store straddles two.

    Successive buffers start on different lines of a page. Some processors copy four times slower
    to an address just past the source's within the page, as a message into the next row often is.
    """

    def __init__(self, size: int) -> None:
        memory = np.empty(size + _PAGE, np.uint8)
        start = (next(_starts) - memory.ctypes.data) % _PAGE
        self.size, self.description = size, memory[start : start + size].__array_struct__


class Pool:
    """Keeps up to `limit` bytes that no array uses, and drops the oldest first.

    It lets go of idle memory before it allocates past the most that was ever in use at once.
    """

    def __init__(self, limit: int) -> None:
        self.limit, self.idle_bytes = limit, 0
        self._idle: list[_Buffer] = []
        self._leased = self._most_leased = 0
        # Re-entrant, because the garbage collector can return a buffer at any point.
        self._lock = threading.RLock()

    def take(self, nbytes: int) -> Bytes:
        """At least `nbytes`, which come back to the pool when the last view of them is gone."""
        with self._lock:
            buffer = self._reuse(nbytes) or self._allocate(nbytes)
            self._leased += buffer.size
            if self._leased > self._most_leased:
                self._most_leased = self._leased
        return np.asarray(_BufferInUse(self, buffer))

    def make_room(self, nbytes: int) -> None:
        """Prepare for an allocation that no idle buffer serves."""
        self._shrink_to(self._most_leased - self._leased - nbytes)

    def clear(self) -> None:
        """Start afresh: an earlier peak no longer leaves room for idle memory."""
        self._shrink_to(0)
        self._most_leased = self._leased

    def _shrink_to(self, nbytes: int) -> None:
        with self._lock:
            while self._idle and (len(self._idle) > MAX_IDLE_BUFFERS or self.idle_bytes > nbytes):
                size = self._idle.pop(0).size
                self.idle_bytes -= size

    def _reuse(self, nbytes: int) -> _Buffer | None:
        idle, self._idle = self._idle, []
        found = None
        # The newest first: it is the likeliest to be in the processor's cache.
        for buffer in reversed(idle):
            if nbytes <= buffer.size <= 1.25 * nbytes:
                idle.remove(found := buffer)
                self.idle_bytes -= buffer.size
                break
        self._idle[:0] = idle
        return found

    def _allocate(self, nbytes: int) -> _Buffer:
        size = nbytes if nbytes > self.limit else _rounded_up(nbytes)
        self.make_room(size)
        return _Buffer(size)

    def _give_back(self, buffer: _Buffer) -> None:
        with self._lock:
            self._leased -= buffer.size
            if buffer.size <= self.limit:
                self._idle.append(buffer)
                self.idle_bytes += buffer.size
                if self.idle_bytes > self.limit or len(self._idle) > MAX_IDLE_BUFFERS:
                    self._shrink_to(self.limit)


class _BufferInUse:
    """The base object of a pooled array. Every view keeps it alive, and so out of the pool."""

    __slots__ = ("__array_struct__", "_buffer", "_pool")

    def __init__(self, pool: Pool, buffer: _Buffer) -> None:
        self._pool, self._buffer, self.__array_struct__ = pool, buffer, buffer.description

    def __del__(self) -> None:
        self._pool._give_back(self._buffer)


def _rounded_up(nbytes: int) -> int:
    """Up by at most an eighth, so that blocks that differ by a row can share buffers."""
    step = 1 << max(nbytes.bit_length() - 4, 0)
    return -(-nbytes // step) * step
