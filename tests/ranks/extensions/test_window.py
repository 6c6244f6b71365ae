import time

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Shard
from mpiarray._src.comm import window
from tests import matrix
from tests.matrix import sample, spread
from tests.oracle import RANK, SIZE


@pytest.mark.parametrize("kind", matrix.ALL + matrix.BOXED)
def test_each_rank_reads_its_own_choice_of_regions(kind):
    a, rng = sample((7, 5, 9), np.int16), np.random.default_rng(RANK)
    with spread(a, kind).window() as w:
        keys = [matrix.random_key(rng, a.shape) for _ in range(10 * RANK)]
        for key in [..., (1, 2, 3), (1, 2, 3, ...), *keys]:
            values = w.get(key)
            assert type(values) is type(a[key])
            np.testing.assert_array_equal(values, a[key], strict=True)


def test_the_owners_take_no_part(folder):
    """They stay out of MPI until the reader has finished."""
    a, done = sample((64 * SIZE, 512)), folder / "done"
    with spread(a, "rows").window() as w:
        deadline = time.monotonic() + 20
        if RANK == 0:
            with mpa.record() as log:
                np.testing.assert_array_equal(w.get(np.s_[:, ::2]), a[:, ::2])
            done.touch()
            assert [(e.routine, e.bytes) for e in log.events] == [("Get", a[64:, ::2].nbytes)]
        while not done.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        was_read_alone = done.exists()
    assert was_read_alone


def test_a_large_read_goes_in_parts(monkeypatch):
    monkeypatch.setattr(window, "MAX_READ_BYTES", 20)
    a = sample((6, 1, 7))
    with spread(a, "grid").window() as w:
        np.testing.assert_array_equal(w.get(), a)


def test_it_is_a_snapshot_and_errors_are_local():
    x = mpa.zeros(8)
    with x.window() as w:
        x += 1
        assert w.get(7) == 0
        for key in [8, (0, 0), [1], True] * (RANK == 0):
            with pytest.raises(IndexError):
                w.get(key)
    with pytest.raises(ValueError, match="closed"):
        w.get(0)
    with pytest.raises(KeyError), x.window():
        raise KeyError
    for empty in mpa.zeros((0, 3)), x.sum():
        with empty.window() as w:
            assert w.get().shape == empty.shape


def test_without_values_there_is_nothing_to_read():
    for x in mpa.ones(4, device="meta"), mpa.ones(4, layout=Layout(Mesh(ranks=[0]), [Shard(0)])):
        with x.window() as w:
            if x.device == "meta" or RANK:
                with pytest.raises(TypeError, match="there are none here"):
                    w.get(0)
            else:
                assert w.get(0) == 1


def test_a_rank_that_fails_in_the_block_waits_for_nobody(folder):
    x, caught = mpa.ones(8), folder / "caught"
    try:
        with x.window() as w:
            w.get(99 * (RANK == 0))
            deadline = time.monotonic() + 20
            while not caught.exists() and time.monotonic() < deadline:
                time.sleep(0.01)
            assert caught.exists() and w.get(0) == 1
    except IndexError:
        caught.touch()
    assert x.sum() == 8 and len(window._abandoned) == 1
    with x.window():
        assert not window._abandoned
