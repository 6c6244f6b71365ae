"""What this rank is waiting for, kept where the watchdog's thread can see it."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..runtime import MPI


class Group:
    """The processes of a communicator, by their ranks in `COMM_WORLD`."""

    def __init__(self, members: Iterable[int]) -> None:
        self.members = tuple(sorted(members))
        self.key = hash(self.members)
        """Of integers, and so the same on every rank."""


class Wait(NamedTuple):
    group: Group
    call_number: int
    """How many calls of the group this rank has entered; a rank with fewer has not arrived."""
    thread: int


calls_entered: Counter[int] = Counter()
waits: list[Wait] = []


@contextmanager
def waiting(group: Group) -> Iterator[None]:
    """Around an MPI call that all of `group` make."""
    calls_entered[group.key] += 1
    waits.append(Wait(group, calls_entered[group.key], threading.get_ident()))
    try:
        yield
    finally:
        waits.pop()


def world_ranks(comm: MPI.Intracomm) -> tuple[int, ...]:
    group, world = comm.Get_group(), MPI.COMM_WORLD.Get_group()
    ranks = tuple(group.Translate_ranks(None, world))
    group.Free()
    world.Free()
    return ranks
