"""How the ranks make sure that they are in the same operation, and that it fails on all or none.

They meet before the operation, before each of its MPI calls, and after it. A rank that fails comes
to the next meeting all the same, wherever the others are by then.
"""

import hashlib
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from ...diagnostics.formatting import by_rank
from ...diagnostics.source import users_line
from ..failure import Failure
from ..runtime import MPI
from .waiting import Team, waiting

Motion = tuple[int, int]
"""The key of the team that a rank wants to talk to, and how many here must want the same."""
_DONE, _FAILED = (0, 0), (0, -1)


class Forum:
    """Where a team meets. Meshes with the same members share one, so that a mix-up shows."""

    def __init__(self, team: Team, comm: MPI.Intracomm) -> None:
        self.team, self.users = team, 0
        self._members = frozenset(team.members)
        with waiting(team):
            self._comm = comm.Dup()

    @staticmethod
    def join(team: Team, comm: MPI.Intracomm) -> "Forum":
        """Collective, as is `leave`."""
        if team.members not in _forums:
            _forums[team.members] = Forum(team, comm)
        _forums[team.members].users += 1
        return _forums[team.members]

    def leave(self) -> None:
        self.users -= 1
        if not self.users:
            del _forums[self.team.members]
            self._comm.Free()

    def compare(self, call: str) -> None:
        """Raise on every rank unless all describe their call alike."""
        digest = hashlib.blake2b(call.encode(errors="replace"), digest_size=7).digest()
        if len(self.vote((int.from_bytes(digest), 1))) > 1:
            raise self.disagreement("the ranks disagree on a collective call", call)

    def motion_for(self, team: Team) -> Motion:
        return team.key, len(self._members.intersection(team.members))

    def vote(self, motion: Motion) -> Counter[Motion]:
        motions = np.empty((self._comm.size, 2), np.int64)
        with waiting(self.team):
            self._comm.Allgather(np.array(motion, np.int64), motions)
        if (motions == motion).all():
            return Counter({motion: len(motions)})
        return Counter((key, count) for key, count in motions.tolist())

    def hear(self, statement: Any) -> dict[int, Any]:
        with waiting(self.team):
            return dict(self._comm.allgather((MPI.COMM_WORLD.rank, statement)))

    def disagreement(self, summary: str, call: str) -> RuntimeError:
        calls = self.hear(f"{call}\nat {users_line(sys._getframe())}")
        return RuntimeError(f"{summary}:\n{by_rank(calls)}")


class Session:
    """One outermost operation. Without a forum, it is this rank's own business."""

    def __init__(self, forum: Forum | None, describe: Callable[[], str]) -> None:
        self._forum, self._describe = forum, describe
        self._call: str | None = None
        self._verdict: Exception | None = None
        """Once there is one, the other ranks come to no further meeting."""

    def run(self, operation: Callable[[], Any], may_be_alone: bool) -> Any:
        """If it `may_be_alone`, the ranks meet only once it turns out to send something."""
        sessions.append(self)
        try:
            if not may_be_alone:
                self._open()
            result = operation()
        except Exception as error:
            if self._call is not None and self._verdict is None:
                self._meet(_FAILED, error)
            raise
        else:
            if self._call is not None:
                self._meet(_DONE)
            return result
        finally:
            self._verdict = None  # its traceback would keep the operands alive
            sessions.pop()

    def admit(self, team: Team) -> None:
        """Return once all of `team` are about to make an MPI call, too."""
        if self._forum is not None:
            self._open()
            self._meet(self._forum.motion_for(team))

    def _open(self) -> None:
        if self._forum is None or self._call is not None:
            return
        self._call = self._describe()
        try:
            self._forum.compare(self._call)
        except RuntimeError as mismatch:
            self._verdict = mismatch
            raise

    def _meet(self, motion: Motion, error: Exception | None = None) -> None:
        """A mesh's rows may need unequal numbers of calls, so a rank may sit out some votes."""
        forum = self._forum
        assert forum is not None
        while self._verdict is None:
            votes = forum.vote(motion)
            carried = [
                m for m, count in votes.items() if count == (m[1] or len(forum.team.members))
            ]
            if _FAILED in votes:
                self._verdict = _first_error(forum, error)
            elif motion in carried:
                return
            elif not carried:
                state = "has finished" if motion == _DONE else "wants another exchange in"
                self._verdict = forum.disagreement(
                    "the ranks took different paths through an operation, as they do if the copies "
                    "of a replicated array differ",
                    f"{state} {self._call}",
                )
        if self._verdict is not error:
            raise self._verdict


def _first_error(forum: Forum, own: Exception | None) -> Exception:
    """Of one type on all ranks, so that they take the same ``except``."""
    failures = forum.hear(None if own is None else Failure.of(own))
    rank = min(rank for rank, failure in failures.items() if failure)
    first = failures[rank].rebuilt(rank)
    return own if own is not None and type(own) is type(first) else first


_forums: dict[tuple[int, ...], Forum] = {}
sessions: list[Session] = []
