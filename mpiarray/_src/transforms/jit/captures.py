"""What a function reaches other than through its arguments: globals, closure cells and objects."""

import argparse
import dis
import functools
import inspect
import sys
from collections.abc import Iterable, Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from ...array.distarray import DistArray
from ...diagnostics.source import is_installed
from .signatures import DEEPEST, MOST_ITEMS, is_compared, is_sequence

ABSENT = "<not set>"


class Captures:
    """The places that a function and its helpers name, as they are when it is first traced.

    Of other objects' attributes, only those that hold distributed arrays are among them.
    """

    def __init__(self, roots: Iterable[Any]) -> None:
        self.cells: list[CellType] = []
        self.entries: list[tuple[dict[str, Any], str]] = []
        self.containers: list[Any] = []
        """The lists, dicts, objects' attributes and small arrays that the function could change."""
        self._names: dict[str, None] = {}
        self._seen: dict[int, Any] = {}
        self._objects: list[Any] = []
        self._followed: set[tuple[int, str]] = set()
        for root in roots:
            self._visit(root, 0, is_root=True)
        while self._follow_attributes():
            pass
        self.is_empty = not (self.entries or self.cells)
        del self._seen, self._objects, self._followed

    def values(self) -> list[Any]:
        values = [names.get(name, ABSENT) for names, name in self.entries]
        return [*values, *map(_contents, self.cells)] if self.cells else values

    def places(self) -> list[Any]:
        return [*((id(names), name) for names, name in self.entries), *map(id, self.cells)]

    def _visit(self, value: Any, depth: int, is_root: bool = False) -> None:
        if id(value) in self._seen or depth > DEEPEST:
            return
        self._seen[id(value)] = value
        if type(value) in (list, dict) or is_compared(value):
            self.containers.append(value)
        if type(value) is FunctionType:
            self._visit_function(value, is_root)
        elif isinstance(value, ModuleType):
            if _is_the_programs(value):
                self._objects.append((value, depth))
        else:
            for part in parts_of(value):
                self._visit(part, depth + 1, is_root)
            if _has_attributes(value):
                self._objects.append((value, depth))
                self.containers += [] if isinstance(value, type) else [vars(value)]

    def _visit_function(self, function: FunctionType, is_root: bool) -> None:
        if function.__globals__.get("__name__", "").startswith("mpiarray."):
            self._visit(getattr(function, "__wrapped__", None), 0, is_root)
            return
        found = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        found += map(_contents, function.__closure__ or ())
        if is_root or not is_installed(function.__code__.co_filename):
            names = dict.fromkeys(_names_in(function.__code__))
            self._names |= names
            self.cells += function.__closure__ or ()
            for name in _globals_in(function.__code__):
                found.append(self._watched(function.__globals__, name))
        for value in found:
            self._visit(value, 0)

    def _watched(self, names: dict[str, Any], name: str) -> Any:
        if not any(known is names and own == name for known, own in self.entries):
            self.entries.append((names, name))
        return names.get(name)

    def _follow_attributes(self) -> bool:
        """Those whose names some function has. Whether there were new ones."""
        pairs = [(owner, depth, name) for owner, depth in self._objects for name in self._names]
        new = [pair for pair in pairs if (id(pair[0]), pair[2]) not in self._followed]
        for owner, depth, name in new:
            self._followed.add((id(owner), name))
            value = inspect.getattr_static(owner, name, None)
            if name in vars(owner) and not isinstance(owner, type) and _holds_arrays(value):
                self._watched(vars(owner), name)
            self._visit(value, depth + 1)
        return bool(new)


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _names_in(code: CodeType) -> Iterator[str]:
    return (name for part in _codes_in(code) for name in part.co_names)


def _globals_in(code: CodeType) -> Iterator[str]:
    instructions = (one for part in _codes_in(code) for one in dis.get_instructions(part))
    return (one.argval for one in instructions if one.opname.endswith(("_GLOBAL", "LOAD_NAME")))


def parts_of(value: Any) -> Iterable[Any]:
    if type(value) is dict or is_sequence(value):
        return list(value.values() if type(value) is dict else value)[:MOST_ITEMS]
    if type(value) is MethodType:
        return value.__func__, value.__self__
    if type(value) is functools.partial:
        return value.func, value.args, value.keywords
    if type(value) in (staticmethod, classmethod, property):
        return [value.fget if type(value) is property else value.__func__]
    return [type(value).__call__] if _has_attributes(value) and callable(value) else []


def _is_the_programs(module: Any) -> bool:
    file = getattr(module, "__file__", None)
    is_ours = module.__name__.partition(".")[0] == "mpiarray"
    return module.__name__ == "__main__" or not (is_ours or file is None or is_installed(file))


def _has_attributes(value: Any) -> bool:
    kind = value if issubclass(type(value), type) else type(value)
    module = sys.modules.get(kind.__module__)
    is_own = kind is SimpleNamespace or module is None or _is_the_programs(module)
    return (is_own or kind is argparse.Namespace) and hasattr(value, "__dict__")


def _holds_arrays(value: Any) -> bool:
    is_container = type(value) is dict or is_sequence(value)
    return type(value) is DistArray or (
        is_container and any(type(x) is DistArray for x in parts_of(value))
    )
