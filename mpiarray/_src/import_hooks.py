"""Changing other libraries' modules, without importing any that the program does not."""

import importlib.util
import sys
from collections.abc import Callable
from functools import partial
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from typing import Any


def after_import(name: str, change: Callable[[Any], None]) -> None:
    """Call `change` on the module as soon as it has been imported, which may be now."""
    if name in sys.modules:
        change(sys.modules[name])
    else:
        sys.meta_path.insert(0, _AfterImport(name, change))


class _AfterImport(MetaPathFinder):
    def __init__(self, name: str, change: Callable[[Any], None]) -> None:
        self._name, self._change, self._is_searching = name, change, False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is not None:
            spec.loader.exec_module = partial(self._run_and_change, spec.loader.exec_module)
        return spec

    def _run_and_change(self, run: Callable[[Any], None], module: Any) -> None:
        run(module)
        if module.__name__ == self._name:  # the loader of a zip file serves other modules too
            self._change(module)
