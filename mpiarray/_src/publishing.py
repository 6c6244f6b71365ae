"""Giving public objects their public paths, which pickles, reprs and tracebacks then show.

A pickle names a function or class by its module. With a public one there, private code can move.
"""

import copyreg
import inspect
import pkgutil
import sys
from types import FunctionType, ModuleType
from typing import Any

from .import_hooks import after_import

_PRIVATE = "mpiarray._src."
_SINGLETONS: dict[int, str] = {}
"""The paths of the objects that are neither functions nor classes, such as `r_`, by their ids."""
DEFINED_IN: dict[object, str] = {}
"""The private module of each published function and class."""


def publish(module_name: str, *names: str) -> None:
    """Publish these names of a module, or else its `__all__`, and our modules among them."""
    module = sys.modules[module_name]
    for name in names or module.__all__:
        value = getattr(module, name)
        if isinstance(value, ModuleType):
            if value.__name__ == f"{module_name}.{name}":
                publish(value.__name__)
        elif isinstance(value, type) or inspect.isfunction(value):
            is_alias = vars(module).get(value.__name__) is value
            _rename(value, module_name, value.__name__ if is_alias else name)
        elif type(value).__module__.startswith("mpiarray."):
            _SINGLETONS[id(value)] = f"{module_name}:{name}"
            copyreg.pickle(type(value), _reduce_singleton)


def _rename(value: Any, module: str, qualname: str) -> None:
    if not value.__module__.startswith(_PRIVATE):
        return
    DEFINED_IN[value] = value.__module__
    value.__module__, value.__qualname__ = module, qualname
    if not isinstance(value, type):
        return
    for name, member in vars(value).items():
        function = getattr(member, "__func__", member)  # of a static method or a class method
        if inspect.isfunction(function):
            _rename(function, module, f"{qualname}.{name}")


def _reduce_singleton(value: object) -> Any:
    path = _SINGLETONS.get(id(value))
    return (pkgutil.resolve_name, (path,)) if path else value.__reduce_ex__(2)


def _send_by_name(canning: Any) -> None:
    """ipyparallel would send a function's code, and run it with the globals of its `__module__`."""
    if by_code := canning.can_map.get(FunctionType):
        canning.can_map[FunctionType] = lambda f: f if f in DEFINED_IN else by_code(f)


after_import("ipyparallel.serialize.canning", _send_by_name)
