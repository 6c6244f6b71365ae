"""Indexing and assignment. A basic key gives a view."""

from typing import Any

import numpy as np

from ..core.array import Access, DistArray
from ..core.redistribute import copy_into
from ..core.share import Share
from ..core.table import operation
from ..devices.selection import is_gpu_array
from ..layout.index import parse_key, view_of
from ..layout.split import Split
from ..layout.strides import dense_strides
from ..layout.tiling import replicated
from .advanced import Selection, is_advanced
from .assignment import assignable, broadcastable
from .dispatch import plain
from .operands import Home, unstretched, writable_share
from .results import as_result, assign, strides_of


@operation
def getitem(array: DistArray, key: Any) -> DistArray:
    """A view, without communication; or, collectively, a scalar or a copy."""
    if is_advanced(key):
        return Selection(array, key).read()
    if array._access is Access.SCALAR:  # like NumPy's, it gives copies, and scalars for fields
        view, is_scalar = _select(DistArray(_replica(array._share)), key)
        is_scalar = is_scalar or (isinstance(key, str) and not view.ndim)
    else:
        view, is_scalar = _select(array, key)
    return as_result(_replica(view._share)) if is_scalar else view


@operation
def setitem(array: DistArray, key: Any, value: Any) -> None:
    """Collective. Only the elements of `value` that are on another rank move."""
    writable_share(array, "the assignment destination")
    if is_advanced(key):
        Selection(array, key).write(value)
        return
    view, is_scalar = _select(array, key)
    home, value = Home.of((view, value)), assignable(value, view, view.ndim, is_scalar)
    assign(view._share, home.share(unstretched(broadcastable(value, view.shape))))


@operation
def fill(array: DistArray, value: Any) -> None:
    if not (isinstance(value, DistArray) or is_gpu_array(value)):
        element = np.empty((), array.dtype)
        element.fill(value)
        value = element
    if value.ndim:
        raise ValueError(f"fill takes a scalar, not an array of shape {value.shape}")
    setitem(array, ..., value)


@operation
def item(array: DistArray, *index: Any) -> Any:
    if array._share.tiling.is_replicated and not index:
        return array._value().item()
    key = plain(index[0] if len(index) == 1 else index)
    if not index:
        if array.size != 1:
            raise ValueError("can only convert an array of size 1 to a Python scalar")
        key = (0,) * array.ndim
    elif not isinstance(key, tuple):
        if not -array.size <= key < array.size:
            raise IndexError(f"index {key} is out of bounds for size {array.size}")
        key = np.unravel_index(key % array.size, array.shape)
    if len(key) != array.ndim:
        raise ValueError("incorrect number of indices for array")
    return getitem(array, key).item()


def _select(array: DistArray, key: Any) -> tuple[DistArray, bool]:
    """The view that `key` selects, and whether NumPy would make a scalar of it."""
    share = array._share
    if share.block.dtype.names and isinstance(key, str):
        return _field(array, key), False
    parts, is_scalar = parse_key(key, share.tiling.shape)
    tiling, local_key, strides = view_of(share.tiling, strides_of(array), parts)
    view = share.mapped(tiling, lambda block: block[local_key])
    return DistArray(view, strides, array._access), is_scalar


def _field(array: DistArray, name: str) -> DistArray:
    """A field of records. If it is an array itself, its axes come last and are not split."""
    sample, share = np.empty(0, array.dtype)[name], array._share
    inner = sample.shape[1:]
    tiling = share.tiling.with_splits((*share.tiling.splits, *map(Split.whole, inner)))
    strides = strides_of(array) + dense_strides(inner, sample.itemsize)
    return DistArray(share.mapped(tiling, lambda b: b[name], sample.dtype), strides, array._access)


def _replica(share: Share) -> Share:
    everywhere = replicated(share.tiling.grid, share.tiling.shape)
    replica = Share.empty(everywhere, share.dtype, share.device)
    copy_into(share, replica)
    return replica
