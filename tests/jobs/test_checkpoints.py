import contextlib
import os
import signal
import subprocess
import sys
import time

import numpy as np

from .launch import MPIEXEC, ROOT, output_of, run

# Each line of output is a rank's process id, or a step whose save has returned.
WRITER = """
import os, sys
import mpiarray as mpa

checkpoints, mesh = mpa.Checkpointer(sys.argv[1], keep=1), mpa.Mesh()
state = checkpoints.restore() or {"u": mpa.arange(300_000), "step": 0}
u, step = state["u"], state["step"]
assert mpa.array_equal(u, mpa.arange(300_000) + step)
processes = mesh.comm.gather(os.getpid())
if mesh.rank == 0:
    print(step, *processes, flush=True)
while True:
    u, step = u + 1, step + 1
    checkpoints.save(u=u, step=step)
    if mesh.rank == 0:
        print(step, flush=True)
"""

# A job is a forked process, so that one can be killed at every call that a save makes to the files.
EVERY_MOMENT = """
import itertools, os, shutil, signal, sys, warnings
import mpiarray as mpa

def die_at(moment):
    events = itertools.count()
    def hook(event, arguments):
        if event.startswith(("open", "os.", "shutil.")) and next(events) == moment:
            os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(hook)

warnings.simplefilter("error")
checkpoints = mpa.Checkpointer(sys.argv[1], keep=1)
for moment in itertools.count():
    checkpoints.save(u=mpa.full(9, 1), step=1)
    assert len(os.listdir(sys.argv[1])) == 1
    if not (child := os.fork()):
        die_at(moment)
        checkpoints.save(u=mpa.full(9, 2), step=2)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    state = checkpoints.restore()
    assert (state["u"] == state["step"]).all()
    print(state["step"], end="")
    if status != -signal.SIGKILL:
        sys.exit(status)
"""


@contextlib.contextmanager
def started(ranks, *arguments):
    command = [MPIEXEC, "-n", str(ranks), sys.executable, "-W", "error", *map(str, arguments)]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(["timeout", "100", *command], cwd=ROOT, text=True, **streams) as job:
        try:
            yield job
        finally:
            job.terminate()


def test_after_kill_9_the_last_complete_checkpoint_loads_at_another_rank_count(tmp_path):
    saved = 0
    for ranks, delay in [(2, 0.003), (3, 0.011), (1, 0.007), (2, 0.019), (4, 0)]:
        with started(ranks, "-c", WRITER, tmp_path) as job:
            restored, *processes = map(int, job.stdout.readline().split())
            assert restored - saved in (0, 1)  # it may have died between commit and print
            saved = int(job.stdout.readline())
            time.sleep(delay)
            for process in reversed(processes):
                with contextlib.suppress(ProcessLookupError):  # mpiexec has been quicker
                    os.kill(process, signal.SIGKILL)
            saved = max([saved, *(int(line) for line in job.stdout if line.strip().isdigit())])
            assert job.wait() != 0
    assert len(os.listdir(tmp_path)) <= 2


def test_a_kill_at_any_call_to_the_file_system_leaves_the_old_or_the_new(tmp_path):
    outcomes = output_of("-c", EVERY_MOMENT, tmp_path)
    assert outcomes == "".join(sorted(outcomes))
    assert outcomes.count("1") > 5 and outcomes.count("2") > 5


def test_the_signal_is_caught_from_the_creation_of_a_checkpointer_on(tmp_path):
    script = """
import signal, sys
import mpiarray as mpa
assert not callable(signal.getsignal(signal.SIGUSR1))
checkpoints = mpa.Checkpointer(sys.argv[1])
if mpa.Mesh().rank == 1:
    signal.raise_signal(signal.SIGUSR1)
assert checkpoints.stop_requested()
"""
    output_of("-c", script, tmp_path, ranks=2)


def test_the_long_run_resumes_exactly_and_a_plan_of_it_writes_nothing(tmp_path):
    def arguments(folder, steps):
        return "examples/long_run.py", "--folder", tmp_path / folder, "--size", 9, "--steps", steps

    def plan(folder):
        before = sorted(tmp_path.rglob("*"))
        job = run("-m", "mpiarray", "plan", "--ranks", 64, *arguments(folder, 6))
        assert job.returncode == 0 and "stop_requested" in job.stdout, job.stdout + job.stderr
        assert sorted(tmp_path.rglob("*")) == before
        return job.stderr

    assert "from step 0 on 64 ranks" in plan("parts")
    output_of(*arguments("parts", 4), ranks=3)
    assert "from step 4 on 64 ranks" in plan("parts")
    resumed, whole = output_of(*arguments("parts", 9), ranks=2), output_of(*arguments("whole", 9))
    assert "from step 4" in resumed and resumed.splitlines()[-1] == whole.splitlines()[-1]
    fields = [np.load(max(tmp_path.glob(f"{name}/*/0-u.npy"))) for name in ("parts", "whole")]
    assert fields[0].any() and (fields[0] == fields[1]).all()
