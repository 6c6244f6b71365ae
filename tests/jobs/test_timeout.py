from .launch import run

ABSENT = """\
import sys, time
import mpiarray as mpa
x = mpa.ones(9)
if x.mesh.rank == 1:
    time.sleep(60)
if x.mesh.rank == 2:
    sys.exit()
if x.mesh.rank == 3:
    sum(range(10**12))
x.sum()
"""


def ended(script, ranks, seconds=1, **env):
    job = run("-c", script, ranks=ranks, env={"MPIARRAY_TIMEOUT": str(seconds)} | env, timeout=40)
    assert job.returncode != 0
    assert job.stderr.count("(MPIARRAY_TIMEOUT)") == 1, job.stderr
    return job.stderr


def test_ranks_that_sleep_have_exited_or_are_busy_are_named():
    report = ended(ABSENT, 5, 2)
    assert "has waited over 2 s (MPIARRAY_TIMEOUT). It is waiting in sum at <string>:10" in report
    assert "Never arrived: ranks 1-3.\n" in report
    assert "rank 1: running at <string>:5\n" in report
    assert "rank 2: has exited\n" in report
    assert "rank 3: no answer" in report


def test_a_rank_that_never_comes_to_the_first_mesh():
    script = """\
import time, mpi4py.MPI, mpiarray as mpa
mpi4py.MPI.COMM_WORLD.Barrier()
if mpi4py.MPI.COMM_WORLD.rank == 0: time.sleep(60)
mpa.ones(9)
"""
    report = ended(script, 2, 0.2, MPIARRAY_CHECK="1")
    assert "It is waiting in ones at <string>:4\nNever arrived: rank 0.\n" in report


def test_ranks_in_different_calls_are_told_apart():
    script = """\
import mpiarray as mpa
x = mpa.ones(9)
x.to_numpy() if x.mesh.rank else x.sum()
"""
    report = ended(script, 2, MPIARRAY_GUARD="0")
    assert "All ranks arrived" in report
    assert "waiting in sum at" in report and "waiting in to_numpy at" in report


def test_neither_a_suspension_nor_the_wait_at_exit_counts():
    script = """\
import os, signal, time, mpi4py.MPI, mpiarray as mpa
first, _ = mpi4py.MPI.COMM_WORLD.allgather(os.getpid())
x = mpa.ones(9)
if x.mesh.rank == 1:
    time.sleep(0.1)
    for order, seconds in (signal.SIGSTOP, 1.5), (signal.SIGCONT, 0.1):
        os.kill(first, order)
        time.sleep(seconds)
with x.window():
    assert x.sum() == 9
time.sleep(1.7 * (x.mesh.rank == 1))
"""
    job = run("-c", script, ranks=2, env={"MPIARRAY_TIMEOUT": "1.5"})
    assert job.returncode == 0 and "mpiarray" not in job.stderr, job.stderr


def test_waiting_in_mpi_io_counts(tmp_path):
    script = f"""\
import time, mpiarray as mpa
from mpiarray._src.comm import files
x = mpa.ones(9)
if x.mesh.rank == 1:
    files._calling = lambda *_: time.sleep(60)
mpa.save({str(tmp_path / "x.npy")!r}, x)
"""
    assert "It is waiting in save at <string>:6" in ended(script, 2, 0.5)
