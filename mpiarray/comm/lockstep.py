"""Whether every rank runs every line of the program, as those of a serial script do.

Then even printing an array, or seeding from the clock, can be made collective.
"""

import threading

from .mesh import is_alone

lockstep: list[bool] = []
"""Not empty while `mpiarray run` runs a script that cannot tell its rank."""


def in_lockstep() -> bool:
    """Whether all the other ranks are known to reach this call too."""
    is_main = threading.current_thread() is threading.main_thread()
    return bool(lockstep) and is_main and not is_alone()
