"""The report of `mpiarray plan`, as a table."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..diagnostics.formatting import shortened, size, table
from ..diagnostics.source import Line

_HEADINGS = ("line", "MPI calls", "sent: most", "mean", "memory", "source")
_LEFT_OUT = "Rank {rank} is outside a mesh. To count what its members alone run, give --rank."


def as_text(report: Mapping[str, Any]) -> str:
    rows = [_HEADINGS, *(row for line in report["lines"] for row in _rows(line))]
    lines = [f"{report['script']} on {report['ranks']:,} ranks: predicted bytes per rank", ""]
    lines += [*table(rows, "<<>>><"), "", f"sent:        {_summary(report['bytes'])}"]
    lines.append(f"peak memory: {_summary(report['peak_bytes'])}")
    if report["left_out"]:
        lines += ["", _LEFT_OUT.format(rank=report["rank"])]
    if stop := report["stopped"]:
        lines += ["", f"Stopped at {_where(stop)}: {stop['reason']}.", f"    {stop['source']}"]
        lines.append("The figures cover the script up to there.")
    return "\n".join(lines)


def _rows(line: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    calls = list(_by_routine(line["calls"]))
    first, *others = calls or [("", "", "")]
    yield (_where(line), *first, size(line["peak_bytes"]), shortened(line["source"]))
    yield from (("", *call, "", "") for call in others)


def _by_routine(calls: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, ...]]:
    for routine in dict.fromkeys(call["routine"] for call in calls):
        alike = [call for call in calls if call["routine"] == routine]
        sent = list(map(sum, zip(*(call["bytes"] for call in alike), strict=True)))
        sign = "~" * any(call["estimate"] for call in alike)
        sizes = (sign + size(nbytes) for nbytes in _most_and_mean(sent))
        yield f"{sum(call['count'] for call in alike):,} x {routine}", *sizes


def _where(place: Mapping[str, Any]) -> str:
    return Line(place["file"], place["line"]).place


def _most_and_mean(by_rank: Sequence[int]) -> tuple[float, float]:
    return max(by_rank), sum(by_rank) / len(by_rank)


def _summary(by_rank: Sequence[int]) -> str:
    most, mean = _most_and_mean(by_rank)
    return f"{size(most)} at most (rank {by_rank.index(max(by_rank))}), {size(mean)} on average"
