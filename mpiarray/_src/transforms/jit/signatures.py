"""All that a trace may depend on, as a key; and the values that it takes anew at each call."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ...array.distarray import Access, DistArray
from ...devices.selection import is_gpu_array
from ...dispatch.placing import is_small

MOST_ITEMS = 256
"""A longer list or dict that the function captures counts by its length."""
DEEPEST = 6

_TRACED = frozenset({float, complex, *(np.dtype(code).type for code in "efdgFDG")})
_SCALAR = Access.SCALAR  # looking an Enum's member up is slow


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


def is_sequence(value: Any) -> bool:
    return type(value) in (list, tuple) or (isinstance(value, tuple) and hasattr(value, "_make"))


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


def of_static(values: Iterable[Any], arrays: list[Any], depth: int = 0) -> tuple[Any, ...]:
    """By value, or else by identity. Distributed arrays are appended to `arrays` instead."""
    key: list[Any] = []
    for value in values:
        kind = type(value)
        if kind in _SELF_EVIDENT:
            key.append(value)
        elif kind is float:
            key.append((value.hex(),))  # which tells 0.0 from -0.0, and finds a NaN again
        elif kind is DistArray and not is_compared(value):
            key.append(of_arguments([value], arrays, []))
        elif (kind is dict or is_sequence(value)) and depth < DEEPEST and len(value) <= MOST_ITEMS:
            items = (*value, *value.values()) if kind is dict else value
            key.append((kind, of_static(items, arrays, depth + 1)))
        else:
            key.append((kind, _identity(value)))
    return tuple(key)


_SELF_EVIDENT = frozenset({int, str, type(None), type(np), type(of_static), type(len), np.ufunc})


def is_compared(value: Any) -> bool:
    """Whether it is an array that counts by its values, since the function may read those."""
    if type(value) is DistArray:
        has_value = value._access is _SCALAR and value._share.device.has_values
        return has_value or value._whole is not None
    is_plain = type(value) is np.ndarray and not value.dtype.hasobject
    return is_plain and is_small(value.shape, value.nbytes)


def _identity(value: Any) -> Any:
    if is_compared(value) or isinstance(value, complex | np.generic):
        array = np.asarray(value)
        return array.shape, array.dtype, array.tobytes()
    if type(value) is slice:
        return repr(value)
    try:
        return hash(value), value
    except TypeError:
        return _Same(value), len(value) if type(value) in (list, dict) else None


def rebuilt(value: Any, convert: Callable[[Any], Any]) -> Any:
    """With `convert` applied to all in it that is no tuple, list or dict, in their order."""
    if type(value) is dict:
        return {name: rebuilt(item, convert) for name, item in value.items()}
    if not is_sequence(value):
        return convert(value)
    items = [rebuilt(item, convert) for item in value]
    return getattr(value, "_make", type(value))(items)
