import tracemalloc

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Partial, Replicate, Shard
from tests.matrix import ALL, DIRECT, grid, layout, sample, spread
from tests.oracle import RANK, SIZE, calls, check, on_host
from tests.versions import require_numpy

SHAPES = [(), (0,), (3,), (7, 5), (2, 0, 3), (1, 6, 4)]


@pytest.mark.parametrize("kind", DIRECT)
def test_constant_arrays(kind):
    for shape in SHAPES:
        where = layout(kind, shape)
        with calls():
            made = [
                mpa.zeros(shape, layout=where),
                mpa.ones(shape, np.int8, layout=where),
                mpa.full(shape, 2.5, layout=where),
                mpa.full(shape, 2.5, int, "F", layout=where),
            ]
            unset = mpa.empty(shape, complex, layout=where)
        check(made[0], np.zeros(shape))
        check(made[1], np.ones(shape, np.int8))
        check(made[2], np.full(shape, 2.5))
        check(made[3], np.full(shape, 2))
        assert (unset.shape, unset.dtype, unset.layout) == (shape, complex, where.bind(shape))
    check(mpa.full((7, 3), [1, 2, 3], layout=layout(kind, (7, 3))), np.full((7, 3), [1, 2, 3]))


@pytest.mark.parametrize("kind", ALL)
def test_like_forms_keep_the_layout(kind):
    a = sample((7, 5), np.float32)
    x = spread(a, kind)
    for module in (np, mpa):
        check(module.zeros_like(x), np.zeros_like(a))
        check(module.ones_like(x, int), np.ones_like(a, int))
        check(module.full_like(x, 3), np.full_like(a, 3))
        check(module.ones_like(x, shape=(2, 9, 2)), np.ones_like(a, shape=(2, 9, 2)))
        assert module.empty_like(x).layout == (x + 1).layout
    assert np.zeros((2, 3), like=x).mesh is x.mesh
    check(mpa.ones_like(a, layout=x.layout), np.ones_like(a))


@pytest.mark.parametrize("op", ["sum", "prod", "min", "max"])
def test_partial_gets_the_value_at_coordinate_zero(op):
    where = Layout(Mesh(), [Partial(op)])
    identity = {"sum": 0, "prod": 1, "min": np.inf, "max": -np.inf}[op]
    for value, x in enumerate([mpa.zeros(2, layout=where), mpa.ones(2, layout=where)]):
        assert on_host(x.local).tolist() == [identity if RANK else value] * 2
    check(mpa.eye(3, dtype=int, layout=where), np.eye(3, dtype=int))


ARANGES = [
    ((10,), {}),
    ((0,), {}),
    ((1,), {}),
    ((5, 2), {}),
    ((3, 40, 7), {}),
    ((9, -4, -2), {}),
    ((0.1, 7.3, 0.3), {}),
    ((1, 1.3, 0.1), {}),
    ((7.5,), {}),
    ((0.1, 9, 0.1), {"dtype": np.float32}),
    ((0.1, 9, 0.1), {"dtype": np.float16}),
    ((np.float32(0.1), 5, np.float32(0.3)), {}),
    ((-3, 3, 0.5), {"dtype": int}),
    ((300,), {"dtype": np.uint8}),
    ((9, 0, -1), {"dtype": np.uint8}),
    ((np.int8(2), np.int8(9)), {}),
    ((2,), {"dtype": bool}),
    ((6,), {"dtype": complex}),
    ((0, 1, np.inf), {}),
    ((2**62, 2**62 + 9), {}),
    ((), {"stop": 5, "step": 2}),
]


@pytest.mark.parametrize(("args", "options"), ARANGES, ids=str)
def test_arange_is_numpys_bit_for_bit(args, options):
    expected = np.arange(*args, **options)
    for kind in ("rows", "uneven", "partial", "owner"):
        check(mpa.arange(*args, **options, layout=layout(kind, expected.shape)), expected)


@pytest.mark.host_only
@pytest.mark.parametrize(
    "args",
    [
        ("2026-01", "2026-11", None, "M8[M]"),
        ("2026-01", "2026-02", 3, "M8[D]"),
        (np.datetime64("2026-01-01"), np.datetime64("2026-01-02"), np.timedelta64(5, "h")),
        (np.datetime64("2026-01-01"), 9),
        (np.datetime64("2026-01-01"), np.timedelta64(2, "W")),
        (np.timedelta64(7, "s"),),
        (7, None, None, "m8[s]"),
        (0, 7, 1, ">f8"),
    ],
    ids=str,
)
def test_arange_of_other_dtypes(args):
    check(mpa.arange(*args), np.arange(*args))


