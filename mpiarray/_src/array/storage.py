"""The memory that an array shares with its views, and with the copies that stand for views.

NumPy's `reshape`, `ravel` and `diagonal` give views where elements would have to change rank. Such
a copy is a *mirror*. A base and its mirrors, at any depth, know each other, and a write to one
leaves the others *stale*. `dispatch/mirrors.py` deals with the use of a stale array.
"""

import itertools
from typing import Any, NamedTuple
from weakref import WeakSet, ref

from ..diagnostics.source import Line
from ..layout.extent import Extent, overlap
from ..layout.strides import Strides
from .share import Share

COPY_OR_ASSIGN = "Assign the new values to it, or say with .copy() that a copy is meant."
_MOST_MISSED = 4
"""More writes are merged into one of the writer's whole storage, which frees earlier writers."""


class Storage:
    """Made for an array's first view. Nothing refers back to it, so it goes with the last one."""

    __slots__ = (
        "__weakref__", "has_escaped", "is_read_late", "mirror", "number", "owner", "share",
        "stands_for", "strides", "writes",
    )  # fmt: skip

    def __init__(self, owner: Any, share: Share, strides: Strides | None) -> None:
        self.owner = ref(owner)
        self.share, self.strides = share, strides
        """Of the whole memory, as the owner saw it."""
        self.mirror: Mirror | None = None
        self.writes = 0
        self.has_escaped = False
        """Whether this rank's memory may change without our knowing. Ranks may differ in that."""
        self.is_read_late = False
        """Whether a deferred block may read it."""
        self.number: float | complex | None = None
        """While `jit` traces: a Python number of the type that this scalar stands for."""
        self.stands_for: type | None = None
        """While `jit` traces: the type of what the function would have had instead."""

    @property
    def leader(self) -> "Storage":
        """The base that it follows, while that lives; else itself."""
        return (self.mirror and self.mirror.leader()) or self


class Source(NamedTuple):
    """The array that has been written, without its storage."""

    share: Share
    strides: Strides | None
    offset: int
    mirror: "Mirror"


class Write(NamedTuple):
    """A write that a stale storage has missed."""

    extent: Extent
    line: Line
    source: Source | None
    """The writer's memory in that extent, if the stale storage is to follow it."""

    def warning(self, use: Line, remedy: str) -> str:
        return (
            f"{use.place} uses an array that lacks the write at {self.line}\nIn NumPy one is a "
            f"view of the other, but here elements had to move, so it is a copy. {remedy}"
        )


class Mirror:
    """A storage's place among a base and its mirrors. The base has one too."""

    def __init__(self, storage: Storage, extent: Extent, parent: "Mirror | None", follows: bool):
        self.extent = extent
        """Where the storage's elements are in the base's memory."""
        self.is_base, self.follows = parent is None, follows
        """The mirror of an automatic array follows its parent. An explicit one stays a copy."""
        self.leader: ref[Storage] = parent.leader if parent and follows else ref(storage)
        """Storages with the same leader follow each other's writes."""
        self.members: WeakSet[Storage] = parent.members if parent else WeakSet()
        self.members.add(storage)
        self.missed: list[Write] = []
        """Oldest first."""

    def missed_in(self, extent: Extent) -> list[Write]:
        return [write for write in self.missed if overlap(write.extent, extent)]

    def announce(self, write: Write, whole: Write, current: "list[Mirror]") -> None:
        """Make the others stale where they overlap a `write`. `whole` may stand for it."""
        for other in self.members:
            theirs = other.mirror
            if theirs and theirs not in (self, *current) and overlap(write.extent, theirs.extent):
                missed = write if len(theirs.missed) < _MOST_MISSED else whole
                theirs._miss(
                    missed if theirs.leader is self.leader else missed._replace(source=None)
                )

    def _miss(self, new: Write) -> None:
        def is_replaced(old: Write) -> bool:
            return bool(old.source) == bool(new.source) and new.extent.covers(old.extent)

        self.missed = [*itertools.filterfalse(is_replaced, self.missed), new]
