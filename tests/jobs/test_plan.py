import json
import re

import pytest

from .launch import output_of, run

WORK = """
import json, sys, tracemalloc
import numpy as np
import mpiarray as mpa
from mpiarray import Layout, Mesh, Partial, Replicate, Shard
from tests.catalogue import SHAPE, STATIC

square, part = Mesh((2, 2), periodic=True), Mesh(ranks=[3, 1])
layouts = [
    Layout(Mesh(), [Shard(0, (1, 0, 3, 2))]),
    Layout(square, [Shard(1), Replicate()]),
    Layout(square, [Partial(), Shard(0)]),
    Layout.block_cyclic(square, (2, 3)),
    Layout.from_chunks(Mesh(), 1, [2, 0, 2]),
]
with mpa.record() as log:
    for first, second in zip(layouts, layouts[1:] + layouts[:1]):
        x, y = mpa.ones(SHAPE, layout=first), mpa.ones(SHAPE, layout=second)
        for name, operation in STATIC.items():
            if name != "element at an extreme":  # which rank sends it depends on values
                operation(x, y)
        halo = mpa.Halo(x, (1, 3), periodic=True)
        halo.exchange()
        halo.accumulate()
        sums = x.redistribute(Layout(part, [Shard(1)])).sum(axis=1)
        sums.redistribute(Layout(Mesh(), [Shard(0)]))
    with square["y"]:
        mpa.arange(9).cumsum().max()
sent = {}
for event in log.events:
    key = f"{event.call} {event.routine}"
    sent[key] = sent.get(key, 0) + event.bytes
if rank0 := Mesh().comm.gather(sent):
    print(json.dumps(rank0))
"""

MEMORY = """
import tracemalloc
import mpiarray as mpa
mpa.ones(8).sum()
tracemalloc.start()
u = mpa.ones((1025, 1024))
for _ in range(3):
    top = u[:600] * 2
    u = u.redistribute(mpa.Layout(u.mesh, [mpa.Shard(1)])).T.copy().T + 1
del u
view = top[5]
del top
big = mpa.ones((1500, 1024))
peaks = mpa.Mesh().comm.gather(tracemalloc.get_traced_memory()[1])
print(peaks or "", end="")
"""


def script(tmp_path, text):
    path = tmp_path / "script.py"
    path.write_text(text)
    return path


def plan(*arguments, **options):
    return json.loads(output_of("-m", "mpiarray", "plan", "--json", *arguments, **options))


@pytest.mark.parametrize("followed", [0, 3])
def test_the_bytes_of_every_rank_equal_those_of_a_real_run(tmp_path, followed):
    path, environment = script(tmp_path, WORK), {"PYTHONPATH": "."}
    report = plan("--ranks", 4, "--rank", followed, path, env=environment)
    assert report["stopped"]["source"].startswith("if rank0")
    predicted, estimated = [{} for _ in range(4)], set()
    for call in (call for line in report["lines"] for call in line["calls"]):
        key = f"{call['call']} {call['routine']}"
        estimated.update([key] * call["estimate"])
        for sent, nbytes in zip(predicted, call["bytes"], strict=True):
            sent[key] = sent.get(key, 0) + nbytes
    real = json.loads(output_of(path, ranks=4, env=environment))

    def exact(by_rank):
        return [{k: n for k, n in sent.items() if n and k not in estimated} for sent in by_rank]

    assert len(exact(real)[0]) > 5 * len(estimated) > 0
    assert exact(predicted) == exact(real)
    assert report["bytes"] == [sum(sent.values()) for sent in predicted]
    assert report["left_out"] == (followed == 0)


def test_the_peak_memory_is_that_of_a_real_run(tmp_path):
    path = script(tmp_path, MEMORY)
    switches = ({"MPIARRAY_POOL_MIB": "0", "MPIARRAY_FUSE": flag} for flag in "01")
    eager, deferred = (json.loads(output_of(path, ranks=4, env=env)) for env in switches)
    assert plan("--ranks", 4, path)["peak_bytes"] == pytest.approx(eager, rel=0.02)
    assert max(deferred) <= 1.01 * max(eager)  # Python's own objects vary from run to run


def test_the_heat_example_at_4096_ranks(tmp_path):
    arguments = ["examples/heat.py", "--size", 2**16, "--steps", 3, "--mesh", "64x64"]
    text = output_of("-m", "mpiarray", "plan", "--ranks", 4096, *arguments)
    assert re.search(r"heat.py:\d+ +\d+ x Isend/Irecv +~96.0 KiB .* 8.1 MiB  step\(u\)", text)
    assert re.search(r"peak memory: 24.0 MiB at most", text)
    assert re.search(r"Stopped at heat.py:\d+: it needs a value.\n +field = u", text)


def test_how_a_script_can_end(tmp_path):
    def ending(last_line):
        path = script(tmp_path, f"import sys, mpiarray as np\nx = np.ones(8).sum()\n{last_line}\n")
        job = run("-m", "mpiarray", "plan", "--ranks", 2, "--json", path, "--json", "a b")
        report = json.loads(job.stdout)
        assert report["bytes"] == [8, 8] or last_line == "("
        stop = report["stopped"] or {}
        return job.returncode, stop.get("line"), stop.get("reason"), job.stderr

    assert ending("print(sys.argv[1:]); exit()") == (0, None, None, "['--json', 'a b']\n")
    assert ending("while x > 1: pass") == (0, 3, "it needs a value", "")
    assert ending("import numpy; numpy.array([x, x])") == (0, 3, "it needs a value", "")
    assert ending("import numba; numba.njit(lambda u: 0)(x.local)") == (
        0,
        3,
        "it needs a value",
        "",
    )
    assert ending("np.blockwise(lambda u: typo, '->', x)")[:2] == (1, 3)
    assert ending("1 / 0")[:3] == (1, 3, "ZeroDivisionError: division by zero")
    assert ending("(")[:2] == (1, 3)


def test_bad_arguments():
    for arguments, message in (["0", "setup.cfg"], "at least 1"), (["2", "none.py"], "no file"):
        job = run("-m", "mpiarray", "plan", "--ranks", *arguments)
        assert job.returncode == 2 and message in job.stderr
