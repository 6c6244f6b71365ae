"""Keep a message of one call from being taken for another's.

The ranks keep a digest of their calls. Between neighbours it is the messages' tag, so a wrong one
is never received. Every collective begins with a *handshake*: one `Allreduce` of a fixed size,
which matches the handshake of any other call, and shows to all ranks whether their digests agree.
"""

import itertools
import sys
import time
from array import array
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ...diagnostics.formatting import some_ranks
from ...settings import GUARD
from ..runtime import MPI
from .engines import behind, current_cell, has_been_left, is_engine
from .ledger import KernelError, Ledger, Site, forget_errors, world_ranks
from .proofs import Cause, Proof, first_difference, steps_by_number
from .reports import Report, State, position_in
from .verdicts import verdict

RIDERS = 7
"""So many doubles can be summed within a handshake."""
LONGEST_TRAIL = 1024
"""After so many exchanges between neighbours the ranks shake hands, so that none runs far ahead."""

_MASK = 2**30 - 1
"""Python is quickest with such integers, and a double holds their sum over all ranks exactly."""
_IN_PLACE = MPI.IN_PLACE
_serials = itertools.count()


class Caller(Protocol):
    """What the layers above know of the call that is about to communicate."""

    def identify(self, word: int, subject: int | None) -> tuple[int, Site]:
        """A digest of the operation, its arrays and its keys, unless given; and its site."""

    def describe(self) -> str:
        """Its arrays and keys, for an error message."""


callers: list[Caller] = []


class _Ruling(NamedTuple):
    """Why a handshake has failed."""

    error: str
    """Empty if the ranks only spell their calls differently."""
    raising: set[int]
    latest: int
    respelt: set[int]
    """The numbers of the calls that are spelt differently."""


class Guard(Ledger):
    def __init__(self, key: int, comm: MPI.Intracomm) -> None:
        super().__init__(key, world_ranks(comm))
        self._comm, self._size = comm, float(comm.size)
        self._tags = MPI.COMM_WORLD.Get_attr(MPI.TAG_UB) or 32767
        self._digest = self._spelling = 0
        self._hand = array("d", bytes(8 * (1 + RIDERS)))
        """What is compared, and the riders; after a handshake, their sums."""
        self._buffer, self._riders = (self._hand, MPI.DOUBLE), np.frombuffer(self._hand)[1:]
        self._identify = callers[0].identify

    def waiting(self) -> Self:
        """It is noted, so that a rank that makes another call meanwhile is found out."""
        Guard._note(self, 0, 0, has_spelling=False)
        return self

    def meeting(self, word: int, is_set_up: bool = False) -> Self:
        """Set-up happens in whichever operation first needs it, so that is not compared."""
        while True:
            self._note(word, 0 if is_set_up else None, not is_set_up)
            if self._shake_hands():
                return self

    def tag_for(self, word: int, subject: int | None = None) -> int:
        if len(self.trail) < LONGEST_TRAIL:
            self._note(word, subject)
        else:
            self.meeting(word)
        return self._digest % self._tags

    def sum_number(self, subject: int, term: float) -> float:
        while True:
            self._note(0, subject)
            if self._shake_hands(term):
                return self._hand[1]

    def sum_few(self, word: int, terms: NDArray[Any]) -> None:
        """Of a vector of no more than `RIDERS` doubles, in place."""
        riders = self._riders[: terms.size]
        while True:
            self._note(word, None)
            riders[:] = terms
            if self._shake_hands(self._hand[1]):
                terms[:], riders[:] = riders, 0.0
                return

    def _note(self, word: int, subject: int | None, has_spelling: bool = True) -> None:
        """`word` stands for the exchange, and `subject` for the call that it is part of."""
        subject, site = self._identify(word, subject)
        errors: tuple[KernelError, ...] = ()
        if self.errors_digest:
            errors, subject = tuple(self.errors), subject + self.errors_digest
            self.errors.clear()
            self.errors_digest = 0
        if has_spelling:
            self._spelling = (3 * self._spelling + site.spelling) & _MASK
        self._digest = digest = hash((self._digest, word, subject)) & _MASK
        self.count = number = self.count + 1
        self.trail.append((number, digest, site, errors))

    def _shake_hands(self, rider: float = 0.0) -> bool:
        """False if the others have given up an earlier cell's call, and will come to this one."""
        hand = self._hand
        hand[0] = own = self._digest ^ self._spelling
        hand[1], self._spelling, self.awaited = rider, 0, True
        try:
            self._comm.Allreduce(_IN_PLACE, self._buffer)
            if hand[0] != own * self._size:
                return self._settle()
        finally:
            self.awaited = False
        del self.trail[:-1]
        return True

    def _settle(self) -> bool:
        """All ranks have seen the handshake fail. They leave here in step again."""
        rank, positions = MPI.COMM_WORLD.rank, {self.key: position_in(self)}
        report = Report(rank, State.WAITING, "", "", positions, None, current_cell())
        told = self._comm.gather((report, callers[0].describe()))
        ruling: _Ruling = self._comm.bcast(told and _rule(self.key, told))
        for number, _, site, _ in self.trail:
            if number in ruling.respelt:
                site.spelling = 0
        self.trail.clear()
        if not ruling.error:
            return True
        forget_errors(self.members)
        self.count, self._digest = ruling.latest, hash((ruling.latest, self.key)) & _MASK
        if rank in ruling.raising:
            raise RuntimeError(ruling.error)
        return False


