"""Changes to files, which every rank asks for and rank 0 makes."""

import builtins
import functools
import io
import os
import pathlib
import shutil
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from ...comm.local_errors import on_each_rank
from ...comm.lockstep import in_lockstep
from ...comm.mesh import Mesh, is_alone
from ...comm.predicting import poll
from ...devices import HOST
from ...io.paths import is_path
from .imports import Program
from .streams import ScriptFile, stand_in

_CHANGES = {
    os: ("makedirs", "mkdir", "remove", "removedirs", "rename", "replace", "rmdir", "unlink"),
    shutil: ("copy", "copy2", "copyfile", "copytree", "move", "rmtree"),
    pathlib.Path: (
        "mkdir", "rename", "replace", "rmdir", "touch", "unlink", "write_bytes", "write_text",
    ),
}  # fmt: skip
_PATH_KEYWORDS = frozenset({"file", "name", "path", "src"})
_inside: list[bool] = []


def is_collective() -> bool:
    """Whether all the other ranks are known to reach this call too."""
    return in_lockstep() and not _inside


def is_nested() -> bool:
    """Whether an outer call has already decided who writes."""
    return bool(_inside) or is_alone()


def is_writer(*paths: Any) -> bool:
    """Whether this rank writes to these paths. It is rank 0, unless each rank names its own.

    In a collective call it waits for all ranks, so none is still using the old file.
    """
    mesh = Mesh()
    if not is_collective():
        return mesh.rank == 0
    names = poll(HOST, mesh, lambda: [os.path.abspath(path) for path in paths])
    return mesh.rank == 0 or any(other != names[0] for other in names)


def collectively(work: Callable[[], Any]) -> Any:
    """Run `work`. In a collective call, all ranks wait for it, and raise if it fails on any."""

    def outermost() -> Any:
        _inside.append(True)
        try:
            return work()
        finally:
            _inside.pop()

    return on_each_rank(HOST, Mesh(), outermost) if is_collective() else outermost()


def share_files(program: Program) -> None:
    """For the calls that the program makes itself. A library may make others on one rank only."""
    for owner, names in _CHANGES.items():
        for name in names:
            setattr(owner, name, _for_program(program, getattr(owner, name), _changed))
    opener: Any
    for opener in (builtins, io, pathlib.Path):
        opener.open = _for_program(program, opener.open, functools.partial(_opened, program))
    np.memmap.__new__ = _mapping_once(np.memmap.__new__)  # type: ignore[method-assign]


def _for_program(program: Program, usual: Any, shared: Callable[..., Any]) -> Any:
    @functools.wraps(usual)
    def function(*args: Any, **kwargs: Any) -> Any:
        args = args or tuple(kwargs.pop(name) for name in _PATH_KEYWORDS & kwargs.keys())
        if (
            args
            and is_path(args[0])
            and program.has(sys._getframe(1).f_globals)
            and is_collective()
        ):
            return shared(usual, *args, **kwargs)
        return usual(*args, **kwargs)

    return function if isinstance(usual, FunctionType) else staticmethod(function)


def _changed(usual: Any, /, *args: Any, **kwargs: Any) -> Any:
    paths = args[:1] if usual.__name__.startswith("write") else filter(is_path, args[:2])
    writes = is_writer(*paths)
    result = collectively(lambda: usual(*args, **kwargs) if writes else None)
    first, *_ = poll(HOST, Mesh(), lambda: result)
    return result if writes else first


def _opened(
    program: Program, usual: Any, path: Any, /, mode: str = "r", *args: Any, **kwargs: Any
) -> Any:
    if not {*mode} & {*"wax+"}:
        return usual(path, mode, *args, **kwargs)
    writes = is_writer(path)
    file = collectively(lambda: usual(path, mode, *args, **kwargs) if writes else None)
    file = collectively(lambda: file or stand_in(path, mode, *args, **kwargs))
    return ScriptFile(file, path, _once_all_have_read, program.has)


def _once_all_have_read(flush: Callable[[], Any]) -> None:
    """A rank that lags behind may still be reading what the file has held so far."""
    collectively(lambda: None)
    collectively(flush)


def _mapping_once(usual: Any) -> Any:
    """The other ranks map a private copy, or ``m += 1`` would add once for each of them."""

    @functools.wraps(usual)
    def new(
        cls: type, filename: Any, dtype: Any = np.uint8, mode: str = "r+", *args: Any, **kwargs: Any
    ) -> Any:
        def mapped(file: Any) -> Any:
            return usual(cls, file, dtype, mode, *args, **kwargs)

        def private() -> Any:
            with stand_in(filename, "w+b" if mode in ("w+", "write") else "r+b") as file:
                return mapped(file)

        if not (is_path(filename) and is_collective()):
            return mapped(filename)
        is_real = is_writer(filename) or mode not in ("r+", "readwrite", "w+", "write")
        return collectively(lambda: mapped(filename) if is_real else private())

    return staticmethod(new)