@pytest.mark.parametrize(
    ("args", "error"),
    [((0, 5, 0), ZeroDivisionError), ((np.nan,), ValueError), ((3, None, 1, bool), TypeError)],
)
def test_arange_errors(args, error):
    for module in (np, mpa):
        with pytest.raises(error):
            module.arange(*args)


@pytest.mark.parametrize(
    ("args", "options"),
    [
        ((0, 1), {}),
        ((0.3, -7.1, 11), {"endpoint": False}),
        ((2, 3, 1), {}),
        ((2, 3, 0), {}),
        ((4, 4, 5), {}),
        ((-5, 5, 8), {"dtype": int}),
        ((np.float32(0.1), 1, 9), {}),
        ((0.1, 1, 9), {"dtype": np.float32}),
        ((1j, 2, 7), {}),
        ((0, 5e-324 * 3, 9), {}),
        (([0, 1, 2], 5, 6), {}),
        (([0, 1, 2], [[4], [7]], 6), {"axis": -1}),
    ],
    ids=str,
)
def test_linspace_is_numpys_bit_for_bit(args, options):
    expected, step = np.linspace(*args, **options, retstep=True)
    for kind in ("rows", "uneven", "grid", "partial"):
        where = layout(kind, expected.shape)
        actual, actual_step = mpa.linspace(*args, **options, retstep=True, layout=where)
        check(actual, expected)
        np.testing.assert_array_equal(actual_step, step, strict=True)


def test_creators_take_reduction_results():
    x = mpa.arange(6)
    check(mpa.linspace(x.min(), x.max(), x.sum()), np.linspace(0, 5, 15))
    check(mpa.arange(x.max()), np.arange(5))
    check(mpa.full((x.max(), 2), x.mean()), np.full((5, 2), 2.5))
    check(mpa.asarray([x.min(), x.max()]), np.array([0, 5]))


@pytest.mark.parametrize("kind", DIRECT)
def test_eye(kind):
    for n, m, k in [(5, 5, 0), (7, 3, -2), (3, 8, 4), (4, 4, 9), (0, 2, 0), (9, 2, 0)]:
        check(mpa.eye(n, m, k, layout=layout(kind, (n, m))), np.eye(n, m, k))


@pytest.mark.parametrize("kind", DIRECT)
def test_fromfunction(kind):
    seen = []

    def function(i, j, scale):
        seen.append(i.shape)
        return scale * i + j

    x = mpa.fromfunction(function, (3, 5), dtype=int, layout=layout(kind, (3, 5)), scale=0.5)
    assert seen == ([x.local.shape] if x.local.size else [])
    check(x, np.fromfunction(function, (3, 5), dtype=int, scale=0.5))
    check(mpa.fromfunction(np.greater, (0, 2), layout=layout(kind, (0, 2))), np.zeros((0, 2), bool))


@pytest.mark.host_only
def test_fromfunction_agrees_on_dtype_and_errors():
    def root(i):
        return np.emath.sqrt(6 - i)

    check(mpa.fromfunction(root, (8,)), np.fromfunction(root, (8,)))
    with pytest.raises(KeyError, match="7"):
        mpa.fromfunction(np.vectorize(dict.fromkeys(range(7), 1).__getitem__), (8,))
    with pytest.raises(ValueError, match="element by element"):
        mpa.fromfunction(lambda i, j: i[0], (8, 8))


