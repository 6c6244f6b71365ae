"""The parameters of a draw, and the shape, layout and device of its result."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...devices import Block
from ...devices.base import DType, host_array
from ...devices.selection import is_gpu_array
from ...dispatch.arguments import is_true, unwrap_scalars
from ...dispatch.placing import fresh_tiling, tiling_of
from ...layout.layout import Layout, layout_of
from ...layout.placements import Owner
from ...layout.region import ShapeLike, as_shape
from ...layout.tiling import Tiling, with_partials_as
from ...ops.arrays import as_scalar, move_result
from ...ops.creation import allocate, mesh_and_device, tiling_like
from ...ops.elementwise.mapping import map_elements
from ...ops.random import FlatIndices, Sampler, fill_with_samples
from ..creation.conversion import asarray
from .stream import Stream

WORD = np.dtype(np.uint64)


def parameter(value: Any) -> Any:
    """A `DistArray` or a NumPy array."""
    if is_gpu_array(value):
        return asarray(value, device="cuda")
    return value if isinstance(value, DistArray) else host_array(unwrap_scalars(value))


def anywhere(condition: Any) -> bool:
    """Collective for a `DistArray`. One without values passes every check."""
    return is_true(condition.any())


class Request:
    """The shape, layout and device of a result; by default those of its parameters."""

    def __init__(
        self, size: ShapeLike | None, layout: Layout | None, device: str | None, *parameters: Any
    ) -> None:
        self.parameters = parameters
        shapes = [value.shape for value in parameters if value.ndim]
        common = np.broadcast_shapes(*shapes) if shapes else ()
        self.shape = common if size is None else as_shape(size)
        if shapes and np.broadcast_shapes(common, self.shape) != self.shape:
            raise ValueError(f"size {self.shape} does not fit parameters of shape {common}")
        self.size, self.wants_scalar = math.prod(self.shape), size is None and not self.shape
        self.layout, self.device, self._is_placed = layout, device, layout is not None
        if arrays := [value for value in parameters if isinstance(value, DistArray)]:
            self._follow(arrays)
        self.is_plain = self.wants_scalar and self.layout is None

    def _follow(self, arrays: Sequence[DistArray]) -> None:
        mesh, self.device = mesh_and_device(arrays, device=self.device)
        # A scalar is known to all ranks, so it does not choose the mesh of an array.
        if self.layout is None and (self.wants_scalar or any(array.ndim for array in arrays)):
            full = (tiling_like(array, self.shape) for array in arrays if array.shape == self.shape)
            split = (tiling for tiling in full if not tiling.is_replicated)
            self.layout = layout_of(next(split, fresh_tiling(mesh, self.shape)))

    def empty(self, dtype: DType, as_term: bool = False) -> Any:
        """A `DistArray`, or a 0-d NumPy array for a plain scalar, which needs no mesh.

        With `as_term` it is only the first term of a `Partial` result, so that computing with it
        combines no terms. `result` adds the others.
        """
        if self.is_plain:
            return np.empty((), dtype)
        tiling = tiling_of(self.shape, self.layout)
        if as_term and isinstance(tiling, Tiling) and tiling.partial_op:
            tiling = with_partials_as(tiling, Owner(0))
        return allocate(tiling, dtype, self.device)

    def from_words(
        self, stream: Stream, count: int, function: Callable[..., Block], dtype: DType, *given: Any
    ) -> DistArray:
        """`map_elements` of `count` words for each element, and of the parameters `given`."""
        words = [draw_into(stream, as_drawn, self.empty(WORD, as_term=True)) for _ in range(count)]
        return map_elements(function, dtype, *words, *given, layout=self.layout or words[0].layout)

    def result(self, array: Any) -> Any:
        """A filled `empty` as the caller gets it: in the layout asked for, or as a number."""
        if self.is_plain:
            return array[()] if array.dtype.kind in "biu" else array.item()
        if self._is_placed and array.layout is not layout_of(tiling_of(self.shape, self.layout)):
            array = move_result(array, None, self.layout)
        if not self.wants_scalar:
            return array
        return as_scalar(array) if self._is_placed else unwrap_scalars(as_scalar(array))


def fill(array: Any, sample: Sampler) -> Any:
    """`fill_with_samples`, also for a fresh NumPy array."""
    if isinstance(array, DistArray):
        return fill_with_samples(array, sample)
    if array.size:
        array.reshape(-1)[:] = sample(FlatIndices.leading(array.size))
    return array


def draw_into(stream: Stream, transform: Callable[..., Any], array: Any, *parameters: Any) -> Any:
    """Fill `array` with ``transform(words, *parameters)`` of the next word for each element."""
    reserved = stream.reserve(array.size)

    def sample(indices: FlatIndices) -> Block:
        return transform(reserved.read(indices), *map(indices.device.from_host, parameters))

    return fill(array, sample)


def as_drawn(words: Block) -> Block:
    return words


def are_scalars(*parameters: Any) -> bool:
    """Whether a sampler can use them as they are."""
    return not any(isinstance(value, DistArray) or value.ndim for value in parameters)
