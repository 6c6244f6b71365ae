"""Time each workload beside its hand-written version, and print the ratios.

The two take turns within one run, so that both meet the same noise; so does each installed peer,
with the hand-written version. The exit status is 1 if an answer of ours is wrong. A missed target,
or a peer that fails, is only reported.
"""

import argparse
import json
import platform
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import mpi4py
import numpy as np
import scipy
import tables
from answers import rivals_agree
from by_hand import COMM, Cpu, Device, Gpu
from measuring import best_times, can_measure_memory, extra_peak
from peers import PEERS
from peers.launching import measure_peer
from tables import Row
from workloads import WORKLOADS, Workload

from mpiarray._src.comm.runtime import library_name
from mpiarray._src.devices import HOST

TENFOLD_PATIENCE = 5.0
"""At ten times the size, no round of a workload starts after so many seconds."""


def length(size: int, options: argparse.Namespace) -> int:
    return size // options.shrink // COMM.size * COMM.size  # by hand, blocks are even


def measure(device: Device, workload: Workload, options: argparse.Namespace) -> Row:
    n = length(workload.size, options)
    rivals = workload.prepare(device, n)
    correct = rivals_agree(device, rivals)  # this warms both up, too
    seconds, by_hand = best_times(device, [rivals.ours, rivals.by_hand], options.rounds)
    row = {"title": workload.title.format(n=n), "target": workload.target}
    row |= {"seconds": seconds, "by_hand": by_hand}
    if device.name == "cpu" and can_measure_memory():
        row["peak"] = extra_peak(rivals.ours)
        row["peak_by_hand"] = extra_peak(rivals.by_hand) + rivals.buffer_bytes
    return row | {"correct": correct and rivals_agree(device, rivals)}


def measure_tenfold(device: Device, workload: Workload, options: argparse.Namespace) -> Row:
    n = length(workload.tenfold_size, options)
    HOST.pool.clear()
    rivals = workload.prepare(device, n)
    row = {"title": workload.title.format(n=n), "correct": rivals_agree(device, rivals)}
    functions = [rivals.ours, rivals.by_hand]
    seconds, by_hand = best_times(device, functions, options.rounds, TENFOLD_PATIENCE)
    return row | {"seconds": seconds, "by_hand": by_hand}


def measure_peers(workload: Workload, options: argparse.Namespace) -> Row:
    job = workload.name, length(workload.size, options), options.rounds, options.peer_timeout
    able = [peer for peer in options.peers if workload.name in PEERS[peer].workloads]
    return {PEERS[peer].title: measure_peer(peer, *job) for peer in able}


def show(title: str, header: Sequence[str], lines: Iterable[Sequence[str]]) -> None:
    """Every rank runs through `lines`, which may measure as it goes."""
    if COMM.rank == 0:
        print(f"\n{title}\n{tables.aligned(header, header)}", flush=True)
    for cells in lines:
        if COMM.rank == 0:
            print(tables.aligned(cells, header), flush=True)


def run(device: Device, workloads: list[Workload], options: argparse.Namespace) -> list[Row]:
    rows: list[Row] = []
    peers = [PEERS[peer].title for peer in options.peers]

    def timed() -> Iterator[list[str]]:
        for workload in workloads:
            row = measure(device, workload, options)
            rows.append(row | {"peers": measure_peers(workload, options)})
            yield tables.time_cells(rows[-1], peers)

    def grown() -> Iterator[list[str]]:
        for workload, row in zip(workloads, rows, strict=True):
            row["tenfold"] = measure_tenfold(device, workload, options)
            yield tables.growth_cells(row)

    title = f"Time: {COMM.size} ranks on {device.name}, float64, best of {options.rounds}"
    show(title, tables.time_header(peers), timed())
    if any("peak" in row for row in rows):
        title = "Peak memory of a rank, beyond the operands"
        show(title, tables.MEMORY_HEADER, map(tables.memory_cells, rows))
    if options.tenfold:
        show("Time at ten times the elements", tables.GROWTH_HEADER, grown())
    return rows


def conditions(options: argparse.Namespace) -> Row:
    mpi = library_name().replace(" Version:", "")
    software = [f"{module.__name__} {module.__version__}" for module in (np, scipy, mpi4py)]
    return {
        "ranks": COMM.size,
        "device": options.device,
        "rounds": options.rounds,
        "software": [f"Python {platform.python_version()}", *software, mpi],
        "peers": {PEERS[peer].title: PEERS[peer].version() or "" for peer in options.peers},
    }


def parse_options() -> argparse.Namespace:
    names = list(dict.fromkeys(workload.name for workload in WORKLOADS))
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rounds", type=int, default=7, help="the best of so many is reported")
    add("--shrink", type=int, default=1, help="divide every length by this")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--only", nargs="+", choices=names, default=names, metavar="NAME", help="of %(choices)s")
    add("--no-tenfold", dest="tenfold", action="store_false", help="skip ten times the size")
    add("--peers", nargs="*", choices=PEERS, help="by default all installed; alone, none")
    add("--peer-timeout", type=float, default=120, help="seconds for one workload of one peer")
    add("--json", type=Path, metavar="FILE", help="store the figures, for report.py")
    options = parser.parse_args()
    if min(options.rounds, options.shrink) < 1:
        parser.error("--rounds and --shrink must be at least 1")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"there is no folder {options.json.parent}")
    if options.peers is None:
        on_host = options.device == "cpu"
        options.peers = COMM.bcast([name for name in PEERS if on_host and PEERS[name].version()])
    return options


def main() -> int:
    options = parse_options()
    device = Gpu() if options.device == "cuda" else Cpu()
    chosen = [w for w in WORKLOADS if w.name in options.only and device.name in w.devices]
    rows = run(device, chosen, options)
    if options.json and COMM.rank == 0:
        options.json.write_text(json.dumps(conditions(options) | {"rows": rows}, indent=1) + "\n")
    return 0 if all(row["correct"] and row.get("tenfold", row)["correct"] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
