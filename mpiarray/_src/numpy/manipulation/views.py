"""Other views of the same elements."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from ...array.distarray import Access, DistArray
from ...array.share import Share
from ...devices import Block
from ...dispatch.operands import reduce_partials
from ...dispatch.regularising import takes_boxes
from ...dispatch.results import new_array
from ...layout.boxes.hyperslab import UNCUT
from ...layout.boxes.tiling import BoxTiling
from ...layout.boxes.views import with_last_axis
from ...layout.region import as_integers
from ...layout.strides import dense_strides
from ...layout.tiling import without_partials
from ...refusals import refusal
from ..declaring import entry_point, implements
from ..indexing.subscripts import setitem


@implements(np.transpose)
@takes_boxes
def transpose(a: DistArray, axes: Sequence[int] | None = None) -> DistArray:
    """A view with the axes permuted. No communication."""
    if axes is not None and len(as_integers(axes)) != a.ndim:
        raise ValueError("axes don't match array")
    order = normalize_axis_tuple(range(a.ndim)[::-1] if axes is None else as_integers(axes), a.ndim)
    view, strides = a._share.transposed(order), a.strides
    return DistArray(view, tuple(strides[axis] for axis in order), a._access)


@implements(np.real)
@takes_boxes
def real(val: DistArray) -> DistArray:
    """The real part, as a view. No communication."""
    return _component(val, "real") if val.dtype.kind == "c" else val


@implements(np.imag)
@takes_boxes
def imag(val: DistArray) -> DistArray:
    """The imaginary part, as a view; read-only zeros if there is none. No communication."""
    if val.dtype.kind == "c":
        return _component(val, "imag")
    share = val._share
    zeros = new_array(without_partials(share.tiling), val.dtype, share.device, zeroed=True)._share
    return DistArray(
        zeros, None, Access.SCALAR if val._access is Access.SCALAR else Access.READ_ONLY
    )


def _component(array: DistArray, name: str) -> DistArray:
    share, strides, access = array._share, array.strides, array._access
    if share.tiling.partial_op not in (None, "sum"):  # only a sum goes component by component
        share, access = reduce_partials(share), Access.READ_ONLY
        strides = dense_strides(array.shape, array.itemsize)
    dtype = np.empty(0, share.dtype).real.dtype
    return DistArray(share.mapped(share.tiling, operator.attrgetter(name), dtype), strides, access)


@entry_point
@takes_boxes
def set_component(array: DistArray, name: str, value: Any) -> None:
    if name == "imag" and array.dtype.kind != "c":
        raise TypeError("array does not have imaginary part to set")
    setitem(getattr(array, name), ..., value)


@entry_point
@takes_boxes
def view(array: DistArray, dtype: DTypeLike) -> DistArray:
    share, dtype = array._share, np.dtype(dtype)
    _check_viewable(share, dtype)
    tiling, strides = share.tiling, array.strides
    if dtype.itemsize != array.itemsize:
        tiling = _with_rescaled_last_axis(array, dtype.itemsize)
        strides = (*strides[:-1], dtype.itemsize)

    def viewed(block: Block) -> Block:
        if block.size:
            return block.view(dtype)
        last = block.shape[-1] * array.itemsize // dtype.itemsize
        return share.device.empty((*block.shape[:-1], last), dtype)

    return DistArray(share.mapped(tiling, viewed, dtype), strides, array._access)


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
    sizes = (size * old // itemsize for size in tiling.splits[-1].sizes)
    return tiling.with_split(array.ndim - 1, tiling.splits[-1].resized(sizes))


@entry_point
@takes_boxes
def getfield(array: DistArray, dtype: DTypeLike, offset: int) -> DistArray:
    share, dtype = array._share, np.empty(0, array.dtype).getfield(dtype, offset).dtype
    _check_viewable(share, dtype)

    def field(block: Block) -> Block:
        if not block.size:
            return share.device.empty(block.shape, dtype)
        raw = block[..., None].view(np.uint8)  # CuPy has no structured dtypes
        return raw[..., offset : offset + dtype.itemsize].view(dtype)[..., 0]

    return DistArray(share.mapped(share.tiling, field, dtype), array.strides, array._access)


@entry_point
@takes_boxes
def byteswap(array: DistArray, inplace: bool) -> DistArray:
    """Casting to the other byte order swaps the bytes."""
    swapped = array.astype(array.dtype.newbyteorder()).view(array.dtype)
    if inplace:
        array[...] = swapped
    return array if inplace else swapped
