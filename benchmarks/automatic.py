"""Automatic arrays beside plain NumPy, at one rank: the time of the same lines in each."""

import argparse

import numpy
from by_hand import COMM, Cpu
from measuring import best_times

import mpiarray as mpa
import mpiarray.numpy as automatic


def relaxation(np):
    """A sweep of Gauss-Seidel over a vector."""
    u = np.linspace(0, 1, 200) ** 2

    def sweep():
        for i in range(1, len(u) - 1):
            u[i] = 0.5 * (u[i - 1] + u[i + 1])
        return u

    return sweep


def spins(np):
    """A sweep over a matrix, with NumPy's functions of scalars."""
    field = np.sin(np.arange(400.0)).reshape(20, 20)

    def sweep():
        for i in range(20):
            for j in range(20):
                energy = field[i, j] * (field[i - 1, j] + field[i, j - 1])
                field[i, j] = np.exp(-np.abs(energy)) - 0.5
        return field

    return sweep


def cavity(np, n=41):
    """One step of a lid-driven cavity, by projection."""
    u, v, p = np.zeros((n, n)), np.zeros((n, n)), np.zeros((n, n))
    h, dt, nu = 2 / (n - 1), 0.001, 0.1

    def ddx(f):
        return (f[1:-1, 2:] - f[1:-1, :-2]) / (2 * h)

    def ddy(f):
        return (f[2:, 1:-1] - f[:-2, 1:-1]) / (2 * h)

    def around(f):
        return f[1:-1, 2:] + f[1:-1, :-2] + f[2:, 1:-1] + f[:-2, 1:-1]

    def step():
        source = (ddx(u) + ddy(v)) / dt - ddx(u) ** 2 - 2 * ddy(u) * ddx(v) - ddy(v) ** 2
        for _ in range(50):
            p[1:-1, 1:-1] = (around(p.copy()) - h**2 * source) / 4
            p[:, -1], p[0, :], p[:, 0], p[-1, :] = p[:, -2], p[1, :], p[:, 1], 0
        old_u, old_v = u.copy(), v.copy()
        for new, old, slope in ((u, old_u, ddx(p)), (v, old_v, ddy(p))):
            carried = old_u[1:-1, 1:-1] * ddx(old) + old_v[1:-1, 1:-1] * ddy(old)
            new[1:-1, 1:-1] += dt * (
                nu * (around(old) - 4 * old[1:-1, 1:-1]) / h**2 - carried - slope
            )
        u[-1, :] = 1
        return u

    return step


def masked_square(np, fraction):
    a = np.asarray(numpy.random.default_rng(0).choice([0.0, 1.0], (512, 512)))
    m = np.asarray(numpy.random.default_rng(1).random((512, 512)) < fraction)

    def square():
        a[m] = a[m] ** 2
        return a

    return square


def masked_disc(np):
    """Long runs, as in a fractal, are where NumPy's masks are fastest."""
    y, x = np.mgrid[-1:1:512j, -1:1:512j]
    a, m = np.sign(x), x * x + y * y < 0.7

    def square():
        a[m] = a[m] ** 2
        return a

    return square


def rolled(np, n, axis):
    a = np.arange(float(n * n)).reshape(n, n)
    return lambda: np.roll(a, 1, axis=axis)


WORKLOADS = {
    "loop over the elements of a vector": (relaxation, 5),
    "loop over those of a matrix, with `exp`": (spins, 5),
    "lid-driven cavity step, 41 x 41": (cavity, 3),
    "`a[m] = a[m] ** 2`, 512 x 512, random mask": (lambda np: masked_square(np, 0.5), 2),
    "the same, a disc": (masked_disc, 2),
    "`roll`, 128 x 128, axis 0": (lambda np: rolled(np, 128, 0), 3),
    "`roll`, 128 x 128, axis 1": (lambda np: rolled(np, 128, 1), 3),
    "`roll`, 1024 x 1024, axis 0": (lambda np: rolled(np, 1024, 0), 1.1),
    "`roll`, 1024 x 1024, axis 1": (lambda np: rolled(np, 1024, 1), 1.1),
}


def row(name, ours, baseline, target, rounds):
    cost, base = best_times(Cpu(), [ours, baseline], rounds)
    if COMM.rank == 0:
        print(
            f"| {name} | {cost * 1e6:,.1f} | {base * 1e6:,.1f} | {cost / base:.2f} | {target} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    if COMM.rank == 0:
        print("| Workload | Ours, µs | NumPy, µs | Ratio | Target |\n|---|---|---|---|---|")
    for name, (make, target) in WORKLOADS.items():
        ours, numpys = make(automatic), make(numpy)
        numpy.testing.assert_array_equal(ours().to_numpy(), numpys())
        row(name, ours, numpys, target, rounds)
    a, b = mpa.ones(1024), mpa.ones(1024)
    s, t = a.sum(), b.sum()
    title = "explicit 0-d `s * t`, over explicit `a + b` of 1,024"
    row(title, lambda: s * t, lambda: a + b, 1, rounds)


if __name__ == "__main__":
    main()
