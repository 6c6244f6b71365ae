import copy
import functools
import math
import tracemalloc

import numpy as np
import pytest
import scipy.special

import mpiarray as mpa
from mpiarray._src.compiler import evaluation, passes
from mpiarray._src.devices import HOST
from mpiarray._src.devices.cuda import Cuda
from mpiarray._src.devices.host import Host
from tests.matrix import ALL, BOXED, CORE, grid, layout, pair, random_pair, sample, spread
from tests.oracle import SIZE, agree, calls, check, total_bytes


@pytest.fixture(autouse=True, params=[3, 16, 2**15])
def piece_size(request, monkeypatch):
    monkeypatch.setattr(passes, "WORTH_COMPILING", 0 if request.param == 16 else math.inf)
    evaluation._plans.clear()
    for device in (Host, Cuda):
        monkeypatch.setattr(device, "piece_sizes", (request.param,) * 2)


def fused(function):
    """NumPy's arrays get the function itself."""

    def call(*arrays, **options):
        is_ours = any(isinstance(array, mpa.DistArray) for array in arrays)
        return (mpa.fuse(function) if is_ours else function)(*arrays, **options)

    return call


def written(function, operands, out):
    """`function` into `out`, which for NumPy reads everything first."""
    if isinstance(out[0], mpa.DistArray):
        assert all(a is b for a, b in zip(mpa.fuse(function)(*operands, out=out), out, strict=True))
        return
    for target, result in zip(out, [np.copy(r) for r in function(*operands)], strict=True):
        target[...] = result


@pytest.mark.parametrize("kind", [*ALL, *BOXED])
def test_between_any_layouts(kind):
    a, row = pair(sample((7, 6)), kind), pair(sample(6, np.int16, 1), "uneven")
    for other in [*CORE, "numpy"]:
        b = pair(sample((7, 6), np.float32, 2), other)
        agree(fused(lambda a, b, r: a * b + r * 2.0 - a), a, b, row)
        agree(lambda a, b: written(lambda x, y: (x - y, x), (a, b), (a, a.copy())), a, b)


def changes_its_temporaries(a, b):
    t = alias = a + b
    t *= 2
    t **= 2
    t[t > 9] = -1
    np.divide(t, b, out=t, where=b != 0)
    np.copyto(t, 7, where=a < 0)
    return alias


def changes_a_table(a, b):
    weights = np.arange(5.0)
    first = a * weights
    weights += 1
    return first + b * weights


def changes_what_has_views(a, b):
    z = a + 1j * b
    real, size = z.real, z.real**2 + z.imag**2
    z *= 1j
    t, u = copy.copy(a), copy.deepcopy(a)
    t[:] = a[...] + b[:]
    u.fill(3)
    return real + size, t * u


def writes_to_out(a, b):
    t, u = a / b, a * 1
    np.nan_to_num(t, copy=False, nan=2, posinf=3, neginf=4)
    return t, (a / 3).round(1, u) + u, np.full_like(b, a, order="C")


