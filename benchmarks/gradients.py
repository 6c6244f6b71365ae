"""What gradients cost, over the forward run or over gradients that are written by hand.

The exit status is 1 if two gradients differ.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import tables
from by_hand import COMM, Cpu
from measuring import best_times, extra_peak

import mpiarray as mpa

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
import mlp

HEADER = ["Case", "Measured", "Against", "Ratio", "Target"]


def timed(title, ours, baseline, target, rounds):
    for function in ours, baseline:
        function()
    seconds, theirs = best_times(Cpu(), [ours, baseline], rounds, patience=20)
    return [
        title,
        tables.duration(seconds),
        tables.duration(theirs),
        f"{seconds / theirs:.2f}",
        target,
    ]


def network(sizes, options):
    batch, inputs, hidden, outputs = (max(size // options.shrink, 2) for size in sizes)
    design, rng = mlp.blueprint(mpa.Mesh(), inputs, hidden, outputs), np.random.default_rng(0)
    values = mlp.initial_values(design, rng)
    ours, theirs = (mlp.made_real(design, values, "cpu") for _ in range(2))
    x, y = rng.standard_normal((batch, inputs)), rng.standard_normal((batch, outputs))
    steps, calls = [lambda: ours.train(x, y), lambda: theirs.train_by_hand(x, y)], []
    for step in steps:
        with mpa.record() as log:
            step()
        calls.append(len(log.events))
    is_right = all(map(np.allclose, ours, theirs))
    title = f"network {inputs}-{hidden}-{outputs}, batch {batch}, over gradients by hand"
    yield timed(title, *steps, "1.2", options.rounds), is_right
    yield ["its MPI calls", *map(str, calls), "", "no more"], True


def step(i, u):
    inside = u[1:-1, 1:-1]
    around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
    u[1:-1, 1:-1] += 0.1 * (around - 4 * inside) + 0.05 * inside * (1 - inside * inside)
    return u


def energy(start, steps):
    u = start.copy()
    for i in range(steps):
        step(i, u)
    return (u * u).sum()


def stencil(options):
    n, steps = 1024 // options.shrink, 100 // options.shrink
    u, both = mpa.random.default_rng(0).random((n, n)), mpa.value_and_grad(energy)
    expected = both(u, steps)[1]
    for name, wrap in ("plain", lambda f: f), ("under jit", mpa.jit):
        ours, forward = wrap(both), wrap(energy)
        title = f"value and gradient of {steps} steps, {n} x {n}, over the forward run, {name}"
        pair = (lambda f=f: f(u, steps) for f in (ours, forward))
        yield timed(title, *pair, "8", options.rounds), np.allclose(ours(u, steps)[1], expected)


def memory(options):
    n, steps = 1024 // options.shrink, 1000 // options.shrink
    u = mpa.random.default_rng(0).random((n, n))
    gradient = mpa.grad(lambda u, steps: (mpa.loop(step, u.copy(), steps, 20) ** 2).sum())
    is_right = np.allclose(gradient(u, 30), mpa.grad(energy)(u, 30))
    peak, state = extra_peak(lambda: gradient(u, steps)), u.nbytes / COMM.size
    cells = [f"{nbytes / 2**20:.1f} MiB" for nbytes in (peak, state)]
    yield (
        [
            f"peak memory of {steps} steps with 20 snapshots, in states",
            *cells,
            f"{peak / state:.1f}",
            "35",
        ],
        is_right,
    )


def row_writes(u, count):
    total = np.vdot(u, u)
    for i in range(count):
        u[i % 7] = np.sin(u[i % 7 + 1]) * u[i % 7]
    return total + np.vdot(u, u)


def rows(options):
    """The cost of further writes, in a tall array and in a short one with the same rows."""
    n, counts, costs = 2048 // options.shrink, (20, 420), []
    for length in n, 16:
        u = mpa.ones((length, n))
        runs = [lambda u=u, count=count: mpa.grad(row_writes)(u, count) for count in counts]
        (few, many), peaks = best_times(Cpu(), runs, options.rounds), list(map(extra_peak, runs))
        costs.append(np.array([many - few, peaks[1] - peaks[0]]) / (counts[1] - counts[0]))
    (tall, kept), (short, _) = costs
    title = f"a write to a row, and its reverse: {n} rows over 16"
    yield (
        [title, tables.duration(tall), tables.duration(short), f"{tall / short:.2f}", "about 1"],
        True,
    )
    yield (
        [
            "its memory, in rows",
            f"{kept / 1024:.0f} KiB",
            f"{n / 128:.0f} KiB",
            f"{kept / (8 * n):.1f}",
            "a few",
        ],
        True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="the best of so many is reported")
    parser.add_argument("--shrink", type=int, default=1, help="divide every length by this")
    cases = {
        "network": lambda options: [
            *network((512, 512, 4096, 256), options),
            *network((128, 32, 256, 16), options),
        ],
        **{case.__name__: case for case in (stencil, memory, rows)},
    }
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    options = parser.parse_args()
    results = [result for name in options.only for result in cases[name](options)]
    if COMM.rank == 0:
        lines = [[cells[0] + ": WRONG" * (not is_right), *cells[1:]] for cells, is_right in results]
        print(tables.markdown(HEADER, lines))
    return 0 if all(is_right for _, is_right in results) else 1


if __name__ == "__main__":
    sys.exit(main())
