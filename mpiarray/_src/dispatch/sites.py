"""A place in the program that communicates, and the arrays that it names there.

Two arrays may be alike in all but their values. If ranks take them in different orders, only their
names tell.
"""

import bisect
import dis
import functools
import inspect
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from ..array.distarray import DistArray
from ..comm.guards.ledger import Site
from ..diagnostics.source import Line
from ..layout.digests import digest_of_text

_VARIABLES = ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FAST", "LOAD_DEREF")


def site_of(call: str, frame: FrameType) -> Site:
    """Slow: it is worked out at a site's first call."""
    names = frozenset(_names_read(frame))
    arrays = dict(_sharded_arrays(frame, {name.partition(".")[0] for name in names}))
    read = {arrays[name] for name in names & arrays.keys()}
    used = frozenset(name for name, array in arrays.items() if array in read)
    line, function = Line(frame.f_code.co_filename, frame.f_lineno or 0), frame.f_code.co_qualname
    spelling = digest_of_text(" ".join(sorted(names)))
    return Site(call, line, function, names, used, frozenset(arrays), spelling)


def _names_read(frame: FrameType) -> Iterator[str]:
    """Such as ``u`` and ``self.u``, in the expression that the frame is evaluating."""
    name = ""
    for instruction in _expression(frame):
        if instruction.opname.startswith(_VARIABLES):
            *others, name = _as_tuple(instruction.argval)
            yield from (*others, name)
        elif instruction.opname == "LOAD_ATTR" and name:
            yield (name := f"{name}.{instruction.argval}")
        else:
            name = ""


def _expression(frame: FrameType) -> list[dis.Instruction]:
    """The current instruction, and those before it that lie within its source text."""
    instructions = _instructions(frame.f_code)
    first = last = bisect.bisect(instructions, frame.f_lasti, key=lambda i: i.offset) - 1
    start, stop = _span(instructions[last])
    while first and start <= (span := _span(instructions[first - 1]))[0] and span[1] <= stop:
        first -= 1
    return instructions[first : last + 1]


@functools.lru_cache(maxsize=8)
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return list(dis.get_instructions(code))


def _span(instruction: dis.Instruction) -> tuple[tuple[int, int], tuple[int, int]]:
    line, last_line, column, last_column = (n or 0 for n in instruction.positions or [0] * 4)
    return (line, column), (last_line, last_column)


def _as_tuple(names: str | tuple[str, ...]) -> tuple[str, ...]:
    """One instruction may load two variables."""
    return (names,) if isinstance(names, str) else names


def _sharded_arrays(frame: FrameType, owners: set[str]) -> Iterator[tuple[str, int]]:
    """The name and `id` of each: in the frame's scope, or an attribute of one of `owners`."""
    for name, value in _scope(frame).items():
        found = {name: value}
        if name in owners and not inspect.ismodule(value):
            attributes = inspect.getattr_static(value, "__dict__", None) and vars(value)
            found |= {f"{name}.{key}": held for key, held in list((attributes or {}).items())}
        for path, held in found.items():
            if type(held) is DistArray and not held._share.tiling.is_replicated:
                yield path, id(held)


def _scope(frame: FrameType) -> dict[str, Any]:
    variables = frame.f_locals
    scope = {**frame.f_globals, **variables}
    # Before Python 3.13, a function's frame keeps this copy, which would keep deleted arrays alive.
    is_copy = type(variables) is dict and frame.f_code.co_flags & inspect.CO_OPTIMIZED
    if is_copy and sys.getrefcount(variables) <= 3:  # else the program holds it, from `locals()`
        variables.clear()
    return scope
