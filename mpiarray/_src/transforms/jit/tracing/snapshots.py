"""Python's side of what a function captures: to tell what a trace has changed, and to undo that."""

import copy
from typing import Any

import numpy as np

from ....array.distarray import DistArray
from ..captures import ABSENT, Captures
from ..signatures import MOST_ITEMS, is_compared, is_sequence
from .selections import Selection


class Snapshot:
    def __init__(self, captures: Captures) -> None:
        self._captures, self._values = captures, captures.values()
        self._contents = [
            (x, np.array(x) if is_compared(x) else copy.copy(x)) for x in captures.containers
        ]
        self._arrays = self._reachable()

    def _reachable(self) -> list[Any]:
        return _arrays_in([self._captures.values(), self._captures.containers], 4)

    def has_other_arrays(self) -> bool:
        """Whether a name now has another distributed array, or a small array other values."""
        if any(is_compared(x) and _differ(x, old) for x, old in self._contents):
            return True
        return list(map(id, self._reachable())) != list(map(id, self._arrays))

    def restore(self) -> None:
        for container, old in self._contents:
            if type(container) is dict:
                container.clear()
                container.update(old)
            elif type(container) is list:
                container[:] = old
            elif _differ(container, old):
                np.asarray(container)[...] = old
        values = iter(self._values)
        for (names, name), value in zip(self._captures.entries, values, strict=False):
            if value is ABSENT:
                names.pop(name, None)
            else:
                names[name] = value
        for cell, value in zip(self._captures.cells, values, strict=True):
            if value is not ABSENT:
                cell.cell_contents = value


def _differ(array: Any, old: Any) -> bool:
    return np.asarray(array).tobytes() != old.tobytes()


def _arrays_in(value: Any, depth: int) -> list[Any]:
    """Of a long list, the end counts, since that is where a function would add one."""
    if type(value) is dict or is_sequence(value):
        items = list(value.values()) if type(value) is dict else value
        nested = (_arrays_in(item, depth - 1) for item in items[-MOST_ITEMS:]) if depth else ()
        return [array for arrays in nested for array in arrays]
    return [value] if type(value) in (DistArray, Selection) and not is_compared(value) else []
