"""Kinds of input on which a composed function is apt to part from NumPy's."""

# ruff: noqa: E501

import io
import itertools
import warnings

import numpy as np
import pytest

import mpiarray as mpa

from ..catalogue import arrays_in
from ..matrix import pair, sample, spread
from ..oracle import agree, check
from ..versions import require_numpy_for

INF = np.inf


def evaluated(line, *names):
    require_numpy_for(line)
    return eval(f"lambda {', '.join(names)}: ({line})", {"np": np, "inf": INF})


@pytest.mark.host_only
@pytest.mark.parametrize("reader", ["loadtxt", "genfromtxt"])
def test_unpacked_columns_keep_their_dtypes(reader):
    text = "9007199254740993 1.5\n2 2.5\n"
    ours, numpys = (
        getattr(m, reader)(io.StringIO(text), dtype="i8,f8", unpack=True) for m in (mpa, np)
    )
    check(tuple(ours), tuple(numpys))


AT_INFINITY = """
np.interp(np.arange(-1, 6, 0.5), np.arange(5.0), v), np.interp(v, np.arange(5.0), v[::-1])
np.interp([0.0, 1.0, 9.0], np.sort(v), np.arange(5.0)), np.interp([0.5], np.sort(v), [3.0] * 5)
np.interp(np.arange(0, 5, 0.5), np.arange(5.0), np.stack([v, v[::-1]], 1).view(complex)[:, 0])
np.gradient(v, [0, 1, 3, 6, 10.0]), np.gradient(v, [0, 1, 3, 6, 10.0], edge_order=2)
np.gradient(v, np.arange(5.0)), np.gradient(v, 0.5, edge_order=2), np.gradient(v, np.arange(5.0), edge_order=2)
np.cross(v[:2], v[2:]), np.cross(v[:3], v[3:]), np.cross(v[:3], v[2:])
np.trapezoid(v), np.diff(v, 2), np.cumsum(v), np.unwrap(v), np.polyval(v, 2.0), np.polyval([1, 2], v), np.vander(v, 3)
np.median(v), np.quantile(v, [0, 0.3, 0.5, 0.9, 1]), np.ptp(v), np.average(v, weights=np.arange(5)), np.var(v), np.cov(v)
np.round(v, 2), np.sinc(v), np.clip(v, -1, inf), np.isclose(v, v[::-1]), np.i0(v), np.linalg.norm(v), np.convolve(v, [1, -1])
np.pad(v, 2, "linear_ramp"), np.pad(v, 2, "mean"), np.pad(v, 2, "reflect", reflect_type="odd"), np.linspace(v, 1, 3)
""".strip().splitlines()


@pytest.mark.host_only
@pytest.mark.parametrize("line", AT_INFINITY, ids=lambda line: line[:24])
def test_infinities_give_what_numpys_formula_gives(line):
    function = evaluated(line, "v")
    for first, second in itertools.product(range(5), repeat=2):
        v = np.array([0.0, 1.5, -2.0, 3.0, 0.5])
        v[first], v[second] = -INF, INF
        agree(lambda x: tuple(arrays_in(function(x))), pair(v, "rows"), rounding=True)


def test_the_reported_cases_at_infinity():
    check(mpa.interp(mpa.array([0.0, 1.0]), [-INF, 2], [3, 7]), np.array([7.0, 7.0]))
    with warnings.catch_warnings(action="ignore"):
        slopes = mpa.gradient(mpa.array([0, INF, 0, 0, 0]), [0, 1, 3, 6, 10.0])
    check(slopes, np.array([INF, INF, -INF, 0, 0]))


