"""All that a trace may depend on, as a key; and the values that it takes anew at each call."""

from collections.abc import Iterable
from types import FunctionType
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...devices.selection import is_gpu_array
from ..captures.captures import CONTAINERS, DEEPEST, Captures, Named, items_of
from ..captures.snapshots import is_compared
from ..trees import is_sequence

_TRACED = frozenset({float, complex, *(np.dtype(code).type for code in "efdgFDG")})
_SELF_EVIDENT = frozenset({int, str, type(None), FunctionType, type(len), np.ufunc})


class Static:
    """Around an argument that is not traced, whatever it is."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Same(Static):
    """Equal for the same object, which it keeps alive so that no other gets its `id`."""

    def __eq__(self, other: object) -> bool:
        return type(other) is _Same and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def is_input(value: Any) -> bool:
    """Whether an argument is traced."""
    kind = type(value)
    if kind is np.ndarray or (kind is not DistArray and is_gpu_array(value)):
        return value.dtype.kind in "biufc"
    return kind is DistArray or kind in _TRACED


def of_arguments(values: Iterable[Any], inputs: list[Any], static: list[Any]) -> tuple[Any, ...]:
    """Appends what is traced to `inputs`, and what else is no container to `static`."""
    key: list[Any] = []
    for value in values:
        kind = type(value)
        if kind is DistArray:
            share = value._share
            inputs.append(value)
            key += share.tiling, share.dtype, share.device
            key += value._strides, value._access, value._automatic
        elif kind in _TRACED:
            inputs.append(value)
            key.append(kind)
        elif kind is dict:
            key.append((kind, *value, of_arguments(value.values(), inputs, static)))
        elif is_sequence(value):
            key.append((kind, of_arguments(value, inputs, static)))
        elif kind is not Static and is_input(value):
            inputs.append(value)
            key.append((kind, value.shape, value.dtype, getattr(value.flags, "writeable", True)))
        else:
            static.append(value.value if kind is Static else value)
            key.append(None)
    return tuple(key)


def of_static(values: Iterable[Any]) -> tuple[Any, ...]:
    """As much of static arguments as needs no look inside them."""
    return tuple([(type(x), x if type(x) in _SELF_EVIDENT else None) for x in values])


class Reading:
    """What a function's captures and static arguments are at one call."""

    def __init__(self, captures: Captures, arrays: list[Any]) -> None:
        self._captures, self._arrays = captures, arrays
        """Distributed arrays are appended to this, and count by their form alone."""
        self.objects: list[Any] = []
        self._numbers: dict[int, int] = {}

    def of_named(self, pairs: Iterable[Named], depth: int = 0) -> tuple[Any, ...]:
        is_tally = self._captures.names.is_tally
        return self.of([value for name, value in pairs if not is_tally(name, value)], depth)

    def of(self, values: Iterable[Any], depth: int = 0) -> tuple[Any, ...]:
        key: list[Any] = []
        for value in values:
            kind = type(value)
            if kind in _SELF_EVIDENT:
                key.append(value)
            elif kind is float:
                key.append((value.hex(),))  # which tells 0.0 from -0.0, and finds a NaN again
            elif kind is DistArray and not is_compared(value):
                key.append(of_arguments([value], self._arrays, []))
            elif id(value) in self._numbers:
                key.append((None, self._numbers[id(value)]))
            else:
                self._numbers[id(value)] = len(self.objects)
                self.objects.append(value)
                key.append((kind, self._of_object(value, depth + 1)))
        return tuple(key)

    def _of_object(self, value: Any, depth: int) -> Any:
        if depth > DEEPEST or isinstance(value, complex | np.generic) or is_compared(value):
            return _identity(value)
        count, items = len(self._arrays), items_of(value)
        if not self._captures.is_own(value):
            is_open = items or isinstance(value, CONTAINERS)
            return self.of(items, depth) if is_open else _identity(value)
        attributes = self._captures.attributes_of(value)
        key = self.of(items, depth), self.of_named(attributes, depth)
        # One that holds fields may swap places with its like. Another may be a mere token.
        return key, len(self._arrays) > count or _identity(value)


def _identity(value: Any) -> Any:
    if isinstance(value, complex | np.generic) or is_compared(value):
        array = np.asarray(value)
        return array.shape, array.dtype, array.tobytes()
    if type(value) is slice:
        return repr(value)
    try:
        return hash(value), value
    except TypeError:
        return _Same(value)
