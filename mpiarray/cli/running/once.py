"""Changes to files, which every rank asks for and rank 0 makes."""

import builtins
import functools
import io
import os
import pathlib
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, Self

from ...comm.local_errors import on_each_rank
from ...comm.lockstep import in_lockstep
from ...comm.mesh import Mesh, is_alone
from ...comm.predicting import poll
from ...devices import HOST
from ...io.paths import is_path
from .imports import Program

_CHANGES = {
    os: ("makedirs", "mkdir", "remove", "removedirs", "rename", "replace", "rmdir", "unlink"),
    shutil: ("copy", "copy2", "copyfile", "copytree", "move", "rmtree"),
    pathlib.Path: (
        "mkdir", "rename", "replace", "rmdir", "touch", "unlink", "write_bytes", "write_text",
    ),
}  # fmt: skip
_inside: list[bool] = []


def is_together() -> bool:
    """Whether all the other ranks are known to reach this call too."""
    return in_lockstep() and not _inside


def is_nested() -> bool:
    """Whether an outer call has already decided who writes."""
    return bool(_inside) or is_alone()


def is_writer(*paths: Any) -> bool:
    """Whether this rank writes to these paths. It is rank 0, unless each rank names its own.

    If the ranks are together, no rank returns before all have come, and so have done with the file.
    """
    mesh = Mesh()
    if not is_together():
        return mesh.rank == 0
    names = poll(HOST, mesh, lambda: [os.path.abspath(path) for path in paths])
    return mesh.rank == 0 or any(other != names[0] for other in names)


def concluded(work: Callable[[], Any]) -> Any:
    """If the ranks are together, all wait for `work`, and raise if it has failed on any."""

    def outermost() -> Any:
        _inside.append(True)
        try:
            return work()
        finally:
            _inside.pop()

    return on_each_rank(HOST, Mesh(), outermost) if is_together() else outermost()


def share_files(program: Program) -> None:
    """For the calls that the program makes itself. A library may make others on one rank only."""
    for owner, names in _CHANGES.items():
        for name in names:
            setattr(owner, name, _for_program(program, getattr(owner, name), _changed))
    builtins.open = _for_program(program, builtins.open, _opened)
    pathlib.Path.open = _for_program(program, pathlib.Path.open, _opened)  # type: ignore[method-assign]


def _for_program(program: Program, usual: Any, shared: Callable[..., Any]) -> Any:
    @functools.wraps(usual)
    def function(*args: Any, **kwargs: Any) -> Any:
        if args and is_path(args[0]) and program.has(sys._getframe(1).f_globals) and is_together():
            return shared(usual, *args, **kwargs)
        return usual(*args, **kwargs)

    return function if isinstance(usual, FunctionType) else staticmethod(function)


def _changed(usual: Any, /, *args: Any, **kwargs: Any) -> Any:
    paths = args[:1] if usual.__name__.startswith("write") else filter(is_path, args[:2])
    writes = is_writer(*paths)
    result = concluded(lambda: usual(*args, **kwargs) if writes else None)
    first, *_ = poll(HOST, Mesh(), lambda: result)
    return result if writes else first


def _opened(usual: Any, path: Any, /, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    if not {*mode} & {*"wax+"}:
        return usual(path, mode, *args, **kwargs)
    writes = is_writer(path)
    file = concluded(lambda: usual(path, mode, *args, **kwargs) if writes else None)
    return _SharedFile(concluded(lambda: file or _stand_in(path, mode, *args, **kwargs)), path)


def _stand_in(path: Any, mode: str, *args: Any, **kwargs: Any) -> Any:
    """What the other ranks write to. If it can be read too, it is a private copy."""
    if "+" not in mode:
        return io.open(os.devnull, mode.replace("x", "w"), *args, **kwargs)  # noqa: UP020
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copyfile(path, os.path.join(folder, "copy"))
        return io.open(copy, mode.replace("x", "w"), *args, **kwargs)  # noqa: UP020


class _SharedFile:
    """Once it is closed, every rank can read what rank 0 has written."""

    def __init__(self, file: Any, path: Any) -> None:
        self._file, self.name = file, os.fspath(path)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._file)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._file)

    def close(self) -> None:
        if not self._file.closed:
            concluded(self._file.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        (self.close if kind is None else self._file.close)()  # the error may be this rank's alone
