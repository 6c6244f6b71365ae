"""A two-layer network, split column-wise then row-wise, and trained by SGD.

mpiexec -n 4 python examples/mlp.py
"""

import argparse
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy
from numpy.typing import NDArray
from tqdm import trange

import mpiarray as np

LEARNING_RATE = 0.05
TOLERANCE = 1e-10

Matrix = NDArray[numpy.float64]


class Network(NamedTuple):
    """The same code runs on NumPy's arrays and on distributed ones."""

    w1: Any
    b1: Any
    w2: Any
    b2: Any

    def forward(self, x: Any) -> Any:
        hidden = np.tanh(x @ self.w1 + self.b1)  # each rank has its own units
        return hidden @ self.w2 + self.b2  # the one reduction

    def loss(self, x: Any, y: Any) -> Any:
        return ((self.forward(x) - y) ** 2).mean()

    def train(self, x: Any, y: Any) -> float:
        """One step down the gradient of the mean squared error, which is returned."""
        loss, gradients = np.value_and_grad(Network.loss)(self, x, y)
        self.descend(gradients)
        return float(loss)

    def train_by_hand(self, x: Any, y: Any) -> None:
        """The same step, to check it."""
        hidden = np.tanh(x @ self.w1 + self.b1)
        d_output = 2 * (hidden @ self.w2 + self.b2 - y) / y.size
        d_hidden = (d_output @ self.w2.T) * (1 - hidden**2)
        self.descend([x.T @ d_hidden, d_hidden.sum(0), hidden.T @ d_output, d_output.sum(0)])

    def descend(self, gradients: Iterable[Any]) -> None:
        for parameter, gradient in zip(self, gradients, strict=True):
            parameter -= LEARNING_RATE * gradient


def blueprint(mesh: np.Mesh, inputs: int, hidden: int, outputs: int) -> Network:
    """Shapes and layouts, without memory. Only the hidden units are split."""

    def parameter(shape: tuple[int, ...], placement: np.Shard | np.Replicate) -> np.DistArray:
        return np.empty(shape, layout=np.Layout(mesh, [placement]), device="meta")

    return Network(
        parameter((inputs, hidden), np.Shard(1)),
        parameter((hidden,), np.Shard(0)),
        parameter((hidden, outputs), np.Shard(0)),
        parameter((outputs,), np.Replicate()),
    )


def initial_values(design: Network, rng: numpy.random.Generator) -> Network:
    return Network(*(rng.standard_normal(p.shape) / numpy.sqrt(p.shape[0]) for p in design))


def made_real(design: Network, values: Network, device: str) -> Network:
    network = Network(*(np.empty_like(parameter, device=device) for parameter in design))
    for parameter, value in zip(network, values, strict=True):
        parameter[...] = value  # each rank copies its own part
    return network


def batch(teacher: Matrix, size: int, rng: numpy.random.Generator) -> tuple[Matrix, Matrix]:
    """Samples of the function to learn. Every rank draws the same ones."""
    x = rng.standard_normal((size, len(teacher)))
    return x, numpy.sin(numpy.einsum("ij,jk", x, teacher))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--inputs", type=int, default=32)
    parser.add_argument("--hidden", type=int, default=256)
    parser.add_argument("--outputs", type=int, default=16)
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    if min(value for value in vars(arguments).values() if isinstance(value, int)) < 1:
        parser.error("the sizes and --steps must be at least 1")
    return arguments


def main() -> None:
    arguments, mesh, rng = parse_arguments(), np.Mesh(), numpy.random.default_rng(0)
    design = blueprint(mesh, arguments.inputs, arguments.hidden, arguments.outputs)
    serial = initial_values(design, rng)
    network = made_real(design, serial, arguments.device)
    teacher = rng.standard_normal((arguments.inputs, arguments.outputs)) / arguments.inputs**0.5

    losses = []
    for _ in trange(arguments.steps, unit="step", disable=mesh.rank != 0):
        x, y = batch(teacher, arguments.batch, rng)
        losses.append(network.train(x, y))
        serial.train_by_hand(x, y)

    x, _ = batch(teacher, arguments.batch, rng)
    with np.record() as log:
        output = network.forward(x)
    routines = [event.routine for event in log.events]
    difference = abs(output.to_numpy() - serial.forward(x)).max()
    if mesh.rank == 0:
        print(f"loss {losses[0]:.6f} -> {losses[-1]:.6f} in {arguments.steps} steps")
        print(f"largest difference from the serial run: {difference:.1e}")
        print(f"MPI calls in a forward pass: {', '.join(routines) or 'none'}")
    if not difference <= TOLERANCE:
        sys.exit("the outputs differ from the serial run's")
    if len(routines) != (mesh.size > 1):
        sys.exit("a forward pass should make one reduction")


if __name__ == "__main__":
    main()
