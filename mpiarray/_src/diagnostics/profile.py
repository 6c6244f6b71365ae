"""`MPIARRAY_PROFILE`: what each line of the program has cost."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .formatting import shortened, size, some_ranks, table
from .recording import Event, Listener, dry_runs
from .source import Line, users_line

MOST_LINES = 10_000
"""Generated code can have new lines without end."""
_OTHER = Line("(other lines)", 0)
_SHOWN = 40
_HEADINGS = "line|calls|MPI calls|sent: most|mean|time: most|mean|in MPI|imbalance|source"
_COLUMNS = _CALLS, _MPI_CALLS, _SENT, _SECONDS, _MPI_SECONDS, _WORK, _GATHERS, _GATHERED = range(8)

Figures = dict[Line, list[float]]


class Profile(Listener):
    """Running totals for this rank."""

    def __init__(self) -> None:
        self.figures: Figures = {}
        self._running: list[float] | None = None

    def _on_event(self, event: Event) -> None:
        row = self._running or self._row()
        row[_MPI_CALLS] += 1
        row[_SENT] += event.bytes
        row[_MPI_SECONDS] += event.seconds
        if self._running is None:
            row[_SECONDS] += event.seconds

    def _on_gather(self, nbytes: int) -> None:
        row = self._row()
        row[_GATHERS] += 1
        row[_GATHERED] += nbytes

    def timed(self, run: Callable[[], Any], *call: Any) -> Any:
        if dry_runs:
            return run()
        row = self._running = self._row()
        started, in_mpi = perf_counter(), row[_MPI_SECONDS]
        try:
            return run()
        finally:
            seconds, self._running = perf_counter() - started, None
            row[_CALLS] += 1
            row[_SECONDS] += seconds
            row[_WORK] += seconds - (row[_MPI_SECONDS] - in_mpi)

    def _row(self) -> list[float]:
        line = users_line(sys._getframe())
        if line not in self.figures and len(self.figures) >= MOST_LINES:
            line = _OTHER
        return self.figures.setdefault(line, [0.0] * len(_COLUMNS))


@dataclass
class _Tally:
    most: NDArray[np.float64] = field(default_factory=lambda: np.zeros(len(_COLUMNS)))
    total: NDArray[np.float64] = field(default_factory=lambda: np.zeros(len(_COLUMNS)))
    busiest: int = 0


class Summary:
    """The ranks' figures, merged as they come in."""

    def __init__(self) -> None:
        self.ranks: list[int] = []
        self._lines: dict[Line, _Tally] = {}

    def add(self, rank: int, figures: Mapping[Line, Sequence[float]]) -> None:
        self.ranks.append(rank)
        for line, row in figures.items():
            tally = self._lines.setdefault(line, _Tally())
            if row[_WORK] > tally.most[_WORK]:
                tally.busiest = rank
            np.maximum(tally.most, row, out=tally.most)
            tally.total += row

    def as_text(self, job_size: int) -> str:
        """Empty if no rank has done anything."""
        lines = sorted(self._lines, key=lambda line: -self._lines[line].most[_SECONDS])
        if not lines:
            return ""
        rows = [_HEADINGS.split("|"), *map(self._row, lines[:_SHOWN])]
        text = [f"mpiarray profile of {some_ranks(self.ranks)} of {job_size:,}, per rank", ""]
        text += table(rows, "<>>>>>>>><")
        if rest := lines[_SHOWN:]:
            seconds = sum(self._lines[line].total[_SECONDS] for line in rest) / len(self.ranks)
            text.append(f"and {len(rest):,} more line(s), with a mean of {_duration(seconds)}")
        return "\n".join(text + self._gathers()) + "\n"

    def _gathers(self) -> list[str]:
        most = {line: tally.most for line, tally in self._lines.items() if tally.most[_GATHERS]}
        rows = [
            [line.place, f"{row[_GATHERS]:,.0f}", size(row[_GATHERED]), shortened(line.source)]
            for line, row in sorted(most.items(), key=lambda entry: -entry[1][_GATHERED])
        ]
        lines = table([["line", "gathers", "in all", "source"], *rows], "<>><")
        return ["", "Automatic arrays gathered to every rank:", "", *lines] if rows else []

    def _row(self, line: Line) -> list[str]:
        tally = self._lines[line]
        most, mean = tally.most, tally.total / len(self.ranks)
        imbalance = f"{most[_WORK] / mean[_WORK]:.2f} (rank {tally.busiest})" if mean[_WORK] else ""
        return [
            line.file if line == _OTHER else line.place,
            *(f"{count:,.0f}" for count in (most[_CALLS], most[_MPI_CALLS])),
            *map(size, (most[_SENT], mean[_SENT])),
            *map(_duration, (most[_SECONDS], mean[_SECONDS], mean[_MPI_SECONDS])),
            imbalance,
            shortened(line.source),
        ]


def _duration(seconds: float) -> str:
    return f"{seconds:,.2f} s" if seconds >= 1 else f"{seconds * 1e3:.2f} ms"
