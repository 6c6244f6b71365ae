"""A BLACS grid over a mesh, and ScaLAPACK's conventions for arguments."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...devices.base import DType
from ...diagnostics.recording import log_event
from ...layout.grid import Grid
from ...layout.region import Shape
from ...rules.block_cyclic import grid_ranks, process_shape
from ..channel import Channel
from ..mesh import channel_along
from .library import Library, library

ROUTINE = "ScaLAPACK"
"""What a call is recorded as. Its own messages cannot be counted."""
INTEGER = np.dtype(np.int32)


class Matrix(NamedTuple):
    """A block-cyclic matrix. It stands for four arguments: its block, 1, 1 and its descriptor."""

    block: NDArray[Any]
    """In Fortran's order."""
    shape: Shape
    width: int


class Workspace(NamedTuple):
    """It stands for two arguments, an array and its length. The routine is asked for that."""

    dtype: DType
    spare: int
    """Added to the answer, which some versions give too low."""


def is_available(grid: Grid, has_values: bool) -> bool:
    """Collective with values. If a rank has a library that does not fit, all raise."""
    if not has_values:
        return library() is not None
    return all(channel_along(grid).poll(lambda: library() is not None, is_set_up=True))


class ProcessGrid:
    """The `grid_ranks` of a mesh. Any others only wait for the outcome."""

    def __init__(self, channel: Channel, functions: Library, context: int | None) -> None:
        self._channel, self._functions, self._context = channel, functions, context

    def call(self, name: str, *arguments: Any) -> int:
        """Run a routine, and return its status, `info`, on all ranks. Collective."""
        started, spaces = perf_counter(), [a for a in arguments if isinstance(a, Workspace)]
        answers = [np.zeros(1, space.dtype) for space in spaces]
        if spaces:
            self._run(name, arguments, [(answer, -1) for answer in answers])
        arrays: list[NDArray[Any]] = []

        def allocate() -> None:
            for space, answer in zip(spaces, answers, strict=True):
                arrays.append(np.empty(int(answer[0].real) + space.spare, space.dtype))

        self._channel.poll(allocate, is_set_up=True)
        own = self._run(name, arguments, [(array, array.size) for array in arrays])
        statuses = self._channel.poll(lambda: own, is_set_up=True)
        log_event(ROUTINE, 0, started)
        if min(statuses) < 0:
            raise RuntimeError(f"ScaLAPACK's {name} has refused argument {-min(statuses)}")
        return max(statuses)

    def _run(self, name: str, arguments: Sequence[Any], spaces: list[Any]) -> int:
        if self._context is None:
            return 0
        values: list[Any] = []
        for argument in arguments:
            if isinstance(argument, Matrix):
                block, shape, width = argument
                descriptor = 1, self._context, *shape, width, width, 0, 0, max(len(block), 1)
                values += block, 1, 1, descriptor
            else:
                values += spaces.pop(0) if isinstance(argument, Workspace) else [argument]
        arrays = [*map(_by_reference, values), status := np.zeros(1, INTEGER)]
        lengths = (ctypes.c_size_t(1) for value in values if isinstance(value, str))  # of letters
        pointers = (ctypes.c_void_p(array.ctypes.data) for array in arrays)
        self._functions.function(f"{name}_")(*pointers, *lengths)
        return int(status[0])


def _by_reference(value: Any) -> NDArray[Any]:
    if isinstance(value, np.ndarray):
        return value
    return np.array(value, "S2" if isinstance(value, str) else INTEGER)


@contextmanager
def process_grid(grid: Grid) -> Iterator[ProcessGrid]:
    """Collective. BLACS makes communicators of its own, which are freed at the end."""
    channel, functions, ranks = channel_along(grid), library(), grid_ranks(grid).tolist()
    assert functions is not None
    comm = channel.subset(ranks.index(channel.rank) if channel.rank in ranks else None)
    if comm is None:
        yield ProcessGrid(channel, functions, None)
        return
    system = functions.function("Csys2blacs_handle")(ctypes.c_void_p(comm.handle))
    context = ctypes.c_int(system)
    functions.function("Cblacs_gridinit")(ctypes.byref(context), b"R", *process_shape(grid.size))
    try:
        yield ProcessGrid(channel, functions, context.value)
    finally:
        functions.function("Cblacs_gridexit")(context)
        functions.function("Cfree_blacs_system_handle")(system)
        comm.Free()
