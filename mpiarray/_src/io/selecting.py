"""Reading a slice of a stored array, and unpacking it, a piece at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..layout.index import as_slice, parse_key
from ..layout.region import Region
from .stored import Getter, Header


class Selection:
    """`header` is that of the array which the key selects, unpacked if asked."""

    def __init__(self, stored: Header, key: Any, unpacks: bool) -> None:
        self._stored, self._parts = stored, parse_key(_basic(key), stored.shape)
        self._unpacks = unpacks and bool(str(stored.packing))
        is_everything = not self._unpacks and self._parts == tuple(map(range, stored.shape))
        self.header = stored if is_everything else self._selected()

    def _selected(self) -> Header:
        stored, shape, chunks = self._stored, [], []
        lengths = iter(stored.chunks or stored.shape)
        for part in self._parts:
            chunk = 1 if part is None else next(lengths)
            if not isinstance(part, int):
                shape.append(1 if part is None else len(part))
                chunks.append(1 if part is None else max(chunk // abs(part.step), 1))
        dtype = stored.packing.dtype_for(stored.dtype) if self._unpacks else stored.dtype
        return Header(tuple(shape), dtype, chunks=(stored.chunks and tuple(chunks)) or None)

    def read(self, get: Getter, region: Region, values: NDArray[Any]) -> None:
        """Fill `values` with this region of the selected array."""
        spans, wanted = iter(region), []
        for part in self._parts:
            if isinstance(part, int):
                wanted.append(range(part, part + 1))
            elif (cut := slice(*next(spans))) and part is not None:
                wanted.append(part[cut])
        flipped = tuple(axis for axis, indices in enumerate(wanted) if indices.step < 0)
        key = tuple(as_slice(indices[::-1] if indices.step < 0 else indices) for indices in wanted)
        values = values.reshape(list(map(len, wanted)))
        if not (flipped or self._unpacks):
            get(key, values)
            return
        get(key, stored := np.empty(values.shape, self._stored.dtype))
        stored = np.flip(stored, flipped) if flipped else stored
        if self._unpacks:
            self._stored.packing.unpack(stored, values)
        else:
            values[...] = stored


def _basic(key: Any) -> Any:
    for entry in key if isinstance(key, tuple) else [key]:
        if isinstance(entry, bool | np.bool_) or np.ndim(entry):
            raise IndexError("key= takes integers, slices, ... and None, not lists or masks")
    return key
