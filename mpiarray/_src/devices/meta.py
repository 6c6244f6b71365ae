"""Blocks without memory: those of meta arrays, of dry runs, and of ranks outside a mesh.

Each is a zero-size array of the right dtype, like the block of a rank that holds nothing, so the
operations skip their local work as they do there.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..layout.region import Shape
from .base import Block, DType
from .host import Host

ledgers: list[Callable[[Any, int], object]] = []
"""Told the geometry and item size of each stand-in. What it returns lives as long as that."""


class Meta(Host):
    has_values = False

    def __init__(self, name: str, is_stand_in: bool) -> None:
        self.name, self.is_stand_in = name, is_stand_in

    def empty(self, shape: Shape, dtype: DType) -> Block:
        return np.empty((0,) * (len(shape) or 1), dtype)

    zeros = empty

    def nothing(self, geometry: Any, dtype: DType, viewed: Block | None = None) -> Block:
        """The block of a whole array, or of a view of the block `viewed`."""
        if not (ledgers and self.is_stand_in and self.name != "meta"):
            return self.empty(geometry.shape, dtype)
        lease = ledgers[-1](geometry, dtype.itemsize) if viewed is None else viewed
        return np.ndarray((0,) * (geometry.ndim or 1), dtype, np.asarray(_Anchor(lease)))

    def from_host(self, array: Any) -> Block:
        array = array if hasattr(array, "dtype") else np.asarray(array)
        return self.empty(array.shape, array.dtype)

    def to_host(self, block: Block) -> NDArray[Any]:
        self.require_values()
        return block

    def copy(self, target: Block, source: Block) -> None:
        """There is nothing to write to."""

    def copy_where(self, target: Block, source: Block, mask: Block) -> None:
        """There is nothing to write to."""

    def apply(
        self,
        ufunc: np.ufunc,
        inputs: Sequence[Any],
        outputs: tuple[Block, ...],
        options: Mapping[str, Any],
    ) -> None:
        """There is nothing to write to."""

    def apply_small(self, ufunc: np.ufunc, first: Block | complex, second: Any) -> None:
        return None


class _Anchor:
    """The base object of a zero-size array, which keeps `lease` alive for all its views."""

    __array_interface__ = (_NO_BYTES := np.empty(0, np.uint8)).__array_interface__

    def __init__(self, lease: object) -> None:
        self._lease = lease


META = Meta("meta", is_stand_in=False)


@functools.cache
def stand_in(name: str) -> Meta:
    """For a device that has the values elsewhere: on other ranks, or in the real run."""
    return Meta(name, is_stand_in=True)
