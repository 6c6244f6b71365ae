"""The guard, the checks, profiles and plans see what a function does under `jit`."""

import json

import pytest

from .launch import output_of, run
from .test_plan import plan, script
from .test_profile import PROFILE, rows_of

START = """\
import mpiarray as mpa
u, v = mpa.ones((600, 1000)), mpa.zeros((600, 1000))
rank = u.mesh.rank
@mpa.jit
def step(u, v):
    v[1:-1] = u[2:] + u[:-2]
    return u * v, (u * v).sum()
"""

OUT_OF_STEP = {
    "one rank alone": "if rank == 0: step(u, v)\nu.max()",
    "other arrays": "w = mpa.ones(u.shape); step(u, v) if rank else step(w, v)",
    "a step too many": "for _ in range(2 + rank): step(u, v)",
    "a branch within": "mpa.jit(lambda: u[1:] + u[:-1] if rank else u[2:] + u[:-2])().sum()",
}


@pytest.mark.parametrize("source", OUT_OF_STEP.values(), ids=OUT_OF_STEP)
def test_ranks_out_of_step_end_the_job(source, tmp_path):
    job = run(script(tmp_path, START + source), ranks=2, timeout=40)
    assert job.returncode != 0 and "the ranks are out of step" in job.stderr, job.stderr
    assert "script.py:8" in job.stderr


def test_one_rank_may_have_to_trace_again(tmp_path):
    source = "step(u, v)\nif rank: step = mpa.jit(step.__wrapped__)\ntotal = step(u, v)[1]\n"
    source += "if rank: print(total)"
    for env in {}, {"MPIARRAY_CHECK": "1"}:
        assert float(output_of(script(tmp_path, START + source), ranks=2, env=env)) == 1196000


def test_a_profile_has_the_line_of_the_call(tmp_path):
    job = run(script(tmp_path, START + "for _ in range(5): step(u, v)"), ranks=2, env=PROFILE)
    rows = rows_of(job)
    assert rows["script.py:8"][:2] == ["5", "10"] and "script.py:6" not in rows


MEASURED = """
import tracemalloc
step(u, v)
del u, v
tracemalloc.start()
u, v = mpa.ones((600, 1000)), mpa.zeros((600, 1000))
with mpa.record() as log:
    step(u, v)
found = u.mesh.comm.gather((2 * log.bytes_sent, tracemalloc.get_traced_memory()[1]))
print(found and list(map(list, zip(*found))) or "", end="")
"""


def test_a_plan_has_the_bytes_and_the_memory_of_a_real_run(tmp_path):
    path = script(tmp_path, START + MEASURED)
    sent, peaks = json.loads(output_of(path, ranks=3, env={"MPIARRAY_POOL_MIB": "0"}))
    report = plan("--ranks", 3, path)
    assert report["bytes"] == sent
    assert report["peak_bytes"] == pytest.approx(peaks, rel=0.02)


def test_a_switch_turns_deferral_off():
    program = "import mpiarray as mpa; print(type((mpa.ones(2**20) + 1)._share).__name__)"
    found = [output_of("-c", program, env={"MPIARRAY_FUSE": flag}).strip() for flag in "10"]
    assert found == ["DeferredShare", "TiledShare"]


def test_without_llvmlite_the_interpreter_runs_it(tmp_path):
    program = "import sys; sys.modules['llvmlite'] = None\n" + START + "print(step(u, v)[1])"
    assert float(output_of(script(tmp_path, program))) == 1196000
