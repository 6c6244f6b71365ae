"""The runs of `.ci/run` take parts of the tests, and together leave none out."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from ..jobs.launch import ROOT

ON_RANKS = re.compile(r"-n (\d+) .* --device (\w+) --percent (\d+):(\d+) tests/ranks$")
SIMULATED = ["direct", "staged"]


@pytest.fixture(scope="module")
def commands():
    """What make would run. The oldest versions skip cases, so their runs do not count."""
    # Without the variables of the make that may be running this test.
    make = ["env", "-u", "MAKEFLAGS", "-u", "MPI", "make", "--dry-run"]
    found = []
    for arguments in re.findall(r"^make (.*)", (ROOT / ".ci/run").read_text(), re.MULTILINE):
        output = subprocess.check_output([*make, *shlex.split(arguments)], cwd=ROOT, text=True)
        found += [line for line in output.splitlines() if " -m pytest " in line]
    return [line for line in found if ".venv-oldest" not in line]


def covered(commands, rank_counts, devices):
    runs = (match.groups() for match in map(ON_RANKS.search, commands) if match)
    return {
        percent
        for ranks, device, low, high in runs
        if int(ranks) in rank_counts and device in devices
        for percent in range(int(low), int(high))
    }


@pytest.mark.parametrize(
    ("rank_counts", "devices"),
    [([1], ["cpu"]), ([2, 3, 4], ["cpu"]), ([2, 3, 4], SIMULATED)],
    ids=str,
)
def test_every_case_runs(commands, rank_counts, devices):
    assert covered(commands, rank_counts, devices) == set(range(100))


@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_cases_for_one_rank_count_find_a_run(commands, ranks):
    assert covered(commands, [ranks], ["cpu"]) and covered(commands, [ranks], SIMULATED)


def paths_in(command):
    """Those to run, and those to ignore."""
    paths = re.findall(r"(--ignore )?(tests/\S+)", command)
    return [{Path(path) for flag, path in paths if flag == kind} for kind in ("", "--ignore ")]


def test_every_file_runs_on_mpich(commands):
    runs = [paths_in(command) for command in commands if ".venv/bin/python" in command]
    files = {path.relative_to(ROOT) for path in (ROOT / "tests").rglob("test_*.py")}
    for paths, ignored in runs:
        files -= {file for file in files - ignored if paths & {file, *file.parents}}
    assert files == set()


def test_the_paths_exist(commands):
    paths = {path for command in commands for paths in paths_in(command) for path in paths}
    assert {path for path in paths if not (ROOT / path).exists()} == set()
