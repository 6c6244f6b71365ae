"""The operations that give views. None communicates, or reads a value."""

import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..array.distarray import Access, DistArray
from ..array.share import Share, TiledShare
from ..devices import Block
from ..dispatch.operation import operation
from ..layout.boxes.hyperslab import UNCUT
from ..layout.boxes.tiling import BoxTiling
from ..layout.boxes.views import with_last_axis
from ..layout.index import names_fields, parse_key, sliced_view, view_strides
from ..layout.region import Shape
from ..layout.strides import dense_strides
from ..refusals import refusal

_NONE = slice(0)
_SLICES = frozenset({slice})


@operation("getitem", _NONE)
def index(array: DistArray, key: Any) -> DistArray:
    """By integers, slices, new axes or the names of fields. Integers alone give a 0-d view."""
    share, slices = array._share, key if type(key) is tuple else (key,)
    # The usual key, in few steps.
    if type(share) is TiledShare and _SLICES.issuperset(map(type, slices)):
        tiling, device = share.tiling, share.device
        if len(slices) <= tiling.ndim and device.has_values and tiling.region is not None:
            kept: Any = map(operator.getitem, tiling.ranges, slices)
            tiling, local, strides, offset = sliced_view(
                tiling, array._strides, share.block.itemsize, *kept
            )
            return array._view(TiledShare(share.block[local], tiling, device), strides, offset)
    if share.dtype.names and names_fields(key):
        return _fields(array, key)
    parts = parse_key(key, share.tiling.shape)
    return array._view(share.indexed(parts), *view_strides(array.strides, parts))


def _fields(array: DistArray, names: str | list[str]) -> DistArray:
    """If a field is an array itself, its axes come last and are not split."""
    sample, share = np.empty(0, array.dtype)[names], array._share
    fields: Any = array.dtype.fields
    view = share.mapped(share.tiling_with(sample.shape[1:]), lambda b: b[names], sample.dtype)
    offset = fields[names][1] if isinstance(names, str) else 0
    return array._view(
        view, array.strides + dense_strides(sample.shape[1:], sample.itemsize), offset
    )


@operation("transpose", _NONE)
def permute(array: DistArray, axes: tuple[int, ...]) -> DistArray:
    strides = array.strides
    return array._view(array._share.transposed(axes), tuple(strides[axis] for axis in axes))


@operation("broadcast_to", _NONE)
def broadcast(array: DistArray, shape: Shape) -> DistArray:
    added = len(shape) - array.ndim
    axes = zip(array.shape, shape[added:], array.strides, strict=True)
    strides = (0,) * added + tuple(stride if old == new else 0 for old, new, stride in axes)
    return array._view(array._share.broadcast_to(shape), strides, 0, Access.READ_ONLY)


@operation("view", _NONE)
def with_access(array: DistArray, access: Access) -> DistArray:
    return array._view(array._share, array._strides, 0, access)


@operation("view", _NONE)
def component(array: DistArray, name: str) -> DistArray:
    """The "real" or the "imag" part of complex numbers."""
    share, dtype = array._share, np.empty(0, array.dtype).real.dtype
    view = share.mapped(share.tiling, operator.attrgetter(name), dtype)
    return array._view(view, array.strides, dtype.itemsize * (name == "imag"))


@operation("getfield", _NONE)
def bytes_at(array: DistArray, dtype: DTypeLike, offset: int) -> DistArray:
    """The bytes of each element from `offset` on, as `dtype`."""
    share, wanted = array._share, np.empty(0, array.dtype).getfield(dtype, offset).dtype
    _check_viewable(share, wanted)

    def field(block: Block) -> Block:
        if not block.size:
            return share.device.empty(block.shape, wanted)
        raw = block[..., None].view(np.uint8)  # CuPy has no structured dtypes
        return raw[..., offset : offset + wanted.itemsize].view(wanted)[..., 0]

    return array._view(share.mapped(share.tiling, field, wanted), array.strides, offset)


@operation("view", _NONE)
def bitcast(array: DistArray, dtype: DTypeLike) -> DistArray:
    """The same bytes as `dtype`. If its size differs, so does the length of the last axis."""
    share, wanted = array._share, np.dtype(dtype)
    _check_viewable(share, wanted)
    tiling, strides = share.tiling, array.strides
    if wanted.itemsize != array.itemsize:
        tiling = _with_rescaled_last_axis(array, wanted.itemsize)
        strides = (*strides[:-1], wanted.itemsize)

    def viewed(block: Block) -> Block:
        if block.size:
            return block.view(wanted)
        last = block.shape[-1] * array.itemsize // wanted.itemsize
        return share.device.empty((*block.shape[:-1], last), wanted)

    return array._view(share.mapped(tiling, viewed, wanted), strides)


def _check_viewable(share: Share, dtype: np.dtype[Any]) -> None:
    share.device.check_dtype(dtype)
    if dtype != share.dtype and share.tiling.partial_op:
        raise TypeError("the terms of a Partial array cannot be viewed as another dtype")
    if dtype.shape or not dtype.itemsize:
        raise TypeError(f"a DistArray cannot be viewed as {dtype}, which has no plain item size")


def _with_rescaled_last_axis(array: DistArray, itemsize: int) -> Any:
    if not array.ndim:
        raise ValueError("a 0-d array can be viewed only as a dtype of the same item size")
    tiling: Any = array._share.tiling
    length, old, is_box_tiling = array.shape[-1], array.itemsize, isinstance(tiling, BoxTiling)
    if (length != 1 and array.size and array.strides[-1] != old) or (
        is_box_tiling and tiling.repeats
    ):
        raise ValueError("to change to a dtype of another size, the last axis must be contiguous")
    if old % itemsize if itemsize < old else (length * old) % itemsize:
        raise ValueError(f"items of {itemsize} bytes do not divide the last axis, or its items")
    if itemsize > old and (
        tiling.periods[-1] != UNCUT if is_box_tiling else tiling.splits[-1].mesh_axes
    ):
        # Whether the blocks happen to end on whole items would depend on the rank count.
        reason = "a larger item could straddle two ranks, because the last axis is sharded"
        raise refusal(ValueError(f"{reason}; redistribute so that it is not"))
    if is_box_tiling:
        return with_last_axis(tiling, length * old // itemsize)
    sizes = tiling.splits[-1].sizes * old // itemsize
    return tiling.with_split(array.ndim - 1, tiling.splits[-1].resized(sizes))
