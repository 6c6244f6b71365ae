"""The methods that large jobs and long arrays take, made to run on a few ranks."""

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray._src.algorithms import sample_sort
from mpiarray._src.layout import caching
from mpiarray._src.layout.plans import columns
from mpiarray._src.rules import contraction, lines

from ..matrix import ALL, layout, pair, sample, spread
from ..oracle import SIZE, agree, check
from ..versions import require_numpy

GAPPED = np.dtype([("f1", "i2"), ("f0", "f8")], align=True)


@pytest.fixture
def patch(monkeypatch):
    caching.forget()
    yield monkeypatch.setattr
    caching.forget()


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize(
    "dtype", ["f8", pytest.param(GAPPED, marks=pytest.mark.host_only)], ids=["f8", "records"]
)
def test_pieces_that_are_copied_in_bands(patch, kind, dtype):
    patch(columns, "FEW_PIECES", 0)
    plain = sample((9, 8, 5)).astype(dtype)
    a = pair(plain, kind)
    for other in ("columns", "replicated", "grid"):
        check(a[1].redistribute(layout(other, plain.shape)), plain)
    agree(lambda x: x.transpose(2, 0, 1).reshape(-1), a)
    agree(lambda x: np.tile(x, (2, 1, 1)), a)


def keys(shape, distinct):
    values = np.random.default_rng(shape).integers(distinct, size=shape).astype(float)
    values[values == 3] = np.nan
    return values


@pytest.mark.parametrize("kind", ["rows", "uneven", "reversed", "nested-yx", "half", "owner"])
@pytest.mark.parametrize("distinct", [1, 5, 10**6])
def test_samples_that_are_sorted_where_they_are(patch, kind, distinct):
    patch(sample_sort, "MOST_GATHERED_SAMPLES", 0)
    a = pair(keys((3001,), distinct), kind)
    agree(np.sort, a)
    agree(lambda x: np.argsort(x, kind="stable"), a)


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("shape", [(400, 1), (300, 2), (2, 90, 3), (3, 2)], ids=str)
@pytest.mark.parametrize("most_gathered", [0, 2**15])
def test_lines_that_are_sorted_together(patch, kind, shape, most_gathered):
    patch(sample_sort, "MOST_GATHERED_SAMPLES", most_gathered)
    patch(lines, "_TOLERABLE_SHARES", 0)
    a = pair(keys(shape, 40) if "partial" not in kind else sample(shape), kind)
    for axis in (0, 1):
        assert (
            agree(lambda x, axis=axis: np.sort(x, axis), a).flags.c_contiguous or kind == "fortran"
        )
        agree(lambda x, axis=axis: np.argsort(x, axis, kind="stable"), a)


@pytest.mark.mpi(min_size=4)
@pytest.mark.parametrize("kind", ["rows", "columns", "reversed", "owner", "partial"])
def test_a_product_on_a_square_mesh(patch, kind):
    patch(contraction, "LEAST_GAIN", -1)
    a, b = pair(sample((2, 9, 7)), kind), pair(sample((7, 11), complex), "rows")
    with mpa.record() as log:
        a[1][0] @ b[1]
    assert [event.routine for event in log.events][-1] == "Alltoallv"
    assert len(mpa.explain(np.matmul, a[1][0], b[1]).events) == len(log.events)
    agree(np.matmul, a, b)
    agree(lambda a, b: np.einsum("sij,sik->jks", a, a) + b[:1, :2], a, b)


@pytest.mark.parametrize("kind", ["rows", "columns", "grid", "cyclic"])
def test_many_keys(kind):
    require_numpy("2.1")  # the inverse has another shape in 2.0.0
    rows = keys((50, 9, 4), 2)
    rows[::7, 1, 1], rows[25:] = np.nan, rows[:25]
    agree(lambda x: np.unique(x, True, True, True, axis=0), pair(rows, kind))
    a = pair(rows.astype("f2"), kind)
    for axis in (0, -1):
        order = agree(lambda x, axis=axis: np.lexsort(x, axis), a)
        assert SIZE == 1 or order.local.size < order.size


@pytest.mark.host_only
def test_unique_rows_take_one_sort():
    with mpa.record() as log:
        np.unique(spread(keys((40, 256), 2), "rows"), axis=0)
    assert len(log.events) < 30


@pytest.mark.parametrize("mode", ["reflect", "symmetric"])
@pytest.mark.parametrize("length", [2, 10])
def test_wide_odd_reflections(mode, length):
    agree(lambda x: np.pad(x, (203, 77), mode, reflect_type="odd"), pair(sample((length,)), "rows"))


@pytest.mark.parametrize("lags", [1, 3, 40])
@pytest.mark.parametrize("length", [100, 2**16 + 1])
def test_a_kernel_nearly_as_long_as_the_signal(length, lags):
    a, v = (
        pair(sample((length + lags - 1,), complex), "uneven"),
        pair(sample((length,), complex), "rows"),
    )
    for function in (np.correlate, np.convolve):
        agree(lambda a, v, f=function: f(a, v, "valid"), a, v)
        agree(lambda a, v, f=function: f(v, a, "valid"), a, v)


@pytest.mark.parametrize("name", ["bartlett", "blackman", "hamming", "hanning", "kaiser"])
def test_long_windows(name):
    for length, kind in (
        (np.uint32(2**16 + SIZE), "rows"),
        (70_000 + 0.5 * (name != "kaiser"), "partial"),
    ):
        arguments, wanted = (length, *[5] * (name == "kaiser")), layout(kind, (1,))
        window = getattr(mpa, name)(*arguments, layout=wanted)
        check(window, getattr(np, name)(*arguments), rounding=True)
        assert window.placements == wanted.placements
