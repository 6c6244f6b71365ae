"""No part of a gradient is left out in silence."""

import collections
import math
import pickle

import numpy as np
import pytest
import scipy.special

import mpiarray as mpa
import mpiarray.numpy as auto
from tests.automatic import limits
from tests.matrix import spread
from tests.oracle import WORLD, check

from .comparing import assert_close, values

A = values()
LEAVES = {
    "float": lambda a: float(a.sum()),
    "complex": lambda a: complex(a[0, 0]),
    "math": lambda a: math.sin(a.sum()),
    "item": lambda a: a[0, 0].item(),
    "tolist": lambda a: a.sum(0).tolist(),
    "local": lambda a: a.local,
    "blocks": lambda a: a[1:].blocks,
    "to_numpy": lambda a: a.to_numpy(),
    "asarray": lambda a: np.asarray(a.sum(0)),
    "scalar type": lambda a: np.float64(a.sum()),
    "pickle": lambda a: pickle.dumps(a.sum()),
    "plain out": lambda a: np.sum(a, 0, out=np.empty(5)),
    "plain target": lambda a: np.empty(5).__iadd__(a.sum(0)),
    "no rule": lambda a: np.i0(a),
    "eig": lambda a: np.linalg.eigvals(a[:5]),
    "vectorize": lambda a: mpa.vectorize(math.sin)(a),
    "blockwise": lambda a: mpa.blockwise(np.sin, "ij->ij", a),
    "weights": lambda a: np.histogram(A, weights=a),
    "multiply.at": lambda a: np.multiply.at(a, [0, 0], 2),
    "bins": lambda a: np.histogram(a, 2),
    "closure": lambda a: mpa.apply_along_axis(np.multiply, 1, mpa.ones((4, 2)), a.sum()),
    "deque": lambda a: mpa.array(collections.deque([a.sum()])),
    "halo": lambda a: mpa.Halo(a, 1),
    "file": lambda a: mpa.save("never written.npy", a),
    "bits": lambda a: (a + 0j).view(float) + 1,
    "draw": lambda a: mpa.random.default_rng(0).gamma(a),
}


@pytest.mark.parametrize("small", [None, 0, 10000], ids=["explicit", "sharded", "replicated"])
@pytest.mark.parametrize("leave", LEAVES.values(), ids=LEAVES)
def test_a_value_that_leaves_raises_with_its_line(leave, small):
    def loss(a):
        leave(a)
        return a.sum()

    line = f"(?s)gradient, at test_leaving.py:{leave.__code__.co_firstlineno}.*stop_gradient"
    with limits(small=small or 0), pytest.raises(TypeError, match=line):
        mpa.grad(loss)(spread(A, "rows") if small is None else auto.array(A))


@pytest.mark.host_only
def test_another_librarys_function_raises():
    with pytest.raises(TypeError, match="gamma has no gradient"):
        mpa.grad(lambda a: scipy.special.gamma(a).sum())(spread(A, "rows"))
    with pytest.raises(TypeError, match="out of the gradient"):
        mpa.grad(lambda a: scipy.special.logsumexp(a))(auto.array(A))


def test_the_extra_vectors_of_a_full_svd_raise():
    with pytest.raises(TypeError, match="extra vectors"):
        mpa.grad(lambda a: np.linalg.svd(a)[0].sum())(spread(A, "rows"))


@pytest.mark.parametrize("make", [mpa.asarray, auto.array])
def test_comparing_and_printing_are_free(make):
    def loss(a):
        total = a.sum()
        texts = f"{total:.3f} {a}", "%.3f" % total, repr(a), str(total)  # noqa: UP031
        assert texts[1] == f"{A.sum():.3f}" and texts[0].startswith(texts[1])
        assert total > 1 and np.allclose(a, A) and np.isfinite(a).all() and a.argmax() == A.argmax()
        assert (int(total), round(total), a.shape) == (int(A.sum()), round(A.sum()), A.shape)
        return total

    assert_close(mpa.grad(loss)(make(A)), np.ones_like(A))


@pytest.mark.parametrize("make", [mpa.asarray, auto.array])
def test_stop_gradient(make):
    def loss(a, rate):
        fixed, (total, same_rate) = mpa.stop_gradient([a, (a.sum(), rate)])
        assert_close(fixed.to_numpy(), A)
        assert type(same_rate) is float
        return (a * fixed).sum() * float(total) * same_rate

    by_a, by_rate = mpa.grad(loss, (0, 1))(a := make(A), 2.0)
    assert_close(by_a, 2 * A * A.sum())
    assert by_rate == 0 and mpa.stop_gradient(a) is a


