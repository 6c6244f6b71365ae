"""Print the Markdown tables of a run that `run.py --json` stored, and draw its chart.

python benchmarks/report.py run.json --chart docs/performance.svg
"""

import argparse
import json
from pathlib import Path

import tables
from tables import Row


def as_markdown(run: Row) -> str:
    rows, peers = run["rows"], run["peers"]
    header = tables.time_header(
        f"{peer} {version.split('+')[0]}" for peer, version in peers.items()
    )
    parts = [
        (header, [tables.time_cells(row, peers) for row in rows]),
        (tables.MEMORY_HEADER, [tables.memory_cells(row) for row in rows if "peak" in row]),
        (tables.GROWTH_HEADER, [tables.growth_cells(row) for row in rows if "tenfold" in row]),
    ]
    conditions = f"{run['ranks']} ranks on {run['device']}, float64, best of {run['rounds']}."
    if any("tenfold" in row for row in rows):
        conditions += " At ten times the size, the slow workloads get fewer rounds."
    shown = [tables.markdown(header, map(quoted, lines)) for header, lines in parts if lines]
    return "\n\n".join([*shown, f"{conditions} {', '.join(run['software'])}."])


def quoted(cells: list[str]) -> list[str]:
    """Markdown would read the `*` and `[` of code in a title as its own."""
    what, comma, size = cells[0].partition(", ")
    return [f"`{what}`{comma}{size}" if set(what) & set("+@.[") else cells[0], *cells[1:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("--chart", type=Path, help="an .svg or .png file; needs matplotlib")
    options = parser.parse_args()
    run = json.loads(options.run.read_text())
    print(as_markdown(run))
    if options.chart:
        from chart import draw

        draw(run, options.chart)


if __name__ == "__main__":
    main()
