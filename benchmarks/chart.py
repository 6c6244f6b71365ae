"""Draw the ratios of a run: ours, the peers' and the targets."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator
from tables import Row, ratio

# Shapes as well as colours tell the series apart, for readers who see few colours.
OURS = {"marker": "o", "color": "#0072b2", "s": 60, "zorder": 4}
TARGET = {"marker": "|", "color": "black", "s": 220, "zorder": 5}
PEERS = {
    "Heat": {"marker": "s", "color": "#d55e00"},
    "DTensor": {"marker": "^", "color": "#cc79a7"},
    "mpi4py-fft": {"marker": "D", "color": "#009e73"},
}


def plot(axes: Axes, label: str, ratios: dict[float, float], style: dict[str, Any]) -> None:
    """`ratios` maps a height to the ratio there."""
    if ratios:
        axes.scatter(list(ratios.values()), list(ratios), label=label, **{"zorder": 3, **style})


def plot_series(axes: Axes, run: Row) -> None:
    rows = dict(enumerate(run["rows"]))
    plot(axes, "mpiarray", {y: ratio(row) for y, row in rows.items() if row["correct"]}, OURS)
    plot(axes, "target", {y: row["target"] for y, row in rows.items()}, TARGET)
    for (peer, style), offset in zip(PEERS.items(), (-0.2, 0.2, -0.2), strict=True):
        theirs = {y + offset: row["peers"].get(peer, {}) for y, row in rows.items()}
        plot(axes, peer, {y: ratio(it) for y, it in theirs.items() if "seconds" in it}, style)


def lay_out(axes: Axes, run: Row) -> None:
    titles = [row["title"] for row in run["rows"]]
    axes.set_yticks(range(len(titles)), titles)
    axes.set(xscale="log", ylim=(len(titles) - 0.5, -0.5))
    axes.set_xlabel(f"Time over hand-written NumPy + mpi4py, {run['ranks']} ranks (less is better)")
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")
    for y in range(0, len(titles), 2):
        axes.axhspan(y - 0.5, y + 0.5, color="#f2f2f2", linewidth=0, zorder=0)
    axes.grid(axis="x", color="#d9d9d9")
    axes.axvline(1, color="#666666", linewidth=1, zorder=2)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def draw(run: Row, path: Path) -> None:
    # The chart brings its own white ground, so that it reads the same on a dark page.
    height = 1.2 + 0.36 * len(run["rows"])
    figure = Figure(figsize=(9, height), layout="constrained", facecolor="white")
    axes = figure.subplots()
    plot_series(axes, run)
    lay_out(axes, run)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, frameon=False)
    with matplotlib.rc_context({"svg.hashsalt": "mpiarray"}):  # the same run, the same bytes
        figure.savefig(path, metadata={"Date": None})
