"""A place in the program that communicates, and the arrays that it names there.

Two arrays may be alike in all but their values. If ranks take them in different orders, only their
names tell.
"""

import bisect
import dis
import functools
import inspect
import itertools
import sys
from collections.abc import Collection, Iterator, Mapping, Set
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ..array.distarray import DistArray
from ..comm.guards.ledger import Scope, Site
from ..diagnostics.source import Line
from ..layout.digests import digest_of_text

_VARIABLES = ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FAST", "LOAD_DEREF")
_DEEPEST = 4
_MOST_CALLERS = 256
_MOST_ITEMS = 64

holders: set[type] = set()
"""Our classes whose instances stand for an array."""


class Branch(NamedTuple):
    """A site, and the longer ones that have been seen to lead to it."""

    site: Site
    callers: "dict[tuple[int, int], Branch] | None"
    """By the `id` of a code and an instruction's offset. None if the caller does not matter."""
    code: CodeType
    """It is kept, so that its `id` stays its own."""


def branch_at(frame: FrameType, inner: Site, passed: Collection[int] | None = None) -> Branch:
    """Slow. `passed` has the `id` of each array that the frame has given to a helper."""
    code, names, variables = frame.f_code, frozenset(_names_read(frame)), _variables(frame)
    arrays = dict(_sharded_arrays(variables, names))
    read = {arrays[name] for name in names & arrays.keys()}
    read = read if passed is None else read.intersection(passed)
    used = frozenset(name for name, array in arrays.items() if array in read)
    line = Line(code.co_filename, frame.f_lineno or 0)
    scopes = (*inner.scopes, Scope(line, code.co_qualname, names, used, frozenset(arrays)))
    spelling = digest_of_text(f"{inner.spelling} {sorted(names)} {sorted(used)}")
    is_helper = len(scopes) < _DEEPEST and bool(_arrays_given(code, variables))
    return Branch(Site(inner.call, scopes, spelling), {} if is_helper else None, code)


def through_callers(branch: Branch, frame: FrameType) -> Site:
    """In a function that is given arrays, it is the caller who names them."""
    while (callers := branch.callers) is not None and (caller := frame.f_back):
        key = id(caller.f_code), caller.f_lasti
        if (found := callers.get(key)) is None:
            if len(callers) >= _MOST_CALLERS:
                callers.clear()
            passed = _arrays_given(frame.f_code, _variables(frame))
            found = callers[key] = branch_at(caller, branch.site, passed)
        branch, frame = found, caller
    return branch.site


def _arrays_given(code: CodeType, variables: Mapping[str, Any]) -> set[int]:
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return {id(variables[name]) for name in parameters if _is_sharded(variables.get(name))}


def _names_read(frame: FrameType) -> Iterator[str]:
    """Such as ``u``, ``self.u`` and ``fields["u"]``, in the frame's current expression."""
    name = ""
    for instruction, following in itertools.pairwise(_expression(frame)):
        if instruction.opname.startswith(_VARIABLES):
            *others, name = _as_tuple(instruction.argval)
            yield from (*others, name)
        elif instruction.opname == "LOAD_ATTR" and name:
            yield (name := f"{name}.{instruction.argval}")
        elif instruction.opname == "LOAD_CONST" and following.opname == "BINARY_SUBSCR" and name:
            yield (name := f"{name}[{instruction.argval!r}]")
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


def _sharded_arrays(variables: Mapping[str, Any], read: Set[str]) -> Iterator[tuple[str, int]]:
    """The name and `id` of each: a variable, or a part of one that is `read`."""
    for name, value in variables.items():
        parts = _parts_of(value) if name in read else {}
        for suffix, part in {"": value, **parts}.items():
            if _is_sharded(part):
                yield f"{name}{suffix}", id(part)


def _parts_of(value: Any) -> dict[str, Any]:
    if type(value) in (dict, list, tuple):
        items = value.items() if type(value) is dict else enumerate(value)
        first = itertools.islice(items, _MOST_ITEMS)
        return {f"[{key!r}]": item for key, item in first if type(key) in (str, int)}
    try:  # past any `__getattr__` of the program's
        return {f".{key}": item for key, item in object.__getattribute__(value, "__dict__").items()}
    except Exception:
        return {}


def _is_sharded(value: Any) -> bool:
    """A list of such arrays, as for a vector field, counts as one."""
    first = value[0] if type(value) in (list, tuple) and value else value
    if type(first) is DistArray:
        return not first._share.tiling.is_replicated
    return type(first) in holders


def _variables(frame: FrameType) -> dict[str, Any]:
    variables, code = frame.f_locals, frame.f_code
    if not code.co_flags & inspect.CO_OPTIMIZED:  # `exec` takes any mapping for its locals
        return frame.f_globals | (variables if type(variables) is dict else {})
    scope = frame.f_globals | dict(variables)
    # Before Python 3.13 the frame keeps this copy, and with it arrays that the program deletes.
    if type(variables) is dict and sys.getrefcount(variables) <= 3:  # else from `locals()`
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            variables.pop(name, None)
    return scope
