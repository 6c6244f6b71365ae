"""A whole job's messages and memory, by source line, from a dry run of one of its ranks."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..devices.meta import allocation_hooks
from ..diagnostics.recording import DryRun, Load, current_call, dry_run
from ..diagnostics.source import Line, users_line
from ..layout.boxes.tiling import Column
from ..layout.caching import cached
from ..layout.grid import Grid
from ..layout.plans.forecast import sizes_by_rank
from ..layout.plans.traffic import by_rank, positions
from .mesh import Mesh, simulated_job, whole_of


class Call(NamedTuple):
    line: Line
    operation: str
    routine: str


class Forecast(DryRun):
    """Byte counts are arrays with an entry for each rank of the job."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.counts: Counter[Call] = Counter()
        self.sent: dict[Call, Column] = defaultdict(self._zeros)
        self.estimated: set[Call] = set()
        self.is_left_out = False
        """Whether the rank that is followed is outside the mesh of some array."""
        self.in_use, self.peak = self._zeros(), self._zeros()
        self.peaks: dict[Line, int] = {}
        """The most that any rank uses while a line runs."""

    def _zeros(self) -> Column:
        return np.zeros(self.size, np.int64)

    def add_call(self, grid: Grid, routine: str, load: Callable[[], Load]) -> None:
        *figures, is_estimate = load()
        sent, buffers = (self._by_process(grid, nbytes) for nbytes in figures)
        call = Call(users_line(sys._getframe()), current_call(), routine)
        self.counts[call] += 1
        self.estimated.update([call] * is_estimate)
        self.sent[call] += sent
        self._note_peak(self.in_use + buffers)

    def allocate(self, geometry: Any, itemsize: int) -> object:
        nbytes = self._by_process(geometry.grid, sizes_by_rank(geometry) * itemsize)
        self.is_left_out |= not geometry.grid.is_member
        allocation = _Allocation(self.in_use, nbytes)
        self._note_peak(self.in_use)
        return allocation

    def _note_peak(self, used: Column) -> None:
        line = users_line(sys._getframe())
        np.maximum(self.peak, used, out=self.peak)
        self.peaks[line] = max(self.peaks.get(line, 0), int(used.max()))

    def _by_process(self, grid: Any, per_rank: Any) -> Column:
        processes, ranks = _members(grid)
        values = self._zeros()
        values[processes] = np.broadcast_to(per_rank, grid.size)[ranks]
        return values


class _Allocation:
    """Counts as memory in use for as long as it lives."""

    def __init__(self, in_use: Column, nbytes: Column) -> None:
        self._in_use, self._nbytes = in_use, nbytes
        in_use += nbytes

    def __del__(self) -> None:
        self._in_use -= self._nbytes


@cached
def _members(mesh: Mesh) -> tuple[Column, Column]:
    """The processes that have this mesh or one parallel to it, and their ranks in it."""
    whole = whole_of(mesh)
    return np.array(whole._processes), by_rank(whole, positions(whole, mesh._axes))


@contextmanager
def forecasting(size: int, rank: int) -> Iterator[Forecast]:
    """Run the block as `rank` of a job of `size` ranks, on arrays without values."""
    forecast = Forecast(size)
    allocation_hooks.append(forecast.allocate)
    try:
        with simulated_job(size, rank), dry_run(forecast):
            yield forecast
    finally:
        allocation_hooks.pop()
