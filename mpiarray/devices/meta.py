"""Blocks without memory, for dry runs.

Each is a zero-size array of the right dtype, like the block of a rank that holds nothing, so the
operations skip their local work as they do there.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..layout.region import Shape
from .base import Block, DType
from .host import Host


class Meta(Host):
    name = "meta"
    has_values = False

    def empty(self, shape: Shape, dtype: DType) -> Block:
        return np.empty((0,) * (len(shape) or 1), dtype)

    zeros = empty

    def from_host(self, array: Any) -> Block:
        return self.empty(np.shape(array), np.asarray(array).dtype)

    def to_host(self, block: Block) -> NDArray[Any]:
        self.require_values()
        return block

    def copy(self, target: Block, source: Block) -> None:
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

    def reduce(
        self,
        ufunc: np.ufunc,
        block: Block,
        axes: tuple[int, ...],
        dtype: DType,
        options: Mapping[str, Any],
    ) -> Block:
        return self.empty(block.shape[0 if options.get("keepdims") else len(axes) :], dtype)


META = Meta()
