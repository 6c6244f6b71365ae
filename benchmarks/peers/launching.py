"""Run a peer in a job of its own, from inside this one.

So a peer that raises on one rank, crashes or hangs costs only its own cell, and neither its threads
nor its allocator touch our times.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from by_hand import COMM

Figures = dict[str, Any]

# What a launcher tells its ranks would make the next one take itself for a part of this job.
_OF_THIS_JOB = re.compile(r"PMI|HYD|MPI_LOCAL|(OMPI|PRTE)_(?!MCA_|ALLOW_)")


def measure_peer(peer: str, workload: str, n: int, rounds: int, timeout: float) -> Figures:
    """Collective. Rank 0 starts the job, and the others sleep to leave it their cores."""
    pin = None
    if hasattr(os, "sched_getaffinity"):  # the job would inherit the binding of rank 0 alone
        cores = set().union(*COMM.allgather(os.sched_getaffinity(0)))
        pin = partial(os.sched_setaffinity, 0, cores)
    figures = None
    if COMM.rank == 0:
        figures = _run([peer, workload, str(n), "--rounds", str(rounds)], timeout, pin)
    finished = COMM.Ibarrier()
    while not finished.Test():
        time.sleep(0.05)
    return COMM.bcast(figures)


def _run(arguments: list[str], timeout: float, pin: Any) -> Figures:
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
    command = [mpiexec, "-n", str(COMM.size), sys.executable, "-m", "peers", *arguments]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        job = subprocess.Popen(command, env=_environment(), preexec_fn=pin, text=True, **streams)
    except OSError as error:
        return _failure("failed", arguments, str(error))
    try:
        output, _ = job.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        job.terminate()  # unlike a kill, this lets mpiexec end its ranks
        return _failure("timeout", arguments, job.communicate()[0])
    found = re.search(r"^figures: (.*)", output, re.MULTILINE)
    return json.loads(found[1]) if found else _failure("failed", arguments, output)


def _environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not _OF_THIS_JOB.match(name)}
    path = [str(Path(__file__).parents[1]), kept.get("PYTHONPATH")]
    return kept | {"PYTHONPATH": os.pathsep.join(filter(None, path))}


def _failure(kind: str, arguments: list[str], output: str) -> Figures:
    print(f"{' '.join(arguments[:3])}: {kind}\n{output[-1500:]}", file=sys.stderr, flush=True)
    return {"failure": kind}
