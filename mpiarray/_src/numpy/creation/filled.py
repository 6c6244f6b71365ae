"""Fresh arrays. Each rank builds only its own block."""

import operator
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...devices import Block, Device
from ...devices.selection import is_gpu_array
from ...dispatch.arguments import SCALARS, plain_array, stacked, unwrap_scalars
from ...dispatch.placing import tiling_of
from ...layout.layout import Layout, layout_of
from ...layout.region import Region, ShapeLike, as_shape
from ...layout.tiling import Tiling
from ...ops.creation import allocate, check_out, fill_boxes, tiling_like
from ..declaring import creator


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
    if isinstance(value, (*SCALARS, np.ndarray)) and np.ndim(value) == 0:
        value = np.full((), value, array.dtype)  # casts more freely than assignment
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


class _Like(Protocol):
    def __call__(
        self, a: Any, dtype: DTypeLike | None = None, order: str = "K", subok: bool = True,
        shape: ShapeLike | None = None, *, layout: Layout | None = None, device: str | None = None,
    ) -> DistArray: ...  # fmt: skip


def _like(name: str, value: int | None) -> _Like:
    def like(
        a: Any,
        dtype: DTypeLike | None = None,
        order: str = "K",
        subok: bool = True,
        shape: ShapeLike | None = None,
        *,
        layout: Layout | None = None,
        device: str | None = None,
    ) -> DistArray:
        array = _allocate_like(a, dtype, order, shape, layout, device, zeroed=value == 0)
        return _filled(array, value) if value else array

    like.__name__ = like.__qualname__ = f"{name}_like"
    like.__doc__ = f"`{name}` with the shape, dtype, layout and device of `a`. No communication."
    return creator(like)


empty_like, zeros_like, ones_like = _like("empty", None), _like("zeros", 0), _like("ones", 1)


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
    a = stacked(a)
    model = a if isinstance(a, DistArray) else None
    a = plain_array(a) if model is None else model
    shape = a.shape if shape is None else as_shape(shape)
    dtype = a.dtype if dtype is None else dtype
    if model is not None:
        layout = layout or layout_of(tiling_like(model, shape))
    if device is None and (model is not None or is_gpu_array(a)):
        device = "cuda" if model is None else model.device
    return _allocate(shape, dtype, order, layout, device, zeroed, model)


@creator
def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike = float,
    order: str = "C",
    *,
    layout: Layout | None = None,
    device: str | None = None,
    out: DistArray | None = None,
) -> DistArray:
    """A matrix with ones on diagonal `k`, in `out` and its dtype if given. No communication."""
    k, shape = operator.index(k), as_shape((N, N if M is None else M))
    if out is None:
        array = _allocate(shape, dtype, order, layout, device, zeroed=True)
    elif not isinstance(out, DistArray) or device not in (None, out.device):
        raise TypeError(f"out must be a DistArray on the device asked for, not {out!r}")
    else:
        check_out(out, shape, layout)
        array = _filled(out, np.zeros((), out.dtype))

    def write(device: Device, block: Block, region: Region) -> None:
        (top, _), (left, _) = region
        offset = top + k - left
        device.xp.fill_diagonal(block[max(-offset, 0) :, max(offset, 0) :], 1)

    return fill_boxes(array, write, in_chunks=False)
