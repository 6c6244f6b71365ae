"""Whether every rank runs every line of the program, as those of a serial script do.

Then even printing an array, or seeding from the clock, can be made collective.
"""

import threading

from .mesh import is_alone

lockstep: list[bool] = []
"""Not empty while `mpiarray run` runs a script that cannot tell its rank."""
_knows_rank: list[bool] = []


def leave_lockstep() -> None:
    """The script that `mpiarray run` runs turns out to know its rank."""
    if lockstep:
        _knows_rank.append(lockstep.pop())


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def may_be_alone() -> bool:
    """Whether there is reason to think that the other ranks do not make this call."""
    return bool(_knows_rank) or not is_main_thread()


def in_lockstep() -> bool:
    """Whether all the other ranks are known to reach this call too."""
    return bool(lockstep) and is_main_thread() and not is_alone()
