import json
import os
import re

import pytest

from mpiarray._src.diagnostics.formatting import by_rank

from .launch import ROOT, SIMULATED, output_of, run

CHECK = {"MPIARRAY_CHECK": "1"}
ON_GPU = {"PYTHONPATH": f"{ROOT}{os.pathsep}{SIMULATED['PYTHONPATH']}"}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    program = "tests/jobs/checked_program.py", tmp_path_factory.mktemp("checked")
    return json.loads(output_of(*program, ranks=4, env=CHECK | ON_GPU, timeout=60))


def test_a_mismatch_raises_the_same_on_all_ranks(report):
    for name in report["mismatches"]:
        first, *others = report["outcomes"][name]
        assert first and others == [first] * 3, name
        assert first[0] == "RuntimeError" and "the ranks disagree" in first[1], name
        groups = ["rank 0", "ranks 1-3"] if name == "crossing" else ["rank 2", "ranks 0-1, 3"]
        assert re.findall(r"^  (rank[^:]+):", first[1], re.MULTILINE) == groups, name


def test_the_message_has_each_ranks_call_and_line(report):
    _, odd, odd_line, usual, _ = report["outcomes"]["name"][0][1].splitlines()
    assert odd.startswith("  rank 2: max(<float64 (8, 8) as [Shard(0)] on mesh")
    assert usual.startswith("  ranks 0-1, 3: sum(")
    assert re.fullmatch(r" +at checked_program.py:\d+: .*x.max\(\) if odd.*", odd_line)
    assert "rank 2: Checkpointer.save(mesh" in report["outcomes"]["checkpoint"][0][1]


@pytest.mark.parametrize(
    ("case", "kind", "culprit"),
    [
        ("in_a_kernel", "FloatingPointError", 3),
        ("between_exchanges", "KeyError", 2),
        ("in_a_row_of_the_mesh", "FloatingPointError", 2),
    ],
)
def test_a_local_error_is_raised_on_all_ranks(report, case, kind, culprit):
    outcomes = report["outcomes"][case]
    assert [outcome and outcome[0] for outcome in outcomes] == [kind] * 4
    assert f"(found on rank {culprit})" in outcomes[0][1]


def test_correct_programs_pass(report):
    outcomes = {name: report["outcomes"][name] for name in report["correct"]}
    assert outcomes == dict.fromkeys(outcomes, [None] * 4)


def test_ranks_that_part_inside_an_operation_all_raise(report):
    for _, message in report["outcomes"]["paths_that_part"]:
        assert message.startswith("the ranks took different paths")


def test_a_call_after_the_others_have_exited_ends_the_job():
    script = "import mpiarray as mpa\nx = mpa.ones(9)\nif x.mesh.rank == 0: print(x.mean())"
    job = run("-c", script, ranks=2, env=CHECK, timeout=30)
    assert job.returncode != 0
    assert "rank 0: waiting in mean at <string>:3\n  rank 1: has exited" in job.stderr


def test_thousands_of_ranks_make_a_short_message():
    assert by_rank({rank: "max" if rank == 77 else "sum" for rank in range(4096)}) == (
        "  rank 77: max\n  ranks 0-76, 78-4095: sum"
    )
    for variants in (2, 4096):
        assert len(by_rank({rank: str(rank % variants) for rank in range(4096)})) < 400


@pytest.mark.parametrize(
    ("name", "value", "wanted"),
    [
        ("MPIARRAY_CHECK", "yes", "0 or 1"),
        ("MPIARRAY_PROFILE", "2", "0 or 1"),
        *(("MPIARRAY_TIMEOUT", value, "a number of seconds") for value in ("5m", "-1", "nan")),
    ],
)
def test_a_bad_setting_is_named(name, value, wanted):
    job = run("mpiarray/_src/settings.py", env={name: value, "PYTHONSAFEPATH": "1"})
    assert re.search(f"ValueError: {name} must be {wanted}.*not '{value}'", job.stderr)
