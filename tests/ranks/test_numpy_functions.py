"""The functions that are composed of others, each against NumPy's."""

# ruff: noqa: E501

import pickle
import warnings

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view as windows

import mpiarray as mpa

from ..catalogue import arrays_in
from ..matrix import pair, sample, spread
from ..oracle import SIZE, agree, calls, check, total_bytes
from ..versions import require_numpy_for

# Each line is called with a matrix `a` that has NaNs, a matrix `b` of its shape, a vector `v` that
# is as long as their rows, and a matrix `n` of small integers that are not negative.
STATIC = """
np.meshgrid(v, b[:, 0]), np.meshgrid(v, n[0, :2], b[1], indexing="ij", sparse=True)
np.triu(a), np.tril(a, -2), np.triu(n.T, 3), np.tril(v), np.triu(np.stack([a, b]), 1)
np.diag(a), np.diag(b, -2), np.diag(v, 1), np.diagflat(n[:2, :2], -1), np.diag(a, 9)
np.diagonal(np.stack([a, b], 1), 1, 2, 0), np.trace(b), b.trace(-1, dtype=int)
np.linalg.diagonal(a, offset=1), np.linalg.trace(n[None]), np.linalg.cross(b[:, :3], v[:3])
np.fill_diagonal(a, v[:3]), np.fill_diagonal(b.T, 9, wrap=True)
np.diff(a), np.diff(n, 2, 0), np.diff(n > 1), np.diff(v, prepend=0, append=b[0]), np.diff(v, 9)
np.gradient(b), np.gradient(n, 0.5, axis=0), np.gradient(b, 2, 3, edge_order=2)
np.gradient(b, np.exp(v / 9).cumsum(), axis=1), np.gradient(v, np.arange(7) ** 2, edge_order=2)
np.trapezoid(b), np.trapezoid(n, dx=0.5, axis=0), np.trapezoid(b, v), np.trapezoid(v, v**2)
np.cross(b[:, :3], v[4:]), np.cross(b[:3], n[3:], axis=0), np.cross(v[:3], v[1:4])
np.interp(a, np.arange(7) - 3, v), np.interp(b, n[0].cumsum() + np.arange(7), v * 1j, -1, 9)
np.interp(b, np.arange(7.0), v, period=7.5), np.interp(0.5, np.arange(7), v)
np.convolve(v, [1, 2, 3, 4]), np.convolve(n[0, :2], n.ravel(), "same"), np.convolve(v, v, "valid")
np.correlate(v, v[:4] * 1j, "same"), np.correlate(v[:4] + 1j, v, "same"), np.correlate(v[:2], v)
windows(a, (3, 2)), windows(v, 7), windows(n, (2, 2), (0, 0)).sum(-1), windows(b, 1, 1)
np.nansum(a), np.nanprod(a, 0), np.nanmean(a, 1), np.nanvar(a, 0, ddof=1), np.nanstd(a)
np.nanmin(a, 1), np.nanmax(a), np.nanargmin(a, 0), np.nanargmax(a), np.nanmax(n, 0), np.nanmean(n)
np.nancumsum(a, 0), np.nancumprod(a, 1), np.cumprod(n[:2] + 1), b.cumprod(0)
np.cumulative_sum(b, axis=0, include_initial=True), np.cumulative_prod(v, include_initial=True)
np.average(b), np.average(b, 1, v**2, True), np.average(n, weights=n + 1), np.average(b, 0, None, True)
np.median(b), np.percentile(n, [10, 50], 0), np.nanmedian(a, 1), np.sort(b, 0), np.argsort(v, stable=True)
np.cov(b), np.cov(v), np.cov(b, n, False, fweights=n[:, 0], aweights=b[:, 1] ** 2), np.corrcoef(b)
np.count_nonzero(a, 0, keepdims=True), np.ptp(b), np.ptp(n, 1)
np.histogram(b, 5), np.histogram(a, [-3, 0, 1, 4.5], weights=b), np.histogram(n, 3, (0, 2), True)
np.histogram2d(v, b[0], (2, 3)), np.histogram2d(v, n[0], [-9, 0, 1, 9], weights=v**2, density=True)
np.clip(a, -1, 2), b.clip(max=v), np.clip(b, n, None), np.clip(b, 0, 1, b)
np.clip(n, -999, 2**70), np.count_nonzero(n)
np.round(b / 3, 2), np.round(n * 25, -2), b.round(), np.around(b * 1j / 7, 1), np.round(b.sum(), 1)
np.nan_to_num(a / b), np.nan_to_num(a * 1j, nan=3), np.nan_to_num(a, False), np.nan_to_num(n)
np.select([a > 1, n < 2], [b, n], 5), np.select([v > 0], [n]), np.isin(n, [1, 3])
np.angle(b + 1j * n, True), np.sinc(b), np.isposinf(a / b), np.isneginf(a / b), np.isreal(b * 1j)
np.append(a, v), np.append(a, [v], 0), np.delete(a, 2, 0), np.delete(n, [1, -1, 1], 1)
np.delete(a, np.s_[1:3], 1), np.delete(a, np.s_[::-3]), np.delete(v, np.arange(7) > 4), np.delete(v, [])
np.insert(a, 2, v, 0), np.insert(n, -1, 7, 1), np.insert(v, [5, 0, 5], [1, 2, 3]), np.insert(b, [1], v, 0)
np.add.reduce(b), np.maximum.reduce(b, None), np.bitwise_or.reduce(n, 1), np.fmin.reduce(a, (0, 1))
np.hypot.reduce(b, keepdims=True, initial=2), np.logical_xor.reduce(n[:0]), np.logical_or.reduce(n)
np.maximum.accumulate(a), np.logaddexp.accumulate(b, 1), np.add.accumulate(n), np.gcd.accumulate(n)
np.subtract.outer(v, b), np.multiply.outer(2, v), np.less.outer([1, 2], v), np.add(a, b, b), abs(n)
np.atleast_2d(v), np.atleast_3d(v, a), np.broadcast_arrays(v, a), np.matrix_transpose(a)
np.flipud(a), np.fliplr(a), np.rot90(a), np.rot90(a, -1, (1, 0)), tuple(np.vsplit(a, 2) + np.hsplit(v, [2]))
np.column_stack([v, a.T]), np.dstack([a, b]), np.block([[a, b[:, :1]], [v, 3]])
np.unravel_index(n, (2, 3)), np.ravel_multi_index((n, n[0]), (3, 5), "wrap", "F"), a[np.ix_(n[0], n[1])]
np.polyval(v[:3], b), np.polyval([1, 0, 2], n), np.vander(v, 3), np.vander(n[0], increasing=True)
np.unwrap(b * 3), np.unwrap(n * 2, axis=0, period=4), np.unwrap(v, 4, period=3)
np.apply_along_axis(lambda r: r[:2, None] * r, 0, b), np.apply_along_axis(lambda r: r.sum(), 1, n)
np.unwrap(a), np.convolve(v, [1, np.inf]), np.correlate(v[:2], np.array([np.nan, 1, 2]), "full")
np.interp(b, np.arange(7) - 3, np.where(v > 0, np.inf, v)), np.hypot.reduce(b[:1]), np.histogram(b > 0)
np.clip(n.astype("u1"), 300, n + 400), np.choose(n % 3, [a, 5, v]), np.choose(n, [1, 2], mode="wrap")
np.putmask(a, n > 1, v[:4]), np.putmask(n, b > 0, 9), np.nan_to_num(a, False, 5), np.delete(b, range(0, 42, 2))
a[n[:0] > 0], a[:, v[:0] > 0], a[n[:, :0] > 0]
np.ediff1d(a), np.ediff1d(n, n[0], [1, 2]), np.ediff1d(v[:1], to_begin=v), np.resize(a, (5, 11)), np.resize(n, 3), np.resize(v[:0], (2, 2))
np.dsplit(np.dstack([a, b]), 2)[1], np.rollaxis(np.stack([a, b]), 2), np.rollaxis(a, 0, 2), np.sort_complex(n), np.sort_complex(v * 1j)
np.i0(b), np.i0(n), np.apply_over_axes(np.sum, np.stack([b, b]), [0, -1]), np.apply_over_axes(np.max, b, 1), (n % 2).choose([a, v])
np.pad(b, (1, 2), "median"), np.pad(n, 2, "median", stat_length=(2, 3)), np.pad(v, 3, "median")
np.linalg.tensorinv((b[:4, :4] + 30 * np.eye(4)).reshape(2, 2, 4)), np.linalg.tensorsolve((b[:, :6] + 30 * np.eye(6)).reshape(2, 3, 6), b[:2, :3])
np.quantile(b, [0, 0.3, 1], 1, weights=n + 1, method="inverted_cdf"), np.percentile(b, [[25, 50]], weights=n, method="inverted_cdf")
np.nanquantile(a, 0.5, 1, weights=n + 1, method="inverted_cdf", keepdims=True), np.quantile(a, 0.5, 0, weights=n[:, 0] + 1, method="inverted_cdf")
b.getfield("i4", 4), (b + 1j * v).getfield(float, 8)
a.flat[::8], n.flat[5], a.flat.__setitem__(np.s_[::8], [1, 2])
""".strip().splitlines()

