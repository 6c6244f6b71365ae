"""``reproducible=True``. The expected sums are exact ones, so they hold at every rank count."""

import functools
import math
from fractions import Fraction

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray._src.algorithms.exact_sums import Bins
from tests.matrix import ALL, BOXED, layout, spread
from tests.oracle import SIZE, calls, check

HUGE, TINY = np.finfo(float).max, 5e-324

VDOT = functools.partial(mpa.vdot, reproducible=True)


def rough(shape, dtype=float, decades=6, seed=0):
    """Values whose plain sum depends on its order."""
    rng = np.random.default_rng(seed)
    real, imag = rng.normal(size=(2, *shape)) * 10 ** rng.uniform(-decades, decades, (2, *shape))
    return np.asarray(real + 1j * imag if np.dtype(dtype).kind == "c" else real, dtype)


def exact(a, axis=None, keepdims=False):
    if a.dtype.kind == "c":
        return exact(a.real, axis, keepdims) + 1j * exact(a.imag, axis, keepdims)
    fractions = np.array([Fraction(float(x)) for x in a.flat], object).reshape(a.shape)
    return np.array(fractions.sum(axis, keepdims=keepdims), float).astype(a.dtype)[()]


@pytest.mark.parametrize("kind", ALL + BOXED)
def test_every_layout_gives_the_exact_sum_rounded(kind):
    a = rough((7, 9))
    x = spread(a, kind)
    for axis in (None, 0, 1):
        check(x.sum(axis, reproducible=True), exact(a, axis), gather=False)
    check(x.mean(reproducible=True), exact(a) / a.size, gather=False)


@pytest.mark.parametrize("dtype", ["f2", "f4", "c8", "c16"])
def test_dtypes(dtype, short_rounds):
    a = rough((4, 3, 2), dtype, decades=1)
    x = spread(a, "fortran")
    check(mpa.sum(x, (0, 2), keepdims=True, reproducible=True), exact(a, (0, 2), True))
    check(mpa.mean(x, 0, reproducible=True), exact(a, 0) / 4)


def test_keywords():
    a, mask = rough((6, 5)), np.arange(5) % 2 == 0
    x, out = spread(a, "grid"), mpa.empty(6, layout=layout("cyclic", (6,)))
    assert x.sum(1, out=out, where=mask, initial=1e9, reproducible=True) is out
    check(out, exact(np.column_stack([a[:, mask], np.full(6, 1e9)]), 1))
    check(x.mean(where=spread(mask, "rows"), reproducible=True), exact(a[:, mask]) / 18)
    check(x.sum(dtype="f4", reproducible=True), exact(a.astype("f4")))
    check(x.sum(0, layout=layout("partial", (5,)), reproducible=True), exact(a, 0))
    check(x.sum((), reproducible=True), a)
    check(x[2, 2, ...].sum(reproducible=True), a[2, 2])
    check(x[:0].sum(0, initial=2, reproducible=True), np.full(5, 2.0))
    check(mpa.arange(9).sum(reproducible=True), np.int64(36))
    check(mpa.arange(9).mean(reproducible=True), np.float64(4))


def test_special_values_affect_only_their_own_sum():
    cases = [
        ([HUGE, HUGE, -HUGE, -HUGE / 2], HUGE / 2),
        ([HUGE, HUGE, 0, 1], np.inf),
        ([HUGE, HUGE, -np.inf, 1], -np.inf),
        ([np.inf, 1, 1, -np.inf], np.nan),
        ([1, np.inf, 1, -np.nan], np.nan),
        ([TINY, 3 * TINY, -TINY, 2**-1040], 2**-1040 + 3 * TINY),
        ([-0.0] * 4, np.sum([-0.0] * 4)),
        ([1e25, 1, -1e25, 2**-30], 1 + 2**-30),
    ]
    terms, sums = map(np.array, zip(*cases, strict=True))
    result = spread(terms, "columns").sum(1, reproducible=True)
    assert result.to_numpy().tobytes() == sums.tobytes()


def test_what_falls_below_the_bins_is_lost_in_the_same_way():
    a = rough((40,), decades=60)
    a = np.concatenate([a, -a[abs(a) > 1e20]])
    expected = mpa.sum(a, reproducible=True)
    assert type(expected) is np.float64
    assert 0 < abs(expected - math.fsum(a)) < 2.0**-77 * abs(a).max()
    for kind in ("rows", "reversed", "cyclic"):
        check(spread(a, kind).sum(reproducible=True), expected)
    assert mpa.sum(a, reproducible=False) == a.sum()


def test_totals_cannot_overflow():
    count = 2**17 - 1
    check(mpa.full(count, 1 - 2**-53).sum(reproducible=True), np.float64(count * (1 - 2**-53)))
    for terms in (0, 1, 2**23, 2**45):
        bins = Bins.for_sum(terms, np.dtype(float))
        assert (terms + 1) * 2**bins.width <= 2**62
        assert terms * 2**77 <= 2 ** (bins.number * bins.width)


@pytest.mark.parametrize("kinds", [("rows", "columns"), ("half", "owner"), ("uneven", "partial")])
def test_vdot(kinds):
    a, b = rough((6, 5)), rough((6, 5), seed=1)
    x, y = map(spread, (a, b), kinds)
    check(VDOT(x, y), exact(a * b))
    check(VDOT(x, b.ravel()), exact(a * b))
    imag = a * a - b * b
    check(VDOT(x + 1j * y, b + 1j * a), exact(a * b + b * a + 1j * imag))


def test_only_the_peaks_and_the_bins_move():
    x = mpa.ones(1000)
    with calls("Allgatherv", "Allreduce") as log:
        x.sum(reproducible=True)
    assert log.bytes_sent <= 40 * SIZE
    predicted = mpa.explain(mpa.sum, x, reproducible=True).events
    assert [(e.routine, e.bytes) for e in predicted] == [(e.routine, e.bytes) for e in log.events]
    assert mpa.ones((8, 3), complex, device="meta").mean(0, reproducible=True).shape == (3,)


@pytest.mark.host_only
@pytest.mark.skipif(np.finfo(np.longdouble).nmant == 52, reason="long double is double here")
def test_long_double_is_refused():
    with pytest.raises(TypeError, match="at most double precision"):
        mpa.ones(4, np.longdouble).sum(reproducible=True)