def _rule(key: int, told: list[tuple[Report, str]]) -> _Ruling:
    reports = {report.rank: report for report, _ in told}
    positions = {rank: report.positions[key] for rank, report in reports.items()}
    latest = max(position.calls for position in positions.values())
    number, cells = first_difference(positions), {r: report.cell for r, report in reports.items()}
    if number is None and not has_been_left(cells):
        steps = steps_by_number(positions)
        respelt = {n for n, made in steps if len({step.site.spelling for step in made}) > 1}
        return _Ruling("", set(), latest, respelt)
    proof = Proof(Cause.DIFFERENT_CALLS, key, number or latest, frozenset(reports))
    error = verdict(proof, reports, {report.rank: details for report, details in told})
    raising = behind(cells)
    if raising != proof.ranks:
        ahead = some_ranks(proof.ranks - raising)
        error += f"\nThis call is given up, since {ahead} went on to another cell."
    return _Ruling(error, raising, latest, set())


class EngineGuard(Guard):
    """A notebook's engines must outlive a mistake, so they wait where they can give up.

    MPI cannot take a collective back. But a barrier stands for no call in particular, so one that
    was given up serves the next call. Neighbours shake hands too: nothing is left half sent.
    """

    _arrival = MPI.REQUEST_NULL

    def tag_for(self, word: int, subject: int | None = None) -> int:
        self.meeting(word)
        return 0

    def _note(self, word: int, subject: int | None, has_spelling: bool = True) -> None:
        self._arrival = self._arrival or self._comm.Ibarrier()
        self.notices.clear()
        try:
            with Ledger.waiting(self):
                self._await_arrival()
        finally:
            self.count -= 1
        super()._note(word, subject, has_spelling)
        if cell := current_cell():  # so that a handshake between different cells is looked into
            self._spelling ^= cell.digest & _MASK

    def _await_arrival(self) -> None:
        started = time.monotonic()
        while not self._arrival.Test():
            if self.notices and (notice := self.notices.popleft())[0] == self.count:
                if notice[2]:
                    raise RuntimeError(notice[1])
                print(notice[1], file=sys.stderr, flush=True)
            if (waited := time.monotonic() - started) > 0.001:
                time.sleep(min(waited / 20, 0.01))


def ledger_for(comm: MPI.Intracomm) -> Ledger:
    """For a private communicator: its guard, unless that is switched off. Collective."""
    agreed = np.array([MPI.COMM_WORLD.rank << 32 | next(_serials), is_engine(), not GUARD])
    comm.Allreduce(MPI.IN_PLACE, agreed, MPI.MAX)
    key, has_engines, is_off = agreed.tolist()
    if is_off or comm.size == 1:
        return Ledger(key, world_ranks(comm))
    return (EngineGuard if has_engines else Guard)(key, comm)