DYNAMIC = """
np.add.reduceat(b, [0, 4, 1, 5]), np.maximum.reduceat(a, n[0], 1), np.add.reduceat(n.astype("i1"), [5, 2, 2], 1), np.logical_or.reduceat(v > 0, [0, 3])
np.multiply.reduceat(v, []), np.add.reduceat(v.astype("f4"), np.arange(7)), np.add.reduceat(b, [1, 3], out=a[:2]), np.bitwise_xor.reduceat(n, [0, 2])
np.trim_zeros(np.pad(v, (3, 2))), np.trim_zeros(np.pad(n, 2), "b"), np.trim_zeros(np.pad(n, 1), axis=1), np.trim_zeros(0 * v)
np.setxor1d(n, v), np.setxor1d(a, b), np.place(a, n > 1, v[:3]), np.place(n, b > 99, []), np.real_if_close(b + 1e-20j), np.real_if_close(b + 1j)
np.histogram(b, "doane"), np.histogram(b**2, "stone"), np.histogram_bin_edges(n, "doane"), np.histogram(0 * v, "stone")
np.bincount(n.ravel()), np.bincount(n[0], v, 9), np.bincount(n[0, :0], minlength=2)
np.histogram(b, "auto"), np.histogram(n, "fd"), np.histogram_bin_edges(b, "scott", (0, 3))
np.argwhere(b > 1), np.argwhere(v[0, ...]), np.extract(n, a), np.delete(v, n[0]), np.insert(v, n[0], v)
np.piecewise(b, [b < 0, b > 2], [lambda s: -s, 7, lambda s: s * s]), np.piecewise(v, v > 99, [abs])
np.roots(v[:2]), np.polyder(v), np.polyint(v, 2), tuple(np.split(v, n[0].cumsum()))
np.polyfit(np.arange(7) + v / 99, b.T, 2, w=v**2 + 1)
""".strip().splitlines()

