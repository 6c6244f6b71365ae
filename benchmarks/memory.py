"""The extra peak memory of a rank in each operation, in units of its share of the array.

It is the growth of the resident set, so MPI's own buffers count too. Linux only.
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
from by_hand import COMM
from measuring import extra_peak

import mpiarray as mpa

ROWS = mpa.Layout(mpa.Mesh(), [mpa.Shard(0)])
COLUMNS = mpa.Layout(mpa.Mesh(), [mpa.Shard(1)])


def cases(share: int) -> list[tuple[str, float, Callable[[], Any]]]:
    rng = np.random.default_rng(COMM.rank)
    x, values = (mpa.from_local(rng.random(share), ROWS).copy() for _ in range(2))
    matrix, mask = x.reshape(-1, 1024), x >= 0
    wide = x.reshape(4, -1)  # sharded on axis 1
    wide_mask = wide >= 0
    anywhere = mpa.from_local(rng.integers(x.size, size=share), ROWS)
    found = [
        ("slices", 0.25, lambda: (x[1:-1:3], x[::-1], np.split(x, 2), matrix.T[5])),
        ("x[1:] + x[:-1]", 1.5, lambda: x[1:] + x[:-1]),
        ("x[mask], all true", 2.5, lambda: x[mask]),
        ("the same, split on axis 1", 2.5, lambda: wide[wide_mask]),
        ("rows to columns", 3.5, lambda: matrix.redistribute(COLUMNS)),
        ("concatenate([x, x])", 4.5, lambda: np.concatenate([x, x])),
    ]
    for where, i in [("anywhere", anywhere), ("all on rank 0", anywhere % share)]:
        found += [
            (f"x[i], {where}", 4.5, lambda i=i: x[i]),
            (f"x[i] = v, {where}", 4.5, lambda i=i: x.__setitem__(i, values)),
            (f"add.at(x, i, v), {where}", 4.5, lambda i=i: np.add.at(x, i, values)),
        ]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mib", type=int, default=32, help="each rank's share of the array")
    share_bytes = parser.parse_args().mib * 2**20
    lines = [
        f"{COMM.size} ranks, {share_bytes >> 20} MiB each",
        f"{'operation':<34}{'peak':>6}{'target':>8}",
    ]
    for title, target, function in cases(share_bytes // 8):
        peak = extra_peak(function) / share_bytes
        lines.append(f"{title:<34}{peak:>6.2f}{target:>8}  {'met' if peak <= target else 'missed'}")
    if COMM.rank == 0:
        print(*lines, sep="\n")


if __name__ == "__main__":
    main()
