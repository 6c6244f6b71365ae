import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Partial, Replicate, Shard
from tests.matrix import ALL, CORE, DIRECT, layout, pair, sample, spread
from tests.oracle import SIZE, agree, calls, check, total_bytes

OVER_AXES = ["sum", "prod", "min", "max", "any", "all", "mean", "var", "std"]
OVER_ONE_AXIS = ["argmin", "argmax", "cumsum"]
EVERY = OVER_AXES + OVER_ONE_AXIS
WITHOUT_IDENTITY = ["min", "max", "argmin", "argmax"]


def same(name, arrays, *args, fails=False, **options):
    agree(lambda x: getattr(np, name)(x, *args, **options), arrays, rounding=True, fails=fails)


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("name", EVERY)
def test_over_any_axes(name, kind):
    arrays = pair(sample((5, 2, 3)), kind)
    for axis in [None, 0, 1, -1] + ([(0, 2), ()] if name in OVER_AXES else []):
        same(name, arrays, axis)
    if name != "cumsum":
        same(name, arrays, keepdims=True)
        agree(lambda x: getattr(x, name)(axis=0, keepdims=True), arrays, rounding=True)


@pytest.mark.parametrize("name", EVERY)
def test_dtypes(name):
    for dtype in ["?", "i1", "u2", "i8", "f2", "f4", "c8"]:
        for axis in (None, 0):
            same(name, pair(sample((3, 2), dtype), "uneven"), axis)


@pytest.mark.host_only
@pytest.mark.parametrize("name", EVERY)
def test_other_dtypes(name):
    arithmetic = ["sum", "prod", "mean", "var", "std", "cumsum"]
    invalid = {
        "m8[s]": ["prod", "var", "std"],
        "M8[D]": arithmetic,
        "U3": [*arithmetic, "min", "max"],
    }
    for dtype in [">f8", ">i2", "g", "m8[s]", "M8[D]", "U3"]:
        arrays = pair(sample((3, 2), int).astype(dtype), "uneven")
        for axis in (None, 0):
            same(name, arrays, axis, fails=name in invalid.get(dtype, []))


@pytest.mark.parametrize("name", EVERY)
def test_zero_size_and_zero_dimensions(name):
    for kind in ("rows", "grid", "owner"):
        for shape in [(), (0,), (0, 3), (3, 0), (1,)]:
            arrays = pair(sample(shape), kind)
            for axis in (None, *range(len(shape))):
                is_empty = np.size(arrays[0], axis) == 0
                same(name, arrays, axis, fails=is_empty and name in WITHOUT_IDENTITY)
            same(name, arrays, max(len(shape), 1), fails=True)
        same(name, pair(sample(()), kind), 0, fails=name in ("mean", "var", "std"))


@pytest.mark.parametrize("name", EVERY)
def test_bad_axes(name):
    for axis in (2, -3, (0, 0), 1.0, [0], True):
        same(name, pair(sample((3, 3)), "rows"), axis, fails=True)


@pytest.mark.parametrize("kind", ["rows", "reversed", "grid"])
@pytest.mark.parametrize("name", ["min", "max", "argmin", "argmax", "cumsum"])
def test_nan_and_infinity_wherever_they_are(name, kind):
    for special in (np.nan, np.inf, -np.inf):
        for places in ([0], [1], [2, 3], [3]):
            a = np.array([1.0, 2, 3, 4])
            a[places] = special
            same(name, pair(a, kind))
        same(name, pair(np.full(3, special), kind))


@pytest.mark.parametrize("kind", ALL)
def test_the_first_of_a_tie_wins(kind):
    a = np.zeros((6, 6))
    a[[1, 2, 4], [5, 0, 1]] = 1
    for axis in (None, 0, 1):
        same("argmax", pair(a, kind), axis)
        same("argmin", pair(a, kind), axis)


@pytest.mark.parametrize("kind", CORE)
@pytest.mark.parametrize("name", OVER_AXES)
def test_where_and_initial(name, kind):
    arrays, function = pair(sample((5, 4)), kind), getattr(np, name)
    extras = [{}, {"initial": 3}] if name in OVER_AXES[:4] else [{}]
    for mask in (pair(sample((5, 4), bool), "columns"), pair(sample(4, bool, 2), "numpy")):
        for axis in (None, 0):
            for extra in extras:
                options = {"axis": axis, **extra}
                fails = name in WITHOUT_IDENTITY and not extra
                agree(
                    lambda x, m, o=options: function(x, where=m, **o),
                    arrays,
                    mask,
                    rounding=True,
                    fails=fails,
                )
    for extra in extras:
        same(name, arrays, 0, **extra)
        empty = pair(np.zeros((0, 2)), kind)
        same(name, empty, 0, **extra, fails=name in WITHOUT_IDENTITY and not extra)
    same(name, arrays, where=np.ones(3, bool), **extras[-1], fails=True)
    same(name, arrays, where=np.ones(4, int), **extras[-1], fails=True)


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "std", "cumsum"])
def test_dtype_keyword(name):
    for dtype in (np.float32, np.int8, complex):
        fails = name == "std" and dtype is np.int8  # NumPy takes an array's root in place
        same(name, pair(abs(sample((6, 3))), "uneven"), 0, dtype, fails=fails)
        same(name, pair(abs(sample(6)), "uneven"), None, dtype)


