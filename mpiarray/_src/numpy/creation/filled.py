"""Fresh arrays of one value. Each rank builds only its own blocks."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...devices import Block, Device
from ...devices.selection import is_gpu_array
from ...diagnostics.recording import is_tracing
from ...dispatch.arguments import SCALARS, any_array, plain_array, unwrap_scalars
from ...dispatch.placing import tiling_of
from ...layout.layout import Layout, has_boxes, layout_of
from ...layout.region import Region, ShapeLike, as_shape
from ...layout.tiling import Tiling
from ...ops.creation import allocate, fill_boxes, tiling_like
from ..declaring import creator
from ..variants import variant


def _allocate(
    shape: ShapeLike,
    dtype: DTypeLike | None,
    order: str | None,
    layout: Layout | None,
    device: str | None,
    zeroed: bool = False,
    model: DistArray | None = None,
) -> DistArray:
    sample = np.empty(0, dtype)  # gives a string its length, and a subarray dtype its axes
    tiling = tiling_of(as_shape(shape) + sample.shape[1:], layout)
    zeroed = zeroed or (isinstance(tiling, Tiling) and bool(tiling.replica_axes))  # equal replicas
    return allocate(tiling, sample.dtype, device, order, zeroed, model)


def _filled(array: DistArray, value: Any) -> DistArray:
    def write(device: Device, block: Block, region: Region) -> None:
        device.copy(block, device.from_host(value))

    if isinstance(value, (*SCALARS, np.ndarray)) and np.ndim(value) == 0:
        value = np.full((), value, array.dtype)  # casts more freely than assignment
        # An assignment is slower, unless the boxes are many or it joins compiled loops.
        if not (has_boxes(array.layout) or is_tracing()):
            return fill_boxes(array, write, in_chunks=False)
    array[...] = value
    return array


@creator
def empty(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    order: str = "C",
    *,
    layout: Layout | None = None,
    device: str | None = None,
) -> DistArray:
    """An array of unset values. No communication."""
    return _allocate(shape, dtype, order, layout, device)


@creator
def zeros(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    order: str = "C",
    *,
    layout: Layout | None = None,
    device: str | None = None,
) -> DistArray:
    """An array of zeros. No communication."""
    return _allocate(shape, dtype, order, layout, device, zeroed=True)


@creator
def ones(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    order: str = "C",
    *,
    layout: Layout | None = None,
    device: str | None = None,
) -> DistArray:
    """An array of ones. No communication."""
    return _filled(_allocate(shape, dtype, order, layout, device), 1)


@creator
def full(
    shape: ShapeLike,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    order: str = "C",
    *,
    layout: Layout | None = None,
    device: str | None = None,
) -> DistArray:
    """An array filled with `fill_value`, which is broadcast. No communication for a plain one."""
    value = unwrap_scalars(fill_value)
    if dtype is None:
        dtype = (value if isinstance(value, DistArray) else plain_array(value)).dtype
    return _filled(_allocate(shape, dtype, order, layout, device), value)


def _like(
    name: str,
    a: Any,
    dtype: DTypeLike | None = None,
    order: str = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    layout: Layout | None = None,
    device: str | None = None,
) -> DistArray:
    """`{}` with the shape, dtype, layout and device of `a`. No communication."""
    array = _allocate_like(a, dtype, order, shape, layout, device, zeroed=name == "zeros_like")
    return _filled(array, 1) if name == "ones_like" else array


empty_like = variant(_like, "empty_like", "empty", creator)
zeros_like = variant(_like, "zeros_like", "zeros", creator)
ones_like = variant(_like, "ones_like", "ones", creator)


@creator
def full_like(
    a: Any,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    order: str = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    layout: Layout | None = None,
    device: str | None = None,
) -> DistArray:
    """`full` with the shape, dtype, layout and device of `a`. It moves what `full` does."""
    array = _allocate_like(a, dtype, order, shape, layout, device)
    return _filled(array, unwrap_scalars(fill_value))


def _allocate_like(
    a: Any,
    dtype: DTypeLike | None,
    order: str,
    shape: ShapeLike | None,
    layout: Layout | None,
    device: str | None,
    zeroed: bool = False,
) -> DistArray:
    a = any_array(a)
    model = a if isinstance(a, DistArray) else None
    shape = a.shape if shape is None else as_shape(shape)
    dtype = a.dtype if dtype is None else dtype
    if model is not None:
        layout = layout or layout_of(tiling_like(model, shape))
        device = model.device if device is None else device
    elif device is None and is_gpu_array(a):
        device = "cuda"
    return _allocate(shape, dtype, order, layout, device, zeroed, model)
