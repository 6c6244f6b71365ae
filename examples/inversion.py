"""Recover a wave speed from the signals that it lets through, by the gradient of 500 time steps.

mpiexec -n 2 python examples/inversion.py
"""

import argparse
import sys
from typing import Any, NamedTuple

import numpy
from numpy.typing import NDArray
from tqdm import trange

import mpiarray as np

COURANT = 0.5  # time step over spacing, at speed 1; the scheme is stable up to a speed of 1.41
WAVELENGTH = 0.25  # of the pulses, in sides of the square
MARGIN = 2  # cells between the walls and the sources or the receivers

Field = NDArray[numpy.float64]
State = tuple[Any, Any, Any]


class Survey(NamedTuple):
    """A pulse starts from the left wall, and then one from the top. The opposite walls listen."""

    profile: Any
    """The sources' weights along a wall."""
    pulses: Field
    """For each time step, the strength at the two walls."""

    def signals(self, speed: Any) -> Any:
        """The pressure at each receiver, wall and time step."""
        weight, steps = (COURANT * speed[1:-1, 1:-1]) ** 2, len(self.pulses)

        def step(i: int, state: State) -> State:
            old, u, signals = state
            around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
            inside = u[1:-1, 1:-1]
            old[1:-1, 1:-1] = 2 * inside - old[1:-1, 1:-1] + weight * (around - 4 * inside)
            for wall, field in enumerate([old, old.T]):
                field[:, MARGIN] += self.pulses[i, wall] * self.profile
                signals[:, wall, i] = field[:, -1 - MARGIN]
            return u, old, signals

        at_rest = np.zeros_like(speed), np.zeros_like(speed), np.zeros((len(speed), 2, steps))
        return np.loop(step, at_rest, steps, snapshots=30)[2]


def make_survey(n: int, steps: int) -> Survey:
    period = WAVELENGTH * n / COURANT
    phases = numpy.pi * (numpy.arange(steps)[:, None] / period - [1, 3])
    return Survey(np.sin(np.linspace(0, np.pi, n)), (1 - 2 * phases**2) * numpy.exp(-(phases**2)))


def true_speed(n: int) -> Any:
    def field(i: Field, j: Field) -> Any:
        return 1 + 0.04 * numpy.exp(-((i / n - 0.4) ** 2 + (j / n - 0.55) ** 2) / 0.15**2)

    return np.fromfunction(field, (n, n))


def smoothed(field: Any) -> Any:
    """Steps of the search leave out what is finer than the waves can show."""
    k = np.fft.fftfreq(len(field)) * len(field) * WAVELENGTH
    return np.fft.ifft2(np.fft.fft2(field) * np.exp(-2 * (k[:, None] ** 2 + k**2))).real


def invert(survey: Survey, recorded: Any, iterations: int) -> tuple[Any, list[float]]:
    """Conjugate gradients from a speed of 1. A parabola through one trial gives the step length."""

    def misfit(speed: Any) -> Any:
        return ((survey.signals(speed) - recorded) ** 2).sum() / (recorded**2).sum()

    speed, misfits = np.ones((len(recorded),) * 2), []
    direction, earlier = np.zeros_like(speed), np.inf
    for _ in (bar := trange(iterations, unit="gradient", disable=np.Mesh().rank != 0)):
        value, gradient = np.value_and_grad(misfit)(speed)
        size = float(np.vdot(gradient, smooth := smoothed(gradient)))
        direction, earlier = size / earlier * direction - smooth, size
        slope = np.vdot(gradient, direction)
        trial = -0.2 * value / slope
        curvature = (misfit(speed + trial * direction) - value - trial * slope) / trial**2
        speed -= slope / (2 * curvature) * direction
        misfits.append(float(value))
        bar.set_postfix(misfit=f"{misfits[-1]:.1e}")
    return speed, [*misfits, float(misfit(speed))]


def plot(truth: Field, found: Field, misfits: list[float], path: str) -> None:
    from matplotlib.figure import Figure  # only rank 0 pays for the import

    figure = Figure(figsize=(11, 3.4), layout="constrained")
    *maps, history = figure.subplots(1, 3)
    for axes, field, title in zip(maps, (truth, found), ("True", "Recovered"), strict=True):
        image = axes.imshow(field, extent=(0, 1, 1, 0), vmin=0.99, vmax=truth.max())
        axes.set(title=f"{title} speed", xlabel="x", ylabel="y")
    figure.colorbar(image, ax=maps)
    history.semilogy(misfits, "o-")
    history.set(title="Misfit of the signals", xlabel="iteration")
    figure.savefig(path, dpi=120)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=64, help="grid points along each side")
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--iterations", type=int, default=10)
    parser.add_argument("--png", default="inversion.png", help="where to draw the speeds")
    arguments = parser.parse_args()
    if arguments.size < 16 or arguments.steps < 5 * arguments.size or arguments.iterations < 4:
        parser.error("--size must be at least 16, --steps 5 times that, and --iterations 4")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    survey, truth = make_survey(arguments.size, arguments.steps), true_speed(arguments.size)
    speed, misfits = invert(survey, survey.signals(truth), arguments.iterations)
    error = float(np.linalg.norm(speed - truth) / np.linalg.norm(1 - truth))
    fields = truth.to_numpy(root=0), speed.to_numpy(root=0)
    if np.Mesh().rank == 0:
        plot(*fields, misfits, arguments.png)
        print(f"misfit {misfits[0]:.3e} -> {misfits[-1]:.3e} in {arguments.iterations} iterations")
        print(f"error of the speed: {error:.1%} of that at the start; drawn in {arguments.png}")
    if not (misfits[-1] < 0.2 * misfits[0] and error < 0.6):
        sys.exit("the speed has not been recovered")


if __name__ == "__main__":
    main()
