"""Which line of the user's program has led to a call."""

import functools
import linecache
import os
import re
import sys
import traceback
import warnings
from types import FrameType
from typing import NamedTuple

_LIBRARIES = frozenset({"mpiarray", "numpy", "contextlib", "functools", "importlib", "runpy"})
_INSTALLED = (os.path.dirname(os.__file__) + os.sep, "<frozen ")
_PACKAGE_FOLDERS = frozenset({"site-packages", "dist-packages"})
_INTERFACE = tuple(
    f"mpiarray._src.{part}" for part in ("numpy", "methods", "io", "extensions", "comm.mesh")
)
_PRIVATE = re.compile(r"<|(^|\.)_[a-z]|_operator$|_ufunc(__)?$|_function(__)?$|__call__")
"""Inner and private functions, and those that only pass a call on."""


class Line(NamedTuple):
    file: str
    number: int

    @property
    def place(self) -> str:
        return f"{os.path.basename(self.file)}:{self.number}"

    @property
    def source(self) -> str:
        """Empty for code that is in no file."""
        return linecache.getline(self.file, self.number).strip()

    def __str__(self) -> str:
        return f"{self.place}: {self.source}" if self.source else self.place


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _package(frame: FrameType) -> str:
    return module_of(frame).partition(".")[0]


def is_users(frame: FrameType) -> bool:
    return _package(frame) not in _LIBRARIES


def entry_point(frame: FrameType | None) -> str:
    """Our function that the program has called on its way to `frame`; empty for an operator."""
    name = ""
    while frame is not None and not is_users(frame):
        if module_of(frame).startswith(_INTERFACE):
            name = _public_name(frame) or name
        frame = frame.f_back
    return name


def _public_name(frame: FrameType) -> str:
    """A body that several functions share, or a wrapper, has the function's in `name`."""
    code = frame.f_code
    if not _PRIVATE.search(code.co_qualname):
        return re.sub(r"^_\w+\.|\.__new__$", "", code.co_qualname)
    return frame.f_locals["name"] if "name" in (*code.co_varnames[:1], *code.co_freevars) else ""


@functools.lru_cache(maxsize=1024)
def is_installed(file: str) -> bool:
    """Whether a source file belongs to Python or to an installed package."""
    return file.startswith(_INSTALLED) or not _PACKAGE_FOLDERS.isdisjoint(file.split(os.sep))


def users_line(frame: FrameType) -> Line:
    """The innermost line of the program that has led to `frame`, or else of a library that did."""
    found = None
    for caller, number in traceback.walk_stack(frame):
        if is_users(caller):
            line = Line(caller.f_code.co_filename, number)
            if not is_installed(line.file):
                return line
            found = found or line
    return found or Line(caller.f_code.co_filename, number)


def is_called_by(package: str, depth: int = 1) -> bool:
    """Whether the function that asks was called by code of this package, so many calls up."""
    return _package(sys._getframe(1 + depth)) == package


def warn(message: str, category: type[Warning] = RuntimeWarning) -> None:
    """Name the user's line, however deep the warning arises."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and not is_users(frame):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
