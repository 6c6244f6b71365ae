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
from .engines import behind, current_cell, is_engine
from .ledger import KernelError, Ledger, Site, take_back, world_ranks
from .proofs import Cause, Proof, first_difference, steps_by_number
from .reports import Report, State, position_in
from .verdicts import verdict

RIDERS = 6
"""So many doubles can be summed within a handshake."""
LONGEST_TRAIL = 1024
"""After so many exchanges between neighbours the ranks shake hands, so that none runs far ahead."""

_serials = itertools.count()


class Caller(Protocol):
    """What the layers above know of the call that is about to communicate."""

    def identify(self) -> tuple[int, Site]:
        """A digest of the operation, its arrays and its keys; and where it was called."""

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
        self._comm, self._size = comm, comm.size
        self._mask = 2 ** (53 - comm.size.bit_length()) - 1
        """So that a double holds the sum of all ranks' digests exactly."""
        self._tags = MPI.COMM_WORLD.Get_attr(MPI.TAG_UB) or 32767
        self._digest = self._spelling = 0
        self._own, self._sums = (array("d", bytes(8 * (2 + RIDERS))) for _ in range(2))
        self._buffers = (self._own, MPI.DOUBLE), (self._sums, MPI.DOUBLE)
        self._own_riders, self._summed_riders = (np.frombuffer(a)[2:] for a, _ in self._buffers)
        self._identify = callers[0].identify

    def meeting(self, word: int, is_set_up: bool = False) -> Self:
        """Set-up happens in whichever operation first needs it, so that is not compared."""
        self._note(word, is_set_up)
        while not self._shake_hands():
            self._note(word, is_set_up)
        return self

    def tag_for(self, word: int) -> int:
        if len(self.trail) < LONGEST_TRAIL:
            self._note(word, False)
        else:
            self.meeting(word)
        return self._digest % self._tags

    def sum_in_place(self, word: int, block: NDArray[Any]) -> None:
        """Of C-contiguous doubles, real or complex, that fit into the handshake."""
        if block.ndim or block.itemsize > 8:
            values = block.reshape(-1).view(np.float64)
            self._own_riders[: values.size] = values
            self.meeting(word)
            values[:] = self._summed_riders[: values.size]
        else:
            self._own[2] = block.item()
            self.meeting(word)
            block[()] = self._sums[2]

    def _note(self, word: int, is_set_up: bool) -> None:
        subject, site = self._identify()
        errors: tuple[KernelError, ...] = ()
        if self.errors_digest:
            errors, word = tuple(self.errors), hash((word, self.errors_digest))
            self.errors.clear()
            self.errors_digest = 0
        if not is_set_up:
            word = hash((word, subject))
            self._spelling = (3 * self._spelling + site.spelling) & self._mask
        self._digest = digest = hash((self._digest, word)) & self._mask
        self.count = number = self.count + 1
        self.trail.append((number, digest, site, errors))

    def _shake_hands(self) -> bool:
        """False if the others have given up an earlier cell's call, and will come to this one."""
        own, sums = self._own, self._sums
        own[0], own[1], self._spelling, self.awaited = self._digest, self._spelling, 0, True
        try:
            self._comm.Allreduce(*self._buffers)
            if sums[0] != own[0] * self._size or sums[1] != own[1] * self._size:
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
        for number, _, site, errors in self.trail:
            if number in ruling.respelt:
                site.spelling = 0
            for error in errors if ruling.error else ():  # no other mesh need report it again
                take_back(error)
        self.trail.clear()
        if not ruling.error:
            return True
        self.count, self._digest = ruling.latest, hash((ruling.latest, self.key)) & self._mask
        if rank in ruling.raising:
            raise RuntimeError(ruling.error)
        return False


def _rule(key: int, told: list[tuple[Report, str]]) -> _Ruling:
    reports = {report.rank: report for report, _ in told}
    positions = {rank: report.positions[key] for rank, report in reports.items()}
    latest = max(position.calls for position in positions.values())
    number = first_difference(positions)
    if number is None:
        steps = steps_by_number(positions)
        respelt = {n for n, made in steps if len({step.site.spelling for step in made}) > 1}
        return _Ruling("", set(), latest, respelt)
    proof = Proof(Cause.DIFFERENT_CALLS, key, number, frozenset(reports))
    error = verdict(proof, reports, {report.rank: details for report, details in told})
    raising = behind({rank: report.cell for rank, report in reports.items()})
    if raising != proof.ranks:
        error += f"\nThis call is given up, since {some_ranks(proof.ranks - raising)} went on."
    return _Ruling(error, raising, latest, set())


class EngineGuard(Guard):
    """A notebook's engines must outlive a mistake, so they wait where they can give up.

    MPI cannot take a collective back. But a barrier stands for no call in particular, so one that
    was given up serves the next call. Neighbours shake hands too: nothing is left half sent.
    """

    _arrival = MPI.REQUEST_NULL

    def tag_for(self, word: int) -> int:
        self.meeting(word)
        return 0

    def _note(self, word: int, is_set_up: bool) -> None:
        self._arrival = self._arrival or self._comm.Ibarrier()
        self.notices.clear()
        try:
            with self.waiting():
                self._await_arrival()
        finally:
            self.count -= 1
        super()._note(word, is_set_up)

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
