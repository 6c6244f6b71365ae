"""`x.flat`, which indexes an array of any shape as a vector."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...dispatch.arguments import check_writable, stacked, unwrap_scalars
from ..composing import positions_along


class Flat:
    """`x.flat`: the elements by their position in C order. Collective."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __len__(self) -> int:
        return self._array.size

    def __iter__(self) -> Iterator[DistArray]:
        return map(self._array.__getitem__, np.ndindex(self._array.shape))

    def __getitem__(self, key: Any) -> DistArray:
        return np.take(self._array, self._positions(key))

    def __setitem__(self, key: Any, values: Any) -> None:
        check_writable(self._array, "the assignment destination")
        if type(key) is tuple and not key:
            raise IndexError("Assigning to a flat iterator with a 0-D index is not supported")
        np.put(self._array, self._positions(key), values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._array, dtype).ravel()

    def copy(self) -> DistArray:
        """`DistArray.flatten`. Collective."""
        return self._array.flatten()

    def _positions(self, key: Any) -> Any:
        if type(key) is tuple and len(key) > 1:
            raise IndexError(f"too many indices for flat iterator: {len(key)} were indexed")
        key = unwrap_scalars((key[0] if key else ...) if type(key) is tuple else key)
        if key is ... or isinstance(key, slice):
            bounds = (slice(None) if key is ... else key).indices(len(self))
            return positions_along(np.atleast_1d(self._array), 0, *bounds)
        key = key.copy() if isinstance(key, Flat) else stacked(key)
        key = key if hasattr(key, "dtype") else np.array(key, None if np.size(key) else np.intp)
        if key.dtype.kind not in "biu":
            raise IndexError(
                "only integers, slices (`:`), ellipsis (`...`) and integer or boolean arrays "
                "are valid indices"
            )
        if key.dtype == bool and key.shape != (len(self),):
            raise IndexError(f"boolean index of shape {key.shape} did not match the flat iterator")
        return np.flatnonzero(key) if key.dtype == bool else key
