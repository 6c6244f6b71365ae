"""Keeping a base and its mirrors in step; `array/storage.py` has the terms.

Only the program's own use of a stale array sends anything. That array is alive on every rank, so
the ranks agree, whatever their garbage collectors have done to the others.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from weakref import WeakSet, ref

from ..algorithms.overlap import copy_overlap
from ..array.deferred import before_write
from ..array.distarray import Access, DistArray
from ..array.storage import COPY_OR_ASSIGN, Mirror, Source, Storage, Write
from ..diagnostics.recording import dry_runs
from ..diagnostics.source import users_line, warn
from ..layout.extent import Extent
from .arguments import arrays_among
from .operation import Operation, interceptors, is_within_operation
from .placing import is_automatic_call

_families: list[ref[WeakSet[Storage]]] = []
"""Each base with its mirrors, for as long as one of them can become stale or is."""
_written: list[DistArray] = []
"""What the running operation writes to, of a base or a mirror."""
_current: list[Mirror] = []
"""The others that its writes do not make stale."""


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
    if _keep_in_step not in interceptors:
        interceptors.insert(0, _keep_in_step)
    return copy


def is_mirrored(array: DistArray) -> bool:
    """Whether it lies in a mirror, or in a base that has ever had one. The ranks agree on that."""
    return array._storage is not None and array._storage.mirror is not None


def is_following(array: DistArray) -> bool:
    """Whether it lies in a mirror that acts as a view."""
    return bool(array._storage and array._storage.mirror and array._storage.mirror.follows)


def note_write(array: DistArray) -> None:
    """Bring the storage up to date, so that all of it may later stand for the write."""
    _refresh(array)
    if _keep_in_step in interceptors:
        _written.append(array)


def note_assignment(target: DistArray, value: Any) -> None:
    """Copying a lost write back, which in NumPy would change nothing, leaves `value` current."""
    if not (isinstance(value, DistArray) and is_mirrored(value) and _written):
        return
    ours, theirs = _place_of(target)[1], _place_of(value)[1]
    if ours.members is theirs.members and target._extent() == value._extent():
        _current.append(theirs)


def _keep_in_step(
    proceed: Callable[..., Any],
    operation: Operation[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    """An interceptor. It leaves once no array can be stale, so a dead base costs nothing."""
    while _families and not _can_be_stale(_families[-1]()):
        _families.pop()
    if not _families:
        interceptors.remove(_keep_in_step)
    read = list(filter(is_mirrored, arrays_among([*args[operation.reads], *kwargs.values()])))
    for array in read:
        if not (dry_runs and array._share.device.has_values):
            _refresh(array)
    try:
        result = proceed(args, kwargs)
        _warn_of_lost_writes(read, [] if operation.updates or "where" in kwargs else _written)
        return result
    finally:
        written, _written[:] = _written[:], []
        for array in written:
            _announce(array, is_alone=len(written) == 1)
        _current.clear()


def _place_of(array: DistArray) -> tuple[Storage, Mirror]:
    assert array._storage and array._storage.mirror
    return array._storage, array._storage.mirror


def _can_be_stale(members: WeakSet[Storage] | None) -> bool:
    return members is not None and (
        len(members) > 1 or any(m.mirror and m.mirror.missed for m in members)
    )


def _refresh(array: DistArray) -> None:
    """Its whole storage. Collective. Each write comes straight from its writer's memory."""
    storage, mirror = _place_of(array)
    for write in mirror.missed:
        if write.source:
            before_write(storage)
            target = DistArray(storage.share, storage.strides)
            copy_overlap(DistArray(*write.source[:2]), write.extent, target, mirror.extent)
    mirror.missed = [write for write in mirror.missed if not write.source]


def _announce(array: DistArray, is_alone: bool) -> None:
    """Beside a second output, the rest of the storage may no longer be up to date."""
    (storage, mirror), line = _place_of(array), users_line(sys._getframe())
    write = Write(
        array._extent(), line, Source(array._share, array._strides, array._offset, mirror)
    )
    whole = Write(mirror.extent, line, Source(storage.share, storage.strides, 0, mirror))
    mirror.announce(write, whole if is_alone else write, _current)


def _warn_of_lost_writes(operands: list[DistArray], replaced: list[DistArray]) -> None:
    """Of the `operands`, unless they were only `replaced`: then earlier writes do not matter."""
    lost: list[Write] = []
    for array in [*operands, *replaced]:
        mirror, extent = _place_of(array)[1], array._extent()
        missed = [write for write in mirror.missed_in(extent) if not write.source]
        if sum(array is x for x in operands) > sum(array is x for x in replaced):
            lost += missed
        elif array.nbytes < mirror.extent.nbytes:
            missed = [write for write in missed if extent.covers(write.extent)]
        mirror.missed = [write for write in mirror.missed if write not in missed]
    if lost:
        warn(lost[-1].warning(users_line(sys._getframe()), COPY_OR_ASSIGN))
