"""Finding the library, and matrices past the real limit."""

import subprocess

import pytest

from mpiarray._src.comm.scalapack.library import _is_open_mpi, _paths_in_mkl

from ..jobs.launch import output_of, run

EIGVALSH = """
import numpy, mpiarray as np
n = 2100
a = 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)
try:
    values, vectors = np.linalg.eigh(a)
except RuntimeError as error:
    raise SystemExit(print(f"refused: {error}"))
exact = 2 - 2 * numpy.cos(numpy.pi * numpy.arange(1, n + 1) / (n + 1))
assert numpy.allclose(values.to_numpy(), exact) and vectors.layout == a.layout
assert np.allclose(a @ vectors[:, :3], vectors[:, :3] * values[:3])
print("solved")
"""


def with_library(setting, *arguments):
    return run(*arguments, ranks=2, env={"MPIARRAY_SCALAPACK": setting})


def test_a_matrix_past_the_limit():
    assert output_of("-c", EIGVALSH, ranks=2).count("solved") == 2


@pytest.mark.parametrize("setting", ["", ":".join(_paths_in_mkl())], ids=["found", "named"])
def test_the_doctor_reports_and_tries_it(setting):
    report = with_library(setting, "-m", "mpiarray", "doctor", "--mib", "1").stdout
    assert "libmkl_scalapack_lp64" in report
    assert "eigenvalues agree with NumPy" in report


def foreign_library(folder):
    """It has the symbols that a ScaLAPACK shows which is linked to the other family of MPI."""
    symbols = ["MPI_Init", "Cblacs_gridinit", "pdsyevd_"]
    symbols += [] if _is_open_mpi() else ["ompi_mpi_comm_world"]
    source = "".join(f"int {name};" for name in symbols)
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", path := folder / "libscalapack.so"]
    subprocess.run(command, input=source, text=True, check=True)
    return str(path)


def other_blacs(_):
    own, other = ("openmpi", "intelmpi")[:: 1 if _is_open_mpi() else -1]
    return ":".join(path.replace(f"blacs_{own}", f"blacs_{other}") for path in _paths_in_mkl())


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (foreign_library, "but this job runs on"),
        (other_blacs, "but this job runs on"),
        (lambda folder: str(folder / "absent.so"), "cannot open the ScaLAPACK"),
        (lambda _: "libm.so.6", "lacks Cblacs_gridinit"),
        (lambda _: ":".join(_paths_in_mkl()).replace("_lp64", "_ilp64"), "64-bit integers"),
    ],
)
def test_a_library_that_does_not_fit_is_an_error_on_every_rank(setting, message, tmp_path):
    job = with_library(setting(tmp_path), "-c", EIGVALSH)
    assert (job.returncode, job.stdout.count("refused"), job.stdout.count(message)) == (0, 2, 2)


def test_the_doctor_reports_one_that_does_not_fit(tmp_path):
    job = with_library(foreign_library(tmp_path), "-m", "mpiarray", "doctor", "--mib", "1")
    assert job.returncode == 1
    assert "PROBLEM" in job.stdout and "but this job runs on" in job.stdout
