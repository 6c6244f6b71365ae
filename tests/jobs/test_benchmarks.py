import json
import re

import pytest

from .launch import ROOT, output_of, run

SMALL = ["--shrink", "64", "--rounds", "1"]


@pytest.fixture(scope="module")
def stored_run(tmp_path_factory):
    path = tmp_path_factory.mktemp("bench") / "run.json"
    output_of("benchmarks/run.py", *SMALL, "--peers", "--json", path, ranks=2)
    return path


def test_the_benchmarks_agree_with_their_hand_written_versions(stored_run):
    rows = json.loads(stored_run.read_text())["rows"]
    assert len(rows) == 13
    assert all(row["correct"] and row["tenfold"]["correct"] for row in rows)


def test_a_stored_run_gives_the_tables_and_the_chart(stored_run, tmp_path):
    figures = json.loads(stored_run.read_text()) | {"peers": {"Heat": "1.0", "DTensor": "2.0+cpu"}}
    figures["rows"][0]["peers"] = {
        "Heat": {"seconds": 6.0, "by_hand": 2.0},
        "DTensor": {"failure": "wrong"},
    }
    path, chart = tmp_path / "run.json", tmp_path / "chart.svg"
    path.write_text(json.dumps(figures))
    report = output_of("benchmarks/report.py", path, "--chart", chart)
    assert "| Heat 1.0 | DTensor 2.0 |" in report
    assert re.search(r"\| `a \+ b`, 16 elements \|.* \| 3.00 \| wrong \|\n", report)
    assert "Heat" in chart.read_text()
    assert "DTensor" not in chart.read_text()


def test_a_wrong_answer_fails_the_run():
    program = """
import runpy, sys
sys.path.insert(0, "benchmarks")
import workloads
workloads.mean_of_five = lambda centre, *others: centre + 0
runpy.run_path("benchmarks/run.py", run_name="__main__")
"""
    job = run("-c", program, *SMALL, "--peers", "--only", "fused_stencil", ranks=2)
    assert job.returncode == 1
    assert job.stdout.count("WRONG ANSWER") == 2


FAKE_PEER = """
import time
from mpi4py import MPI

class Pencil:
    subshape = (64, 32)
    def __init__(self, *args, **kwargs): pass
    def pencil(self, *args): return self
    transfer = pencil
    def forward(self, block, columns):
        columns[...] = 0
        if MPI.COMM_WORLD.rank == 1:
            {}
        MPI.COMM_WORLD.Barrier()

Subcomm = Pencil
"""


@pytest.mark.parametrize(
    ("fault", "timeout", "cell"),
    [("pass", 60, "wrong"), ("1 / 0", 60, "failed"), ("time.sleep(600)", 1, "timeout")],
)
def test_a_faulty_peer_costs_only_its_own_cell(tmp_path, fault, timeout, cell):
    (tmp_path / "mpi4py_fft").mkdir()
    (tmp_path / "mpi4py_fft/__init__.py").write_text("PFFT = None")
    (tmp_path / "mpi4py_fft/pencil.py").write_text(FAKE_PEER.format(fault))
    options = [*SMALL, "--only", "rows_to_columns", "--no-tenfold"]
    options += ["--peers", "mpi4py-fft", "--peer-timeout", timeout]
    env = {"PYTHONPATH": f"{tmp_path}:{ROOT}"}
    table = output_of("benchmarks/run.py", *options, ranks=2, env=env)
    assert re.search(rf"rows to columns.* (yes|no) +{cell}\n", table)


def test_uneven_blocks_agree_with_numpy():
    table = output_of("benchmarks/cliffs.py", *SMALL, ranks=3)
    assert len(table.splitlines()) == 1 + 13


def test_the_predicted_traffic_is_that_of_four_edges_and_of_two_transposes():
    stencil, transform = output_of("benchmarks/predictions.py", "--ranks", "64").splitlines()[2:]
    assert f"| 512.0 MiB | {4 * 8192 * 8 / 2**10} KiB |" in stencil
    assert f"| 8.0 GiB | {2 * 7 / 8 * 8} GiB |" in transform


def test_the_memory_benchmark_sees_a_result_being_allocated():
    table = output_of("benchmarks/memory.py", "--mib", "8", ranks=2)
    assert float(re.search(r"concatenate\(\[x, x\]\) +([\d.]+)", table)[1]) >= 2


def test_the_planning_benchmark_runs():
    table = output_of("benchmarks/planning.py", "--rounds", "1")
    assert len(re.findall(r"\d\.\d\d +\d+  (met|missed)", table)) == 7


def test_the_scaling_benchmark_calls_every_function_and_sees_what_grows():
    table = output_of("benchmarks/scaling.py", "--ranks", 16, 256, "--ndim", 2, "--patience", 60)
    assert int(re.search(r"(\d+) calls were measured", table)[1]) > 390
    assert re.search(r"np.matmul\(a, b\) .* bytes", table)
    assert not re.search(r"np.add\(a, b\) .* bytes", table)


def test_the_sparse_benchmark_agrees_with_its_hand_written_version():
    table = output_of("benchmarks/sparse.py", "--side", 16, "--rounds", 1, ranks=2)
    assert len(re.findall(r"\d\.\d\d +1\.1\n", table)) == table.count("iterations, and") == 2


def test_the_guards_benchmark_compares_each_workload():
    options = ["--shrink", "16", "--runs", "1", "--rounds", "1"]
    table = output_of("benchmarks/guard.py", *options, ranks=2)
    assert len(re.findall(r"\| \d+\.\d\d \| ", table)) == 15


def test_the_steps_agree_with_their_loops():
    table = output_of("benchmarks/steps.py", "--scale", "0.002", "--rounds", "1", ranks=2)
    assert len(re.findall(r"s \| \d+\.\d\d \| ", table)) == 13


def test_the_gradients_agree_with_each_other():
    table = output_of("benchmarks/gradients.py", "--shrink", "16", "--rounds", "1", ranks=2)
    assert len(table.splitlines()) == 2 + 9 and table.count("| 1 | 1 |") == 2