ERRORS = (
    """
np.diag(a[None]); np.diagonal(v); np.triu(v[0]); np.diff(a, -1); np.gradient(a, v); np.gradient(v[:1])
np.cross(a, b); np.interp(a, v, v[1:]); np.convolve(a, v); np.convolve(v, v, "most"); windows(v, 8)
np.nanargmax(a * np.nan); np.average(a, weights=v); np.average(v, weights=0 * v); np.quantile(a, 2)
np.cov(b, fweights=v); np.histogram(a); np.histogram(b, [2, 1]); np.histogram(b, 0); np.bincount(v)
np.bincount(n[0] - 9); np.clip(a, 1); np.select([a], [b]); np.delete(v, 7); np.delete(v, [0.5])
np.insert(n.astype("u1"), 1, -1); np.insert(v, 8, 0); np.unravel_index(n, (1, 2)); np.sqrt.reduce(a); np.maximum.reduce(a[:0])
np.ediff1d(n, 0.5); np.resize(a, -1); np.dsplit(a, 1); np.rollaxis(a, 2); np.i0(v * 1j); np.trim_zeros(v, "x"); np.place(a, v > 0, 1); np.place(a, n > 0, [])
np.add.reduceat(v, [7]); np.add.reduceat(v, [-1]); np.add.reduceat(v, [[0]]); np.linalg.tensorinv(a, 1); np.linalg.tensorsolve(a, v); np.quantile(b, 0.5, weights=n)
np.quantile(b, 0.5, weights=-n, method="inverted_cdf"); np.quantile(b, 0.5, weights=0 * n, method="inverted_cdf"); np.quantile(b, 0.5, weights=v, method="inverted_cdf")
np.cumulative_sum(a); np.hypot.accumulate(a, 2); np.fliplr(v); np.quantile(a, 0.5, method="best")
""".replace("\n", ";")
    .strip(";")
    .split(";")
)


