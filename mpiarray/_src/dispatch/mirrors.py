"""Keeping a base and its mirrors in step; `array/storage.py` has the terms.

Only the program's own use of a stale array sends anything. That array is alive on every rank, so
the ranks agree, whatever their garbage collectors have done to the others.
"""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from weakref import WeakSet, ref

from ..algorithms.overlap import copy_overlap
from ..array.distarray import Access, DistArray
from ..array.storage import COPY_OR_ASSIGN, Mirror, Storage
from ..diagnostics.source import users_line, warn
from ..layout.extent import Extent
from .arguments import arrays_among
from .operation import Operation, interceptors, is_within_operation
from .placing import is_automatic_call

_families: list[ref[WeakSet[Storage]]] = []
"""Each base with its mirrors, for as long as one of them can become stale or is."""


def as_mirror(
    copy: DistArray, source: DistArray, extent: Extent, may_follow: bool = True
) -> DistArray:
    """Let a fresh `copy` stand for NumPy's view of `source`, which would have this extent."""
    if not copy.size or is_within_operation():
        return copy
    above, storage = source._shared_storage(), copy._shared_storage()
    if above.mirror is None:
        whole = DistArray(above.share, above.strides)._extent()
        above.mirror = Mirror(above, whole, None, follows=False)
    storage.mirror = Mirror(storage, extent, above.mirror, may_follow and is_automatic_call())
    if storage.mirror.follows and source._access is not Access.WRITABLE:
        copy._access = Access.READ_ONLY
    if not any(family() is storage.mirror.members for family in _families):
        _families.append(ref(storage.mirror.members))
    if _catch_up_operands not in interceptors:
        interceptors.insert(0, _catch_up_operands)
    return copy


def is_mirrored(array: DistArray) -> bool:
    """Whether it lies in a mirror, or in a base that has ever had one. The ranks agree on that."""
    return array._storage is not None and array._storage.mirror is not None


def is_following(array: DistArray) -> bool:
    """Whether it lies in a mirror that acts as a view."""
    return bool(array._storage and array._storage.mirror and array._storage.mirror.follows)


def note_write(array: DistArray, storage: Storage, mirror: Mirror) -> None:
    """The others will read all of the writer's storage, so that is brought up to date first."""
    _refresh(storage, mirror)
    if len(mirror.members) > 1:
        mirror.note_write(storage, array._extent(), users_line(sys._getframe()))


def note_overwritten(array: DistArray) -> None:
    """What every element was before no longer matters."""
    if mirror := array._storage and array._storage.mirror:
        is_whole = array.nbytes == mirror.extent.itemsize * math.prod(mirror.extent.shape)
        extent = array._extent()
        mirror.missed = [w for w in mirror.missed if not (is_whole or extent.covers(w.changed))]


def _catch_up_operands(
    proceed: Callable[..., Any],
    operation: Operation[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    """An interceptor. It leaves once no array can be stale, so a dead base costs nothing."""
    while _families and not _can_be_stale(_families[-1]()):
        _families.pop()
    if not _families:
        interceptors.remove(_catch_up_operands)
    filled = kwargs["out"] if type(kwargs.get("out")) is tuple and "where" not in kwargs else ()
    read = [*args[operation.reads], *(value for value in kwargs.values() if value is not filled)]
    for array in arrays_among(read):
        storage = array._storage
        if storage and storage.mirror and storage.mirror.missed:
            _catch_up(array, storage, storage.mirror)
    result = proceed(args, kwargs)
    for array in arrays_among(filled):  # the outputs of a ufunc
        note_overwritten(array)
    return result


def _can_be_stale(members: WeakSet[Storage] | None) -> bool:
    return members is not None and (
        len(members) > 1 or any(m.mirror and m.mirror.missed for m in members)
    )


def _catch_up(array: DistArray, storage: Storage, mirror: Mirror) -> None:
    missed = mirror.missed_in(array._extent())
    if any(write.values for write in missed):
        _refresh(storage, mirror)
    if lost := [write for write in missed if not write.values]:
        mirror.missed = [write for write in mirror.missed if write.values or write not in lost]
        warn(lost[-1].warning(users_line(sys._getframe()), COPY_OR_ASSIGN))


def _refresh(storage: Storage, mirror: Mirror) -> None:
    """Collective. Each writer's values come straight from its own storage."""
    for write in mirror.missed:
        if write.values:
            target = DistArray(storage.share, storage.strides)
            copy_overlap(DistArray(*write.values), write.extent, target, mirror.extent)
    mirror.missed = [write for write in mirror.missed if not write.values]
