"""Selecting GPUs, and the doctor, on the simulated device."""

import re

import pytest

from .launch import SIMULATED, output_of, run

DIRECT = SIMULATED | {"MPIARRAY_CUDA_AWARE": "1", "SIMULATED_CUDA_AWARE": "1"}
ON_GPU = {"MPIARRAY_DEVICE": "cuda"}
DOCTOR = ["-m", "mpiarray", "doctor", "--mib", "1"]

ERRORS_OF_ALL_RANKS = """
import os, sys
from mpi4py import MPI
if MPI.COMM_WORLD.rank == 1:
    {}
import mpiarray as mpa
try:
    mpa.zeros(4, device="cuda")
except RuntimeError as error:
    errors = MPI.COMM_WORLD.gather(str(error))
    assert mpa.ones(4).sum() == 4
    if errors:
        print(*errors, sep="\\n")
"""


@pytest.mark.parametrize(
    ("sabotage", "message"),
    [
        ("sys.modules['cupy'] = None", "needs CuPy.*Install cupy-cuda12x"),
        ("os.environ['SIMULATED_GPUS'] = '0'", "needs a GPU.*cudaErrorNoDevice.*device='cpu'"),
    ],
)
def test_what_one_rank_lacks_raises_on_all(sabotage, message):
    output = output_of("-c", ERRORS_OF_ALL_RANKS.format(sabotage), ranks=3, env=SIMULATED)
    assert len(re.findall(message, output)) == 3


def test_cupy_is_imported_only_when_asked_for():
    script = "import sys, mpiarray as mpa; mpa.ones(3).sum(); print('cupy' in sys.modules)"
    assert output_of("-c", script, env=SIMULATED) == "False\n"


def test_the_gpu_is_selected_before_mpi_starts():
    script = """
import sys, cupy
use = cupy.cuda.Device.use
cupy.cuda.Device.use = lambda self: (print(self.id, "mpi4py.MPI" in sys.modules), use(self))
import mpiarray
"""
    launchers = {"SLURM_LOCALID": "0", "MV2_COMM_WORLD_LOCAL_RANK": "3"}
    assert output_of("-c", script, env=SIMULATED | ON_GPU | launchers) == "1 False\n"


def test_without_a_launchers_word_mpi_tells_the_rank_on_the_node():
    script = """
import os, mpiarray as mpa
for name in ("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK"):
    os.environ.pop(name, None)
x = mpa.zeros(9, device="cuda")
assert x.local.device.id == x.mesh.rank % 2
"""
    output_of("-c", script, ranks=3, env=SIMULATED)


@pytest.mark.parametrize(
    ("launcher", "gpu"),
    [
        ({"PALS_LOCAL_RANKID": "1"}, 1),
        ({"FLUX_TASK_LOCAL_ID": "3", "SLURM_LOCALID": "0", "SLURM_STEP_NUM_TASKS": "4"}, 1),
        ({"SLURM_LOCALID": "1", "SLURM_STEP_NUM_TASKS": "4"}, 1),
        ({"SLURM_LOCALID": "1"}, 0),
    ],
)
def test_each_launchers_rank_on_the_node(launcher, gpu):
    script = "import mpiarray as mpa; print(mpa.zeros(3).local.device.id)"
    env = SIMULATED | ON_GPU | {"MPIARRAY_INDEPENDENT": "1"} | launcher
    assert output_of("-c", script, env=env) == f"{gpu}\n"


def test_a_sub_mesh_takes_the_rank_on_the_node_in_the_whole_job():
    script = """
import os, mpiarray as mpa
for name in ("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK"):
    os.environ.pop(name, None)
mesh = mpa.Mesh((2, 1))
with mesh["y"]:
    assert mpa.zeros(9, device="cuda").local.device.id == mesh.rank
"""
    output_of("-c", script, ranks=2, env=SIMULATED | {"SLURM_LOCALID": "0"})


