"""Which line of the user's program has led to a call."""

import linecache
import os
from types import FrameType
from typing import NamedTuple

_LIBRARIES = frozenset({"mpiarray", "numpy", "contextlib", "functools", "runpy"})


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


def _package(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "").partition(".")[0]


def is_users(frame: FrameType) -> bool:
    return _package(frame) not in _LIBRARIES


def entry_point(frame: FrameType | None) -> str:
    """Our function that the program has called on its way to `frame`; empty if there is none."""
    name = ""
    while frame is not None and not is_users(frame):
        if _package(frame) == "mpiarray":
            name = frame.f_code.co_qualname.removesuffix(".__new__")
        frame = frame.f_back
    return name


def users_line(frame: FrameType) -> Line:
    """The innermost line of the program that has led to `frame`."""
    while frame.f_back is not None and not is_users(frame):
        frame = frame.f_back
    return Line(frame.f_code.co_filename, frame.f_lineno)