# `v` is a vector, `a` a matrix, `c` a cube and `k` the integers 1 and 2, all distributed.
SPELLINGS = """
np.piecewise(k, [True, False], [5, 9]); np.piecewise(k, [[True, False]], [5]); np.piecewise(v, v > 0, [1, -1])
np.piecewise(v[0], [True, False], [1, 2]); np.piecewise(a, [a > 1, a < -1], [1, -1, 0])
np.convolve(v, [1, 1], 2); np.convolve(v, [1, 1, 2], 1); np.correlate(v, [1, 1], 0); np.correlate(v, [1, 2], 2)
a.flat[()]; a.flat[...]; a.flat[(slice(2, 9),)]; a.flat[k]; a.flat[[]]; a.flat[k.flat]
np.pad(a, k); np.pad(a, k[:, None], constant_values=k); np.pad(a, [k, k], "maximum", stat_length=k); np.pad(v, 2, "linear_ramp", end_values=k)
np.roll(a, k, (0, 1)); np.roll(a, k); np.tile(v, k); np.partition(np.sort(v), k); np.quantile(a, k / 3); np.resize(v, k); np.split(v, k)[1]
np.block([7.0, a[:1]]); np.block([[a, a], [v[None], v[None]]]); np.block([v[0], v, 2]); np.block([[[v]]]); np.block(a)
np.percentile(a, 50, out=v[:1].copy()); np.quantile(a, [0.5], out=v[:1].copy())
np.count_nonzero(a.astype("f8,i4")); np.nonzero(a.astype("f8,i4"))[1]; a.astype("f8,i4,u1")[["f2", "f0"]]["f0"]
np.iscomplex(k.astype("M8[s]")); np.iscomplex(k.astype("m8[s]")); np.iscomplex(k.astype("U3")); np.isreal(k.astype("M8[s]"))
np.isclose(k.astype("m8[s]"), k[::-1].astype("m8[s]"), atol=0)
"""
REFUSED = """
np.nanmean(v, dtype=int); np.nanvar(v, dtype=int); np.nanstd(v, out=k[0, ...]); np.isin(v, v, kind="nonsense"); np.isin(v, v, kind="table")
np.piecewise(k, [True, False], [1, 2, 3]); np.convolve(v, v, 3); a.flat[None]; a.flat[1, 2]; a.flat[v > 0]; a.flat.__setitem__((), 1)
np.block([a, [a]]); np.block([a, []]); np.block([(a, a)]); np.pad(a, k * 0.5); np.pad(a, -k); np.bincount(k, minlength="x")
np.histogram2d(v, v[1:]); np.histogramdd(a[:, :2], bins=[1, 0.99]); np.ravel_multi_index((k, k), (0, 3), "wrap")
"""


def cases(text):
    return [case.strip() for case in text.strip().replace("\n", ";").split(";")]


def operands(kind):
    arrays = sample(7, seed=2), sample((6, 7)), sample((2, 3, 4)), np.array([1, 2])
    return [pair(array, kind) for array in arrays]


@pytest.mark.host_only
@pytest.mark.parametrize("case", cases(SPELLINGS))
def test_other_spellings(case):
    agree(evaluated(case, *"vack"), *operands("rows"), rounding=True)


@pytest.mark.host_only
@pytest.mark.parametrize("case", cases(REFUSED))
def test_what_numpy_refuses(case):
    agree(evaluated(case, *"vack"), *operands("rows"), fails=True)


