"""A noisy phase separation (Allen-Cahn) that can be stopped, and resumed at any rank count.

mpiexec -n 4 python examples/long_run.py --folder checkpoints
"""

import argparse
import os
import sys

import mpiarray as np

TIME_STEP, NOISE = 0.1, 0.05


def advanced(u: np.DistArray, rng: np.random.Generator) -> np.DistArray:
    neighbours = sum(np.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1))
    return u + TIME_STEP * (neighbours - 3 * u - u * u * u) + rng.uniform(-NOISE, NOISE, u.shape)


def say(message: str) -> None:
    if np.Mesh().rank == 0:
        print(message, flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--folder", default="checkpoints", help="one that all nodes share")
    parser.add_argument("--size", type=int, default=512, help="grid points along each side")
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--every", type=int, default=1000, help="steps between checkpoints")
    arguments = parser.parse_args()
    if min(arguments.size, arguments.steps, arguments.every) < 1:
        parser.error("--size, --steps and --every must be at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    checkpoints = np.Checkpointer(arguments.folder)  # first, so that no warning is missed
    shape = (arguments.size, arguments.size)
    state = checkpoints.restore()
    if state is None:
        state = {"u": np.zeros(shape), "rng": np.random.default_rng(0), "step": 0}
    u, rng, step = state.pop("u"), state["rng"], state["step"]
    if u.shape != shape:
        raise ValueError(f"{arguments.folder} holds a run of shape {u.shape}, not {shape}")
    say(f"starting from step {step} on {u.mesh.size} ranks")

    while step < arguments.steps:
        u, step = advanced(u, rng), step + 1
        stopping = checkpoints.stop_requested()
        if stopping or step % arguments.every == 0 or step == arguments.steps:
            checkpoints.save(u=u, rng=rng, step=step)
            say(f"saved step {step}")
        if stopping and step < arguments.steps:
            say(f"stopped at step {step}")
            return os.EX_TEMPFAIL  # 75, on which slurm/long_run.sbatch requeues

    say(f"finished step {step}: mean square {float((u * u).mean(reproducible=True))!r}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
