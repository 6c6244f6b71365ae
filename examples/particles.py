"""The two-stream instability of a 1-D plasma, by particle-in-cell.

    mpiexec -n 4 python examples/particles.py

Particles and grid are both distributed, each in its own order. Charge is deposited with
`np.add.at`, and the field is read back by indexing.
"""

import argparse

import mpiarray as np

LENGTH = 2 * np.pi / 0.6  # about the wavelength that grows fastest
TIME_STEP = 0.1  # in units of the inverse plasma frequency


def two_streams(count: int) -> tuple[np.DistArray, np.DistArray]:
    """Positions and velocities of two beams with a slight ripple."""
    x = np.linspace(0, LENGTH, count, endpoint=False)
    velocity = np.where(np.arange(count) % 2 == 0, 1.0, -1.0)
    return (x + 1e-3 * np.sin(2 * np.pi * x / LENGTH)) % LENGTH, velocity


def cloud(x: np.DistArray, cells: int) -> list[tuple[np.DistArray, np.DistArray]]:
    """The two grid points around each particle, with its share of each."""
    scaled = x * (cells / LENGTH)
    left = scaled.astype(int)
    fraction = scaled - left
    return [(left % cells, 1 - fraction), ((left + 1) % cells, fraction)]


def step(x: np.DistArray, velocity: np.DistArray, cells: int) -> tuple[float, float]:
    """Advance the particles in place. Returns the charge on the grid and the field's energy."""
    spacing, neighbours = LENGTH / cells, cloud(x, cells)
    density = np.zeros(cells)
    for index, share in neighbours:
        np.add.at(density, index, share * (cells / x.size))

    # Gauss's law, with electrons on a neutralising background.
    between_points = np.cumsum(1 - density) * spacing
    field = 0.5 * (between_points + np.roll(between_points, 1))
    field -= field.mean()

    for index, share in neighbours:
        velocity -= TIME_STEP * share * field[index]
    x += TIME_STEP * velocity
    x %= LENGTH
    return float(density.sum() * spacing), float((field**2).sum() * spacing / 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--particles", type=int, default=100_000)
    parser.add_argument("--cells", type=int, default=64)
    parser.add_argument("--steps", type=int, default=200)
    arguments = parser.parse_args()
    if min(vars(arguments).values()) < 1:
        parser.error("all counts must be positive")

    x, velocity = two_streams(arguments.particles)
    history = [step(x, velocity, arguments.cells) for _ in range(arguments.steps)]
    drift = max(abs(charge / LENGTH - 1) for charge, _ in history)
    if x.mesh.rank == 0:
        print(f"field energy: {history[0][1]:.4e} at the start, {history[-1][1]:.4e} at the end")
        print(f"largest relative error in the grid's charge: {drift:.1e}")
    if drift > 1e-10:
        raise SystemExit("charge is not conserved")


if __name__ == "__main__":
    main()