@pytest.mark.host_only
@pytest.mark.mpi(min_size=2)
@pytest.mark.parametrize(
    ("create", "shape"),
    [
        (lambda **where: mpa.ones(10**6, **where), (10**6,)),
        (lambda **where: mpa.arange(1e6, **where), (10**6,)),
        (lambda **where: mpa.linspace(0, 1, 10**6, **where), (10**6,)),
        (lambda **where: mpa.eye(1000, **where), (1000, 1000)),
        (lambda **where: mpa.fromfunction(np.add, (1000, 1000), **where), (1000, 1000)),
    ],
)
def test_a_rank_builds_only_its_block(create, shape):
    small = [shape[0] // 100] * (SIZE - 1)
    where = Layout(Mesh(), [Shard(0, [shape[0] - sum(small), *small])])
    tracemalloc.start()
    x = create(layout=where)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * x.local.nbytes


@pytest.mark.host_only
def test_ranges_need_no_large_temporaries():
    for create in (
        lambda m: m.arange(2 * 10**7, dtype=np.int16),
        lambda m: m.linspace(0, 1, 5 * 10**6),
    ):
        tracemalloc.start()
        x = create(mpa)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 1.4 * x.local.nbytes
        assert np.array_equal(x.local, create(np)[x.local_slices])


def test_a_like_of_another_shape_is_spread_out():
    x = mpa.zeros((8, 8))
    for model in (x[0], x.sum(0), x[:2]):
        assert mpa.zeros_like(model, shape=(8, 8)).layout is x.layout
    assert mpa.zeros_like(x.T, shape=(3, 8)).placements == (Shard(1),)


def test_default_layout():
    assert mpa.zeros((10, 40)).placements == (Shard(0),)
    assert mpa.zeros((3, 40, 50)).placements == (Shard(1),)
    assert mpa.zeros(()).placements == (Replicate(),)
    with grid():
        assert mpa.zeros((3, 40, 50)).placements == (Shard(1), Shard(2))
        assert mpa.zeros(9).placements == (Shard(0), Shard(0))


def test_memory_order():
    x = mpa.ones((8, 9), order="F")
    assert x.local.flags.f_contiguous
    assert (x + x).local.flags.f_contiguous
    assert np.zeros_like(x).local.flags.f_contiguous
    assert x.copy().local.flags.c_contiguous


@pytest.mark.host_only
def test_flexible_and_subarray_dtypes():
    check(mpa.full(5, "word"), np.full(5, "word"))
    check(mpa.ones(5, str), np.ones(5, str))
    check(mpa.zeros(5, (np.int16, (2,))), np.zeros(5, (np.int16, (2,))))


@pytest.mark.parametrize(
    ("create", "error", "message"),
    [
        (lambda: mpa.zeros(3, object), TypeError, "dtype object"),
        (lambda: mpa.asarray([None, 1]), TypeError, "dtype object"),
        (lambda: mpa.zeros(3, [("a", object)]), TypeError, "Python objects"),
        (lambda: mpa.zeros(3, np.dtypes.StringDType()), TypeError, "fixed-size"),
        (lambda: mpa.ones(3).astype(object), TypeError, "dtype object"),
        (lambda: mpa.asarray(np.ma.ones(3)), TypeError, "mask"),
        (lambda: mpa.zeros((3, -1)), ValueError, "negative dimensions"),
        (lambda: mpa.zeros(2.0), TypeError, "integer"),
        (lambda: mpa.zeros(3, order="Z"), ValueError, "order must be"),
        (lambda: mpa.zeros(3, device="tpu"), ValueError, "unknown device 'tpu'"),
        (lambda: mpa.zeros(3, layout=[Shard(0)]), TypeError, "must be a Layout"),
        (lambda: mpa.zeros(3, layout=Layout(Mesh(), [Shard(1)])), ValueError, "axis 1 is out of"),
        (lambda: mpa.zeros(3, layout=layout("uneven", (4,))), ValueError, "add up to 4"),
        (lambda: mpa.zeros(3, layout=mpa.zeros(4).layout), ValueError, "must have length 4"),
        (lambda: mpa.full((3, 3), [1, 2]), ValueError, "could not broadcast"),
        (lambda: mpa.linspace(0, 1, -1), ValueError, "non-negative"),
        (lambda: mpa.DistArray((3, 3)), TypeError, "mpiarray.asarray"),
    ],
)
def test_bad_input(create, error, message):
    with pytest.raises(error, match=message):
        create()


def test_a_fill_value_must_fit():
    require_numpy("2.1")
    with pytest.raises(OverflowError, match="300"):
        mpa.full(3, 300, np.int8)


def test_the_replicas_of_an_empty_array_are_equal():
    everywhere = mpa.Layout(mpa.Mesh(), [mpa.Replicate()])
    mpa.full(2**15, 7.0, layout=everywhere)  # leaves its memory to the next array
    check(mpa.empty(2**15, layout=everywhere), np.zeros(2**15))
