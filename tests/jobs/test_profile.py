import re

from mpiarray._src.diagnostics import profile
from mpiarray._src.diagnostics.source import Line

from .launch import run

PROFILE = {"MPIARRAY_PROFILE": "1"}
PROGRAM = """\
import sys, time
import mpiarray as mpa
x = mpa.ones((64, 64))
for _ in range(5):
    slope = x[1:] - x[:-1]
    y = x + x
mpa.blockwise(lambda b: time.sleep(0.2 * x.mesh.rank) or b, "ij->ij", x)
mpa.explain(mpa.sum, x)
"""


def rows_of(job):
    assert job.stderr.count("mpiarray profile of ranks 0-1 of 2") == 1, job.stderr
    rows = (re.split(r"\s{2,}", row) for row in job.stderr.splitlines())
    return {row[0]: row[1:] for row in rows}


def test_calls_bytes_time_and_imbalance_by_line(tmp_path):
    script = tmp_path / "it.py"
    script.write_text(PROGRAM + "if x.mesh.rank == 0: sys.exit()\nx[1:]\n")
    job = run(script, ranks=2, env=PROFILE)
    rows = rows_of(job)
    assert job.returncode == 0
    assert rows["it.py:5"][:4] == ["15", "5", "2.5 KiB", "1.2 KiB"]
    assert rows["it.py:5"][-1] == "slope = x[1:] - x[:-1]"
    assert rows["it.py:6"][:3] == ["5", "0", "0 B"]
    assert re.fullmatch(r"(1\.[5-9]\d|2\.00) \(rank 1\)", rows["it.py:7"][-2])
    assert "it.py:8" not in rows and "it.py:10" in rows


def test_an_explicit_finalize_prints_it_too():
    script = PROGRAM + "import mpi4py.MPI; mpi4py.MPI.Finalize()"
    job = run("-c", script, ranks=2, env=PROFILE | {"MPIARRAY_CHECK": "1"})
    assert job.returncode == 0
    assert rows_of(job)["<string>:5"][:2] == ["15", "5"]


def test_it_does_not_keep_a_failed_job_alive():
    for launch, failure, status in ([], "1 / 0", 1), (["-m", "mpi4py"], "raise SystemExit(3)", 3):
        script = f"{PROGRAM}if x.mesh.rank == 0: {failure}\nx.mesh.comm.Barrier()"
        assert run(*launch, "-c", script, ranks=2, env=PROFILE, timeout=30).returncode == status


def test_generated_code_does_not_fill_the_memory(monkeypatch):
    monkeypatch.setattr(profile, "MOST_LINES", 50)
    own, summary = profile.Profile(), profile.Summary()
    for number in range(500):
        exec(compile("own.timed(int)", f"cell{number}", "exec"), {"own": own})
    assert len(own.figures) == 51
    assert own.figures[Line("(other lines)", 0)][0] == 450
    summary.add(0, own.figures)
    assert "and 11 more line(s)" in summary.as_text(1)
