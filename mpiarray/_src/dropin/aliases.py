"""The submodules of NumPy that have no twin here, such as `ma`, under our name too."""

import importlib
import importlib.util
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

TWINS = frozenset({"", ".fft", ".lib", ".lib.stride_tricks", ".linalg", ".random", ".testing"})
"""What follows ``numpy`` in the names of the modules that have one."""


class _Aliases(MetaPathFinder, Loader):
    def __init__(self, package: str) -> None:
        self._package = package

    def _original(self, name: str) -> str:
        return "numpy" + name.removeprefix(self._package)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith(f"{self._package}.") or name.removeprefix(self._package) in TWINS:
            return None
        return importlib.util.find_spec(self._original(name)) and ModuleSpec(name, self)

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(self._original(module.__name__))


def install(package: str) -> None:
    """Ahead of Python's own finder, which would run NumPy's files a second time."""
    sys.meta_path.insert(0, _Aliases(package))
