import numpy as np
import pytest

import mpiarray as mpa
from mpiarray._src.algorithms import sample_sort
from mpiarray._src.rules import routing
from tests import matrix
from tests.matrix import CORE, pair, sample, spread
from tests.oracle import SIZE, WORLD, agree, calls, check, total_bytes
from tests.versions import has_numpy, require_numpy

KINDS = [*CORE, "nested-yx", "cyclic"]


def with_nans(shape, dtype=float):
    a = sample(shape, dtype)
    a[a.real == 1] = np.nan
    return a


@pytest.fixture(autouse=True)
def few_samples(monkeypatch):
    """So that small arrays, too, are sampled and not listed whole."""
    monkeypatch.setattr(sample_sort, "SAMPLES_PER_RANK", 8)


@pytest.mark.parametrize("shape", [(203,), (3,), (1, 50), (9, 7), (0, 3)], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_sort_and_argsort(kind, shape):
    a = pair(with_nans(shape), kind)
    for axis in (0, -1, None):
        agree(lambda v, axis=axis: (np.sort(v, axis), np.argsort(v, axis, stable=True)), a)


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2", "c16"])
def test_dtypes_and_directions(dtype):
    a = sample(90, dtype)
    x = spread(a, "uneven")
    check((np.sort(x), mpa.sort(x, descending=True)), (np.sort(a), np.sort(a)[::-1]))
    ranks = np.unique(a, return_inverse=True)[1]
    check(mpa.argsort(x, descending=True), np.argsort(-ranks, stable=True))
    assert np.sort(x).layout is x.rebalance().layout


@pytest.mark.host_only
def test_strings_dates_and_records():
    records = np.zeros(40, [("name", "U2"), ("day", "M8[D]")])
    records["name"], records["day"] = sample(40, int) % 5, sample(40, int, 1)
    records["day"][::7] = "NaT"
    a = pair(records, "rows")
    agree(lambda r: (np.sort(r["name"]), np.sort(r["day"]), np.unique(r["day"])), a)
    agree(lambda r: np.argsort(r, order="name", stable=True), a)
    agree(lambda r: np.sort(r[1:7], order="day")["day"], a)


@pytest.mark.parametrize("keys", ["equal", "sorted", "reversed", "few", "random"])
def test_the_sample_sort_is_balanced_whatever_the_keys(keys, monkeypatch):
    monkeypatch.setattr(sample_sort, "SAMPLES_PER_RANK", 256)
    index = np.arange(20_000)
    values = {"equal": 0 * index, "sorted": index, "reversed": -index, "few": index % 3}
    x = spread(values.get(keys, index * 7919 % 20_011), "rows")
    with mpa.record() as log:
        (result,) = sample_sort.sample_sort(x._share, None, with_order=False)
    assert max(WORLD.allgather(result.block.size)) <= 1.02 * x.size / SIZE
    assert [e.routine for e in log.events].count("Alltoallv") == 1
    assert total_bytes(log) <= x.nbytes * (keys not in ("equal", "sorted")) + 2600 * SIZE**2


def test_lines_are_sorted_where_they_are_whole():
    x = spread(sample((24, 12)), "rows")
    with calls():
        np.sort(x)
    with calls("Alltoallv", "Alltoallv"):
        np.sort(x, 0)


def test_methods_partitions_and_bad_arguments():
    a = pair(sample((6, 11)), "grid")
    agree(lambda v: v[::2].sort(0), a)
    agree(lambda v: np.partition(v, 4)[:, 4], a)
    agree(lambda v: np.take_along_axis(v, v.argpartition(-2), 1)[:, -2], a)
    agree(lambda v: np.lexsort((v[0], v[1] // 2, v[2] > 0)), a)
    for bad in (
        lambda v: np.sort(v, 2),
        lambda v: np.sort(v, kind="bogo"),
        lambda v: np.sort(v, order="x"),
        lambda v: np.sort(v[0, 0, ...]),
        lambda v: np.partition(v, 11),
        lambda v: np.median(v, 2),
        lambda v: np.nanmedian(v[0, 0, ...], 0),
        lambda v: np.quantile(v[0], 0.3, (0, -1)),
        lambda v: np.nanpercentile(v[0], 20, (0, -1)),
    ):
        agree(bad, a, fails=True)


@pytest.mark.parametrize("shape", [(120,), (9, 4), (), (0,)], ids=str)
@pytest.mark.parametrize("kind", ["rows", "reversed", "owner", "grid"])
def test_unique(kind, shape):
    a = pair(with_nans(shape) // 2, kind)
    agree(lambda v: np.unique(v, True, True, True), a)
    agree(lambda v: np.unique(v, equal_nan=False), a)
    if len(shape) == 2 and has_numpy("2.1"):  # the inverse has another shape in 2.0.0
        agree(lambda v: np.unique(v > 0, True, True, True, axis=0), a)
        agree(lambda v: np.unique(v[:2] > 0, return_inverse=True, axis=1), a)


def test_sets():
    assert not any(r._share.tiling.is_replicated for r in np.unique(mpa.ones(9), True, True, True))
    a, b = pair(sample((5, 6), int), "grid"), pair(sample(17, np.int8, 1), "rows")
    agree(lambda v: (*np.unique_all(v), *np.unique_counts(v), *np.unique_inverse(v)), a)
    agree(lambda v, w: (np.isin(v, w), np.isin(v, [3, 4], invert=True), np.isin(v, w[:0])), a, b)
    agree(lambda v, w: (np.union1d(v, w), np.setdiff1d(v, w), np.intersect1d(v, w)), a, b)
    agree(lambda v, w: np.intersect1d(v, w, return_indices=True), a, b)
    agree(lambda v: np.isin(v + 2**60, np.array([2**60 + 3, 2**63], np.uint64)), a)


@pytest.mark.parametrize("table", ["rows", "uneven", "reversed", "owner", "nested-yx", "half"])
@pytest.mark.parametrize("kind", ["columns", "replicated", "numpy"])
def test_searching_a_table_that_stays_sharded(table, kind, monkeypatch, short_rounds):
    monkeypatch.setattr(routing, "SMALL_TABLE", 0)
    a, v = pair(np.sort(with_nans(70)), table), pair(with_nans((3, 5)) * 1.5, kind)
    with mpa.record() as log:
        agree(lambda t, w: (np.searchsorted(t, w), np.searchsorted(t, w, "right")), a, v)
    assert all(event.bytes < 150 for event in log.events if event.call == "searchsorted")
    agree(lambda t: np.searchsorted(t, 0.25), a)


METHODS = "linear lower higher nearest midpoint inverted_cdf averaged_inverted_cdf hazen weibull"
METHODS += " closest_observation interpolated_inverted_cdf median_unbiased normal_unbiased"


@pytest.mark.parametrize("method", METHODS.split())
def test_every_quantile_method(method):
    if method == "closest_observation":
        require_numpy("2.1")
    q = [0, 0.0625, 0.1, 0.25, 0.3125, 0.5, 0.77, 1]
    a = pair(np.random.default_rng(0).random(24), "uneven")
    agree(lambda v: np.quantile(v, q, method=method), a)
    agree(lambda v: np.percentile((v * 99).astype(int), 50, method=method), a)
    agree(lambda v: np.nanquantile(v, q, 1, method=method), pair(with_nans((3, 40)), "grid"))


@pytest.mark.parametrize("seed", range(12))
def test_medians_and_quantiles_of_random_arrays(seed):
    rng = np.random.default_rng(seed)
    for dtype in (float, np.float32, int):
        shape = matrix.random_shape(rng)
        a = matrix.random_pair(rng, shape, dtype)
        if dtype is not int:
            a[0][a[0] == 1] = a[1][a[1] == 1] = np.nan
        axes = [None, *[0, -1] * (len(shape) > 0), *[(0, -1)] * (len(shape) > 1)]
        axis = axes[rng.integers(len(axes))]
        options = {"axis": axis, "keepdims": bool(rng.integers(2))}
        agree(lambda v, o=options: np.median(v, **o), a)
        if all(shape):  # NumPy's nan functions take a short cut for empty arrays
            agree(
                lambda v, o=options: (np.nanmedian(v, **o), np.quantile(v, 0.3, **o)),
                a,
                rounding=not has_numpy("2.4"),
            )
            agree(lambda v, o=options: np.nanpercentile(v, [20, 70], **o), a, rounding=True)