def operands():
    a = sample((6, 7), seed=3)
    a[[0, 2, 2], [0, 1, 5]] = np.nan
    return a, sample((6, 7), seed=1), sample(7, seed=2), sample((6, 7), int) % 5


def compiled(line):
    require_numpy_for(line)
    function = eval(f"lambda a, b, v, n: ({line},)", {"np": np, "windows": windows})

    def flattened(*arrays):
        return tuple(array for result in function(*arrays) for array in arrays_in(result))

    return flattened


def short(line):
    return line[:28].strip()


@pytest.mark.parametrize("kind", ["rows", "grid", "reversed", "cyclic"])
@pytest.mark.parametrize("line", STATIC + DYNAMIC, ids=short)
def test_values(line, kind):
    agree(compiled(line), *(pair(array, kind) for array in operands()), rounding=True)


@pytest.mark.parametrize("line", STATIC, ids=short)
def test_without_values(line):
    with warnings.catch_warnings(action="ignore"), calls():
        expected = compiled(line)(*operands())
        found = compiled(line)(*(mpa.asarray(array, device="meta") for array in operands()))
    assert [(x.shape, x.dtype) for x in found] == [(x.shape, x.dtype) for x in expected]


@pytest.mark.parametrize("line", ERRORS, ids=short)
def test_errors(line):
    agree(compiled(line), *(pair(array, "grid") for array in operands()), fails=True)


@pytest.mark.parametrize(
    "call",
    [
        "mgrid[0:5, -1:1:4j]",
        "mgrid[1:2:0.25]",
        "mgrid[:1:5j]",
        "ogrid[2:9:3, :1:3j]",
        "indices((5, 3), np.int8)",
        "indices((4, 2), sparse=True)",
        "meshgrid(np.arange(3), [1.5, 2])",
        "identity(5, int)",
        "tri(4, 6, -1)",
        "logspace(0, 2, 7, base=2)",
        "geomspace(-1, [-100, -8], 5, axis=1)",
        "r_[1, 0:4, 2.5]",
        "c_[:3, 3:6]",
        "hanning(9)",
        "loadtxt(['1 2', '3 4'])",
        "require([[1, 2], [3, 4]], 'f4', ['F', 'W'])",
        "asarray_chkfinite([1.5, 2])",
    ],
)
def test_creators(call):
    check(eval(f"mpa.{call}"), eval(f"np.{call}"), rounding=True)


def test_only_edges_move():
    x = spread(sample((8 * SIZE, 50)), "rows")
    for function, rows in (
        (lambda: np.diff(x, axis=0), 1),
        (lambda: np.gradient(x, axis=0), 4),
        (lambda: windows(x, 3, 0), 2),
        (lambda: np.histogram(x, 50, (0, 1)), 2),
    ):
        with mpa.record() as log:
            function()
        assert total_bytes(log) <= rows * (SIZE - 1) * x[0].nbytes
    with calls():
        np.triu(x), np.clip(x, 0, 1), np.round(x, 1), mpa.mgrid[:9, :9], windows(x, 3, 1)
        diagonal = x.diagonal(1)
        x[2, 3] = 77
    assert diagonal[2] == 77


def test_grids_unpack_into_the_default_layout():
    usual = mpa.empty((8, 6)).layout
    assert {g.layout for g in (*mpa.mgrid[:8, :6], *mpa.meshgrid(range(6), range(8)))} == {usual}


def test_vectorize():
    def step(x, y=0):
        return x if x > y else 0

    _, b, v, _ = operands()
    b[0, 0] = -9  # so that the first result, and with it the dtype, is an integer
    for otypes in (None, [float]):
        ours, numpys = mpa.vectorize(step, otypes), np.vectorize(step, otypes)
        check(ours(spread(b, "grid"), y=v), numpys(b, y=v))
        assert ours(b[1, 1]) == numpys(b[1, 1]) and ours.__name__ == "step"


