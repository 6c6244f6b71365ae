"""Time one workload of one peer in turns with the hand-written version, and check its answer.

cd benchmarks; mpiexec -n 2 python -m peers heat stencil 4096
"""

import argparse
import importlib
import json
from types import ModuleType
from typing import Any

import workloads
from answers import joins_to
from by_hand import COMM, Cpu
from measuring import best_times

from . import PEERS


def measure(peer: ModuleType, name: str, n: int, rounds: int) -> dict[str, Any]:
    theirs, by_hand = getattr(peer, name)(n), getattr(workloads, name)(Cpu(), n).by_hand

    def agree() -> bool:
        return joins_to(peer.whole(theirs()), by_hand())

    if agree():
        seconds, baseline = best_times(Cpu(), [theirs, by_hand], rounds)
        if agree():
            return {"seconds": seconds, "by_hand": baseline}
    return {"failure": "wrong"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("workload")
    parser.add_argument("size", type=int)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    peer = importlib.import_module(f"peers.{PEERS[options.peer].module}")
    with peer.session():
        figures = measure(peer, options.workload, options.size, options.rounds)
    if COMM.rank == 0:
        print("\nfigures:", json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
