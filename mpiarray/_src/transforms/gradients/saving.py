"""The values that the reverse sweep needs, although the program may overwrite them.

A rule keeps a reference. A write first logs what it overwrites, if some rule may need that. The
reverse sweep undoes the writes on a copy of the storage, so the program's arrays never change.
"""

from collections.abc import Callable, Container
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...array.distarray import Access, DistArray
from ...array.storage import Storage
from ...array.taping import is_taped
from ...devices.selection import is_gpu_array
from ...layout.extent import Extent, overlap
from ...ops.subscripts import assign_to
from .errors import no_gradient
from .places import Place, extent_of, owner_of, place_in

_MOST_NEEDS = 8
"""More count as a need for the whole storage."""


class Past:
    """What rules need of one storage."""

    def __init__(self, array: DistArray) -> None:
        self.whole = owner_of(array)
        self.memory = extent_of(self.whole)
        self.arrays: list[DistArray | None] = []
        """The references, in their order."""
        self._needs: set[Extent] = set()
        self._logged: set[Extent] = set()
        """The writes since the latest need."""

    def need(self, array: DistArray) -> "Saved":
        self._needs.add(extent := extent_of(array))
        if len(self._needs) > _MOST_NEEDS:
            self._needs = {self.memory}
        self._logged.clear()
        self.arrays.append(array._view(array._share, array._strides))
        return Saved(self, len(self.arrays) - 1, extent)

    def is_needed(self, extent: Extent) -> bool:
        return extent not in self._logged and any(overlap(extent, need) for need in self._needs)

    def note_logged(self, extent: Extent) -> None:
        self._logged.add(extent)
        self._needs = {need for need in self._needs if not extent.covers(need)}

    def place(self, extent: Extent) -> Place:
        is_alike = extent.itemsize == self.memory.itemsize or self.whole.dtype.kind == "c"
        if not is_alike or (place := place_in(self.memory, extent)) is None:
            raise no_gradient(f"a view of an array of {self.whole.dtype} cannot be restored")
        return place

    def detach(self) -> None:
        """From now on, the program may change the storage unseen."""
        storage, self.whole = self.whole._storage, _as_it_is(self.whole).copy("K")
        self.arrays = [None if x is None or x._storage is storage else x for x in self.arrays]


class Saved(NamedTuple):
    past: Past
    number: int
    extent: Extent


class Patch(NamedTuple):
    read: Callable[[DistArray, Any], DistArray]
    """It gets the target and `where`, and gives the entries."""
    restore: Callable[[DistArray, DistArray, Any], None]
    where: Any


class Undo(NamedTuple):
    past: Past
    extent: Extent
    old: DistArray
    patch: Patch | None


class Saver:
    """During the forward sweep."""

    def __init__(self, active: Container[Storage]) -> None:
        self.pasts: dict[Storage, Past] = {}
        self._active, self._copies = active, dict[Any, Any]()

    def keep(self, values: Any) -> Any:
        """What `Values.of` takes. Memory that may change unseen is copied."""
        is_list = type(values) in (list, tuple)
        return type(values)(map(self.keep, values)) if is_list else self._keep(values)

    def _keep(self, value: Any) -> Any:
        if type(value) is not DistArray:
            is_array = isinstance(value, np.ndarray) or is_gpu_array(value)
            return self._copy_of_plain(value) if is_array else value
        if value._access is Access.SCALAR or not value.size:
            return value._view(value._share, value._strides)  # which stays explicit
        share, storage = value._share, value._shared_storage()
        is_seen = storage in self._active or is_taped(value) or not share.device.has_values
        if share.tiling.is_replicated and not is_seen:
            return self._copy_of(value)
        past = self.pasts.get(storage) or self.pasts.setdefault(storage, Past(value))
        saved = past.need(value)
        if storage.has_escaped and not is_seen:
            past.arrays[-1] = self._copy_of(value)
        return saved

    def before_escape(self, array: DistArray) -> None:
        if array._share.device.has_values and (past := self.pasts.get(array._shared_storage())):
            storage = array._storage
            past.arrays = [
                self._copy_of(x) if x is not None and x._storage is storage else x
                for x in past.arrays
            ]

    def _copy_of(self, array: DistArray) -> DistArray:
        """By no operation, since ranks may differ in what has escaped. Equal copies are shared."""
        share, key = array._share, (id(array._storage), extent_of(array), array._share.tiling)
        if key not in self._copies or not have_equal_blocks(self._copies[key], array):
            self._copies[key] = DistArray(share.mapped_blocks(share.device.clone, share.device))
        return self._copies[key]

    def _copy_of_plain(self, array: Any) -> Any:
        base = array if array.base is None else array.base
        key = id(base), type(array), array.shape, array.dtype
        if key not in self._copies or not (self._copies[key] == array).all():
            self._copies[key] = array.copy()
        return self._copies[key]

    def undo_for(
        self, target: DistArray, patch: Patch | None = None, is_stale: bool = False
    ) -> Undo | None:
        """Before a write."""
        past, extent = self.pasts.get(target._shared_storage()), extent_of(target)
        if past is None or not target.size or not past.is_needed(extent):
            return None
        past.place(extent)
        if patch is not None:
            old = patch.read(target, patch.where)
            return Undo(past, extent, old, patch._replace(where=self.keep(patch.where)))
        past.note_logged(extent)
        return Undo(past, extent, (_as_it_is(target) if is_stale else target).copy(), None)

    def close(self, is_kept: bool) -> None:
        for past in self.pasts.values():
            if is_kept or _is_stale(past.whole):
                past.detach()
        self.pasts.clear()
        self._copies.clear()


def _is_stale(array: DistArray) -> bool:
    mirror = array._shared_storage().mirror
    return bool(mirror and mirror.missed)


def _as_it_is(whole: DistArray) -> DistArray:
    """Reading a stale mirror would refresh it."""
    if _is_stale(whole) and is_taped(whole):
        raise no_gradient("a write through a reshaped copy has no second derivative")
    return DistArray(whole._share, whole._strides) if _is_stale(whole) else whole


def have_equal_blocks(first: DistArray, second: DistArray) -> bool:
    """On this rank."""
    pairs = zip(first._share.blocks, second._share.blocks, strict=True)
    return first.dtype == second.dtype and all((a == b).all() for a, b in pairs)


class Values:
    """During a reverse sweep: the storages as they were at the step that it has come to."""

    def __init__(self) -> None:
        self._earlier: WeakKeyDictionary[Past, tuple[DistArray, bool]] = WeakKeyDictionary()
        """Each with whether it is a copy that may be written."""

    def of(self, kept: Any) -> Any:
        if type(kept) is not Saved:
            return type(kept)(map(self.of, kept)) if type(kept) in (list, tuple) else kept
        past, number, extent = kept
        if past in self._earlier:
            return past.place(extent).read(self._earlier[past][0])
        array = past.arrays[number]
        return past.place(extent).read(past.whole) if array is None else array

    def undo(self, undo: Undo) -> None:
        past, extent, old, patch = undo
        place = past.place(extent)
        if not (place.moves or patch) and old.shape == past.memory.shape:
            self._earlier[past] = old, False
            return
        whole, is_copy = self._earlier.get(past, (past.whole, False))
        if not is_copy:
            self._earlier[past] = (whole := whole[...].copy("K")), True
        if patch is None:
            place.update(whole, lambda part: assign_to(part, ..., old))
        else:
            place.update(whole, lambda part: patch.restore(part, old, self.of(patch.where)))
