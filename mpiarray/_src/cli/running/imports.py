"""`numpy` is `mpiarray.numpy` in the script's own modules, and NumPy in all others."""

import builtins
import functools
import importlib
import itertools
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from types import CodeType, ModuleType
from typing import Any

from ...comm.lockstep import leave_lockstep, lockstep
from ...comm.mesh import Mesh
from ...diagnostics.source import is_installed
from ...import_hooks import after_import
from .script import folder_of
from .solvers import accept_automatic_arrays

_RANK_VARIABLE = re.compile(r"(PMIX?|PALS|FLUX|OMPI|MV2|MPI)_\w*RANK(ID)?|SLURM_(PROC|LOCAL)ID")
_STANDARD_LIBRARY = os.path.join(os.path.dirname(os.path.realpath(os.__file__)), "")


class Program:
    """The modules that count as the user's."""

    def __init__(self, script: str, packages: Sequence[str]) -> None:
        self._script, self._folder = os.path.realpath(script), os.path.join(folder_of(script), "")
        self._packages = tuple(f"{package}." for package in packages)
        self._is_own = functools.cache(self._is_own)  # type: ignore[method-assign]
        self._watched: set[CodeType] = set()

    def has(self, namespace: Mapping[str, Any] | None) -> bool:
        """Whether these are the globals of one of its modules."""
        namespace = namespace or {}
        return self._is_own(namespace.get("__name__"), namespace.get("__file__"))

    def _is_own(self, name: str | None, file: str | None) -> bool:
        if f"{name}.".startswith(self._packages):
            return True
        if file is None or f"{name}.".startswith("mpiarray."):
            return False
        path = os.path.realpath(file)
        is_below = path.startswith(self._folder) and not is_installed(path[len(self._folder) :])
        return path == self._script or (is_below and not path.startswith(_STANDARD_LIBRARY))

    def watch_code(self, code: CodeType) -> None:
        """Leave lockstep if the code can learn its rank from mpi4py or the environment."""
        if code not in self._watched:
            self._watched.add(code)
            if any(w.startswith("mpi4py") or _RANK_VARIABLE.fullmatch(w) for w in _words(code)):
                leave_lockstep()

    def watch_meshes(self) -> None:
        """Leave lockstep when the program asks a mesh for its rank, on which it may branch."""

        def watched(name: str) -> property:
            def get(mesh: Mesh) -> Any:
                if lockstep and self.has(sys._getframe(1).f_globals):
                    leave_lockstep()
                return usual.__get__(mesh) if usual else vars(mesh)[name]

            usual = vars(Mesh).get(name)
            return property(get, lambda mesh, value: vars(mesh).update({name: value}))

        for name in ("comm", "coords", "rank"):
            setattr(Mesh, name, watched(name))

    def redirect_numpy(self) -> None:
        importlib.import_module("mpiarray.numpy")
        after_import("scipy.sparse.linalg", accept_automatic_arrays)
        usual = builtins.__import__

        def redirected(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> ModuleType:
            if not self.has(globals):
                return usual(name, globals, locals, fromlist, level)
            self.watch_code(sys._getframe(1).f_code)
            module = usual(name, globals, locals, fromlist, level)  # which raises for a wrong name
            if level or name.partition(".")[0] != "numpy":
                return module
            module = usual(f"mpiarray.{name}", globals, locals, fromlist)
            return module if fromlist else sys.modules["mpiarray.numpy"]

        builtins.__import__ = redirected


def _words(item: Any) -> Iterator[str]:
    """The names that code uses, and those of its strings that could name a variable."""
    if isinstance(item, CodeType):
        yield from item.co_names
        yield from _words(item.co_consts)
    elif isinstance(item, tuple):
        yield from itertools.chain.from_iterable(map(_words, item))
    elif isinstance(item, str) and item.isupper():
        yield item