FUNCTIONS = [
    changes_what_has_views,
    writes_to_out,
    lambda a, b: (np.isclose(a, b, atol=2), np.isclose(a / b, np.nan, equal_nan=True)),
    lambda a, b: (np.isclose(abs(a).astype(np.uint8), 3, atol=1), np.isclose(a, [0, 1, 2, 3, 4])),
    lambda a, b: np.power(3, n := b.astype(int), out=np.zeros_like(n), where=n >= 0),
    lambda a, b: np.polyval([1, 2, 3], b) * b.itemsize * np.size(a, axis=0),
    changes_its_temporaries,
    changes_a_table,
    lambda a, b: np.where(a > b, a, 0.5) + mpa.where(b, 1, a),
    lambda a, b: (np.clip(a, -1, b), a.clip(max=2), np.clip(3, b, a)),
    lambda a, b: (np.round(a / 3, 1), b.round(), np.fix(a)),
    lambda a, b: (*divmod(a, 3), b // 2, *np.modf(a)),
    lambda a, b: (a.astype(np.int8) * 100, a.astype(np.float32) / 3, a > b, ~(a == b)),
    lambda a, b: ((a + 1j * b).real, np.imag((a * 1j).conj()), a.imag, np.iscomplex(a * 1j)),
    lambda a, b: np.select([a > 2, b > 0], [a, 7], b),
    lambda a, b: np.nan_to_num(a / b, nan=3),
    lambda a, b: (a, a, b.copy(), np.zeros_like(a), np.full_like(b, 2, np.uint8)),
    lambda a, b: (a**2, abs(a) ** 0.5, 2**b, -a, np.add(a, b, dtype=np.complex64)),
    lambda a, b: a / a.size + len(b) * np.ndim(b) + np.arange(a.shape[1]),
    lambda a, b: mpa.fuse(lambda x, y: x - y)(a * 2, b) * np.float32(3),
    lambda a, b: functools.reduce(lambda total, n: total + a * n, range(300), b),
]


@pytest.mark.parametrize("number", range(len(FUNCTIONS)))
def test_what_a_function_may_do(number):
    a, b = pair(sample((6, 5)), "rows"), pair(sample((6, 5), np.float32, 1), "grid")
    agree(fused(FUNCTIONS[number]), a, b)


def test_the_creators_in_a_program_with_its_import_changed():
    def function(xp, a, b):
        t = xp.array(a)
        t += xp.asarray(b, np.int8) + xp.ones_like(b) * xp.full_like(b, 2)
        return xp.divide(t, b, out=xp.zeros_like(a), where=b != 0), xp.asarray(a)

    (a, x), (b, y) = pair(sample((6, 5)), "rows"), pair(sample((6, 5), np.float32, 1), "grid")
    check(mpa.fuse(function)(mpa, x, y), function(np, a, b))


def test_arrays_that_come_only_in_a_list_are_fused():
    a, x = pair(sample(40), "rows")
    with calls("Isend/Irecv"):
        total = mpa.fuse(sum)([x[2:], x[1:-1], x[:-2]])
    check(total, a[2:] + a[1:-1] + a[:-2])
    check(mpa.fuse(lambda v, s: mpa.fuse(sum)([v, v]) * s)(x, 3), 6 * a)


def test_scalars_are_rebound_also_without_values():
    def damped(a, step):
        before = step
        step *= 0.5
        return a * step + before

    a, x = pair(sample(9), "rows")
    check(mpa.fuse(damped)(x, x.max()), damped(a, a.max()))
    check(mpa.fuse(lambda v: damped(v, v + 1))(x[3, ...]), damped(a[3], a[3] + 1))
    empty = mpa.empty(9, device="meta")
    assert mpa.fuse(damped)(empty, empty.max()).shape == (9,)


def test_an_array_kept_from_another_call_is_refused():
    kept = []

    @mpa.fuse
    def since_first(a):
        kept.append(a.copy())
        return a - kept[0]

    check(since_first(x := mpa.ones(4)), np.zeros(4))
    x += 1
    with pytest.raises(TypeError, match="another call"):
        since_first(x)


@pytest.mark.host_only
def test_other_ufuncs_and_dtypes_on_the_host():
    a = pair(sample(9), "uneven")
    agree(fused(lambda x: scipy.special.erf(x) + np.sinc(x) * np.angle(x)), a)
    days = pair(np.arange(9).astype("M8[D]"), "rows")
    agree(fused(lambda d: d - np.datetime64("1970-01-03")), days)


def test_scalars_keywords_and_closures_are_read_at_each_call():
    (a, x), factor = pair(sample(9, np.float32), "rows"), 2

    @mpa.fuse
    def scaled(terms, offset, *, sign):
        return factor * terms[0] + terms[1] + (offset if sign > 0 else -offset)

    for factor in (2, 0.5):
        check(scaled([x, a], x.max(), sign=factor - 1), scaled([a, a], a.max(), sign=factor - 1))
    assert scaled.__name__ == "scaled"
    check(mpa.fuse(lambda v: v + 1)(x[3, ...]), a[3] + 1)


def test_outputs_and_layouts():
    a, x = pair(sample((5, 4)), "rows")
    halved, columns = mpa.fuse(lambda v: v / 2), layout("columns", a.shape)
    assert halved(x, layout=columns).placements == halved(a, layout=columns).placements
    assert halved(x, layout=columns).placements == (mpa.Shard(1),)
    assert halved(x.T).strides == (a.T / 2).strides
    narrow = spread(np.zeros((3, 5, 4), np.float32), "grid")
    assert halved(x, out=narrow) is narrow
    check(narrow, np.broadcast_to(a / 2, narrow.shape).astype(np.float32))
    first, second = mpa.fuse(np.modf)(x, out=(None, x))
    check((first, second), np.modf(a))
    assert second is x and type(halved(a)) is np.ndarray and halved(a, out=a) is a
    expected, (first, second) = np.modf(a), mpa.fuse(np.modf)(a, out=(None, a))
    assert second is a and np.array_equal((first, second), expected)


def smooth(u):
    shifted = u[2:, 1:-1], u[:-2, 1:-1], u[1:-1, 2:], u[1:-1, :-2], u[1:-1, 1:-1]
    written(lambda *terms: (sum(terms) / 4,), shifted, (u[1:-1, 1:-1],))


OVERLAPS = [
    smooth,
    lambda u: written(lambda a, b: (a - b,), (u[::-1], u), (u,)),
    lambda u: written(lambda a, b: (a - b,), (u[:11].T, u[:11]), (u[:11],)),
    lambda u: written(lambda a, b: (a - b,), (u, u[2]), (u,)),
    lambda u: written(lambda a, b: (a - b,), (u, u[:, 3:4]), (u[::-1, ::-1],)),
    lambda u: written(lambda a: (a + 1,), (u[:-5],), (u[5:],)),
    lambda u: written(lambda a: (a + 1,), (u[:7],), (u[::2],)),
    lambda u: written(lambda a, b: (b, a), (u[:, :5], u[:, 5:10]), (u[:, :5], u[:, 5:10])),
    lambda u: written(lambda a, b: (a + b, a - b), (u[1::2], u[:-1:2]), (u[:-1:2], u[1::2])),
]


@pytest.mark.parametrize("kind", [*ALL, *BOXED])
def test_an_output_that_overlaps_the_inputs(kind):
    for update in OVERLAPS:
        agree(update, pair(sample((13, 11)), kind))


@pytest.mark.parametrize("seed", range(12))
def test_random_views_of_one_array(seed):
    rng = np.random.default_rng(seed)

    def view():
        starts, signs = rng.integers(0, 4, 3), rng.choice([1, 1, 1, -1], 3)
        key = tuple(slice(at, at + 5) for at in starts), tuple(slice(None, None, s) for s in signs)
        axes = rng.permutation(3) if rng.random() < 0.2 else range(3)
        return lambda u: u[key[0]][key[1]].transpose(tuple(axes))

    for _ in range(5):
        a, b, out = view(), view(), view()
        update = lambda u: written(lambda x, y: (x - 2 * y,), (a(u), b(u)), (out(u),))  # noqa: B023, E731
        agree(update, random_pair(rng, (8, 8, 8)))


def test_all_shifted_operands_share_one_exchange():
    with grid():
        u = mpa.zeros((40, 40))
    with calls("Isend/Irecv"):
        smooth(u)
    (a, x), (b, y), (c, z) = (pair(sample((40, 3), t), "rows") for t in (bool, float, np.int16))
    out, mixed = spread(b, "rows"), lambda p, q, r: np.where(p, q, r)
    with calls("Isend/Irecv") as log:
        mpa.fuse(mixed)(x[2:], y[2:], z[:-2], out=out[1:-1])
    check(out[1:-1], mixed(a[2:], b[2:], c[:-2]))
    assert total_bytes(log) == (SIZE - 1) * 3 * (1 + 8 + 2)
    foreseen = mpa.explain(mpa.fuse(mixed), x[2:], y[2:], z[:-2], out=out[1:-1])
    assert foreseen.bytes_sent == log.bytes_sent


@pytest.mark.host_only
@pytest.mark.parametrize("kind", ["rows", "grid", "fortran"])
def test_a_stencil_in_place_needs_no_temporary(kind, monkeypatch):
    monkeypatch.setattr(Host, "piece_sizes", (2**12,) * 2)
    u = spread(np.ones((1000, 1000)), kind)
    smooth(u)  # plans it
    HOST.pool.clear()
    tracemalloc.start()
    smooth(u)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < u.local.nbytes / 6


def assigns_a_row(a):
    t = a + 1
    t[0] = 0
    return t


def changes_its_argument(a):
    a += 1
    return a


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda a: a - a.mean(), "mean"),
        (lambda a: a / np.sum(a), "numpy.sum"),
        (lambda a: mpa.cumsum(a), "numpy.cumsum"),
        (lambda a: np.add.accumulate(a), "add.accumulate"),
        (lambda a: np.roll(a, 1), "numpy.roll"),
        (lambda a: a[::-1], "indexing"),
        (lambda a: np.arange(9)[a.astype(int)], "values"),
        (lambda a: a[a > 0], "np.where"),
        (lambda a: setattr(a * 1j, "real", 0), "real"),
        (lambda a: mpa.linspace(a, 1), "numpy.linspace"),
        (lambda a: a.T, "T"),
        (lambda a: a @ a, "matmul"),
        (lambda a: a if a > 0 else -a, "branch"),
        (lambda a: max(a), "loop"),
        (lambda a: math.sin(a), "values"),
        (lambda a: np.asarray(a), "values"),
        (lambda a: np.where(a > 0), "where"),
        (lambda a: np.sin(a, out=np.empty((4, 4))), "out="),
        (assigns_a_row, "assignment"),
        (changes_its_argument, "argument"),
    ],
)
def test_what_is_not_elementwise_raises_before_anything_moves(function, cause):
    a, x = pair(sample((4, 4)), "rows")
    with calls(), pytest.raises(TypeError, match=f"elementwise.*{cause}"):
        mpa.fuse(function)(x, out=x)
    check(x, a)


