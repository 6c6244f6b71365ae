"""mpiarray's kernels beside plain CuPy and a plain copy. Run it at one rank, to leave MPI out."""

import argparse

from by_hand import COMM, Gpu
from measuring import Call, best_times

import mpiarray as mpa


def rivals(n: int) -> dict[str, tuple[Call, Call, float]]:
    """Ours, CuPy's, and the most that the ratio of their times is meant to be."""
    rng, rows = mpa.random.default_rng(0), n * COMM.size
    u, tall = (rng.random(shape, device="cuda") for shape in [(rows, n), (rows * n // 4, 4)])
    block, device = u._share.block, u._share.device
    xp, width = device.xp, n // 16
    boxes = [block[:, start : start + width] for start in range(0, 16 * width, width)]
    packed, copy = [xp.empty(box.shape) for box in boxes], xp.empty_like(block)
    return {
        "u * u + u": (lambda: u * u + u, lambda: block * block + block, 1.1),
        "u % 0.1": (lambda: u % 0.1, lambda: block % 0.1, 1.1),
        "u.sum()": (u.sum, block.sum, 1.1),
        "u.sum(axis=1)": (lambda: u.sum(axis=1), lambda: block.sum(axis=1), 1.1),
        "u[:, 1:-1].sum()": (u[:, 1:-1].sum, block[:, 1:-1].sum, 1.1),
        "tall.sum(axis=0)": (lambda: tall.sum(axis=0), lambda: tall.local.sum(axis=0), 1.1),
        "u.argmax()": (u.argmax, block.argmax, 1.1),
        "packing 16 boxes, over a copy": (
            lambda: device.copy_each(packed, boxes),
            lambda: xp.copyto(copy, block),
            1 / 0.7,
        ),
        "random, over filling": (lambda: rng.random(out=u), lambda: copy.fill(0.5), 0),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shrink", type=int, default=1, help="divide the side, 8192, by this")
    lines = ["| Workload | Ours, µs | CuPy, µs | Ratio | Target |", "|---|---|---|---|---|"]
    for name, (ours, theirs, target) in rivals(8192 // parser.parse_args().shrink).items():
        ours(), theirs()  # compiling is not timed
        cost, base = best_times(Gpu(), [ours, theirs], 3)
        figures = f"{cost * 1e6:,.0f} | {base * 1e6:,.0f} | {cost / base:.2f}"
        lines.append(f"| `{name}` | {figures} | {f'{target:.2f}' if target else ''} |")
    if COMM.rank == 0:
        print(*lines, sep="\n")


if __name__ == "__main__":
    main()
