"""The names that some functions' bytecode uses, and how."""

import dis
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any

_LOADS = "LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD"
_CONSTANTS = "LOAD_CONST", "LOAD_SMALL_INT"
_BY_TEXT = frozenset({"__dict__", "asdict", "astuple", "getattr", "vars"})
_LONGEST_INCREMENT = 8
"""In instructions, as for ``counts["calls"] += 1``."""


class Names:
    def __init__(self) -> None:
        self.all: dict[str, None] = {}
        """Any of them may be an attribute's."""
        self._read: set[str] = set()
        self._incremented: set[str] = set()

    @property
    def are_open(self) -> bool:
        """Whether the code may reach attributes that it does not spell out."""
        return not _BY_TEXT.isdisjoint(self.all)

    def add(self, code: CodeType) -> list[str]:
        """Returns the globals among its names."""
        found = []
        for part in _codes_in(code):
            self.all |= dict.fromkeys(part.co_names)
            instructions = list(dis.get_instructions(part))
            for at, one in enumerate(instructions):
                if one.opname.endswith(("_GLOBAL", "LOAD_NAME")):
                    found.append(one.argval)
                if one.opname in _LOADS:
                    self._note_load(one.argval, instructions[at + 1 : at + _LONGEST_INCREMENT])
        return found

    def _note_load(self, name: str, following: Sequence[dis.Instruction]) -> None:
        if following[0].opname in _LOADS[-2:] and following[0].argval == "append":
            return
        (self._incremented if _is_increment(following) else self._read).add(name)

    def is_tally(self, name: str, value: Any) -> bool:
        """Whether the code only counts in it, appends to it or sets it, and never depends on it."""
        if name in self._incremented and not _is_count(value):
            return False
        return bool(name) and name not in self._read and not self.are_open


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _is_increment(instructions: Sequence[dis.Instruction]) -> bool:
    """Whether they only add a constant in place, perhaps to an item with a constant key."""
    for one in instructions if instructions[0].opname in _CONSTANTS else ():
        if one.argrepr == "+=":
            return True
        is_subscript = one.opname == "BINARY_SUBSCR" or one.argrepr == "[]"
        if not (is_subscript or one.opname in ("COPY", *_CONSTANTS)):
            return False
    return False


def _is_count(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if type(value) is list else [value]
    return all(type(item) is int for item in items)
