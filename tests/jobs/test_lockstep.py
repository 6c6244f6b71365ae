"""The test run itself: it fails, and does not hang, when one rank fails, and it loses no case."""

import pytest

from .launch import output_of, run


@pytest.mark.parametrize(
    ("body", "evidence"),
    [
        ("assert WORLD.rank == 0, 'the cause'", "on rank 1:"),
        ("assert WORLD.rank == 0, 'the cause'; WORLD.Barrier()", "failed on rank 1:"),
        ("WORLD.recv(source=1 - WORLD.rank)", "Timeout"),
    ],
    ids=["after the last collective", "before a collective", "deadlock"],
)
def test_one_ranks_failure(body, evidence, tmp_path):
    test = tmp_path / "test_it.py"
    test.write_text(f"from mpi4py.MPI import COMM_WORLD as WORLD\ndef test_it():\n    {body}\n")
    limit = {"TEST_DEADLOCK_SECONDS": "2" if evidence == "Timeout" else "30"}
    job = run("-m", "pytest", "-p", "tests.lockstep", test, ranks=2, env=limit, timeout=40)
    assert job.returncode != 0
    assert evidence in job.stdout + job.stderr
    assert "1 passed" not in job.stdout


def test_cases_have_the_same_names_at_any_rank_count():
    """`--percent` goes by the name, so a case that changed it could miss the range of each run."""
    collect = "-m", "pytest", "-q", "--collect-only", "--with-mpi", "tests/ranks"
    two, three = (output_of(*collect, ranks=ranks).splitlines() for ranks in (2, 3))
    assert len(two) > 1000 and {line for line in {*two} ^ {*three} if "::" in line} == set()
