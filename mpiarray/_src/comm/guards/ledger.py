"""How far this rank has come on each communicator, kept where the watchdog's thread can see it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

from ...diagnostics.source import Line
from ...layout.digests import digest_of_text
from ...layout.plans.packing import Messages
from ..runtime import MPI

_NOTE = "_mpiarray_note"


class Scope(NamedTuple):
    """One of the program's frames, as it was at a site's first call."""

    line: Line
    function: str
    names: frozenset[str]
    """The variables and attributes that the current expression reads."""
    used: frozenset[str]
    """All names of the sharded arrays that it reads or, in a helper's caller, that it passes."""
    known: frozenset[str]
    """Those of all sharded arrays that the frame can see."""


@dataclass(eq=False)
class Site:
    """A place in the program from which it communicates."""

    call: str
    scopes: tuple[Scope, ...]
    """The innermost first. More follow if its function has been given arrays."""
    spelling: int
    """A digest of their names; 0 once it has turned out that other ranks may have other names."""

    def __str__(self) -> str:
        return "\ncalled from ".join(str(scope.line) for scope in self.scopes)


class KernelError(NamedTuple):
    """An error that this rank has raised, and that the others may not have."""

    call: str
    """The operation and the text of its line, which are compared."""
    text: str


Entry = tuple[int, int, Site, tuple[KernelError, ...]]
"""A call's number, the digest of all calls up to it, its site, and the errors just before it."""
Shift = tuple[int, Messages, Messages]
"""The number of an exchange between neighbours, its sends and its receives."""


class Ledger:
    """Counts the calls that all `members` make, and compares nothing: `Guard` does that."""

    def __init__(self, key: int, members: tuple[int, ...]) -> None:
        self.key = key
        """The same on all members."""
        self.members = members
        """Their ranks in `COMM_WORLD`."""
        self.count = 0
        self.awaited: Shift | bool = False
        """While an MPI call blocks: the neighbours that it waits for, or True for all members."""
        self.trail: list[Entry] = []
        """The calls since the members last compared them, and that one."""
        self.errors: deque[KernelError] = deque(maxlen=4)
        self.errors_digest = 0
        """Of all since the last call. It is a sum, so that one can be taken back."""
        self.notices: deque[tuple[int, str, bool]] = deque(maxlen=4)
        """From the watchdog to a waiting engine: a call's number, a text, and whether to raise."""
        ledgers[key] = self

    def __enter__(self) -> None:
        self.awaited = True

    def __exit__(self, *exception: object) -> None:
        self.awaited = False

    def waiting(self) -> Self:
        """Around an MPI call that all members are known to make."""
        self.count += 1
        return self

    def meeting(self, word: int, is_set_up: bool = False) -> Self:
        """Around a collective MPI call, which `word` stands for."""
        return self.waiting()

    def tag_for(self, word: int, subject: int | None = None) -> int:
        """Begin an exchange between neighbours."""
        self.count += 1
        return 0

    def retire(self) -> None:
        """A few stay known, in case other ranks go on with a mesh that this one has freed."""
        _retired.append(self.key)
        if len(_retired) > 8:
            del ledgers[_retired.popleft()]


ledgers: dict[int, Ledger] = {}
_retired: deque[int] = deque()


def ledger_of(purpose: str, members: Iterable[int]) -> Ledger:
    """For calls that no mesh's communicator carries. Not collective."""
    ordered = tuple(sorted(members))
    key = hash((digest_of_text(purpose), ordered))
    return ledgers.get(key) or Ledger(key, ordered)


def note_error(error: Exception, note: KernelError, ranks: Iterable[int]) -> None:
    """Once, for the next call that any of these `ranks` make together."""
    if not hasattr(error, _NOTE):
        vars(error)[_NOTE] = note
        for ledger in _ledgers_within(ranks):
            ledger.errors.append(note)
            ledger.errors_digest += digest_of_text(note.call)


def share_error(error: BaseException | None) -> None:
    """All ranks are about to raise this error, so it and its causes do not put them out of step."""
    while error is not None:
        note, vars(error)[_NOTE] = vars(error).get(_NOTE), None
        for ledger in list(ledgers.values()):
            if note and any(known is note for known in ledger.errors):
                ledger.errors.remove(note)
                ledger.errors_digest -= digest_of_text(note.call)
        error = error.__context__


def forget_errors(ranks: Iterable[int]) -> None:
    """Collective. These ranks have been told, so no other mesh of theirs need report them."""
    for ledger in _ledgers_within(ranks):
        ledger.errors.clear()
        ledger.errors_digest = 0


def _ledgers_within(ranks: Iterable[int]) -> list[Ledger]:
    holders = set(ranks)
    return [ledger for ledger in list(ledgers.values()) if holders.issuperset(ledger.members)]


def world_ranks(comm: MPI.Intracomm) -> tuple[int, ...]:
    group, world = comm.Get_group(), MPI.COMM_WORLD.Get_group()
    ranks = tuple(group.Translate_ranks(None, world))
    group.Free()
    world.Free()
    return ranks
