"""Where a draw goes, and filling it from the stream."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...array.distarray import DistArray
from ...array.share import BoxShare, Share
from ...comm.opening import open_device
from ...devices.base import DType, host_array
from ...devices.selection import is_gpu_array
from ...dispatch.arguments import unwrap_scalars
from ...dispatch.operands import Context, mixed_devices, model_tiling
from ...dispatch.placing import fresh_tiling, tiling_of
from ...dispatch.results import as_result, new_array
from ...layout.boxes.hyperslab import run
from ...layout.layout import Layout, layout_of
from ...layout.placements import Owner
from ...layout.region import ShapeLike, as_shape
from ...layout.tiling import with_partials_as, without_partials
from ...primitives.redistribute import write_partial
from ...primitives.tiles import tiles
from ..creation.conversion import asarray
from .stream import Places

Sampler = Callable[[Places], NDArray[Any]]
"""Gives the values at some places of the array, as a vector on the host."""

TILE_SIZE = 2**14
"""The temporaries of so many words stay in the cache."""
_UPLOAD_SIZE = 2**20


def parameter(value: Any) -> Any:
    """A `DistArray` or a NumPy array."""
    if is_gpu_array(value):
        return asarray(value, device="cuda")
    return value if isinstance(value, DistArray) else host_array(unwrap_scalars(value))


def anywhere(condition: Any) -> bool:
    """Collective for a `DistArray`. One without values passes every check."""
    found = unwrap_scalars(condition.any())
    return not isinstance(found, DistArray) and bool(found)


class Request:
    """The shape, layout and device of a result; by default those of its parameters."""

    def __init__(
        self,
        size: ShapeLike | None,
        layout: Layout | None,
        device: str | None,
        parameters: Sequence[Any] = (),
    ) -> None:
        shapes = [value.shape for value in parameters if value.ndim]
        common = np.broadcast_shapes(*shapes) if shapes else ()
        self.shape = common if size is None else as_shape(size)
        if shapes and np.broadcast_shapes(common, self.shape) != self.shape:
            raise ValueError(f"size {self.shape} does not fit parameters of shape {common}")
        self.size, self._wants_scalar = math.prod(self.shape), size is None and not self.shape
        self.layout, self.device, self._is_placed = layout, device, layout is not None
        if arrays := [value for value in parameters if isinstance(value, DistArray)]:
            self._follow(arrays)
        self.is_plain = self._wants_scalar and self.layout is None

    def _follow(self, arrays: Sequence[DistArray]) -> None:
        context = Context.of(arrays)
        if self.device is not None and open_device(context.mesh, self.device) is not context.device:
            raise mixed_devices(self.device, context.device.name)
        self.device = context.device.name
        # A scalar is known to all ranks, so it does not choose the mesh of an array.
        if self.layout is None and (self._wants_scalar or any(array.ndim for array in arrays)):
            full = (
                without_partials(model_tiling(array))
                for array in arrays
                if array.shape == self.shape
            )
            split = (tiling for tiling in full if not tiling.is_replicated)
            self.layout = layout_of(next(split, fresh_tiling(context.mesh, self.shape)))

    def empty(self, dtype: DType) -> Any:
        """A `DistArray`, or a 0-d NumPy array for a plain scalar, which needs no mesh."""
        if self.is_plain:
            return np.empty((), dtype)
        tiling = tiling_of(self.shape, self.layout)
        return new_array(tiling, dtype, open_device(tiling.grid, self.device))

    def result(self, array: Any) -> Any:
        if self.is_plain:
            return array[()] if array.dtype.kind in "biu" else array.item()
        if not self._wants_scalar:
            return array
        return (
            as_result(array._share) if self._is_placed else unwrap_scalars(as_result(array._share))
        )


def filled(array: Any, sample: Sampler) -> Any:
    """Give each element here its sample. A NumPy array must be fresh. No communication."""
    if not isinstance(array, DistArray):
        if array.size:
            array.reshape(-1)[:] = sample(Places.leading(array.size))
    elif array._share.tiling.partial_op:
        write_partial(array._share, lambda first: _fill(first, sample))
    else:
        _fill(array._share, sample)
    return array


def first_term(array: Any) -> Any:
    """A view of what `filled` wrote. Changing that alone needs no combining of terms."""
    if not (isinstance(array, DistArray) and array._share.tiling.partial_op):
        return array
    tiling = with_partials_as(array._share.tiling, Owner(0))
    return DistArray(array._share.mapped(tiling, lambda block: block))


def _fill(share: Share, sample: Sampler) -> None:
    device, tiling = share.device, share.tiling
    if not device.has_values:
        return
    if isinstance(share, BoxShare):
        parts = share.tiling.own_parts
    else:
        parts = [tuple(map(run, tiling.region or (), tiling.shape))]
    for hyperslabs, block in zip(parts, share.blocks, strict=True):
        for tile in tiles(block.shape, _UPLOAD_SIZE if device.is_gpu else TILE_SIZE):
            target = block[(*tile, ...)]
            device.load(target, sample(Places(hyperslabs, tile)).reshape(target.shape))
