"""Start whole jobs, for what cannot be seen from inside one."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SIMULATED = {"PYTHONPATH": str(ROOT / "tests" / "simulated")}
MPIEXEC = str(Path(sys.executable).with_name("mpiexec"))


def run(*arguments, ranks=None, env=None, cwd=ROOT, timeout=100, typed=None):
    """Run Python, under `mpiexec` if `ranks` are given. A hang fails the test."""
    launcher = [MPIEXEC, "-n", str(ranks)] if ranks else []
    command = [*launcher, sys.executable, *map(str, arguments)]
    stdin = subprocess.DEVNULL if typed is None else subprocess.PIPE
    streams = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command, env=os.environ | (env or {}), cwd=cwd, text=True, **streams
    ) as job:
        try:
            stdout, stderr = job.communicate(typed, timeout=timeout)
        except subprocess.TimeoutExpired:
            job.terminate()  # unlike a kill, this lets mpiexec end its ranks
            raise
    return subprocess.CompletedProcess(command, job.returncode, stdout, stderr)


def output_of(*arguments, **options):
    job = run(*arguments, **options)
    assert job.returncode == 0, job.stdout + job.stderr
    return job.stdout
