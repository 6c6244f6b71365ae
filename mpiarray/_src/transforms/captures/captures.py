"""Finding the globals, closure cells and attributes that a function and its helpers name."""

import argparse
import functools
import inspect
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from types import (
    CellType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from ...diagnostics.source import is_installed
from ...numpy.elementwise.applying import vectorize
from .names import Names

ABSENT = "<not set>"
DEEPEST = 12
CONTAINERS = dict, list, tuple, deque, set, frozenset
ATOMS = frozenset({bool, int, float, str, type(None)})

Named = tuple[str, Any]

_WRAPPED = "__wrapped__", "__func__", "fget", "fset", "func", "pyfunc"
_UNCALLED = frozenset({"__del__", "__init__", "__new__", "__post_init__", "__repr__", "__str__"})


class Captures:
    """The *program's* functions and objects are looked into; those of installed libraries are not.

    The package of `function` counts as the program's, even if it is installed.
    """

    def __init__(self, function: Any) -> None:
        self.names = Names()
        self.globals: dict[tuple[int, str], dict[str, Any]] = {}
        self.cells: dict[tuple[int, str], CellType] = {}
        self.fixed: list[Any] = [] if type(function) is FunctionType else [function]
        """What is given with the function for good: an object that it is bound to, and defaults."""
        self._function, self._read = function, set[FunctionType]()
        self._package = str(getattr(inspect.unwrap(function), "__module__", "")).partition(".")[0]
        self._own: dict[Any, bool] = {}
        self._shared: dict[type, list[str]] = {}

    def update(self, arguments: Sequence[Any]) -> bool:
        """Read the code that can be reached now. Whether there was any that is new."""
        count = len(self._read)
        while new := [f for _, f in self.reachable(arguments) if self._is_new(f)]:
            for function in new:
                self._add(function)
        return len(self._read) > count

    def _is_new(self, value: Any) -> bool:
        return type(value) is FunctionType and value not in self._read and self._is_own_code(value)

    def _add(self, function: FunctionType) -> None:
        self._read.add(function)
        self._shared.clear()
        for name in self.names.add(code := function.__code__):
            self.globals[id(function.__globals__), name] = function.__globals__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self.cells[id(cell), name] = cell
        defaults = *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()
        self.fixed += [value for value in defaults if type(value) not in ATOMS]

    def variables(self) -> list[Named]:
        found = [(name, names.get(name, ABSENT)) for (_, name), names in self.globals.items()]
        return found + [(name, contents_of(cell)) for (_, name), cell in self.cells.items()]

    def reachable(self, arguments: Sequence[Any]) -> Iterator[Named]:
        """Each object once, with the name of the variable or attribute that it is, or is in."""
        roots = [("", root) for root in (self._function, *self.fixed, *arguments)]
        level, seen = roots + self.variables(), {}
        for _ in range(DEEPEST):
            found, level = level, []
            for name, value in found:
                if type(value) not in ATOMS and id(value) not in seen:
                    seen[id(value)] = value
                    yield name, value
                    level += [(name, part) for part in (*items_of(value), *self._code_of(value))]
                    level += self.attributes_of(value)

    def _code_of(self, value: Any) -> list[Any]:
        """What may run when it is called, or used otherwise."""
        if type(value) is FunctionType and not self._is_own_code(value):  # as a decorator's
            is_ours = value.__globals__.get("__name__", "").startswith("mpiarray.")
            return [
                *vars(value).values(),
                *map(contents_of, (not is_ours and value.__closure__) or ()),
            ]
        if not self.is_own(value):
            is_wrapper = isinstance(value, (*_WRAPPERS, np.vectorize, vectorize))
            return [getattr(value, name, None) for name in _WRAPPED] if is_wrapper else []
        members = (item for kind in _classes_of(value) for item in vars(kind).items())
        return [member for name, member in members if _is_code(member) and self._may_call(name)]

    def _may_call(self, name: str) -> bool:
        return name in self.names.all or (name.startswith("__") and name not in _UNCALLED)

    def _is_own_code(self, function: FunctionType) -> bool:
        """Not what a library has written for a class of the program, as for a dataclass."""
        is_generated = "__create_fn__" in function.__code__.co_qualname
        module, file = function.__globals__.get("__name__", ""), function.__code__.co_filename
        return not is_generated and self._is_own_module(module, file)

    def _is_own_module(self, name: str, file: str | None) -> bool:
        if (package := name.partition(".")[0]) in ("mpiarray", "numpy"):
            return False
        return package in ("__main__", self._package) or not (file is None or is_installed(file))

    def is_own(self, value: Any) -> bool:
        """Whether it is a module, a class or an object of the program."""
        kind = value if issubclass(type(value), type | ModuleType) else type(value)
        if kind not in self._own:
            module = kind if isinstance(kind, ModuleType) else sys.modules.get(kind.__module__)
            is_plain = module is None or kind in (SimpleNamespace, argparse.Namespace)
            file = getattr(module, "__file__", None)
            self._own[kind] = is_plain or self._is_own_module(getattr(module, "__name__", ""), file)
        return self._own[kind]

    def attributes_of(self, value: Any) -> list[Named]:
        """Those that some code names, and that are stored rather than computed."""
        if not self.is_own(value):
            return []
        own = vars(value) if type(value).__dictoffset__ else {}
        is_open = self.names.are_open and not isinstance(value, ModuleType | type)
        found = [(name, own[name]) for name in (own if is_open else self.names.all) if name in own]
        shared = (name for name in self._shared_by(value) if name not in own)
        return found + [(name, getattr(value, name, ABSENT)) for name in shared]

    def _shared_by(self, value: Any) -> list[str]:
        """The slots and the data of its classes."""
        classes = _classes_of(value)
        if classes[0] not in self._shared:
            members = (item for kind in classes[:-1] for item in vars(kind).items())
            self._shared[classes[0]] = [
                name
                for name, member in members
                if type(member) is MemberDescriptorType or not hasattr(type(member), "__get__")
                if name in self.names.all or (self.names.are_open and not name.startswith("__"))
            ]
        return self._shared[classes[0]]


_WRAPPERS = (
    staticmethod,
    classmethod,
    property,
    functools.cached_property,
    type(functools.cache(id)),
)


def _classes_of(value: Any) -> Sequence[type]:
    return (value if issubclass(type(value), type) else type(value)).__mro__


def _is_code(member: Any) -> bool:
    return isinstance(member, (FunctionType, *_WRAPPERS))


def contents_of(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


def items_of(value: Any) -> Sequence[Any]:
    """Of a container, or of what binds a function to arguments."""
    if type(value) is MethodType:
        return value.__func__, value.__self__
    if type(value) is functools.partial:
        return value.func, value.args, value.keywords
    if not issubclass(type(value), CONTAINERS):
        return ()
    return (*value, *value.values()) if isinstance(value, dict) else tuple(value)
