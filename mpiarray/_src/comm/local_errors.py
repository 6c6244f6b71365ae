"""Errors that the other ranks know nothing of.

They are in another MPI call by then. A collective clean-up would wait for them for ever, so it is
skipped, and the error goes on to end the job.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from ..devices import Device
from ..layout.grid import Grid
from .predicting import poll

Result = TypeVar("Result")

_MARK = "_is_local_to_a_rank"


@contextmanager
def failing_locally() -> Iterator[None]:
    """For a block that may fail on one rank between MPI calls, as for lack of memory."""
    try:
        yield
    except Exception as error:
        setattr(error, _MARK, True)
        raise


def is_local(error: Exception) -> bool:
    return hasattr(error, _MARK)


def on_each_rank(device: Device, mesh: Grid, work: Callable[[], Result]) -> Result:
    """This rank's own result, but any rank's error: that of a smaller mesh too. Collective."""
    failure = None
    try:
        result = work()
    except Exception as error:
        if is_local(error):
            raise
        failure = error

    def report() -> None:
        if failure is not None:
            raise failure

    poll(device, mesh, report)
    return result
