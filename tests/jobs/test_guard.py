"""With no switch set: jobs that would hang are ended, and correct ones never are."""

import pytest

from .launch import output_of, run

START = """\
import os, signal, sys, threading, time
import numpy as np
from mpi4py import MPI
import mpiarray as mpa
x = mpa.arange(12.0)
rank, world = x.mesh.rank, MPI.COMM_WORLD
"""
SERIALISED = "import mpi4py; mpi4py.rc.thread_level = 'serialized'\n"
LONG = 3.5
"""Seconds after which the watchdog has judged a wait."""


def written(tmp_path, source, before=""):
    (tmp_path / "job.py").write_text(before + START + source)
    return tmp_path / "job.py"


OUT_OF_STEP = {
    "an element": (
        "if rank == 0: x[0]\nprint(x[2])",
        [
            "rank 0: __getitem__ at job.py:7: if rank == 0: x[0]",
            "ranks 1-2: __getitem__ at job.py:8",
        ],
    ),
    "a failed cast": (
        "try: mpa.asarray(['1', '2', 'x']).astype(float).sum()\nexcept ValueError: pass",
        [
            "rank 2: has exited\n      after ValueError (could not convert",
            "ranks 0-1: sum at job.py:7",
        ],
    ),
    "the last element": ("if rank == 0: x[-1]", ["ranks 1-2: has exited", "`value = x[i]`"]),
    "a save": ("if rank == 0: mpa.save('x.npy', x)", ["rank 0: save at job.py:7", "on every rank"]),
    "a plot": (
        "import matplotlib.pyplot as plt\nif rank == 0: plt.plot(x)",
        ["job.py:8: if rank == 0: plt.plot(x)", "`to_numpy(root=0)` on every rank, then plot on"],
    ),
    "an exit": ("if rank == 1: sys.exit(2)\nx.sum()", ["rank 1: has exited", "ranks 0, 2: sum at"]),
    "an exit of the judge": (
        "if rank == 2: MPI.Finalize(); sys.exit()\nx.sum()",
        ["rank 2: has ex"],
    ),
    "a clock": (
        "end = time.time() + 0.1 * rank\nwhile time.time() < end: y = x[2:] + x[1:-1] + x[:-2]",
        ["rank 0: has exited", "let one rank decide for all"],
    ),
    "neighbours": (
        "y = x + 1 if rank == 1 else x\nprint(y[2:] + y[:-2])\ntime.sleep(60 * (rank == 0))",
        ["they have made different calls", "add at job.py:8"],
    ),
    "a send that nobody waits for": (
        "if rank == 2: x[:-1] = x[1:]",
        ["at job.py:7", "ranks 0-1: has exited"],
    ),
    "neighbours in another order": (
        "y = mpa.arange(12.0)\nif rank: x[1:] - x[:-1]; y[1:] - y[:-1]\n"
        "else: y[1:] - y[:-1]; x[1:] - x[:-1]",
        ["rank 0: subtract at job.py:9", "ranks 1-2: subtract at job.py:8"],
    ),
    "two meshes": (
        "with mpa.Mesh(names=['other']): y = mpa.ones(9)\nif rank: x.sum()\nelse: y.max()",
        ["wait for each other", "rank 0: waiting in max at job.py:9", "ranks 1-2: waiting in sum"],
    ),
    "a mesh": ("if rank == 0: mpa.Mesh((-1, 1))\nx.sum()", ["rank 0: waiting in Mesh at job.py:7"]),
    "a freed mesh": ("x.mesh.free() if rank else x.sum()", ["ranks 1-2: has exited"]),
    "a part of the job": (
        "with mpa.Mesh(comm=world.Split(rank // 2)): y = mpa.ones(9)\n"
        "if rank == 0: y.sum()\nif rank == 2: time.sleep(60)",
        ["rank 0: sum at job.py:8", "rank 1: has exited"],
    ),
    "a rank that cannot answer": (
        "first = world.bcast(os.getpid())\nif rank == 0: x.sum()\n"
        "if rank == 1: time.sleep(3), os.kill(first, signal.SIGSTOP)\n"
        "if rank == 2: time.sleep(3.5)",
        ["rank 0: sum at job.py:8"],
    ),
    "a window": ("with x.window():\n    if rank == 0: x.sum()", ["rank 0: sum at job.py:8"]),
}


@pytest.mark.parametrize("name", OUT_OF_STEP)
def test_ranks_out_of_step_end_the_job_and_are_named(name, tmp_path):
    source, said = OUT_OF_STEP[name]
    job = run(written(tmp_path, source), ranks=3, cwd=tmp_path, timeout=40)
    assert job.returncode != 0 and "the ranks are out of step" in job.stderr, job.stderr
    assert [text for text in said if text not in job.stderr] == [], job.stderr
    assert job.stdout == "" or name == "neighbours"


def test_a_job_without_a_mesh_of_all_ranks_is_watched(tmp_path):
    script = """\
from mpi4py import MPI
import mpiarray as mpa
rank = MPI.COMM_WORLD.rank
part = MPI.COMM_WORLD.Split(rank // 2)
if rank < 2:
    with mpa.Mesh(comm=part):
        rank or mpa.ones(9).sum()
"""
    job = run("-c", script, ranks=3, timeout=40)
    assert job.returncode != 0 and "rank 1: has exited" in job.stderr


def test_under_mpi4pys_runner_a_finished_rank_stays_to_answer(tmp_path):
    source = f"if rank == 0: time.sleep({LONG}), x.to_numpy()"
    job = run("-m", "mpi4py", written(tmp_path, source), ranks=2, timeout=40)
    assert job.returncode != 0 and "rank 1: has exited" in job.stderr


