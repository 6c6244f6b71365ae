"""The arguments and the results of `grad`, `value_and_grad` and `vjp`."""

import collections

import numpy as np
import pytest

import mpiarray as mpa
import mpiarray.numpy as auto
from tests.automatic import limits
from tests.matrix import layout, spread
from tests.oracle import RANK, SIZE, check

from .comparing import SHAPE, agree, assert_close, differences, values

A, B = values(), values(seed=1)


def squares(x):
    return (x * x).sum()


def test_containers_of_arrays_and_floats():
    Layer = collections.namedtuple("Layer", "w rate")

    def loss(layers, x, *, scale):
        first, (second, _) = layers["first"], layers["rest"]
        return scale * (first.w * x * first.rate + second**2).sum()

    layers = {"first": Layer(spread(A, "rows"), 2.0), "rest": [spread(B, "columns"), None]}
    value, found = mpa.value_and_grad(loss)(layers, B, scale=3)
    check(value, 3 * (A * B * 2 + B**2).sum(), rounding=True)
    assert type(found["first"]) is Layer and found["rest"][1] is None
    check(found["first"].w, 6 * B, rounding=True)
    check(found["rest"][0], 6 * B, rounding=True)
    assert type(found["first"].rate) is float
    assert found["first"].rate == pytest.approx(3 * (A * B).sum())


def test_argnums_and_aux():
    def loss(a, n, b):
        return n * (a * b).sum(), {"largest": a.max(), "n": n}

    a, b = spread(A, "rows"), spread(B, "rows")
    (by_b, by_a), aux = mpa.grad(loss, (-1, 0), has_aux=True)(a, 2, b)
    check((by_a, by_b), (2 * B, 2 * A))
    assert float(aux["largest"]) == A.max() and aux["n"] == 2
    (value, _), only = mpa.value_and_grad(loss, 2, True)(a, 2, b)
    check((value, only), (2 * (A * B).sum(), 2 * A), rounding=True)


def test_numpy_arrays_and_scalars_give_their_like():
    value, found = mpa.value_and_grad(lambda a, s, z: squares(a * s) + abs(z), (0, 1, 2))(
        A, np.float32(2), 3 + 4j
    )
    assert [type(x) for x in (value, *found)] == [np.float64, np.ndarray, np.float32, complex]
    assert_close(found[0], 8 * A)
    assert found[1:] == pytest.approx((4 * squares(A), 0.6 + 0.8j))


@pytest.mark.parametrize("wrap", [lambda f: f, mpa.jit], ids=["plain", "jit"])
def test_single_precision_stays_single(wrap):
    a = spread(A.astype("f"), "rows")
    value, (by_a, by_rate) = wrap(mpa.value_and_grad(lambda a, k: squares(a * (k / 2)), (0, 1)))(
        a, 3.0
    )
    assert (value.dtype, by_a.dtype) == (np.float32, np.float32)
    assert_close(by_a, 4.5 * A)
    assert float(by_rate) == pytest.approx(1.5 * squares(A), 1e-5)


def test_a_float_argument_behaves_as_a_float():
    assert mpa.grad(auto.exp)(0.25) == pytest.approx(np.exp(0.25))
    assert mpa.grad(lambda s: (s * (1 + 2j)).imag * s)(3.0) == 12
    assert mpa.grad(lambda s: s * (isinstance(s, float) + np.isscalar(s / 2)))(3.0) == 2


def test_each_gradient_has_memory_of_its_own():
    a = spread(A, "rows")
    first, second, unused = mpa.grad(lambda a, b, c: (a + b).sum(), (0, 1, 2))(a, a, a)
    first += 1
    check((first, second, unused), (np.full(SHAPE, 2.0), np.ones(SHAPE), np.zeros(SHAPE)))


@pytest.mark.parametrize("make", [mpa.asarray, auto.array])
def test_an_argument_is_a_constant_under_its_other_names(make):
    start = make(A)
    assert_close(mpa.grad(lambda x: (x * start).sum())(start), A)
    assert_close(mpa.grad(lambda x, y: (x * y).sum())(start[1:], start[:-1]), A[:-1])