@pytest.mark.parametrize(("gpus", "warnings"), [("2", 1), ("1", 0)])
def test_ranks_that_share_a_gpu_while_another_is_idle_are_warned(gpus, warnings):
    script = """
import os, mpiarray as mpa
os.environ["OMPI_COMM_WORLD_LOCAL_RANK"] = "0"
mpa.zeros(9, device="cuda")
"""
    job = run("-c", script, ranks=2, env=SIMULATED | {"SIMULATED_GPUS": gpus})
    said = re.findall(r"ranks 0-1 share the GPU at 0000:00.* at 0000:01:00.0 is idle", job.stderr)
    assert (job.returncode, len(said)) == (0, warnings)


def test_from_local_adopts_the_gpu_that_the_user_chose():
    script = """
import cupy, mpiarray as mpa
mesh = mpa.Mesh()
cupy.cuda.Device(1 - mesh.rank).use()
x = mpa.from_local(cupy.zeros(3), mpa.Layout(mesh, [mpa.Shard(0)]))
assert (x + mpa.ones(6, device="cuda")).local.device.id == 1 - mesh.rank
"""
    output_of("-c", script, ranks=2, env=SIMULATED)


@pytest.mark.parametrize(
    ("rank_zero", "others", "notices"), [("", "", 1), ("0", "0", 0), ("1", "", 1)]
)
def test_one_notice_when_staging(rank_zero, others, notices):
    script = f"""
import os, mpiarray as mpa
os.environ["MPIARRAY_CUDA_AWARE"] = {others!r} if mpa.Mesh().rank else {rank_zero!r}
assert mpa.ones(9).sum() == 9
with mpa.Mesh((1, -1)):
    assert mpa.ones(9).sum() == 9
"""
    job = run("-c", script, ranks=2, env=SIMULATED | ON_GPU)
    assert job.returncode == 0, job.stderr
    assert job.stderr.count("GPU buffers go through host memory") == notices


def test_the_doctor_without_a_gpu():
    no_gpu = SIMULATED | {"SIMULATED_GPUS": "0"}
    report = output_of(*DOCTOR, ranks=2, env=no_gpu)
    for line in [
        r"MPI library: +(MPICH|Open MPI)",
        r"ranks per node: +2\n",
        r"threads per rank: +\d+ for BLAS",
        r"GPUs: +none: .*cudaErrorNoDevice",
        r"CUDA-aware MPI: +no \(MPIX_",
        r"self-test, cpu: +8 checks agree",
        r"bandwidth, cpu: +[\d.]+ GB/s",
        r"verdict: +all is well",
    ]:
        assert len(re.findall(line, report)) == 1, report
    job = run(*DOCTOR, env=no_gpu | ON_GPU)
    assert (job.returncode, "PROBLEM" in job.stdout) == (1, True)


@pytest.mark.parametrize("is_direct", [False, True])
def test_the_doctor_with_gpus(is_direct):
    report = output_of(*DOCTOR, ranks=3, env=DIRECT if is_direct else SIMULATED)
    assert sorted(re.findall(r"rank \d: +\S+, GPU (\d)", report)) == ["0", "0", "1"]
    tried = ["cpu", "cuda staged", "pinned"] + ["cuda direct"] * is_direct
    assert re.findall(r"self-test, ([\w ]+): +8 checks agree", report) == tried
    assert re.findall(r"bandwidth, ([\w ]+): +[\d.]+ GB/s", report) == tried
    said_before = report.partition("self-test, cuda direct")[0]
    assert ("If the job crashes now" in said_before) == is_direct


def test_the_doctor_finds_a_gpu_that_computes_wrongly():
    script = "import cupy; cupy.sqrt = cupy.exp; import mpiarray.__main__"
    job = run("-c", script, "doctor", "--mib", "1", ranks=2, env=SIMULATED)
    assert job.returncode == 1
    assert re.search(
        r"self-test, cuda staged: +PROBLEM: differs from NumPy in arithmetic\n", job.stdout
    )


def test_the_heat_example_and_the_benchmarks_run_unchanged(tmp_path):
    heat = ["examples/heat.py", "--size", "20", "--steps", "5", "--png", tmp_path / "heat.png"]
    assert output_of(*heat, ranks=2, env=DIRECT | ON_GPU) == output_of(*heat, ranks=2)
    bench = ["benchmarks/run.py", "--shrink", "64", "--rounds", "1", "--device", "cuda"]
    for env in (DIRECT, SIMULATED):
        assert "WRONG" not in output_of(*bench, ranks=2, env=env)
