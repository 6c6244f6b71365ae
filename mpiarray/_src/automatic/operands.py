"""Finding the arrays among a call's arguments, and putting others in their place."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..array.distarray import NUMBERS, DistArray
from ..array.taping import tapes
from ..devices.selection import is_gpu_array
from ..dispatch.arguments import is_known_scalar
from ..layout.grid import Grid
from .results import conceal

Arguments = tuple[Sequence[Any], Mapping[str, Any]]

_ATOMS = NUMBERS | {str, slice, type(None)}


class Operands:
    """What the arguments of one call hold, also within lists and tuples."""

    __slots__ = ("are_whole", "args", "arrays", "has_ducks", "kwargs", "needs_numpy", "plain")

    def __init__(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.args, self.kwargs = args, kwargs
        self.arrays: list[DistArray] = []
        self.plain: list[NDArray[Any]] = []
        self.needs_numpy = False
        """Whether there are masks, matrices or Python objects, which only NumPy knows."""
        self.has_ducks = False
        """Whether another library's array wants its turn."""
        self.are_whole = True
        """Whether NumPy can have them all without any communication."""
        self._search(args)
        if kwargs:
            self._search(kwargs.values())

    def _search(self, values: Iterable[Any]) -> None:
        for value in values:
            kind = type(value)
            if kind is DistArray:
                self.arrays.append(value)
                if tapes:
                    conceal(value)
                if value._whole is None and not is_known_scalar(value):
                    self.are_whole = False
            elif kind is np.ndarray:
                self.plain.append(value)
            elif kind is list or kind is tuple:
                if not _ATOMS.issuperset(map(type, value)):
                    self._search(value)
            elif kind not in _ATOMS:
                self._note_other(value)

    def _note_other(self, value: Any) -> None:
        if isinstance(value, np.ndarray):
            self.plain.append(value)
            self.needs_numpy |= value.__array_priority__ > 0
        elif is_gpu_array(value):
            self.are_whole = False
        elif hasattr(type(value), "__array_function__"):
            self.has_ducks = True
        else:
            self.needs_numpy |= value is object

    def mesh(self) -> Grid | None:
        """That of the first array that is divided, or else the smallest. None without arrays."""
        if len(self.arrays) < 2:
            return self.arrays[0]._share.tiling.grid if self.arrays else None
        tilings = [array._share.tiling for array in self.arrays]
        return min(tilings, key=lambda t: t.is_replicated and t.grid.size).grid

    def replaced(self, convert: Callable[[DistArray], Any]) -> Arguments:
        if not self.arrays:
            return self.args, self.kwargs
        args = [value if type(value) in _ATOMS else mapped(convert, value) for value in self.args]
        return args, self.kwargs and {name: mapped(convert, v) for name, v in self.kwargs.items()}


def mapped(convert: Callable[[Any], Any], value: Any, kind: type = DistArray) -> Any:
    """`value` with `convert` applied to each array of this `kind` in it."""
    if type(value) is kind:
        return convert(value)
    if type(value) is list or type(value) is tuple:
        if _ATOMS.issuperset(map(type, value)):
            return value
        return type(value)([mapped(convert, item, kind) for item in value])
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make([mapped(convert, item, kind) for item in value])
    return value


def has_automatic(values: Iterable[Any]) -> bool:
    for value in values:
        kind = type(value)
        if kind is DistArray:
            if value._automatic:
                return True
        elif (
            (kind is list or kind is tuple)
            and not _ATOMS.issuperset(map(type, value))
            and has_automatic(value)
        ):
            return True
    return False
