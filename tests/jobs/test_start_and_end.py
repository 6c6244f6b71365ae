import pytest

from .launch import output_of, run

ONE_RANK_FAILS = """
import mpiarray as mpa
x = mpa.ones(9)
if x.mesh.rank == 1:
    print("last words")
    raise KeyError("only here")
x.sum()
"""


def test_an_uncaught_exception_ends_the_job():
    job = run("-c", ONE_RANK_FAILS, ranks=3, timeout=30)
    assert job.returncode != 0
    assert "uncaught exception on rank 1 of 3" in job.stderr
    assert "line 6, in <module>\n" in job.stderr
    assert "KeyError: 'only here'" in job.stderr
    assert "last words" in job.stdout


def test_on_one_rank_python_reports_as_usual():
    job = run("-c", "import mpiarray; 1 / 0")
    assert job.returncode == 1
    assert job.stderr.startswith("Traceback")


@pytest.mark.parametrize("variable", ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"])
def test_a_foreign_launcher_is_an_error(variable):
    # Set after MPI has started, which a variable of its own launcher would confuse.
    script = f"import os, mpi4py.MPI; os.environ['{variable}'] = '4'; import mpiarray"
    job = run("-c", script)
    assert job.returncode == 1
    assert f"does not match the MPI library: it started 4 processes ({variable})" in job.stderr
    assert run("-c", script, env={"MPIARRAY_INDEPENDENT": "1"}).returncode == 0


def test_a_plain_python_in_a_batch_script_is_fine():
    script = "import mpiarray as mpa; print(mpa.ones(3).sum())"
    assert output_of("-c", script, env={"SLURM_NTASKS": "4"}) == "3.0\n"


def test_without_an_mpi_library_the_error_says_how_to_get_one(tmp_path):
    job = run("-c", "import mpiarray", env={"MPI4PY_LIBMPI": str(tmp_path / "libmpi.so")})
    assert "ImportError: mpiarray found no MPI library" in job.stderr
    assert "pip install mpich" in job.stderr


def test_users_may_start_and_finalise_mpi_themselves():
    script = """
import mpi4py
mpi4py.rc.initialize = False
import mpiarray as mpa
mpi4py.MPI.Init()
mpa.Mesh((1, -1), comm=mpi4py.MPI.COMM_WORLD.Dup())
assert mpa.ones(9).sum() == 9
mpi4py.MPI.Finalize()
"""
    job = run("-c", script, ranks=2)
    assert (job.returncode, job.stderr) == (0, "")


def test_a_bad_pool_size_is_named():
    job = run("-c", "import mpiarray", env={"MPIARRAY_POOL_MIB": "1G"})
    assert "MPIARRAY_POOL_MIB must be a whole number of MiB, not '1G'" in job.stderr