CORRECT = f"""\
def slowly(who, work):
    if rank == who:
        work()

def hold_the_gil():
    import ctypes
    ctypes.PyDLL(None).usleep(int({LONG}e6))

def suspend():
    for order, seconds in (signal.SIGSTOP, {LONG}), (signal.SIGCONT, 0):
        os.kill(processes[2], order)
        time.sleep(seconds)

processes = world.allgather(os.getpid())
with mpa.Mesh(comm=world.Split(rank // 2)):
    part = mpa.ones(9)
anything = world.irecv()

slowly(0, lambda: time.sleep({LONG}))
assert (x[2:] - x[:-2]).sum() == 20
slowly(2, hold_the_gil)
assert x.max() == 11
slowly(0, suspend)
assert x.sum() == 66

# A chain through two meshes and the program's own call, which ends at a slow rank.
slowly(2, lambda: time.sleep({LONG}) or world.send("go", 1))
slowly(1, anything.wait)
assert part.sum() == 9 and x.sum() == 66
if rank != 1:
    assert not anything.test()[0]
    anything.Cancel()
    anything.Wait()

# It would be a cycle, but for the thread.
with mpa.Mesh(comm=world.Dup()):
    y = mpa.ones(9)
if rank == 0:
    thread = threading.Thread(target=lambda: time.sleep({LONG}) or y.sum())
    thread.start()
else:
    y.sum()
x.sum()
while threading.active_count() > 1:
    time.sleep(0.01)

if rank == 2:
    sys.exit()
time.sleep({LONG} * rank)
print(int(part.sum()))
"""


def test_a_correct_job_is_never_ended(tmp_path):
    job = run(written(tmp_path, CORRECT), ranks=3)
    assert job.returncode == 0 and job.stdout.split() in (["9", "9"], ["99"]), job.stderr
    assert "mpiarray" not in job.stderr


@pytest.mark.parametrize("master", [0, 1])
def test_an_exit_handler_may_release_the_other_ranks(master, tmp_path):
    before = f"""\
import atexit
from mpi4py import MPI
if MPI.COMM_WORLD.rank == {master}:
    atexit.register(MPI.COMM_WORLD.send, "stop", {1 - master})
"""
    source = f"x.sum()\nif rank != {master}: print(world.recv())"
    assert output_of(written(tmp_path, source, before), ranks=2, timeout=30) == "stop\n"


def test_a_wait_in_a_pools_thread_is_no_part_of_a_cycle(tmp_path):
    source = f"""\
from concurrent.futures import ThreadPoolExecutor
with mpa.Mesh(comm=world.Dup()):
    y = mpa.ones(9)
with ThreadPoolExecutor(1) as pool:
    pool.submit(time.sleep, {LONG} * rank)
    total = pool.submit(y.sum)
    time.sleep({LONG} * (1 - rank))
    assert x.sum() + total.result() == 75
"""
    output_of(written(tmp_path, source), ranks=2, timeout=30)


def test_a_report_keeps_no_array_alive(tmp_path):
    source = f"""\
import gc, weakref
gc.disable()
y = x + 1
memory = weakref.ref(y._share.block)
time.sleep({LONG} * rank)
y.max()
del y
assert memory() is None
"""
    output_of(written(tmp_path, source), ranks=2, timeout=30)


def test_a_forked_child_that_exits_is_no_rank(tmp_path):
    source = """\
import atexit
if not (child := os.fork()):
    atexit._run_exitfuncs()
    os._exit(0)
os.waitpid(child, 0)
assert x.sum() == 66
"""
    output_of(written(tmp_path, source), ranks=2, timeout=30)


def test_without_threads_wrong_numbers_are_still_prevented(tmp_path):
    job = run(written(tmp_path, "print(x[rank])", SERIALISED), ranks=2, timeout=30)
    assert job.returncode != 0 and job.stdout == "" and "out of step" in job.stderr
    assert output_of(written(tmp_path, "assert x.sum() == 66", SERIALISED), ranks=2) == ""


def test_without_threads_a_neighbours_wrong_message_is_not_taken(tmp_path):
    source = """\
import faulthandler
faulthandler.dump_traceback_later(1, exit=True)
y = x + 1 if rank else x
z = y[2:] + y[:-2]
rank and print(z.local)
"""
    job = run(written(tmp_path, source, SERIALISED), ranks=2, timeout=30)
    assert job.returncode != 0 and job.stdout == "" and "in _wait" in job.stderr


def test_one_switch_turns_it_all_off(tmp_path):
    source = """\
threads = len(sys._current_frames())
whole = (x + 100 if rank else x).to_numpy()
rank or print(threads, whole[0], whole[-1])
"""
    off = {"MPIARRAY_GUARD": "0"}
    assert output_of(written(tmp_path, source), ranks=2, env=off) == "1 0.0 111.0\n"


@pytest.mark.parametrize(
    ("env", "said"),
    [
        ({}, "  caught\n"),
        ({"MPIARRAY_GUARD": "0"}, "not caught, since MPIARRAY_GUARD is 0"),
        (
            {"MPI4PY_RC_THREAD_LEVEL": "funneled"},
            "a hang is not noticed without MPI_THREAD_MULTIPLE",
        ),
    ],
)
def test_the_doctor_says_what_is_missing(env, said):
    assert said in output_of("-m", "mpiarray", "doctor", "--mib", "1", ranks=2, env=env)
