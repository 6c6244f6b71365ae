"""Reading one element, and assigning through a basic key."""

from typing import Any

import numpy as np

from ..array.distarray import INTEGERS, NUMBERS, DistArray
from ..array.share import Share, TiledShare
from ..devices import HOST
from ..dispatch.arguments import check_writable, unstretched
from ..dispatch.assignment import assignable, broadcastable
from ..dispatch.mirrors import is_mirrored, note_assignment
from ..dispatch.operands import Context, writable_share
from ..dispatch.operation import operation
from ..dispatch.results import as_result, assign
from ..layout.index import element_tiling, selects_element
from ..layout.region import Key
from ..layout.tiling import Tiling, replicated
from ..primitives.redistribute import copy_into
from .elementwise import deferring
from .views import index

_DESTINATION = "the assignment destination"


def element(array: DistArray, key: Any) -> DistArray:
    """The scalar at a key of integers, one for each axis. Collective."""
    if is_mirrored(array):
        array, key = index(array, key), ()  # a write to the rest of it is no cause for a warning
    return _replicated(array, key)


@operation("getitem", keys=slice(1, 2))
def _replicated(array: DistArray, key: Any) -> DistArray:
    share, place = array._share, _place_of_element(array, key)
    if place is None:
        held = index(array, key)._share
    else:
        block = np.empty(0, share.dtype) if place[1] is None else share.blocks[0][place[1]]
        held = TiledShare(block, place[0], HOST)
    replica = Share.empty(replicated(share.tiling.grid, ()), share.dtype, share.device)
    copy_into(held, replica)
    return as_result(replica)


@operation("setitem", reads=slice(1, None), keys=slice(1, 2))
def assign_to(array: DistArray, key: Any, value: Any) -> None:
    """Collective. Only the elements of `value` that are on another rank move."""
    check_writable(array, _DESTINATION)
    has_mirrors = is_mirrored(array)
    if type(value) in NUMBERS and not has_mirrors and (place := _place_of_element(array, key)):
        number = np.empty((), array.dtype)
        number[()] = value  # on every rank, since it may not fit
        share = writable_share(array, _DESTINATION)
        if place[1] is not None:
            share.blocks[0][place[1]] = number
        return
    view = index.function(array, key)
    if deferring.is_deferred(value) and deferring.assigned(view, value, _DESTINATION):
        pass
    elif _is_aligned(view._share, value):
        target: Any = writable_share(view, _DESTINATION)
        target.device.copy(target.block, value._share.block)
    else:
        context = Context.of((view, value))
        value = assignable(value, view, view.ndim, selects_element(key, array.ndim))
        source = context.share(unstretched(broadcastable(value, view.shape)))
        assign(writable_share(view, _DESTINATION), source)
    if has_mirrors:
        note_assignment(view, value)


def _is_aligned(target: Share, value: Any) -> bool:
    source = value._share if type(value) is DistArray else None
    return (
        type(source) is type(target) is TiledShare
        and source.tiling is target.tiling
        and source.device is target.device
        and source.block.dtype is target.block.dtype
        and source.device.has_values
    )


def _place_of_element(array: DistArray, key: Any) -> tuple[Tiling, Key | None] | None:
    """For a key of integers, one for each axis: the element's tiling, and its index if it is here.

    None for any other key, and where the general steps are needed.
    """
    share, indices = array._share, key if type(key) is tuple else (key,)
    if (
        not isinstance(share, TiledShare)
        or share.device is not HOST
        or not INTEGERS.issuperset(map(type, indices))
    ):
        return None
    tiling = share.tiling
    if len(indices) != tiling.ndim or not indices or tiling.partial_op:
        return None
    holders, local = [], []
    for at, split in zip(map(int, indices), tiling.splits, strict=True):
        if not -split.length <= at < split.length:
            return None
        holders.append(holder := split.holder(at := at % split.length))
        local.append(at - split.span(holder)[0])
    held = element_tiling(tiling, *holders)
    return held, None if held.region is None else (*local, ...)