CREATORS = """
m.linspace(v, v + 1, 4); m.linspace(0, a, 5, False, axis=-1); m.linspace(k, [5, 9], 3, dtype=int); m.linspace(v, v, 3, retstep=True)
m.linspace(v, 2, 1); m.linspace([v[0], v[1]], k, 0); m.logspace(k, 3, 4, base=k + 1); m.geomspace(k, k * 8, 4, axis=1)
m.arange(0, 4, dtype="M8[s]"); m.arange(2, 11, 3, dtype="M8[D]"); m.arange(1, 4, dtype="m8[h]"); m.array([(1, 2), (3, 4)], "2i4")
m.r_[0:36:np.complex64(9j)]; m.c_[c, c]; m.c_[v, v]; m.c_[a, a[:, 0]]; m.c_[k[:1], 5]; m.r_["1", a, a]; m.r_["0,2", v, v]; m.r_["1,2,0", v, 0:7]; m.r_["0,3,1", v, v]; m.r_["-1", c, c]
m.mgrid[np.float32(0.5):np.float32(2):np.float32(0.5), np.float32(0):np.float32(2):np.float32(1)]
m.ogrid[np.float32(0):np.float32(1):np.complex64(3j),][0]; m.mgrid[np.float32(0.5):np.float32(2):np.float32(0.5)]; m.mgrid[np.int8(0):np.int8(3), 0:2]
m.vectorize(lambda x, p: np.polyval(p, x), excluded={1})(v, k); m.vectorize(lambda x, p: x * len(p), excluded=["p"])(a, p=[1, 2, 3])
m.vectorize(lambda x, y: (x + y, int(x > y)))(a, v)
"""


@pytest.mark.host_only
@pytest.mark.parametrize("case", cases(CREATORS))
def test_creators(case):
    function, (plain, ours) = evaluated(case, *"mvack"), zip(*operands("rows"), strict=True)
    check(function(mpa, *ours), function(np, *plain), rounding=True)


IN_FORTRAN_ORDER = """
np.pad(f, 1); np.pad(f, 2, "edge"); np.pad(f, 1, "mean"); np.pad(f, 20, "wrap"); np.delete(f, 1, 0); np.delete(f, slice(1, 3), 1)
np.insert(f, 1, 0, 0); np.insert(f, [1, 2], 0, 1); np.block([[f, f], [f, f]]); np.block([f, f.copy()]); np.concatenate([f, f]); np.hstack([f, f])
np.append(f, f, 1); np.roll(f, 1, 0); np.where(f > 0, f, 0); np.clip(f, 0, 1); np.round(f, 1); np.nan_to_num(f); np.isclose(f, f); np.diff(f)
np.sort(f); np.sinc(f); np.gradient(f)[0]; np.einsum("ij,jk", f, f.T.copy("F"), order="A"); np.tile(f, 2); np.pad(f[::2], 1); np.concatenate([f, f.copy()])
"""


@pytest.mark.parametrize("case", cases(IN_FORTRAN_ORDER))
def test_the_order_in_memory(case):
    function, f = evaluated(case, "f"), np.asfortranarray(sample((6, 7)))
    ours, numpys = function(spread(f, "fortran")), function(f)
    check(ours, numpys, rounding=True)
    assert ours.strides == numpys.strides


@pytest.mark.host_only
def test_a_string_is_spelt_out_into_characters():
    x = mpa.zeros((2, 5), "c")
    x[0] = "asdfg"
    check(x[0], np.array("asdfg", "c"))


@pytest.mark.host_only
@pytest.mark.parametrize("kind", ["replicated", "rows"])
def test_a_copy_in_numpy_is_no_view_here(kind):
    x = spread(np.arange(6.0), kind)
    np.apply_along_axis(lambda line: line[:2], 0, x)[...] = 7
    check(x, np.arange(6.0))


@pytest.mark.parametrize("kind", ["chunks", "cyclic", "boxes"])
@pytest.mark.parametrize("case", cases("""
np.einsum("ii->i", s); np.einsum("ij->ji", s); np.lib.stride_tricks.sliding_window_view(s, 1, 1, writeable=True)
np.trim_zeros(s); np.rollaxis(s, 1); np.real_if_close(s); s.getfield(float)
"""))  # fmt: skip
def test_a_write_to_a_view_shows_or_raises(case, kind):
    view_of, (expected, s) = evaluated(case, "s"), pair(sample((6, 6)) + 99, kind)
    try:
        view_of(s)[...] = 1
    except ValueError as error:
        assert "read-only" in str(error) or "cannot be writeable" in str(error)
    else:
        view_of(expected)[...] = 1
    check(s, expected)
