"""Where CuPy's own kernels would not give NumPy's values. The simulation cannot show these."""

import itertools
import math

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray._src.devices.cuda_routines import ROUTINES
from tests.matrix import sample, spread
from tests.oracle import SIZE, check

pytestmark = pytest.mark.real_cupy

REALS = [0.0, -0.0, 0.1, 1.0, -1.0, 2.5, -7.0, 1e-3, 300.0, np.inf, -np.inf, np.nan]


def awkward(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        parts = [0.0, 1.0, -2.5, 1e-12, np.inf, np.nan]
        return np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    if dtype.kind == "f":
        return np.array(REALS, dtype)
    limits = np.iinfo(dtype)
    values = [0, 1, 2, 3, 6, 7, 8, 63, 64, -1, -6, -7, limits.max - 1, limits.max]
    return np.array([value for value in values if value >= limits.min], dtype)


def assert_as_numpy(function, *operands, **options):
    with np.errstate(all="ignore"):
        expected = function(*operands, **options)
    actual = function(*map(mpa.asarray, operands), **options)
    for ours, theirs in zip(
        *(x if type(x) is tuple else [x] for x in (actual, expected)), strict=True
    ):
        values = ours.to_numpy()
        assert values.dtype == theirs.dtype
        for part in (np.real, np.imag) if theirs.dtype.kind == "c" else (np.asarray,):
            if theirs.dtype.kind in "fc":
                np.testing.assert_allclose(
                    part(values), part(theirs), 4 * np.finfo(theirs.dtype).eps
                )
            else:
                np.testing.assert_array_equal(values, theirs)
        if theirs.dtype.kind == "f":
            assert (np.signbit(values) == np.signbit(theirs))[theirs == 0].all()


CODES = {"f": "ed", "c": "D", "iu": "bL"}


@pytest.mark.parametrize(
    ("name", "code"),
    [(name, code) for name, kinds in ROUTINES.items() for kind in kinds for code in CODES[kind]],
)
def test_our_own_loops(name, code):
    ufunc, values = getattr(np, name), awkward(code)
    second = np.array([0, 1, -3, 2**40, -(2**40)]) if name == "ldexp" else values
    assert_as_numpy(ufunc, *[values[:, None], second][: ufunc.nin])


@pytest.mark.parametrize(
    ("table", "sought"), [("u4", "i4"), ("u8", "i8"), ("i1", "u8"), ("F", "D"), ("f", "i8")]
)
def test_searching_with_mixed_dtypes(table, sought):
    table, sought = np.arange(11).astype(table), np.array([-5, 0, 3, 2**24 + 1]).astype(sought)
    assert_as_numpy(np.searchsorted, table, sought)
    if table.dtype.kind != "c":
        assert_as_numpy(np.digitize, sought, table)
        check(np.histogram(mpa.asarray(sought), table)[0], np.histogram(sought, table)[0])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x > -1, x == 256, x <= 300),
        lambda x: np.gcd(x, 6) + np.lcm(x, 4),
        lambda x: (x * 0.5 // 0.1 + x * 0.5 % 0.3, x << 7, np.fmod(x, 5)),
    ],
)
def test_fused_functions(function):
    values = np.arange(12, dtype=np.uint8)
    assert_as_numpy(lambda x: (mpa.fuse(function) if hasattr(x, "mesh") else function)(x), values)


def test_casts_and_masks_within_a_ufunc():
    a, b = sample(9, "i2"), sample(9, "F", seed=1)
    for ufunc, dtype in (np.add, "D"), (np.logical_and, "?"), (np.multiply, "F"):
        expected, out = np.ones(9, dtype), mpa.ones(9, dtype)
        ufunc(a, b, out=expected, where=a > 0)
        check(ufunc(mpa.asarray(a), mpa.asarray(b), out=out, where=mpa.asarray(a > 0)), expected)
    check(mpa.power(mpa.asarray(a), -1, out=mpa.asarray(a), where=a != a), a)
    assert_as_numpy(np.where, b, a, b)


def test_a_mask_may_overlap_the_output():
    m = spread(np.ones(8, bool), "replicated")
    check(np.logical_not(m, out=m, where=m[::-1]), np.zeros(8, bool))


def test_the_last_edge_of_a_histogram_is_compared_as_the_others():
    values, edges = np.array([1, 2**60, 2**60 + 1], np.uint64), np.array([0, 2**60])
    check(np.histogram(mpa.asarray(values), edges)[0], np.histogram(values, edges)[0])


@pytest.mark.parametrize("dtype", ["i1", "f8"])
def test_one_element_with_a_negative_stride(dtype):
    a = np.arange(SIZE).astype(dtype)
    check(mpa.asarray(a)[::-1].rebalance(), a[::-1])


@pytest.mark.parametrize("kind", ["rows", "columns"])
@pytest.mark.parametrize(
    ("shape", "key", "axis"),
    [((531, 529), np.s_[1:-1, 1:-1], None), ((140_003, 2), np.s_[::-1], 0), ((3, 70_001), (), 1)],
)
def test_reductions_in_two_stages(shape, key, axis, kind):
    a = np.random.default_rng(0).integers(-999, 999, shape).astype(float)
    x = spread(a, kind)[key]
    for name in ("sum", "max", "argmin"):
        check(getattr(x, name)(axis), getattr(a[key], name)(axis))
    a.flat[math.prod(shape) // 3 :: 7919] = np.nan
    check(spread(a, kind)[key].argmax(axis), a[key].argmax(axis))


@pytest.mark.parametrize("dtype", ["f8", "c8", "i1"])
def test_long_runs_of_duplicates_are_summed(dtype):
    places, values = np.arange(9000) ** 2 % 5, (np.arange(9000) % 3).astype(dtype)
    expected, x = np.ones(5, dtype), spread(np.ones(5, dtype), "replicated")
    np.add.at(expected, places, values)
    np.add.at(x, places, values)
    check(x, expected)


DRAWS = {
    "random": (), "integers": (10**12,), "standard_normal": (), "exponential": (2.0,),
    "lognormal": (0.5, 2.0), "gamma": (2.5,), "poisson": (6.0,), "binomial": (40, 0.3),
}  # fmt: skip


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *DRAWS.items(),
        ("binomial", (10**5, 0.5)),
        ("binomial", (10**9, 0.5)),
        ("integers", (np.arange(1, 6),)),
    ],
)
def test_random_numbers_are_the_hosts(name, parameters):
    def drawn(device):
        draw = getattr(mpa.random.default_rng(7), name)
        columns = mpa.Layout(mpa.Mesh(), [mpa.Shard(1)])
        return draw(*parameters, size=(300, 5), layout=columns, device=device).to_numpy()

    tolerance = 0 if name in ("random", "integers") else 1e-12
    np.testing.assert_allclose(drawn("cuda"), drawn("cpu"), tolerance, strict=True)


@pytest.mark.parametrize("length", [100, 5000])
def test_random_orders_are_the_hosts(length):
    ours, hosts = (mpa.random.default_rng(7).permutation(length, device=d) for d in ("cuda", "cpu"))
    check(ours, hosts.to_numpy())