@pytest.mark.host_only
@pytest.mark.parametrize(
    "line",
    [
        "np.apply_along_axis(lambda r: np.convolve(r, np.ones(3) / 2, 'same'), 1, b.T)",
        "np.apply_along_axis(lambda r: np.array([r.min(), np.sum(r * np.arange(7))]), 1, b)",
        "np.vectorize(otypes=[float])(lambda t: np.sum(t * np.arange(4)))(v)",
        "np.vectorize(lambda t: 'a' if t < v_max else 'long')(v)",
        "np.fromfunction(lambda i, j: np.array([1, 2, 3])[j] * i, (5, 3), dtype=int)",
        "np.transpose(np.nonzero(b > 2))",
        "np.maximum.reduce([np.sqrt([abs(v), v**2])[1], v, np.squeeze([v])])",
        "np.delete(v, np.where(v < 0))",
        "np.poly1d(v[:3])(b) + b[np.triu_indices_from(b[:, :6])].sum()",
    ],
    ids=short,
)
def test_with_the_import_changed(line):
    """A function that one rank calls alone makes arrays of its own; a list of arrays is an array."""
    _, b, v, _ = operands()
    ours = {"np": mpa, "b": spread(b, "uneven"), "v": spread(v, "uneven"), "v_max": v.max()}
    check(eval(line, ours), eval(line, {"np": np, "b": b, "v": v, "v_max": v.max()}))


@pytest.mark.host_only
def test_errors_reach_the_ranks_that_hold_nothing():
    x = mpa.arange(8.0)[:1]
    with pytest.raises(TypeError):
        np.histogram(x, [0, 1, 2], weights=x > 0)
    with pytest.raises(TypeError):
        np.searchsorted(mpa.asarray(np.arange(3).astype("M8[s]")), x)
    if SIZE > 1:
        with pytest.raises(TypeError, match="spread over others"):
            np.apply_along_axis(lambda line: line + float(x.sum()), 1, mpa.ones((1, 1)))


def test_in_place_through_partial_terms():
    x = spread(np.array([1.0, np.nan]), "partial")
    assert np.nan_to_num(x, copy=False) is x
    check(x, np.array([1.0, 0.0]))


def test_idioms():
    x = mpa.ndarray((4, 3), int)
    assert isinstance(x, mpa.ndarray) and isinstance(np.ones(1), mpa.ndarray) and x.dtype == int
    assert mpa.isscalar(x.sum()) and not mpa.isscalar(x) and not isinstance([], mpa.ndarray)
    assert (x.flags.c_contiguous, x.T.flags["F_CONTIGUOUS"], x[::2].flags["C"]) == (
        True,
        True,
        False,
    )
    x = mpa.arange(12)
    x.shape = (3, -1)
    first, *_, last = x
    check(
        mpa.array([[first, last], [last, first * 2]]),
        np.arange(12).reshape(3, 4)[[[0, 2], [2, 0]]] * [[[1], [1]], [[1], [2]]],
    )
    view = x.T
    with pytest.raises(AttributeError, match="cannot change its shape"):
        view.shape = 12
    with pytest.raises(ValueError, match="cannot reshape"):
        x.shape = 5
    assert x.__array_namespace__() is mpa and mpa.from_dlpack(x) is x
    with pytest.raises(BufferError, match="no rank has all"):
        np.from_dlpack(x)
    with pytest.raises(TypeError, match="not associative"):
        np.subtract.accumulate(x)
    check(np.subtract.accumulate(x, 1), np.subtract.accumulate(np.arange(12).reshape(3, 4), 1))


def test_testing():
    a = operands()[0]
    x = spread(a, "grid")
    mpa.testing.assert_array_equal(x, a)
    mpa.testing.assert_allclose(x + 1e-9, x, atol=1e-8)
    mpa.testing.assert_array_less(x, x + 1)
    x[5, 6] = 100
    for name in (
        "allclose",
        "almost_equal",
        "array_almost_equal",
        "array_equal",
        "array_less",
        "equal",
    ):
        assertion = f"assert_{name}"
        with pytest.raises(AssertionError, match=r"1 / 42; the first at \(5, 6\): 100.0"):
            getattr(mpa.testing, assertion)(x, a + ("less" in assertion))
        with pytest.raises(AssertionError, match="differ in form"):
            getattr(mpa.testing, assertion)(x, a[0])


