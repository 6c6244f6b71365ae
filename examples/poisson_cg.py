"""Poisson's equation in the unit cube, by conjugate gradients on a 7-point stencil.

mpiexec -n 4 python examples/poisson_cg.py --mesh 2x2
"""

import argparse
import sys

import mpiarray as np

INSIDE = np.s_[1:-1, 1:-1, 1:-1]
TOLERANCE = 1e-10


def minus_laplacian(u: np.DistArray, out: np.DistArray) -> np.DistArray:
    """For a spacing of 1. The boundary of `out` is left as it is."""
    along_x = u[2:, 1:-1, 1:-1] + u[:-2, 1:-1, 1:-1]
    along_y = u[1:-1, 2:, 1:-1] + u[1:-1, :-2, 1:-1]
    along_z = u[1:-1, 1:-1, 2:] + u[1:-1, 1:-1, :-2]
    out[INSIDE] = 6 * u[INSIDE] - along_x - along_y - along_z
    return out


def conjugate_gradients(b: np.DistArray) -> tuple[np.DistArray, int]:
    """The solution that is 0 on the boundary, and the number of iterations."""
    u, image = np.zeros_like(b), np.zeros_like(b)
    residual, direction = b.copy(), b.copy()
    squared = first = np.vdot(b, b)
    iterations = 0
    while squared > TOLERANCE**2 * first:  # every rank has the same bits, so all stop together
        length = squared / np.vdot(direction, minus_laplacian(direction, image))
        u += length * direction
        residual -= length * image
        squared, previous = np.vdot(residual, residual), squared
        direction = residual + squared / previous * direction
        iterations += 1
    return u, iterations


def problem(n: int) -> tuple[np.DistArray, np.DistArray]:
    """A solution, and its right-hand side times the spacing squared."""
    x, y, z = np.meshgrid(*[np.linspace(0, 1, n)] * 3, indexing="ij")
    waves = np.sin(np.pi * y) * np.sin(2 * np.pi * z)
    exact = x * (1 - x) * np.exp(x) * waves
    source = x * (x + 3) * np.exp(x) * waves + 5 * np.pi**2 * exact
    b = np.zeros_like(exact)
    b[INSIDE] = source[INSIDE] / (n - 1) ** 2
    return exact, b


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=96, help="grid points along each side")
    parser.add_argument("--mesh", help="such as 2x2; by default a line of ranks")
    arguments = parser.parse_args()
    n = arguments.size
    if n < 5:
        parser.error("--size must be at least 5")

    with np.Mesh(arguments.mesh and [int(k) for k in arguments.mesh.split("x")]) as mesh:
        exact, b = problem(n)
        u, iterations = conjugate_gradients(b)
        error = abs(u - exact).max()
    if mesh.rank == 0:
        print(f"{n}^3 points, mesh {mesh.shape}: {iterations} iterations")
        print(f"largest error against the analytic solution: {error:.4e}")
    if not error < 2 / (n - 1) ** 2:
        sys.exit("that is more than a second-order scheme leaves")


if __name__ == "__main__":
    main()
