"""The memory that an array shares with its views, and with the copies that stand for views.

NumPy's `reshape`, `ravel` and `diagonal` give views where elements would have to change rank. Such
a copy is a *mirror*. A base and its mirrors, at any depth, know each other, and a write to one
leaves the others *stale*. `dispatch/mirrors.py` deals with the use of a stale array.
"""

from typing import Any, NamedTuple
from weakref import WeakSet, ref

from ..diagnostics.source import Line
from ..layout.extent import Extent, overlap
from ..layout.strides import Strides
from .share import Share

COPY_OR_ASSIGN = "Assign the new values to it, or say with .copy() that a copy is meant."


class Storage:
    """Made for an array's first view. Nothing refers back to it, so it goes with the last one."""

    __slots__ = ("__weakref__", "mirror", "owner", "share", "strides")

    def __init__(self, owner: Any, share: Share, strides: Strides | None) -> None:
        self.owner = ref(owner)
        self.share, self.strides = share, strides
        """Of the whole memory, as the owner saw it."""
        self.mirror: Mirror | None = None

    @property
    def leader(self) -> "Storage":
        """The base that it follows, while that lives; else itself."""
        return (self.mirror and self.mirror.leader()) or self


class Write(NamedTuple):
    """What a stale storage has missed of one writer."""

    changed: Extent
    line: Line
    extent: Extent
    """Of the writer's whole storage."""
    values: tuple[Share, Strides | None] | None
    """That storage's memory, if the stale one is to follow it."""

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
        return [write for write in self.missed if overlap(write.changed, extent)]

    def note_write(self, writer: Storage, changed: Extent, line: Line) -> None:
        """`writer`, whose mirror this is, is about to change. The others become stale."""
        for other in self.members:
            if other is not writer and other.mirror and overlap(changed, other.mirror.extent):
                values = (writer.share, writer.strides)
                is_followed = other.mirror.leader is self.leader
                other.mirror.miss(
                    Write(changed, line, self.extent, values if is_followed else None)
                )

    def miss(self, write: Write) -> None:
        """A writer is up to date, so it replaces, and frees, earlier ones that it covers."""
        kept = []
        for old in self.missed:
            if bool(old.values) != bool(write.values) or not write.extent.covers(old.extent):
                kept.append(old)
            elif not write.changed.covers(old.changed):
                write = write._replace(changed=write.extent)
        self.missed = [*kept, write]
