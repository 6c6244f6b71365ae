"""Engines that a cell has put out of step say so, and stay usable."""

import os
import sys
import time
from pathlib import Path

import ipyparallel as ipp
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        with ipp.Cluster(engines="mpi", n=3, controller_ip="127.0.0.1") as client:
            start = "import mpiarray as mpa, numpy as np\nx = mpa.arange(12.0)\n"
            other = "with mpa.Mesh(names=['other']): y = mpa.ones(9)"
            client[:].execute(start + other).get(60)
            yield client


def total(client, expression="x.sum()"):
    client[:].execute(f"total = float({expression})").get(20)
    return client[:]["total"]


def error_of(result):
    with pytest.raises(ipp.RemoteError) as caught:
        result.get(20)
    return str(caught.value)


def notice_of(result):
    """An earlier one may name only the engines that had reported by then."""
    deadline = time.monotonic() + 20
    while "idle ranks 1-2" not in result.stderr and time.monotonic() < deadline:
        time.sleep(0.1)
    return result.stderr


def test_an_engine_says_that_it_waits_and_raises_when_the_others_go_on(client):
    alone = client[0].execute("x.to_numpy()")
    assert "waiting in to_numpy at" in notice_of(alone) and "idle ranks 1-2" in alone.stderr
    assert total(client) == [66] * 3
    error = error_of(alone)
    assert "rank 0: to_numpy at" in error and "ranks 1-2: sum at" in error
    assert "x.to_numpy()" in error and "given up" in error


@pytest.mark.parametrize(
    ("mistake", "expression", "expected"),
    [
        ("x[1:] - x[:-1]", "(x[2:] - x[:-2]).sum()", 20),
        ("(x + 1).sum()", "x.sum()", 66),
        ("y.sum()", "x.sum()", 66),
        ("mpa.Mesh((-1, 1))", "x.sum()", 66),
    ],
)
def test_the_next_cell_gives_the_right_answer(client, mistake, expression, expected):
    alone = client[0].execute(mistake)
    assert total(client, expression) == [expected] * 3
    assert "out of step" in error_of(alone)
    assert total(client, "y.sum() + mpa.Mesh((1, -1)).size") == [12] * 3


MISSES_ITS_WAIT_ONCE = """
import sys
from mpiarray._src.comm.guards import reports, watchdog

def own_report(has_finished):
    report = reports.own_report(has_finished)
    if sys._getframe(1).f_code.co_name != "_take":
        return report
    watchdog.own_report = reports.own_report
    return report._replace(wait=None)

watchdog.own_report = own_report
"""


def test_an_answer_that_has_missed_the_wait_is_corrected(client):
    """As happens if one of the kernel's threads is at work just then."""
    client[0].execute(MISSES_ITS_WAIT_ONCE).get(20)
    alone = client[0].execute("y.sum()")
    assert total(client) == [66] * 3 and "out of step" in error_of(alone)
    assert total(client, "y.sum()") == [9] * 3


def test_the_same_call_in_a_later_cell_is_another_call(client):
    client[:].execute("z = x.copy()").get(20)
    alone = client[0].execute("z.sum()")
    assert "idle" in notice_of(alone)
    time.sleep(2.1)  # the notice may come at once, and cells within 2 s count as sent together
    client[:].execute("z *= 10\ntotal = float(z.sum())").get(20)
    assert client[:]["total"] == [660] * 3 and "another cell" in error_of(alone)


def test_different_cells_that_are_sent_together_may_share_a_call(client):
    first = client[0].execute("whole = x.to_numpy(root=0)")
    client[1:].execute("x.to_numpy(root=0)").get(20)
    first.get(20)
    assert client[0]["whole"].sum() == 66


def test_the_others_may_make_the_call_later(client):
    first = client[0].execute("total = float(x.sum())")
    assert "idle" in notice_of(first)
    client[1:].execute("total = float(x.sum())").get(20)
    first.get(20)
    assert client[:]["total"] == [66] * 3


@pytest.mark.parametrize("cell", ["x[x.mesh.rank]", "x.sum() if x.mesh.rank else y.sum()"])
def test_engines_that_part_within_one_cell_all_raise(client, cell):
    assert error_of(client[:].execute(cell)).count("out of step") == 3
    assert total(client, "x.sum() + y.sum()") == [75] * 3


def test_an_error_on_one_engine_frees_the_others_at_the_next_cell(client):
    cell = "with np.errstate(all='raise'): (1 / x).sum()"
    failed, waiting = client[0].execute(cell), client[1:].execute(cell)
    assert "FloatingPointError" in error_of(failed)
    assert total(client) == [66] * 3
    assert "after FloatingPointError" in error_of(waiting)
