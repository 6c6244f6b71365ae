"""The Taylor-Green vortex: pseudo-spectral Navier-Stokes in a periodic cube, on pencils.

mpiexec -n 4 python examples/taylor_green.py --mesh 2x2
"""

import argparse
import math
import sys

from tqdm import trange

import mpiarray as np

Field = list[np.DistArray]
"""The three components of a vector field."""

EARLY = 0.4  # until then, the first terms of the series in time are accurate


def cross(a: Field, b: Field) -> Field:
    return [a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))]


def dot(a: Field, b: Field) -> np.DistArray:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def to_spectrum(field: Field) -> Field:
    return [np.fft.rfftn(component, norm="forward") for component in field]


def to_space(field: Field) -> Field:
    return [np.fft.irfftn(component, norm="forward") for component in field]


def initial_velocity(n: int) -> Field:
    line = np.arange(n) * (2 * np.pi / n)
    x, y, z = line[:, None, None], line[None, :, None], line[None, None, :]
    u = np.sin(x) * np.cos(y) * np.cos(z)
    v = -np.cos(x) * np.sin(y) * np.cos(z)
    return to_spectrum([u, v, np.zeros_like(u)])


class Flow:
    """The spectrum `u` of a velocity, and du/dt = u x curl(u) - grad(p) + viscosity lap(u)."""

    def __init__(self, n: int, viscosity: float) -> None:
        self.u, self.viscosity = initial_velocity(n), viscosity
        full, half = np.fft.fftfreq(n, 1 / n), np.fft.rfftfreq(n, 1 / n)
        # Built on a spectrum, these take its transposed layout: only the transforms communicate.
        zero = np.zeros_like(self.u[0], dtype=float)
        self.k = [zero + full[:, None, None], zero + full[None, :, None], zero + half]
        self.k2 = dot(self.k, self.k)
        self.inverse_k2 = 1 / np.maximum(self.k2, 1)
        kx, ky, kz = (3 * abs(k) < n - 0.5 for k in self.k)  # the two-thirds rule
        self.unaliased = kx & ky & kz
        self.multiplicity = np.where(self.k[2] > 0, 2.0, 1.0)  # rfftn omits the mirror images

    def curl(self, u: Field) -> Field:
        return [1j * component for component in cross(self.k, u)]

    def tendency(self, u: Field) -> Field:
        force = to_spectrum(cross(to_space(u), to_space(self.curl(u))))
        pressure = dot(self.k, force) * self.inverse_k2
        return [
            (f - k * pressure) * self.unaliased - self.viscosity * self.k2 * component
            for f, k, component in zip(force, self.k, u, strict=True)
        ]

    def advance(self, dt: float) -> None:
        """One step of the classical Runge-Kutta method."""
        start = trial = self.u
        for weight, reach in ((1 / 6, 0.5), (1 / 3, 0.5), (1 / 3, 1.0), (1 / 6, 0.0)):
            slope = self.tendency(trial)
            self.u = [u + weight * dt * du for u, du in zip(self.u, slope, strict=True)]
            trial = [u + reach * dt * du for u, du in zip(start, slope, strict=True)]

    def mean_square(self, field: Field) -> float:
        return float(np.sum(self.multiplicity * sum(abs(f) ** 2 for f in field)))

    def energy(self) -> float:
        return self.mean_square(self.u) / 2

    def dissipation(self) -> float:
        return self.viscosity * self.mean_square(self.curl(self.u))

    def divergence(self) -> float:
        return math.sqrt(self.mean_square([dot(self.k, self.u)]))


def early_dissipation(t: float, viscosity: float) -> float:
    """The first terms of its series in time."""
    terms = [1, -6 * viscosity, 5 / 48 + 18 * viscosity**2, -5 / 3 * viscosity - 36 * viscosity**3]
    return 0.75 * viscosity * sum(term * t**power for power, term in enumerate(terms))


def errors_of(
    flow: Flow, energy: list[float], dissipation: list[float], dt: float
) -> dict[str, tuple[float, float]]:
    """Each check's error, and its limit."""
    # Simpson's rule for dE/dt = -dissipation, over each two steps.
    budget = [
        (energy[i - 1] - energy[i + 1]) / (dt / 3 * (before + 4 * now + after)) - 1
        for i, (before, now, after) in enumerate(
            zip(dissipation, dissipation[1:], dissipation[2:], strict=False), 1
        )
    ]
    early = [
        rate / early_dissipation(i * dt, flow.viscosity) - 1
        for i, rate in enumerate(dissipation)
        if i * dt <= min(EARLY, 0.02 / flow.viscosity)
    ]
    return {
        "energy budget": (float(np.max(np.abs(budget))), 1e-3),
        "early decay": (float(np.max(np.abs(early))), 1e-3),
        "divergence": (flow.divergence(), 1e-12),
    }


def plot(energy: list[float], dissipation: list[float], dt: float, title: str, path: str) -> None:
    from matplotlib.figure import Figure  # only rank 0 pays for the import

    time = [i * dt for i in range(len(energy))]
    lost = [(before - after) / (2 * dt) for before, after in zip(energy, energy[2:], strict=False)]
    figure = Figure(figsize=(8.4, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot(time, energy)
    left.set(xlabel="time", ylabel="kinetic energy E")
    right.plot(time, dissipation, label="2 x viscosity x enstrophy")
    right.plot(time[1:-1], lost, "k:", label="-dE/dt")
    right.set(xlabel="time", ylabel="dissipation")
    right.legend()
    figure.suptitle(title)
    figure.savefig(path, dpi=120)


def mesh_shape(text: str) -> list[int]:
    return [int(length) for length in text.split("x")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=32, help="grid points along each side")
    parser.add_argument("--reynolds", type=float, default=100.0)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--dt", type=float, default=0.05)
    parser.add_argument("--mesh", type=mesh_shape, default=[-1, -1], help="such as 2x2")
    parser.add_argument("--png", default="taylor_green.png", help="where to draw the decay")
    arguments = parser.parse_args()
    if arguments.size < 8 or arguments.size % 2 or arguments.steps < 2:
        parser.error("--size must be even and at least 8, and --steps at least 2")
    if not (arguments.dt > 0 and arguments.reynolds > 0):
        parser.error("--dt and --reynolds must be positive")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    with np.Mesh(arguments.mesh) as mesh:
        flow = Flow(arguments.size, 1 / arguments.reynolds)
        energy, dissipation = [flow.energy()], [flow.dissipation()]
        for _ in trange(arguments.steps, unit="step", disable=mesh.rank != 0):
            flow.advance(arguments.dt)
            energy.append(flow.energy())
            dissipation.append(flow.dissipation())
        errors = errors_of(flow, energy, dissipation, arguments.dt)

    if mesh.rank == 0:
        title = f"Taylor-Green vortex, {arguments.size}^3 points, Re = {arguments.reynolds:g}"
        plot(energy, dissipation, arguments.dt, title, arguments.png)
        print(f"{title}, mesh {mesh.shape}, drawn in {arguments.png}")
        print(f"energy {energy[0]:.12f} to {energy[-1]:.12f}")
        for name, (error, limit) in errors.items():
            print(f"{name}: error {error:.1e}, limit {limit:.0e}")
        if failed := [name for name, (error, limit) in errors.items() if not error <= limit]:
            sys.exit(f"failed: {', '.join(failed)}; try a smaller --dt or a larger --size")


if __name__ == "__main__":
    main()
