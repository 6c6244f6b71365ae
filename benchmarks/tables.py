"""The cells of the tables of a run, for the terminal and for Markdown alike.

A row is what `run.py --json` stores for one workload.
"""

from collections.abc import Iterable, Sequence
from typing import Any

Row = dict[str, Any]

GROWTH_HEADER = ["Workload", "mpiarray", "By hand", "Ratio", "Our growth", "Growth by hand"]
MEMORY_HEADER = ["Workload", "mpiarray, MiB", "By hand, MiB"]


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.2f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"


def size(nbytes: float) -> str:
    power = min(max(int(nbytes).bit_length() - 1, 0) // 10, 4)
    return f"{nbytes / 1024**power:.1f} {['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}"


def ratio(figures: Row) -> float:
    return figures["seconds"] / figures["by_hand"]


def ratio_cell(figures: Row | None) -> str:
    if figures is None:
        return ""
    return figures.get("failure") or f"{ratio(figures):.{2 if ratio(figures) < 10 else 1}f}"


def times(figures: Row) -> list[str]:
    ratio = ratio_cell(figures) if figures["correct"] else "WRONG ANSWER"
    return [duration(figures["seconds"]), duration(figures["by_hand"]), ratio]


def time_header(peers: Iterable[str]) -> list[str]:
    return ["Workload", "mpiarray", "By hand", "Ratio", "Target", "Met", *peers]


def time_cells(row: Row, peers: Iterable[str]) -> list[str]:
    met = "yes" if row["correct"] and ratio(row) <= row["target"] else "no"
    theirs = [ratio_cell(row["peers"].get(peer)) for peer in peers]
    return [row["title"], *times(row), f"{row['target']:g}", met, *theirs]


def memory_cells(row: Row) -> list[str]:
    return [row["title"], *(f"{row[key] / 2**20:.1f}" for key in ("peak", "peak_by_hand"))]


def growth_cells(row: Row) -> list[str]:
    large = row["tenfold"]
    growth = [f"{large[key] / row[key]:.1f}" for key in ("seconds", "by_hand")]
    return [large["title"], *times(large), *growth]


def aligned(cells: Sequence[str], header: Sequence[str]) -> str:
    """One line for the terminal. The widths are fixed, so that it can be shown at once."""
    rest = (
        f"  {cell:>{max(len(name), 9)}}" for cell, name in zip(cells[1:], header[1:], strict=True)
    )
    return f"{cells[0]:<36}{''.join(rest)}".rstrip()


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(cells)} |" for cells in [header, *rows])
    return "\n".join([head, "|---" * len(header) + "|", *body])
