"""Blocks without memory: those of meta arrays, of dry runs, and of ranks outside a mesh.

Each is a zero-size array of the right dtype, like the block of a rank that holds nothing, so the
operations skip their local work as they do there.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..layout.region import Shape
from .base import Block, DType
from .host import Host

allocation_hooks: list[Callable[[Any, int], object]] = []
"""Called with a dry run's geometry and item size for each array, which keeps the result alive."""


class Meta(Host):
    has_values = False

    def __init__(self, name: str, is_stand_in: bool) -> None:
        self.name, self.is_stand_in = name, is_stand_in

    def empty(self, shape: Shape, dtype: DType) -> Block:
        return np.empty((0,) * (len(shape) or 1), dtype)

    zeros = empty

    def placeholder(self, geometry: Any, dtype: DType, viewed: Block | None = None) -> Block:
        """The zero-size block of a new array, or of a view of the block `viewed`."""
        if not (allocation_hooks and self.is_stand_in and self.name != "meta"):
            return self.empty(geometry.shape, dtype)
        allocation = allocation_hooks[-1](geometry, dtype.itemsize) if viewed is None else viewed
        return np.ndarray((0,) * (geometry.ndim or 1), dtype, np.asarray(_Base(allocation)))

    def from_host(self, array: Any) -> Block:
        array = array if hasattr(array, "dtype") else np.asarray(array)
        return self.empty(array.shape, array.dtype)

    def to_host(self, block: Block) -> NDArray[Any]:
        self.require_values()
        return block

    def _write_nothing(self, *args: Any, **kwargs: Any) -> None:
        """There is no memory to write to."""

    copy = copy_where = apply = _write_nothing


class _Base:
    """The base object of a zero-size array, which keeps `allocation` alive for all its views."""

    __array_interface__ = (_NO_BYTES := np.empty(0, np.uint8)).__array_interface__

    def __init__(self, allocation: object) -> None:
        self._allocation = allocation


META = Meta("meta", is_stand_in=False)


@functools.cache
def stand_in(name: str) -> Meta:
    """Replaces the named device on a rank outside the mesh, or in a dry run."""
    return Meta(name, is_stand_in=True)