def by_its_other_name(a):
    def loss(x):
        x[1:] *= x[:-1]
        a[0] = a[2] * 3
        return squares(x) + squares(a[3])

    return loss


@pytest.mark.parametrize("make", [mpa.asarray, auto.array])
def test_an_argument_that_is_written_is_one_array_under_all_names(make):
    twin, plain = make(A), A.copy()
    found = mpa.grad(by_its_other_name(twin))(twin)
    by_its_other_name(plain)(plain)
    assert_close(twin, plain)
    agree_with = mpa.grad(lambda x: by_its_other_name(x)(x))(make(A))
    assert_close(found, agree_with.to_numpy())


def test_overlapping_arguments_see_each_others_writes():
    def loss(x, y):
        x *= 2
        return squares(y)

    a = spread(A, "rows")
    value, _ = mpa.value_and_grad(loss, (0, 1))(a[1:], a[:-1])
    plain = A.copy()
    check((value, a), (loss(plain[1:], plain[:-1]), plain), rounding=True)


def test_a_numpy_argument_ends_as_it_was_left():
    with limits(small=100):
        found = mpa.grad(lambda x: squares(x.__imul__(2)))(given := A.copy())
    assert_close(found, 8 * A)
    assert_close(given, 2 * A)


@pytest.mark.parametrize("small", [0, 10000])
@pytest.mark.parametrize("wrap", [lambda f: f, mpa.jit], ids=["plain", "jit"])
def test_scratch_arrays_and_views_from_outside(wrap, small):
    def make(np):
        scratch = np.ones((8, 7))
        inside, flat = scratch[1:-1, 1:-1], scratch[:, 2]

        def loss(a):
            inside[...] = a * a
            flat[1:] *= flat[:-1]
            return (scratch[2:] * scratch[:-2]).sum()

        return loss, scratch

    with limits(small=small):
        loss, scratch = make(auto)
        found = wrap(mpa.grad(loss))(auto.array(A))
    serial, expected = make(np)
    serial(A)
    assert_close(scratch, expected)
    assert_close(found, differences(lambda a: make(np)[0](a), [A])[0])
    assert float(scratch.sum()) and np.asarray(scratch).shape == (8, 7)


def test_a_small_array_that_numpy_has_made_and_viewed():
    def signals(a):
        np = auto if type(a) is mpa.DistArray else globals()["np"]
        record = np.zeros((4, 3))
        later = record.T[::-1]
        for i in range(4):
            record[i] = a[i, :3] * later[0].sum() + a[i + 1, 2:]
        return later.copy(), record.max()

    with limits(small=200):
        agree(signals, A, make=lambda array, _: auto.array(array))


@pytest.mark.parametrize("kind", ["rows", "columns"])
def test_writes_through_a_reshape_that_had_to_copy(kind):
    def flatly(a):
        flat = a.reshape(-1)
        before = flat * flat
        flat[3:9] *= flat[10:16]
        a[4] = a[0] * a[1]
        a.reshape(10, 3)[2] = flat[20:23] ** 2
        return before, flat * 1, a

    with limits(small=0):
        agree(flatly, A, make=lambda array, _: auto.asarray(spread(array, kind)))


def test_branches_and_loops_on_values():
    def shrunk(a):
        while abs(a).max() > 0.3:
            a = a * a if a[0, 0] > a[1, 1] else a * a[2]
        return a * int(10 * a.sum())

    agree(shrunk, A)


def test_a_constant_that_is_overwritten_later():
    def program(a):
        plain, row = B.copy(), a[0] * 0 + 1
        constant = mpa.asarray(B) if type(a) is mpa.DistArray else B.copy()
        results = a * plain, a * constant, a * row
        plain[...] = 0
        getattr(constant, "local", constant)[...] = 0
        return *results, a * constant

    agree(program, A)


