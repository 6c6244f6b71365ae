"""The switches that watch a job leave its messages travelling while it computes."""

import pytest

from .launch import output_of

PROGRAM = """
import mpiarray as mpa
from mpiarray._src.comm.channel import Channel
from mpiarray._src.primitives import blockwise

steps = []

def noting(step, function):
    return lambda *arguments: (steps.append(step), function(*arguments))[1]

x = mpa.arange(16.0)
Channel._call = noting("post", Channel._call)
Channel._wait = noting("wait", Channel._wait)
blockwise._run_cells = noting("work", blockwise._run_cells)
y = x[1:] + x[:-1]
assert steps[:3] == ["post", "work", "wait"], steps
assert y.sum() == 15**2
"""


@pytest.mark.parametrize("switch", ["CHECK=1", "PROFILE=1", "TIMEOUT=60"])
def test_the_inner_cell_runs_between_posting_and_waiting(switch):
    name, value = switch.split("=")
    output_of("-c", PROGRAM, ranks=2, env={f"MPIARRAY_{name}": value})
