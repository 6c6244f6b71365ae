"""Indexing and assignment. A basic key gives a view."""

import operator
from typing import Any

import numpy as np

from ...array.distarray import INTEGERS, NUMBERS, Access, DistArray
from ...array.share import Share, TiledShare
from ...devices import HOST
from ...devices.selection import is_gpu_array
from ...dispatch.arguments import unstretched, unwrap_scalars
from ...dispatch.assignment import assignable, broadcastable
from ...dispatch.operands import Context, writable_share
from ...dispatch.regularising import is_boxed, takes_boxes
from ...dispatch.results import as_result, assign
from ...layout.index import element_tiling, parse_key, sliced_view, view_strides
from ...layout.region import Key
from ...layout.strides import dense_strides
from ...layout.tiling import Tiling, replicated
from ...primitives.redistribute import copy_into
from ..declaring import entry_point
from .advanced import is_advanced, names_fields, read_selection, write_selection

_ONLY_SLICES = frozenset({slice})


@entry_point
@takes_boxes
def getitem(array: DistArray, key: Any) -> DistArray:
    """A view, without communication; or, collectively, a scalar or a copy."""
    if (view := _sliced(array, key)) is not None:
        return view
    if (place := _place_of_element(array, key)) is not None:
        return _element(array, *place)
    if is_advanced(key):
        return read_selection(array, key)
    if array._access is Access.SCALAR:  # like NumPy's, it gives copies, and scalars for fields
        view, is_scalar = _select(DistArray(_replica(array._share)), key)
        is_scalar = is_scalar or (isinstance(key, str) and not view.ndim)
    else:
        view, is_scalar = _select(array, known_key := _with_stand_in_indices(array, key))
        if known_key is not key and not is_scalar and _has_moved_to_owner(array, view):
            array._share.device.require_values()
    return as_result(_replica(view._share)) if is_scalar else view


@entry_point
@takes_boxes
def setitem(array: DistArray, key: Any, value: Any) -> None:
    """Collective. Only the elements of `value` that are on another rank move."""
    writable_share(array, "the assignment destination")
    if type(value) is DistArray and (view := _sliced(array, key)) is not None:
        target, source = view._share, value._share
        is_aligned = source.tiling is target.tiling and source.device is target.device
        if is_aligned and source.block.dtype is target.block.dtype:
            target.device.copy(target.block, source.block)
            return
    if type(value) in NUMBERS and (place := _place_of_element(array, key)) is not None:
        element = np.empty((), array.dtype)
        element[()] = value  # on every rank, since it may not fit
        if place[1] is not None:
            array._share.block[place[1]] = element
        return
    if is_advanced(key):
        write_selection(array, key, value)
        return
    view, is_scalar = _select(array, _with_stand_in_indices(array, key))
    context, value = Context.of((view, value)), assignable(value, view, view.ndim, is_scalar)
    assign(view._share, context.share(unstretched(broadcastable(value, view.shape))))


@entry_point
@takes_boxes
def fill(array: DistArray, value: Any) -> None:
    if not (isinstance(value, DistArray) or is_gpu_array(value)):
        element = np.empty((), array.dtype)
        element.fill(value)
        value = element
    if value.ndim:
        raise ValueError(f"fill takes a scalar, not an array of shape {value.shape}")
    setitem(array, ..., value)


@entry_point
@takes_boxes
def item(array: DistArray, *index: Any) -> Any:
    if array._share.tiling.is_replicated and not index:
        return array._value().item()
    key = unwrap_scalars(index[0] if len(index) == 1 else index)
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


def _with_stand_in_indices(array: DistArray, key: Any) -> Any:
    """Index 0 for each integer without a value; `key` itself if it has none."""
    if array._share.device.has_values:
        return key
    entries = key if isinstance(key, tuple) else (key,)
    unknown = [isinstance(unwrap_scalars(e), DistArray) and e.dtype.kind in "iu" for e in entries]
    return (
        tuple(0 if u else e for u, e in zip(unknown, entries, strict=True)) if any(unknown) else key
    )


def _has_moved_to_owner(array: DistArray, view: DistArray) -> bool:
    """Whether the layout of `view` depends on an integer in its key."""
    return is_boxed(array) or view._share.tiling.owner_axes != array._share.tiling.owner_axes


def _sliced(array: DistArray, key: Any) -> DistArray | None:
    """`_select` in few steps, for the usual key: slices, on a rank that has a block."""
    share, slices = array._share, key if type(key) is tuple else (key,)
    if type(share) is not TiledShare or not _ONLY_SLICES.issuperset(map(type, slices)):
        return None
    tiling, device = share.tiling, share.device
    if not (0 < len(slices) <= tiling.ndim and device.has_values) or tiling.region is None:
        return None
    parts: Any = map(operator.getitem, tiling.ranges, slices)
    tiling, local_key, strides, _ = sliced_view(
        tiling, array._strides, share.block.itemsize, *parts
    )
    return DistArray(TiledShare(share.block[local_key], tiling, device), strides, array._access)


def _place_of_element(array: DistArray, key: Any) -> tuple[Tiling, Key | None] | None:
    """For a key of integers, one for each axis: the element's tiling, and its index if it is here.

    None for any other key, and where the general steps are needed.
    """
    share, indices = array._share, key if type(key) is tuple else (key,)
    if (
        type(share) is not TiledShare
        or share.device is not HOST
        or not INTEGERS.issuperset(map(type, indices))
    ):
        return None
    tiling = share.tiling
    if len(indices) != tiling.ndim or not indices or tiling.partial_op:
        return None
    holders, local = [], []
    for index, split in zip(map(int, indices), tiling.splits, strict=True):
        if not -split.length <= index < split.length:
            return None
        holders.append(holder := split.holder(index := index % split.length))
        local.append(index - split.spans[holder][0])
    held = element_tiling(tiling, *holders)
    return held, None if held.region is None else (*local, ...)


def _element(array: DistArray, held: Tiling, local: Key | None) -> DistArray:
    share = array._share
    block = np.empty(0, share.dtype) if local is None else share.block[local]
    return as_result(_replica(TiledShare(block, held, HOST)))


def _select(array: DistArray, key: Any) -> tuple[DistArray, bool]:
    """The view that `key` selects, and whether NumPy would make a scalar of it."""
    share = array._share
    if names_fields(key) and share.dtype.names:
        return _field(array, key), False
    parts, is_scalar = parse_key(key, share.tiling.shape)
    return DistArray(
        share.indexed(parts), view_strides(array.strides, parts)[0], array._access
    ), is_scalar


def _field(array: DistArray, name: str | list[str]) -> DistArray:
    """Fields of records. If one is an array itself, its axes come last and are not split."""
    sample, share = np.empty(0, array.dtype)[name], array._share
    inner = sample.shape[1:]
    tiling = share.tiling_with(inner)
    strides = array.strides + dense_strides(inner, sample.itemsize)
    return DistArray(share.mapped(tiling, lambda b: b[name], sample.dtype), strides, array._access)


def _replica(share: Share) -> Share:
    everywhere = replicated(share.tiling.grid, share.tiling.shape)
    replica = Share.empty(everywhere, share.dtype, share.device)
    copy_into(share, replica)
    return replica