def test_testing_of_containers_and_of_the_last_bits():
    b = operands()[1]
    x, near = spread(b, "grid"), np.nextafter(np.nextafter(b, 99), 99)
    mpa.testing.assert_equal({"x": [x, 1], "sum": x.sum()}, {"x": [b, 1], "sum": b.sum()})
    with pytest.raises(AssertionError, match="item=0\nkey='x'"):
        mpa.testing.assert_equal({"x": [x]}, {"x": [b + 1]})
    mpa.testing.assert_array_almost_equal_nulp(x, near, 2)
    check(mpa.testing.assert_array_max_ulp(x, near, 2), np.full(b.shape, 2.0))
    for assertion in mpa.testing.assert_array_almost_equal_nulp, mpa.testing.assert_array_max_ulp:
        with pytest.raises(AssertionError, match="1 ULP"):
            assertion(x, near)
    with mpa.testing.assert_raises(AssertionError):
        mpa.testing.assert_approx_equal(x.sum(), b.sum() + 1)


def test_questions_about_whole_arrays():
    _, b, v, _ = operands()
    x, row = spread(b, "grid"), spread(v, "rows")
    assert np.array_equiv(np.tile(row, (3, 1)), row)
    assert not (np.array_equiv(x, row) or np.array_equiv(x, row[1:]))
    assert np.shares_memory(x, x[5:, 6:]) and np.may_share_memory(x[:, ::2], x[:, 1::2])
    assert not (np.shares_memory(x[:, ::2], x[:, 1::2]) or np.may_share_memory(x, x.copy()))
    with calls():
        assert np.einsum_path("ij,kj,j", x, x, row) == np.einsum_path("ij,kj,j", b, b, v)
    with pytest.raises(ValueError, match="infs or NaNs"):
        mpa.asarray_chkfinite(spread(operands()[0], "rows"))


@pytest.mark.host_only
@pytest.mark.parametrize("kind", ["rows", "grid", "fortran", "cyclic"])
def test_methods_that_change_the_memory(kind):
    def swapped(x):
        assert x.byteswap(inplace=True) is x
        return x.byteswap(), x.astype("c8").byteswap()

    def fields(x):
        x.setfield(7, "i2", 2)
        return x.getfield("u1", 2)

    def padded(x):
        def fill(line, widths, axis, options):
            line[: widths[0]], line[-widths[1] :] = options["mark"] + axis, line.sum()

        return np.pad(x, (1, 2), fill, mark=5), np.pad(x[0], 1, fill, mark=3)

    for function in (swapped, fields, padded):
        agree(function, pair(sample((6, 7), "i8"), kind))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(3, 4), (7, 6), (9, 9), (0,)])
def test_resize_in_place(shape, order):
    expected = np.array(sample((6, 7)), order=order)
    x = mpa.asarray(expected, order=order)
    x.resize(*shape)
    expected.resize(*shape, refcheck=False)
    check(x, expected)


def test_an_array_can_be_locked_and_unlocked():
    x = mpa.zeros(6)
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        x[1:][0] = 1
    with pytest.raises(ValueError, match="cannot set WRITEABLE"):
        x[1:].setflags(write=True)
    x.setflags(write=True)
    x[0] = 1
    check(x, np.eye(6)[0])


@pytest.mark.host_only
def test_flags_pickle_without_their_array():
    stored = (  # by the first release
        b"ccopy_reg\n_reconstructor\n(cmpiarray.ops.idioms\nFlags\nc__builtin__\nobject\nNtR"
        b"(dVc_contiguous\nI01\nsVf_contiguous\nI00\nsVwriteable\nI01\nsb."
    )
    flags = mpa.zeros((6, 7)).flags
    assert pickle.loads(stored) == flags == pickle.loads(pickle.dumps(flags))
    assert pickle.loads(stored)["C"] and not pickle.loads(stored).fnc


def test_a_replicated_array_pickles_as_numpys():
    b = operands()[1]
    x = spread(b, "replicated")
    with calls():
        copies = pickle.loads(pickle.dumps(x)), pickle.loads(x.dumps())
    assert all(type(copy) is np.ndarray and np.array_equal(copy, b) for copy in copies)
    with pytest.raises(TypeError, match="no rank has all"):
        pickle.dumps(spread(b, "rows"))