@pytest.mark.parametrize("name", ["var", "std"])
def test_variance_keywords(name):
    a, x = arrays = pair(sample((6, 3)) + 1e9, "uneven")
    for options in ({"ddof": 1}, {"correction": 1.5}, {"ddof": 6}):
        same(name, arrays, 0, **options)
    same(name, arrays, 0, ddof=1, correction=1, fails=True)
    function = getattr(np, name)
    check(function(x, 0, mean=x.mean(0, keepdims=True)), function(a, 0), rounding=True)


def test_empty_slices_warn_on_every_rank():
    with np.errstate(all="ignore"):
        with pytest.warns(RuntimeWarning, match="Mean of empty slice"):
            mpa.zeros(0).mean()
        with pytest.warns(RuntimeWarning, match="Degrees of freedom"):
            mpa.zeros(1).var(ddof=1)


@pytest.mark.parametrize("name", EVERY)
def test_out(name):
    arrays, function = pair(sample((5, 4)), "rows"), getattr(np, name)
    model = function(arrays[0], axis=0)
    for kind in CORE:
        out = pair(np.zeros_like(model), kind)
        assert agree(lambda x, o: function(x, axis=0, out=o), arrays, out, rounding=True) is out[1]
    wrong = pair(np.zeros(9, model.dtype), "rows")
    agree(lambda x, o: function(x, axis=0, out=o), arrays, wrong, fails=True)
    if name != "cumsum":
        out = np.zeros_like(model)
        assert function(arrays[1], axis=0, out=out) is out
        np.testing.assert_allclose(out, model)


@pytest.mark.parametrize(
    ("name", "value", "dtype"),
    [
        ("mean", np.float32(3e38), float),
        ("sum", np.float32(3e38), float),
        ("cumsum", 1.6, int),
        ("std", np.float32(3e38), float),
    ],
)
def test_out_takes_part_in_the_promotion(name, value, dtype):
    arrays, function = pair(np.full((4, 2), value), "rows"), getattr(np, name)
    out = pair(np.zeros((4, 2) if name == "cumsum" else 2, dtype), "rows")
    agree(lambda x, o: function(x, axis=0, out=o), arrays, out, rounding=True)


def test_a_standard_deviation_fits_no_integer_out():
    arrays = pair(np.full((4, 2), 1.6), "rows"), pair(np.zeros(2, int), "rows")
    agree(lambda x, o: np.std(x, axis=0, out=o), *arrays, fails=True)


@pytest.mark.parametrize("name", EVERY)
def test_layout_keyword(name):
    a = sample((5, 4))
    expected = getattr(np, name)(a, axis=0)
    for kind in DIRECT:
        where = layout(kind, expected.shape)
        for operand in (spread(a, "uneven"), a):
            result = getattr(mpa, name)(operand, axis=0, layout=where)
            assert result.layout is where.bind(expected.shape)
            check(result, expected, rounding=True)


def test_communication():
    x = mpa.ones((4 * SIZE, 4 * SIZE))
    with calls():
        assert x.sum(axis=1).placements == x.argmax(axis=1).placements == (Shard(0),)
        x.cumsum(axis=1), x.std(axis=1)
        terms = mpa.sum(x, axis=0, layout=Layout(Mesh(), [Partial()]))
    assert (terms.local == 4).all()
    with calls("Allreduce"):
        assert x.sum(axis=0).placements == (Replicate(),)
    with calls("Allreduce") as log:
        assert terms.sum() == x.size
    assert log.bytes_sent <= 8
    with calls("Alltoallv") as log:
        mpa.sum(x, axis=0, layout=x.layout.bind((4 * SIZE,)))
    assert log.bytes_sent == 4 * (SIZE - 1) * 8
    with calls("Allgatherv") as log:
        x.cumsum()
    assert total_bytes(log) == SIZE * (SIZE - 1) * 8


@pytest.mark.parametrize("name", ["sum", "max", "argmin", "cumsum"])
@pytest.mark.parametrize("kind", ["rows", "reversed", "grid", "half", "nested-yx"])
def test_large_terms_meet_in_parts(name, kind):
    same(name, pair(sample((SIZE + 1, 9001)), kind), 0)


def test_half_precision_does_not_overflow_between_ranks():
    same("sum", pair(np.array([6e4, 6e4, -6e4, -5e4], np.float16), "rows"))


@pytest.mark.parametrize("kind", ["rows", "half", "grid", "partial-grid"])
def test_replicas_of_inexact_sums_are_bitwise_equal(kind):
    arrays = pair(np.random.default_rng(0).normal(size=(101, 7)), kind)
    for name in ("sum", "mean", "std"):
        same(name, arrays)
        same(name, arrays, 0)
