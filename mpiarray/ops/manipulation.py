"""Other views of the same elements."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from ..core.array import Access, DistArray
from ..core.share import Share
from ..core.table import operation
from ..layout.region import as_integers
from ..layout.split import Split
from ..layout.strides import dense_strides
from ..layout.tiling import settled, transposed
from .dispatch import implements
from .indexing import setitem
from .operands import combined
from .results import new_array, strides_of


@implements(np.transpose)
def transpose(a: DistArray, axes: Sequence[int] | None = None) -> DistArray:
    """A view with the axes permuted. No communication."""
    if axes is not None and len(as_integers(axes)) != a.ndim:
        raise ValueError("axes don't match array")
    order = normalize_axis_tuple(range(a.ndim)[::-1] if axes is None else as_integers(axes), a.ndim)
    share, strides = a._share, strides_of(a)
    view = share.mapped(transposed(share.tiling, order), lambda block: block.transpose(order))
    return DistArray(view, tuple(strides[axis] for axis in order), a._access)


@implements(np.real)
def real(val: DistArray) -> DistArray:
    """The real part, as a view. No communication."""
    return _component(val, "real") if val.dtype.kind == "c" else val


@implements(np.imag)
def imag(val: DistArray) -> DistArray:
    """The imaginary part, as a view; read-only zeros if there is none. No communication."""
    if val.dtype.kind == "c":
        return _component(val, "imag")
    share = val._share
    zeros = new_array(settled(share.tiling), val.dtype, share.device, zeroed=True)._share
    return DistArray(
        zeros, None, Access.SCALAR if val._access is Access.SCALAR else Access.READ_ONLY
    )


def _component(array: DistArray, name: str) -> DistArray:
    share, strides, access = array._share, strides_of(array), array._access
    if share.tiling.partial_op not in (None, "sum"):  # only a sum goes component by component
        share, access = combined(share), Access.READ_ONLY
        strides = dense_strides(array.shape, array.itemsize)
    return DistArray(Share(getattr(share.block, name), share.tiling, share.device), strides, access)


@operation
def set_component(array: DistArray, name: str, value: Any) -> None:
    if name == "imag" and array.dtype.kind != "c":
        raise TypeError("array does not have imaginary part to set")
    setitem(getattr(array, name), ..., value)


@operation
def view(array: DistArray, dtype: DTypeLike) -> DistArray:
    share, dtype = array._share, np.dtype(dtype)
    share.device.check_dtype(dtype)
    if dtype != array.dtype and share.tiling.partial_op:
        raise TypeError("the terms of a Partial array cannot be viewed as another dtype")
    if dtype.shape or not dtype.itemsize:
        raise TypeError(f"a DistArray cannot be viewed as {dtype}, which has no plain item size")
    tiling, strides = share.tiling, strides_of(array)
    if dtype.itemsize != array.itemsize:
        tiling = tiling.with_split(array.ndim - 1, _rescaled_last_axis(array, dtype.itemsize))
        strides = (*strides[:-1], dtype.itemsize)
    if not share.block.size:
        return DistArray(Share.empty(tiling, dtype, share.device), strides, array._access)
    return DistArray(Share(share.block.view(dtype), tiling, share.device), strides, array._access)


def _rescaled_last_axis(array: DistArray, itemsize: int) -> Split:
    if not array.ndim:
        raise ValueError("a 0-d array can be viewed only as a dtype of the same item size")
    split, old = array._share.tiling.splits[-1], array.itemsize
    if split.length != 1 and array.size and strides_of(array)[-1] != old:
        raise ValueError("to change to a dtype of another size, the last axis must be contiguous")
    if old % itemsize if itemsize < old else (split.length * old) % itemsize:
        raise ValueError(f"items of {itemsize} bytes do not divide the last axis, or its items")
    if split.mesh_axes and itemsize > old:
        # Whether the blocks happen to end on whole items would depend on the rank count.
        raise ValueError(
            "a larger item could straddle two ranks, because the last axis is sharded; "
            "redistribute so that it is not"
        )
    return split.resized(size * old // itemsize for size in split.sizes)
