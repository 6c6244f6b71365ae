"""One-sided reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..algorithms.snapshot import Snapshot
from ..array.distarray import DistArray
from ..array.share import Share
from ..comm.predicting import predict
from ..diagnostics.recording import call_as
from ..dispatch.operands import reduce_partials
from ..dispatch.operation import operation
from ..layout.index import Part, parse_key, selects_element
from ..numpy.indexing.advanced import is_advanced


class Window:
    """What `DistArray.window` gives: the values that an array had when it was opened."""

    def __init__(self, array: DistArray) -> None:
        share = array._share
        self._device, self._shape, self._is_open = share.device, share.tiling.shape, True
        share = reduce_partials(share)
        if share.device.has_values:
            self._snapshot = Snapshot(share)
        else:
            self._memory: Share | None = Share.empty(share.tiling, share.dtype, share.device)
            predict(share.device, share.tiling.grid, "Win_allocate", 0)

    def get(self, key: Any = ...) -> Any:
        """``x[key]`` for integers and slices, as a NumPy array or scalar. Not collective."""
        if not self._is_open:
            raise ValueError("the window is closed; call get inside the with block")
        if is_advanced(key):
            raise IndexError("a window reads regions: use integers and slices, not arrays")
        parts, is_scalar = parse_key(key, self._shape), selects_element(key, len(self._shape))
        self._device.require_values()
        ranges = [_ascending(part) for part in parts if part is not None]
        values = call_as("get", self._snapshot.read, (ranges,), {})
        return values[(*map(_finishing, parts), *[...] * (not is_scalar))]

    def _close(self, has_failed: bool) -> None:
        self._is_open, self._memory = False, None
        if self._device.has_values:
            self._snapshot.window.close(has_failed)


def _ascending(part: int | range) -> range:
    return range(part, part + 1) if isinstance(part, int) else part[:: 1 if part.step > 0 else -1]


def _finishing(part: Part) -> Any:
    """What is left to do once the indices have been read in ascending order."""
    if isinstance(part, range):
        return slice(None, None, 1 if part.step > 0 else -1)
    return None if part is None else 0


@operation("window")
def _open(array: DistArray) -> Window:
    return Window(array)


@contextmanager
def window(array: DistArray) -> Iterator[Window]:
    opened, has_failed = _open(array), True
    try:
        yield opened
        has_failed = False
    finally:
        opened._close(has_failed)