def test_arrays_leave_the_tape_even_after_an_error():
    a, scratch = auto.array(A), auto.zeros(A.shape)

    def loss(x):
        scratch[...] = x
        x[0] = 0
        return float(scratch.sum())

    with pytest.raises(TypeError):
        mpa.grad(loss)(a)
    assert (scratch._whole is None) == (auto.zeros(1)._whole is None)
    assert float(scratch.sum()) == pytest.approx(A.sum()) and not a[0].any()


@mpa.custom_vjp
def cube(x, factor=1.0):
    return mpa.from_local(factor * x.local**3, x.layout)


def cube_backwards(residuals, g):
    x, factor = residuals
    by_x = mpa.from_local(3 * factor * x.local**2 * g.local, x.layout)
    return by_x, WORLD.allreduce(float((g.local * x.local**3).sum()))


cube.defvjp(lambda x, factor: (cube(x, factor), (x, factor)), cube_backwards)


@pytest.mark.parametrize("kind", ["rows", "uneven"])
def test_a_kernel_of_ones_own(kind):
    def loss(a, factor):
        cubed = cube(a, factor=factor)
        a[...] = 0
        return (cubed[1:] * A[:-1]).sum()

    by_a, by_factor = mpa.grad(loss, (0, 1))(spread(A, kind), 2.0)
    weights = np.pad(A[:-1], ((1, 0), (0, 0)))
    check(by_a, 6 * A**2 * weights, rounding=True)
    assert by_factor == pytest.approx((A**3 * weights).sum())


def test_a_custom_gradient_with_fixed_arguments_and_containers():
    def clipped(limit, pair):
        return {"sum": pair[0] + pair[1], "count": 2}

    clipped = mpa.custom_vjp(clipped, nondiff_argnums=[0])
    clipped.defvjp(
        lambda limit, pair: (clipped(limit, pair), None),
        lambda limit, _, g: ([np.minimum(g["sum"], limit), None],),
    )
    a = auto.array(A)
    first, second = mpa.grad(lambda pair: (clipped(0.5, pair)["sum"] * A).sum())([a, a])
    assert_close(first, np.minimum(A, 0.5))
    assert not second.any()


@pytest.mark.parametrize(
    ("forward", "backward", "error", "text"),
    [
        (None, None, TypeError, "defvjp"),
        (lambda x: (x, None), lambda _, g: g, TypeError, "a tuple with a gradient for each of 1"),
        (lambda x: (x, None), lambda _, g: (g[0],), ValueError, r"shape \(5,\)"),
        (lambda x: (x.__imul__(2), None), lambda _, g: (g,), ValueError, "read-only"),
    ],
)
def test_a_faulty_custom_gradient(forward, backward, error, text):
    function = mpa.custom_vjp(lambda x: x)
    if forward:
        function.defvjp(forward, backward)
    with pytest.raises(error, match=text):
        mpa.grad(lambda a: function(a).sum())(spread(A, "rows"))


@pytest.mark.parametrize("x", [A, 0.7, values(dtype=complex), {"a": A, "b": [0.5]}], ids=type)
def test_check_grad_passes_a_right_gradient(x):
    def loss(x):
        x = x["a"] * x["b"][0] if type(x) is dict else x
        x *= 2
        return np.sum(np.sin(x)).real

    mpa.testing.check_grad(loss, spread(x, "rows") if np.ndim(x) else x)
    mpa.testing.check_grad(lambda x, y: 3 * y.sum(), x, auto.array(A), argnums=1)


@pytest.mark.parametrize("error", [1, 1e-2, 1e-5, np.nan])
def test_check_grad_finds_a_wrong_one(error):
    sine = mpa.custom_vjp(lambda x: np.sin(x))
    sine.defvjp(lambda x: (sine(x), x), lambda x, g: (g * np.cos(x) * (1 + error),))
    with pytest.raises(AssertionError, match="array 1 of argument 0 is wrong"):
        mpa.testing.check_grad(lambda x: (x[0] ** 2 + sine(x[1])).sum(), [spread(A, "rows")] * 2)
