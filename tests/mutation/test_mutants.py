"""One rank skips, repeats, reorders or alters a statement that communicates. The job must fail.

`MUTANTS` says how many to try of each program.
"""

import functools
import json
import os
import random
from pathlib import Path

import pytest

from ..jobs.launch import ROOT, output_of, run
from .random_programs import random_program

MUTANTS = int(os.environ.get("MUTANTS", "2"))
MUTANT = Path(__file__).with_name("mutant.py")
KINDS = ["skip", "reorder", "alter", "repeat"]
EXAMPLES = {
    "heat": "--size 33 --steps 20",
    "poisson_cg": "--size 9",
    "particles": "--particles 2000 --cells 32 --steps 10",
    "mlp": "--steps 200 --hidden 64",
    "taylor_green": "--size 8 --steps 5",
}
PROGRAMS = [*EXAMPLES, *range(7)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mutants")


def ranks_for(program):
    return 2 + PROGRAMS.index(program) % 3


def command_for(program, folder):
    if program in EXAMPLES:
        return [ROOT / f"examples/{program}.py", *EXAMPLES[program].split()]
    (path := folder / f"random{program}.py").write_text(random_program(program, ranks_for(program)))
    return [path]


@functools.cache
def mutations_of(program, folder):
    """The kinds take turns. Finding them runs the unaltered program, which must not be stopped."""
    command, ranks = command_for(program, folder), ranks_for(program)
    printed = output_of(MUTANT, "survey", *command, ranks=ranks, cwd=folder)
    rng, found = random.Random(str(program)), json.loads(printed.splitlines()[-1])
    by_kind = [[m for m in found if m["kind"][0] == kind] for kind in KINDS]
    by_kind = [rng.sample(each, len(each)) for each in by_kind if each]
    rng.shuffle(by_kind)
    turns = (each[n] for n in range(len(found)) for each in by_kind if n < len(each))
    return [mutation | {"rank": rng.randrange(ranks)} for mutation in turns]


@pytest.mark.parametrize("program", PROGRAMS)
def test_an_unaltered_program_runs_to_its_end(program, folder):
    job = run(*command_for(program, folder), ranks=ranks_for(program), cwd=folder)
    assert job.returncode == 0 and "out of step" not in job.stderr, job.stderr


@pytest.mark.parametrize("number", range(MUTANTS))
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_mutant_neither_hangs_nor_ends_normally(program, number, folder):
    mutation = mutations_of(program, folder)[number]
    command = [MUTANT, json.dumps(mutation), *command_for(program, folder)]
    job = run(*command, ranks=ranks_for(program), cwd=folder, timeout=20)
    assert job.returncode != 0 and "out of step" in job.stderr, f"{mutation}\n{job.stderr}"
