"""Cases that other distributed array libraries have got wrong."""

import gc
import tracemalloc

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Partial, Shard

from ..matrix import layout, sample
from ..oracle import RANK, SIZE, WORLD, as_block, check

ROWS, COLUMNS = Layout(Mesh(), [Shard(0)]), Layout(Mesh(), [Shard(1)])


def test_empty_blocks():
    a = mpa.arange(4)
    b = a[a != 0]
    assert (b.min(), float(b.std())) == (1, pytest.approx(np.sqrt(2 / 3)))
    out = mpa.zeros(3)
    np.exp(mpa.arange(3.0), out=out)
    check(out, np.exp(np.arange(3.0)), rounding=True)
    column = mpa.ones((1, 10), layout=COLUMNS)[:, 0:1]
    assert (column.shape, column.local.shape) == ((1, 1), (1, 0) if RANK else (1, 1))


def test_uneven_blocks():
    assert mpa.arange(12.0).reshape(3, 4).mean() == 5.5
    a, flags = mpa.zeros(5), np.array([True, False, True, True, False])
    a[mpa.asarray(flags, layout=layout("uneven", (5,)))] = 1
    check(a, flags.astype(float))
    a = mpa.arange(10)
    check(a[:-1] + a[1:], np.arange(1, 18, 2))


def test_slices():
    a = mpa.arange(10)
    assert a[-11:-7:-2].shape == (0,)
    a[-11:-7:-2] = 99
    a[:2][...] = 0
    check(a, np.array([0, 0, *range(2, 10)]))
    matrix = mpa.ones((6, 2))
    row = matrix[5]
    row *= 2
    check(matrix, np.array([[1.0, 1]] * 5 + [[2, 2]]))
    long = mpa.ones(20000)
    long[1:] += long[:-1]
    check(long, np.array([1.0] + [2] * 19999))


def test_index_arrays():
    check(mpa.arange(4.0)[[3, 0]], np.array([3.0, 0]))
    a, i = mpa.zeros((4, 4)), mpa.arange(4)
    a[i, i] = mpa.arange(1.0, 5)
    with pytest.raises(IndexError):
        a[i + 1] = 0
    check(a, np.diag(np.arange(1.0, 5)))


def test_reductions():
    assert mpa.arange(10.0).sum() + 10 == 55
    assert mpa.asarray([10, 5, 3, 8]).argmax() == 0
    terms = [[1.0, 3], [2, 1], *[[0, 0]] * SIZE] if SIZE > 1 else [[3.0, 4]]
    block = as_block(np.array(terms[RANK], float))
    assert mpa.linalg.norm(mpa.from_local(block, Layout(Mesh(), [Partial()]))) == 5
    a = np.random.default_rng(0).random(9)
    check(mpa.asarray(a) * 0.1, a * 0.1)


def test_ranks_that_disagree_on_contiguity():
    a = sample((5, SIZE + 1))
    check(mpa.asarray(a, layout=COLUMNS).T, a.T)


@pytest.mark.host_only
def test_meshes_and_arrays_do_not_accumulate():
    def churn(times):
        for _ in range(times):
            mpa.ones(8, layout=Layout(Mesh((-1, 1)), [Shard(0), Shard(0)]))
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    before, after = churn(100), churn(5000)
    tracemalloc.stop()
    assert after - before < 50_000


@pytest.mark.host_only
def test_meshes_go_with_their_communicator():
    """MPICH has 2,046 communicators, and each of these meshes takes 14."""
    for _ in range(160):
        comm = WORLD.Dup()
        with Mesh((-1, 1, 1), comm=comm):
            assert mpa.ones(8).sum() == 8
        comm.Free()


@pytest.mark.host_only
def test_pooled_memory_is_not_reused_while_reachable():
    x = mpa.full((100 * SIZE, 400), 1.0, layout=layout("rows", (1, 1)))
    block, view, whole = (x + 1).local[1:], (x + 2)[1:], (x + 3).to_numpy()
    for _ in range(3):
        x = x * 0
    assert (block == 2).all()
    assert (view == 3).all()
    assert (whole == 4).all()
