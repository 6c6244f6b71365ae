"""The examples with gradients, and their plans."""

import json
import re

import pytest

from .launch import SIMULATED, output_of, run
from .test_plan import plan, script

SMALL = ["--inputs", "6", "--hidden", "17", "--outputs", "3", "--batch", "32", "--steps", "60"]


def test_the_network_learns_as_the_serial_one_does():
    """The example fails by itself if its outputs or its MPI calls are wrong."""
    on_host = output_of("examples/mlp.py", *SMALL, ranks=3)
    on_gpu = output_of("examples/mlp.py", *SMALL, "--device", "cuda", ranks=2, env=SIMULATED)
    first, last = map(float, re.search(r"loss (\S+) -> (\S+)", on_host).groups())
    assert last < first / 3
    assert on_gpu.splitlines()[0] == on_host.splitlines()[0]
    assert "forward pass: Allreduce\n" in on_host


def test_the_inversion_recovers_the_speed(tmp_path):
    """It fails by itself unless it does."""
    arguments = ["--size", "20", "--steps", "100", "--iterations", "5", "--png", tmp_path / "c.png"]
    job = run("examples/inversion.py", *arguments, ranks=2)
    assert job.returncode == 0 and "5/5" in job.stderr, job.stdout + job.stderr
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")


TAPE = """
import sys, tracemalloc
import mpiarray as mpa
def step(i, u):
    u[1:-1] += 0.1 * (u[2:] + u[:-2]) * u[1:-1]
    return u
def loss(u):
    for i in range(10):
        step(i, u)
    return mpa.loop(step, u, 40, snapshots=5).sum()
mpa.grad(loss)(mpa.zeros((9, 9)))
tracemalloc.start()
mpa.grad(loss)(mpa.zeros((600, 1000)))
print(mpa.Mesh().comm.gather(tracemalloc.get_traced_memory()[1]) or "", end="")
"""


def test_a_plan_has_the_memory_of_the_tape(tmp_path):
    path = script(tmp_path, TAPE)
    real = json.loads(output_of(path, ranks=2, env={"MPIARRAY_POOL_MIB": "0"}))
    assert min(real) > 25 * 300 * 8000
    assert plan("--ranks", 2, path)["peak_bytes"] == pytest.approx(real, rel=0.05)
