"""Python's side of what a function captures: to tell what has changed, and to undo that."""

import contextlib
import functools
import io
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from types import CellType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ...array.distarray import Access, DistArray
from ...dispatch.placing import is_small
from ..trees import leaves_of
from .captures import ABSENT, ATOMS, Captures, contents_of

_MUTABLE = dict, list, deque, set


class Place(NamedTuple):
    """A variable, an attribute, or the contents of a container or a small array."""

    name: str
    read: Callable[[], Any]
    write: Callable[[Any], None]
    are_same: Callable[[Any, Any], bool]
    holder: Any = None
    """The container or the array."""


class Snapshot:
    def __init__(self, captures: Captures, arguments: Sequence[Any]) -> None:
        self._names, self.objects = captures.names, list(captures.reachable(arguments))
        self._places = list(_places_in(captures, self.objects))
        self._values = [place.read() for place in self._places]

    def _changes(self) -> list[tuple[Place, Any, Any]]:
        pairs = zip(self._places, self._values, strict=True)
        found = ((place, old, place.read()) for place, old in pairs)
        return [(place, old, new) for place, old, new in found if not place.are_same(old, new)]

    def changed_name(self, or_arrays: bool = False) -> str | None:
        """Of a change that the code could depend on when it runs again."""
        for place, _, new in self._changes():
            has_arrays = or_arrays and DistArray in map(type, leaves_of(new))
            if has_arrays or not self._names.is_tally(
                place.name, new if place.holder is None else place.holder
            ):
                return place.name or "an argument"
        iterators = (name for name, value in self.objects if _is_iterator(value))
        return next(iterators, None) if "next" in self._names.all else None

    def restore(self) -> None:
        for place, old, _ in self._changes():
            place.write(old)

    @contextlib.contextmanager
    def rewound(self) -> Iterator[None]:
        """Within the block, what has changed by now is as it was."""
        changes = self._changes()
        self.restore()
        try:
            yield
        finally:
            for place, _, new in changes:
                place.write(new)


def _is_iterator(value: Any) -> bool:
    """Its state cannot be seen, so it counts as changed if the code may have advanced it."""
    return issubclass(type(value), Iterator) and not issubclass(type(value), io.IOBase)


def is_compared(value: Any) -> bool:
    """Whether it is an array that counts by its values, since a function may read those unseen."""
    if type(value) is DistArray:
        has_value = value._access is Access.SCALAR and value._share.device.has_values
        return has_value or value._whole is not None
    is_plain = type(value) is np.ndarray and not value.dtype.hasobject
    return is_plain and is_small(value.shape, value.nbytes)


def _places_in(captures: Captures, objects: Sequence[tuple[str, Any]]) -> Iterator[Place]:
    bind = functools.partial
    for (_, name), names in captures.globals.items():
        yield _variable(name, bind(names.get, name, ABSENT), bind(_set_global, names, name))
    for (_, name), cell in captures.cells.items():
        yield _variable(name, bind(contents_of, cell), bind(_set_cell, cell))
    for name, value in objects:
        if issubclass(type(value), _MUTABLE):
            yield Place(name, bind(_items, value), bind(_refill, value), _are_same_items, value)
        elif is_compared(value) and value.ndim + (type(value) is np.ndarray):
            whole = value if type(value) is np.ndarray else value._whole
            yield Place(name, whole.copy, bind(np.copyto, whole), _have_same_bytes, whole)
        if captures.is_own(value):
            for attribute in {**captures.names.all, **dict(captures.attributes_of(value))}:
                read = bind(_attribute, value, attribute)
                yield _variable(attribute, read, bind(_set_attribute, value, attribute))


def _variable(name: str, read: Callable[[], Any], write: Callable[[Any], None]) -> Place:
    return Place(name, read, write, _are_same)


def _are_same(old: Any, new: Any) -> bool:
    return old is new or (type(old) is type(new) and type(old) in ATOMS and old == new)


def _are_same_items(old: Sequence[Any], new: Sequence[Any]) -> bool:
    return len(old) == len(new) and all(map(_are_same, old, new))


def _have_same_bytes(old: Any, new: Any) -> bool:
    return old.tobytes() == new.tobytes()


def _items(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def _refill(container: Any, items: list[Any]) -> None:
    container.clear()
    if isinstance(container, dict):
        for name, value in zip(items, items[len(items) // 2 :], strict=False):
            container[name] = value
    else:
        (container.update if isinstance(container, set) else container.extend)(items)


def _set_global(names: dict[str, Any], name: str, value: Any) -> None:
    if value is ABSENT:
        del names[name]
    else:
        names[name] = value


def _set_cell(cell: CellType, value: Any) -> None:
    if value is ABSENT:
        del cell.cell_contents
    else:
        cell.cell_contents = value


def _attribute(owner: Any, name: str) -> Any:
    """As it is stored in the object itself."""
    if type(slot := getattr(type(owner), name, None)) is MemberDescriptorType:
        with contextlib.suppress(AttributeError):
            return slot.__get__(owner)
    return vars(owner).get(name, ABSENT) if type(owner).__dictoffset__ else ABSENT


def _set_attribute(owner: Any, name: str, value: Any) -> None:
    """Past the object's own `__setattr__`, which may refuse."""
    base: Any = next((kind for kind in (type, ModuleType) if isinstance(owner, kind)), object)
    if value is ABSENT:
        base.__delattr__(owner, name)
    else:
        base.__setattr__(owner, name, value)