def test_other_errors_come_on_every_rank():
    x, small = mpa.ones((1, 3)), mpa.ones((1, 3), np.uint8)
    for error, cause, call in [
        (TypeError, "takes a function", lambda: mpa.fuse(x)),
        (TypeError, "must return", lambda: mpa.fuse(lambda a: None)(x)),
        (TypeError, "as one of its arguments", lambda: mpa.fuse(lambda a: a + small)(x)),
        (TypeError, "cannot cast", lambda: mpa.fuse(np.sin)(x, out=small)),
        (ValueError, "2 results", lambda: mpa.fuse(np.modf)(x, out=x)),
        (ValueError, "one shape", lambda: mpa.fuse(lambda a, b: (a, b))(x, x.T)),
        (ValueError, "broadcast", lambda: mpa.fuse(np.add)(x, x[:, :2])),
        (ValueError, "broadcast", lambda: mpa.fuse(np.add)(x, x.T, out=x)),
        (ValueError, "read-only", lambda: mpa.fuse(np.sin)(x, out=np.broadcast_to(x, (2, 3)))),
        (OverflowError, "300", lambda: mpa.fuse(lambda a: a + 300)(small)),
    ]:
        with pytest.raises(error, match=cause):
            call()


@pytest.mark.host_only
def test_errstate_in_the_function_holds():
    def reciprocal(a):
        with np.errstate(divide="ignore"):
            return np.where(a != 0, 1 / a, 0)

    with np.errstate(all="raise"):
        check(mpa.fuse(reciprocal)(mpa.zeros(8)), np.zeros(8))
        with pytest.raises(FloatingPointError):
            mpa.fuse(lambda a: 1 / a)(mpa.zeros(8))


def test_without_values():
    result = mpa.fuse(lambda a, s: a * s > 0)(x := mpa.ones((9, 2), device="meta"), x.sum())
    assert (result.shape, result.dtype, result.layout, result.device) == (
        (9, 2),
        bool,
        x.layout,
        "meta",
    )


def test_a_stencil_in_place_on_blocks_of_several_megabytes():
    def smooth(u):
        mpa.fuse(np.add)(u[2:], u[:-2], out=u[1:-1])

    agree(smooth, pair(sample((300 * SIZE, 1024)), "rows"))
