"""Check that all ranks are in the same operation, and make it fail on all or on none.

They synchronise before the operation, before each of its MPI calls, and after it. A rank that fails
still joins the next synchronisation, whichever one the others have reached.
"""

import hashlib
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ...diagnostics.formatting import by_rank
from ...diagnostics.source import users_line
from ..failure import Failure
from ..runtime import MPI
from .ledger import ledger_of, share_error

Intent = tuple[int, int]
"""The key of the group in which a rank is about to call MPI, and how many ranks must do so too."""
_DONE, _FAILED = (0, 0), (0, -1)


class Group:
    """The processes of a communicator, by their ranks in `COMM_WORLD`."""

    def __init__(self, members: Iterable[int]) -> None:
        self.members = tuple(sorted(members))
        self.key = hash(self.members)
        """Of integers, and so the same on every rank."""


class Checker:
    """A communicator on which a group of ranks compare their calls.

    Meshes with the same members share one, so that using different meshes is detected too.
    """

    def __init__(self, group: Group, comm: MPI.Intracomm) -> None:
        self.group, self.users = group, 0
        self._members = frozenset(group.members)
        self._waiting = ledger_of("checks", group.members).waiting
        with self._waiting():
            self._comm = comm.Dup()

    @staticmethod
    def join(group: Group, comm: MPI.Intracomm) -> "Checker":
        """Collective, as is `leave`."""
        if group.members not in _checkers:
            _checkers[group.members] = Checker(group, comm)
        _checkers[group.members].users += 1
        return _checkers[group.members]

    def leave(self) -> None:
        self.users -= 1
        if not self.users:
            del _checkers[self.group.members]
            self._comm.Free()

    def compare(self, call: str) -> None:
        """Raise on every rank unless all describe their call alike."""
        digest = hashlib.blake2b(call.encode(errors="replace"), digest_size=7).digest()
        if len(self.count_intents((int.from_bytes(digest), 1))) > 1:
            raise self.disagreement("the ranks disagree on a collective call", call)

    def intent_for(self, group: Group) -> Intent:
        return group.key, len(self._members.intersection(group.members))

    def count_intents(self, intent: Intent) -> Counter[Intent]:
        intents = np.empty((self._comm.size, 2), np.int64)
        with self._waiting():
            self._comm.Allgather(np.array(intent, np.int64), intents)
        if (intents == intent).all():
            return Counter({intent: len(intents)})
        return Counter((key, count) for key, count in intents.tolist())

    def gather(self, value: Any) -> dict[int, Any]:
        with self._waiting():
            return dict(self._comm.allgather((MPI.COMM_WORLD.rank, value)))

    def disagreement(self, summary: str, call: str) -> RuntimeError:
        calls = self.gather(f"{call}\nat {users_line(sys._getframe())}")
        return RuntimeError(f"{summary}:\n{by_rank(calls)}")


class Session:
    """The checks of one outermost operation. Without a checker, there are none."""

    def __init__(self, checker: Checker | None, describe: Callable[[], str]) -> None:
        self._checker, self._describe = checker, describe
        self._call: str | None = None
        self._error: Exception | None = None
        """Once it is set, the other ranks have left the operation."""

    def run(self, operation: Callable[[], Any], may_be_alone: bool) -> Any:
        """If it `may_be_alone`, the ranks synchronise only once it sends something."""
        sessions.append(self)
        try:
            if not may_be_alone:
                self._open()
            result = operation()
        except Exception as error:
            if self._call is not None and self._error is None:
                self._synchronise(_FAILED, error)
            raise
        else:
            if self._call is not None:
                self._synchronise(_DONE)
            return result
        finally:
            self._error = None  # its traceback would keep the operands alive
            sessions.pop()

    def before_mpi_call(self, group: Group) -> None:
        """Return once all of `group` are about to make an MPI call, too."""
        if self._checker is not None:
            self._open()
            self._synchronise(self._checker.intent_for(group))

    def _open(self) -> None:
        if self._checker is None or self._call is not None:
            return
        self._call = self._describe()
        try:
            self._checker.compare(self._call)
        except RuntimeError as mismatch:
            self._error = mismatch
            raise

    def _synchronise(self, intent: Intent, error: Exception | None = None) -> None:
        """Return once enough ranks have the same intent.

        A mesh's rows may need unequal numbers of calls, so that can take several rounds.
        """
        checker = self._checker
        assert checker is not None
        everyone = len(checker.group.members)
        while self._error is None:
            counts = checker.count_intents(intent)
            ready = [other for other, count in counts.items() if count == (other[1] or everyone)]
            if _FAILED in counts:
                self._error = _first_error(checker, error)
            elif intent in ready:
                return
            elif not ready:
                state = "has finished" if intent == _DONE else "wants another exchange in"
                self._error = checker.disagreement(
                    "the ranks took different paths through an operation, as they do if the copies "
                    "of a replicated array differ",
                    f"{state} {self._call}",
                )
        if self._error is not error:
            raise self._error


def _first_error(checker: Checker, own: Exception | None) -> Exception:
    """The lowest failed rank's error, so that all ranks take the same ``except``."""
    share_error(own)
    failures = checker.gather(None if own is None else Failure.of(own))
    rank = min(rank for rank, failure in failures.items() if failure)
    first = failures[rank].rebuilt(rank)
    return own if own is not None and type(own) is type(first) else first


_checkers: dict[tuple[int, ...], Checker] = {}
sessions: list[Session] = []
