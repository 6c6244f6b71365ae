"""The 2-D heat equation on the unit square, in plain NumPy slices that `jit` compiles.

mpiexec -n 4 python examples/heat.py --mesh 2x2
"""

import argparse
import hashlib
import math

from numpy.typing import ArrayLike, NDArray
from tqdm import trange

import mpiarray as np

# The field starts as a sum of sine modes (amplitude, waves in x, waves in y), each of which
# decays at a known rate.
MODES = [(1.0, 1, 1), (0.6, 3, 2), (0.5, 2, 5)]
COURANT = 0.2  # time step over spacing squared; the scheme is stable up to 0.25


def exact_solution(n: int, time: float) -> np.DistArray:
    def field(i: NDArray[np.float64], j: NDArray[np.float64]) -> ArrayLike:
        x, y = np.pi * i / (n - 1), np.pi * j / (n - 1)
        return sum(
            a * math.exp(-(p * p + q * q) * np.pi**2 * time) * np.sin(p * x) * np.sin(q * y)
            for a, p, q in MODES
        )

    return np.fromfunction(field, (n, n))


@np.jit
def step(u: np.DistArray) -> None:
    neighbours = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
    u[1:-1, 1:-1] += COURANT * (neighbours - 4 * u[1:-1, 1:-1])


def plot(field: NDArray[np.float64], time: float, path: str) -> None:
    from matplotlib.figure import Figure  # only rank 0 pays for the import

    figure = Figure(figsize=(5.2, 4.2), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(field, origin="lower", extent=(0, 1, 0, 1), cmap="inferno")
    axes.set(title=f"Heat equation at t = {time:.4f}", xlabel="x", ylabel="y")
    figure.colorbar(image, label="temperature")
    figure.savefig(path, dpi=120)


def mesh_shape(text: str) -> list[int]:
    return [int(length) for length in text.split("x")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=256, help="grid points along each side")
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--mesh", type=mesh_shape, help="such as 2x2; by default a line of ranks")
    parser.add_argument("--png", default="heat.png", help="where to draw the field")
    arguments = parser.parse_args()
    if arguments.size < 3 or arguments.steps < 0:
        parser.error("--size must be at least 3, and --steps at least 0")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    n, time = arguments.size, arguments.steps * COURANT / (arguments.size - 1) ** 2
    with np.Mesh(arguments.mesh) as mesh:
        u = exact_solution(n, 0.0)
        for _ in trange(arguments.steps, unit="step", disable=mesh.rank != 0):
            step(u)
        error = abs(u - exact_solution(n, time)).max()

    stride = math.ceil(n / 1024)  # the picture's pixels are all that rank 0 gathers
    field = u[::stride, ::stride].to_numpy(root=0)
    if mesh.rank == 0:
        plot(field.T, time, arguments.png)
        print(f"{n} x {n} points, {arguments.steps} steps, mesh {mesh.shape}")
        print(f"largest error against the analytic solution: {error:.3e}")
        print(f"field {hashlib.sha256(field.data).hexdigest()[:16]} drawn in {arguments.png}")


if __name__ == "__main__":
    main()
