"""The exchange: overlap with computing, its log entry, and its reverse."""

import time

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Replicate, Shard
from mpiarray._src import settings
from mpiarray._src.comm import channel
from mpiarray._src.devices import HOST
from mpiarray._src.diagnostics import recording
from mpiarray._src.layout.boxes.conversion import as_box_tiling
from mpiarray._src.layout.boxes.plan import plan_parts
from mpiarray._src.layout.plans.traffic import Routine
from mpiarray._src.layout.tiling import evenly_split, replicated
from mpiarray._src.primitives import blockwise
from mpiarray._src.primitives.exchange import Exchange
from tests.oracle import calls, check

SIZE = Mesh().size
several_ranks = pytest.mark.skipif(SIZE == 1, reason="one rank sends nothing")


def vector():
    return mpa.arange(8.0 * SIZE, layout=Layout(Mesh(), [Shard(0)]))


def stencil_that(monkeypatch, act):
    """A stencil in which `act` runs just before the part that needs no message."""
    run_cells, pending = blockwise._run_cells, [act]

    def spy(*arguments):
        if pending:
            pending.pop()()
        run_cells(*arguments)

    monkeypatch.setattr(blockwise, "_run_cells", spy)
    monkeypatch.setattr(settings, "FUSE", False)
    x = vector()
    return x[1:] + x[:-1]


@several_ranks
@pytest.mark.host_only
def test_recording_leaves_the_work_between_posting_and_waiting(monkeypatch):
    steps, wait = [], channel.Channel._wait
    monkeypatch.setattr(channel.Channel, "_wait", lambda *a: (steps.append("wait"), wait(*a)))
    with calls("Isend/Irecv"):
        result = stencil_that(monkeypatch, lambda: steps.append("work"))
    assert steps == ["work", "wait"]
    check(result, 2 * np.arange(8.0 * SIZE - 1) + 1)


@several_ranks
def test_the_work_is_not_logged_as_time_in_mpi(monkeypatch):
    skipped = []
    for module in channel, recording:
        monkeypatch.setattr(module, "perf_counter", lambda: time.perf_counter() + sum(skipped))
    with calls("Isend/Irecv") as log:
        stencil_that(monkeypatch, lambda: skipped.append(1e6))
    assert skipped
    assert 0 < log.events[0].seconds < 1e5


@several_ranks
def test_a_failing_kernel_leaves_no_message_behind(monkeypatch):
    with calls("Isend/Irecv"), pytest.raises(ZeroDivisionError):
        stencil_that(monkeypatch, lambda: 1 / 0)
    x = 3 * vector()
    check(x[1:] - x[:-1], np.full(8 * SIZE - 1, 3.0))


@pytest.mark.parametrize("routine", [Routine.NEIGHBOURS, Routine.ALLTOALLV])
def test_the_reverse_of_a_gather_sums_the_copies(routine):
    mesh, length = Mesh(), 3 * SIZE + 1
    whole = replicated(mesh, (length,))
    split = whole.with_split(0, evenly_split(mesh, length, (0,)))
    plan = plan_parts(as_box_tiling(split), as_box_tiling(whole), 8, mesh.rank, routine)
    values = np.arange(float(length))
    own = values[slice(*split.region[0])]
    block, copy = own.copy(), np.empty(length)
    forward = Exchange(plan, [block], [copy], block.dtype, HOST)
    forward.run()
    np.testing.assert_array_equal(copy, values)
    copy *= mesh.rank + 1
    backward = forward.reverse()
    for runs in 1, 2:
        backward.run()
        np.testing.assert_array_equal(block, own * (1 + runs * sum(range(SIZE + 1))))


@pytest.mark.host_only
def test_elements_without_bytes_travel():
    a = np.empty((2 * SIZE, 2 * SIZE), np.dtype([]))
    x = mpa.asarray(a, layout=Layout(Mesh(), [Shard(0)]))
    for placement in Shard(0), Replicate():
        moved = x.T.redistribute(Layout(Mesh(), [placement]))
        assert (moved.shape, moved.dtype) == (a.shape, a.dtype)
