"""Run each workload on even and on uneven blocks, and check both against NumPy.

mpiexec -n 3 python benchmarks/cliffs.py

The last columns are uneven over even, for each element: far above 1 is a cliff. With more ranks
than cores the times are mostly the scheduler's, but the bytes are exact.
"""

import argparse
import itertools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.fft
import tables
from answers import is_close
from by_hand import COMM, Cpu
from measuring import Call, best_times
from mpi4py import MPI
from workloads import COLUMNS, ROWS, WORKLOADS, Workload, smooth, smooth_fused

import mpiarray as mpa


def fused(u: Any) -> Any:
    return smooth(u) if isinstance(u, np.ndarray) else smooth_fused(u)


def accumulate(x: Any, i: Any, v: Any) -> Any:
    np.add.at(x, i, v)
    return x


# For NumPy's arrays and ours alike. A letter for each operand: "f" is floats, and "i" indices.
OPERATIONS: dict[str, tuple[str, Callable[..., Any]]] = {
    "add": ("ff", lambda a, b: a + b),
    "total": ("f", lambda a: float(a.sum())),
    "stencil": ("f", smooth),
    "fused_stencil": ("f", fused),
    "expression": ("fff", lambda a, b, c: a * b + c * 2.0 - a),
    "rows_to_columns": ("f", lambda a: a if type(a) is np.ndarray else a.redistribute(COLUMNS)),
    "concatenation": ("ff", lambda a, b: np.concatenate([a, b])),
    "lookup": ("fi", lambda x, i: x[i]),
    "accumulation": ("fif", accumulate),
    "sorting": ("f", np.sort),
    "real_transform": ("f", np.fft.rfftn),
    "product": ("ff", np.matmul),
}


class Case(NamedTuple):
    call: Call
    elements: int
    correct: bool
    sent: int


def lengths(workload: Workload, shrink: int) -> tuple[int, int]:
    """The next that divides by the rank count, and the next that does not."""
    even = -(-workload.size // shrink // COMM.size) * COMM.size
    longer = itertools.count(even + 1)
    if workload.name == "real_transform":  # a large prime factor is a cliff of any transform
        longer = map(scipy.fft.next_fast_len, longer)
    return even, next(n for n in longer if n % COMM.size)


def checked_case(workload: Workload, n: int) -> Case:
    kinds, function = OPERATIONS[workload.name]
    rng, shape = np.random.default_rng(0), (n,) * workload.ndim
    plain = [rng.random(shape) if kind == "f" else rng.integers(n, size=n) for kind in kinds]
    operands = [mpa.asarray(operand, layout=ROWS) for operand in plain]
    with mpa.record() as log:
        found = function(*operands)
    found = found.to_numpy(root=0) if isinstance(found, mpa.DistArray) else found
    correct = is_close(found, function(*plain)) if COMM.rank == 0 else is_close(0, 0)
    sent = COMM.allreduce(log.bytes_sent, MPI.MAX)
    return Case(lambda: function(*operands), n**workload.ndim, correct, sent)


HEADER = ["Workload", "Uneven n", "Even", "Uneven", "Sent, even", "Time ratio", "Sent ratio"]


def compare(workload: Workload, options: argparse.Namespace) -> tuple[list[str], bool]:
    n, uneven_n = lengths(workload, options.shrink)
    even, uneven = checked_case(workload, n), checked_case(workload, uneven_n)
    times = best_times(Cpu(), [even.call, uneven.call], options.rounds)
    scale, correct = even.elements / uneven.elements, even.correct and uneven.correct
    return [
        workload.title.format(n=n),
        str(uneven_n),
        *map(tables.duration, times),
        tables.size(even.sent),
        f"{scale * times[1] / times[0]:.2f}" if correct else "WRONG ANSWER",
        f"{scale * uneven.sent / even.sent:.2f}" if even.sent else tables.size(uneven.sent),
    ], correct


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5, help="the best of so many is reported")
    parser.add_argument("--shrink", type=int, default=1, help="divide every length by this")
    parser.add_argument("--only", nargs="+", choices=OPERATIONS, default=OPERATIONS, metavar="NAME")
    options = parser.parse_args()
    if COMM.size == 1:
        parser.error("one rank has no uneven blocks: start it with mpiexec")
    if COMM.rank == 0:
        print(tables.aligned(HEADER, HEADER))
    all_correct = True
    for workload in (w for w in WORKLOADS if w.name in options.only):
        cells, correct = compare(workload, options)
        all_correct &= correct
        if COMM.rank == 0:
            print(tables.aligned(cells, HEADER), flush=True)
    return 0 if all_correct else 1


if __name__ == "__main__":
    sys.exit(main())
