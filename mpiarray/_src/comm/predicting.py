"""The MPI calls of arrays without values: none is made, and a dry run is told of each."""

import pickle
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..devices import Device
from ..diagnostics.recording import Load, dry_runs, log_event
from ..layout.grid import Grid, group_size
from .mesh import channel_along

Result = TypeVar("Result")


def predict(
    device: Device, grid: Grid, routine: str, nbytes: int, load: Callable[[], Load] | None = None
) -> None:
    """Tell a dry run of a call in which this rank would send `nbytes`.

    `load` gives the bytes of all ranks, if they differ from this one's.
    """
    if dry_runs and device.is_stand_in:
        if grid.is_member:
            log_event(routine, nbytes)
        dry_runs[-1].add_call(grid, routine, load or (lambda: Load(nbytes)))


def poll(
    device: Device, grid: Grid, ask: Callable[[], Result], axes: Sequence[int] | None = None
) -> list[Result]:
    """`Channel.poll`. Without values, all ranks are taken to answer as this one does."""
    if device.has_values:
        return channel_along(grid, axes).poll(ask)
    answer: Any = ask()
    count = grid.size if axes is None else group_size(grid, axes)
    nbytes = len(pickle.dumps(answer)) * (count - 1)
    predict(device, grid, "allgather", nbytes, lambda: Load(nbytes, 0, answer is not None))
    return [answer] * count
