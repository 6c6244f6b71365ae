"""What one rank of a very large job plans, keeps and sends. Times are in the benchmarks."""

import gc
import itertools
import tracemalloc

import numpy as np
import pytest

import mpiarray as mpa
import mpiarray.numpy as auto
from mpiarray._src.layout import caching
from mpiarray._src.layout.split import Split

RANKS = 16384
SHARE = 2**18


@pytest.fixture(params=[RANKS, (128, 128)], ids=str)
def mesh(request):
    with mpa.Mesh.virtual(request.param, rank=387) as mesh:
        yield mesh


def kept_by(function, arguments):
    tracemalloc.start()
    for argument in arguments:
        function(argument)
    gc.collect()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return kept


def shares_sent(function, *arrays):
    return mpa.explain(function, *arrays).bytes_sent / 8 / SHARE


def plans_made():
    caches = (getattr(forget, "__self__", None) for forget in caching.forgetters)
    return sum(cache.cache_info().misses for cache in caches if hasattr(cache, "cache_info"))


@pytest.mark.parametrize("seed", range(20))
def test_a_split_has_the_sizes_that_it_was_made_of(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice(rng.integers(0, [3, 300, 2**40][seed % 3], 3), rng.integers(1, 1200))
    split = Split.of_sizes((0,), sizes, bool(seed % 2))
    assert split.sizes.tolist() == sizes.tolist()
    assert split is Split.of_sizes((0,), sizes.tolist(), bool(seed % 2))
    for position in split.occupied[::50].tolist():
        start, stop = split.span(position)
        assert split.holder(start) == split.holder(stop - 1) == position


@pytest.mark.parametrize("lagged", [lambda x, k: x[k:] * x[:-k], lambda x, k: x[3::k]])
def test_a_new_slice_or_shift_keeps_little(mesh, lagged):
    x = mpa.empty(RANKS * SHARE + 5)
    assert kept_by(lambda k: lagged(x, k), range(2, 202)) < 200 * 2**16


def test_the_caches_are_bounded_in_bytes(monkeypatch):
    monkeypatch.setattr(caching, "CACHE_BYTES", 2**22)
    with mpa.Mesh.virtual(1024, rank=3):
        kept = kept_by(lambda n: (a := mpa.empty((n, n))) + a.T, range(4096, 4116))
    assert kept < 2**22


@pytest.mark.parametrize("function", [np.sort, np.cumsum, lambda a: a @ a, lambda a: a + a.T])
def test_a_repeated_call_plans_nothing(mesh, function):
    a = mpa.empty((65536, 65536))
    function(a)
    before = plans_made()
    function(a)
    assert plans_made() == before


def test_a_sort_moves_under_three_shares(mesh):
    assert 1 < shares_sent(np.sort, mpa.empty(RANKS * SHARE)) < 3


@pytest.mark.parametrize("side", [8, 32, 128])
def test_a_products_traffic_follows_the_root_of_the_rank_count(side):
    with mpa.Mesh.virtual(side**2, rank=side + 1):
        a = mpa.empty((512 * side,) * 2)
        assert side < shares_sent(np.matmul, a, a) < 2 * side + 3
        assert (a @ a).layout == a.layout


def test_few_lines_are_sorted_together():
    with mpa.Mesh.virtual(512):
        few, more = (mpa.empty((2**21, columns)) for columns in (8, 64))
        calls = [len(mpa.explain(np.median, t, axis=0).events) for t in (few, more)]
    assert calls[0] == calls[1] < 30


def test_a_wide_odd_reflection_doubles():
    with mpa.Mesh.virtual(4):
        events = mpa.explain(np.pad, mpa.arange(10.0), 2000, "reflect", reflect_type="odd").events
    assert len(events) < 50


def test_long_vectors_are_correlated_where_they_are(mesh):
    v = mpa.empty(RANKS * SHARE)
    assert shares_sent(np.correlate, v, v[2:]) < 0.01
    assert mpa.kaiser(v.size, 3).layout == mpa.hanning(v.size).layout == v.layout


def test_a_climatology_of_automatic_arrays_stays_sharded():
    with mpa.Mesh.virtual(8):
        x, month = auto.ones((3600, 90, 180)), np.arange(3600) % 12
        means = auto.stack([x[m::12].mean(0) for m in range(12)])
        periods = itertools.pairwise(range(0, 3601, 30))
        resampled = auto.concatenate([x[a:b].mean(0, keepdims=True) for a, b in periods])
        for result in (means, means[month], auto.take(x[:12], month, 0), resampled):
            assert result._share.tiling.largest < 1.1 * result.size / 8