def test_a_pullback_may_be_called_again_whatever_happens_to_the_arrays():
    a, constant = spread(A, "rows"), spread(B, "rows")
    value, pullback = mpa.vjp(lambda a: {"exp": np.exp(a) * constant, "sum": a.sum()}, a)
    check(value["exp"], np.exp(A) * B, rounding=True)
    a[...] = constant[...] = value["exp"][...] = 0
    for weight in B, spread(B, "columns"):
        (found,) = pullback({"sum": 2.0, "exp": weight})
        check(found, np.exp(A) * B * B + 2, rounding=True)


def test_a_complex_gradient_points_uphill():
    z = values(SHAPE, complex)
    check(mpa.grad(lambda z: (abs(z) ** 2).sum())(spread(z, "rows")), 2 * z, rounding=True)


def test_ties_share_the_gradient():
    x = mpa.asarray([1.0, 3, 3, 0])
    check(mpa.grad(mpa.max)(x), np.array([0, 0.5, 0.5, 0]))
    check(mpa.grad(lambda x: (np.maximum(x, 1) + abs(x)).sum())(x), np.array([1.5, 2, 2, 0]))


def test_a_gradient_of_a_gradient():
    def energy(a):
        a[1:] = a[1:] * np.sin(a[:-1])
        return (a**3).sum()

    def slope(a):
        return (mpa.grad(energy)(a.copy()) * B).sum()

    found = mpa.grad(slope)(spread(A, "rows"))
    above, below = (mpa.grad(energy)(A + step * B) for step in (1e-6, -1e-6))
    assert_close(found, (above - below) / 2e-6)


def test_meta_arrays_and_explain():
    def loss(w, x):
        return np.tanh(x @ w).sum()

    w, x = mpa.empty((10**5, 10**5), "f", device="meta"), mpa.empty((64, 10**5), "f", device="meta")
    found = mpa.grad(loss)(w, x)
    assert (found.shape, found.dtype, found.layout, found.device) == (
        w.shape,
        "f",
        w.layout,
        "meta",
    )
    explained = mpa.explain(mpa.grad(lambda a: squares(a[1:] - a[:-1])), spread(A, "rows"))
    with mpa.record() as log:
        mpa.grad(lambda a: squares(a[1:] - a[:-1]))(spread(A, "rows"))
    assert explained.bytes_sent == log.bytes_sent


@pytest.mark.mpi(min_size=2)
def test_on_a_sub_mesh():
    part = mpa.Layout(mpa.Mesh(ranks=range(1, SIZE)), [mpa.Shard(0)])
    a = mpa.asarray(A, layout=part)
    if RANK:
        check(mpa.grad(squares)(a), 2 * A)
    whole = layout("rows", SHAPE)
    found = mpa.grad(lambda x: squares((x.redistribute(part) * 3).redistribute(whole)))(
        spread(A, "rows")
    )
    check(found, 18 * A, rounding=True)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda a: mpa.grad(np.sin)(a), TypeError, r"real scalar.*shape \(6, 5\)"),
        (lambda a: mpa.grad(lambda x: 1j * x.sum())(a), TypeError, "real scalar.*complex"),
        (lambda a: mpa.grad(lambda x: (x.sum(), 1))(a), TypeError, "real scalar.*tuple"),
        (lambda a: mpa.grad(squares)(a.astype(int)), TypeError, "not by int64"),
        (lambda a: mpa.grad(lambda x: 1.0)([a, 3]), TypeError, "not by int"),
        (lambda a: mpa.grad(squares, 1)(a), TypeError, "1 positional"),
        (lambda a: mpa.grad(squares, (0, -1))(a), ValueError, "twice"),
        (lambda a: mpa.grad(squares, has_aux=True)(a), TypeError, "a pair"),
        (lambda a: mpa.grad(3), TypeError, "not of int"),
        (lambda a: mpa.vjp(np.sin, a)[1](a[0]), ValueError, r"has shape \(5,\)"),
        (lambda a: mpa.vjp(np.modf, a)[1](a), TypeError, "expected a tuple"),
    ],
)
def test_bad_calls(call, error, text):
    with pytest.raises(error, match=text):
        call(spread(A, "rows"))
