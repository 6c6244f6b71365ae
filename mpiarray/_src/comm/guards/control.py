"""The communicator on which the ranks' watchdogs talk, apart from all that the program sends."""

import bisect
from collections.abc import Iterator
from typing import Any

from ..runtime import MPI
from .reports import Report


class Control:
    """It addresses `members`, which are sorted, by their ranks in `COMM_WORLD`."""

    def __init__(self, comm: MPI.Intracomm, members: tuple[int, ...]) -> None:
        self.comm, self.members = comm, members
        self.judge = members[-1]
        """Who collects the reports. Rank 0 is the likeliest to be busy."""
        self.reports: dict[int, Report] = {}
        """The latest of each rank that has made one."""
        self.has_news = False
        self.departed: set[int] = set()
        self.is_dismissed = False
        self._tag = (MPI.COMM_WORLD.Get_attr(MPI.TAG_UB) or 32767) - 17
        self._sending: list[MPI.Request] = []

    def send(self, message: object, rank: int) -> None:
        peer = bisect.bisect_left(self.members, rank)
        self._sending.append(self.comm.isend(message, peer, self._tag))

    def has_sent_all(self) -> bool:
        self._sending = [request for request in self._sending if not request.Test()]
        return not self._sending

    def received(self) -> Iterator[tuple[int, Any]]:
        self.has_sent_all()
        status = MPI.Status()
        # MPI may look for a message first, and only then take in those that have arrived.
        while found := self._probe(status) or self._probe(status):
            yield self.members[status.source], found.recv()

    def _probe(self, status: MPI.Status) -> MPI.Message | None:
        return self.comm.improbe(tag=self._tag, status=status)
