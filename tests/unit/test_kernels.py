"""Compiled loops have NumPy's bits, and its floating-point errors."""

import itertools
import math
import warnings

import numpy as np
import pytest

from mpiarray._src.compiler import evaluation, expressions, passes, reducing
from mpiarray._src.compiler.backends import llvm, native
from mpiarray._src.compiler.expressions import Load, View, current_errors
from mpiarray._src.compiler.indices import box_of
from mpiarray._src.compiler.lowering import Store, lower
from mpiarray._src.devices import HOST

pytestmark = pytest.mark.skipif(not llvm.is_available(), reason="needs llvmlite")

CODES = "?bBhiIlLfdFD"
UFUNCS = sorted(
    {f for f in vars(np).values() if isinstance(f, np.ufunc) and not f.signature}, key=str
)
SPECIAL = [0.0, -0.0, 1, -1, 2, 0.5, np.inf, -np.inf, np.nan, 1e-40, 1e-310, 3e38, -1e308]


@pytest.fixture(autouse=True)
def compiling_at_once(monkeypatch):
    monkeypatch.setattr(passes, "WORTH_COMPILING", 0)
    monkeypatch.setattr(evaluation, "_plans", {})


def values(code, seed, size=1100, special=True):
    """More than two strips, and a few that fill no vector."""
    rng, dtype = np.random.default_rng(seed), np.dtype(code)
    if dtype.kind == "c":
        parts = [values(code.lower(), seed + n, size, special) for n in (10, 20)]
        return np.stack(parts, -1).view(dtype)[:, 0]
    usual = rng.normal(0, 5, size)
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.where(
                special & (rng.random(size) < 0.3), rng.choice(SPECIAL, size), usual
            ).astype(dtype)
    if dtype.kind == "b":
        return usual > 0
    return np.where(
        rng.random(size) < 0.3, rng.integers(-(2**63), 2**63, size), usual.astype(int)
    ).astype(dtype)


def computed(results):
    """By one compiled kernel."""
    targets = [Load(np.empty(result.shape, result.dtype)) for result in results]
    run([Store(*pair) for pair in zip(targets, results, strict=True)], results[0].shape)
    return [target.source for target in targets]


def run(stores, shape):
    loads = expressions.structure([node for store in stores for node in store[:2]])[1]
    ((_, launch),) = lower(stores, box_of(shape), evaluation.numbered(loads))
    assert native.can_compile(launch.program)
    passes.Pass([launch], [], eager=True).run([load.source for load in loads], HOST)


def assert_same_bits(found, expected, note):
    """A NaN's sign and payload aside."""
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), note
    for ours, theirs in (found.real, expected.real), (found.imag, expected.imag):
        is_same = (ours == theirs) & (np.signbit(ours) == np.signbit(theirs))
        assert (is_same | (np.isnan(ours) & np.isnan(theirs))).all(), note


@pytest.mark.parametrize("ufunc", [f for f in UFUNCS if f is not np.isnat], ids=str)
def test_every_loop_has_numpys_bits(ufunc):
    loops = [t for t in dict.fromkeys(ufunc.types) if set(t) <= {*CODES, "-", ">"}]
    loops = [t for t in loops if not (ufunc is np.power and t[0] in "bhil")]
    results, expected = [], []
    with np.errstate(all="ignore"):
        for types in loops:
            arrays = [values(code, n) for n, code in enumerate(types[: ufunc.nin])]
            results += expressions.apply(ufunc, list(map(Load, arrays)), current_errors())
            found = ufunc(*arrays)
            expected += [(types, x) for x in (found if ufunc.nout > 1 else [found])]
        for result, (types, wanted) in zip(computed(results), expected, strict=True):
            assert_same_bits(result, wanted, types)


@pytest.mark.parametrize("source", CODES)
def test_casts(source):
    targets = [t for t in CODES if source not in "fdFD" or t in "?ilfdFD"]
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        for special in True, False:  # C leaves open what an integer makes of a NaN
            array, codes = (
                values(source, 0, special=special),
                [t for t in targets if not special or t not in "il"],
            )
            casts = [expressions.cast(Load(array), np.dtype(t), current_errors()) for t in codes]
            for code, found in zip(codes, computed(casts), strict=True):
                assert_same_bits(found, array.astype(code), code)


@pytest.mark.parametrize("code", "fdD")
@pytest.mark.parametrize("exponent", [2.0, 0.5, -1.0, 3])
def test_a_number_reaches_numpys_loop_as_one(code, exponent):
    array = values(code, 0)
    with np.errstate(all="ignore"):
        (found,) = computed(expressions.apply(np.power, [Load(array), exponent], current_errors()))
        assert_same_bits(found, np.power(array, exponent), code)


@pytest.mark.parametrize("code", "?ifD")
def test_any_strides_and_alignment(code):
    base = values(code, 0, 6 * 20 * 33).reshape(6, 20, 33)
    odd = np.zeros(base.nbytes + 1, np.uint8)[1:].view(code).reshape(base.shape)
    odd[...] = base
    views = [base[::-1, :, ::-1], odd, base[:, :1], base[:, :, :1], np.asfortranarray(base)]
    with np.errstate(all="ignore"):
        for first, second in itertools.combinations(views, 2):
            for key in np.s_[...], np.s_[..., :3], np.s_[..., ::2]:
                total = expressions.apply(np.add, [Load(first[key]), Load(second[key])], ())
                assert_same_bits(*computed(total), first[key] + second[key], key)


def reduced(array, ufunc, start):
    total = np.array(start, array.dtype)
    target = View(Load(total), (), array.shape)
    run([Store(target, Load(array), ufunc)], array.shape)
    return total


@pytest.mark.parametrize("shape", [(3_000_001,), (3000, 1001), (300_000, 11)])
def test_sums_are_as_accurate_as_pairwise_ones(shape):
    for array in np.full(shape, 0.1, "f"), np.random.default_rng(0).random(shape, "f"):
        array = array[..., 1:]
        exact = math.fsum(array.ravel().tolist())
        assert abs(float(reduced(array, np.add, 0)) / exact - 1) < 4 * np.finfo("f").eps


@pytest.mark.parametrize("position", [0, 7, 600, 1099])
def test_extrema_keep_a_nan_and_raise_no_flag(position):
    array = values("d", 0, special=False)
    assert reduced(array, np.maximum, -np.inf) == array.max()
    array[position] = np.nan
    assert np.isnan([reduced(array, np.maximum, -np.inf), reduced(array, np.minimum, np.inf)]).all()


@pytest.mark.parametrize("code", "fdFDl")
@pytest.mark.parametrize(
    "shape", [(700_001,), (301, 1003), (3, 70, 1500), (40_000, 9), (2, 150_000)]
)
def test_a_deferred_reduction_has_the_bits_of_the_stored_array(code, shape, monkeypatch):
    monkeypatch.setattr(type(HOST), "piece_sizes", (2**13, 2**15))
    array = values(code, 0, math.prod(shape), special=False).reshape(shape)
    (value,) = expressions.apply(np.negative, [Load(array)], ())
    every = range(len(shape))
    choices = [axes for count in every for axes in itertools.combinations(every, count + 1)]
    found = {axes: reducing.reduced(value, np.add, axes, array.dtype, HOST) for axes in choices}
    assert found[choices[-1]] is not None
    assert sum(total is not None for total in found.values()) >= len(shape)
    for axes, total in found.items():
        if total is not None:
            assert_same_bits(total, np.asarray((-array).sum(axes)), axes)


def quotient_then(ufunc, first, second):
    """Of 1 / 0, where `first` and `second` say what is done about division by zero."""
    zeros = Load(np.zeros(20))
    with np.errstate(all="ignore", divide=first):
        (quotient,) = expressions.apply(np.divide, [1.0, zeros], current_errors())
    with np.errstate(all="ignore", divide=second):
        return expressions.apply(ufunc, [quotient, 2.0], current_errors())


@pytest.mark.parametrize("ufunc", [np.divide, np.maximum])
def test_each_step_keeps_its_errstate(ufunc):
    assert np.isinf(computed(quotient_then(ufunc, "ignore", "raise"))).all()
    with pytest.raises(FloatingPointError, match=r"^divide by zero encountered in divide$"):
        computed(quotient_then(ufunc, "raise", "ignore"))
    with pytest.warns(RuntimeWarning, match=r"^divide by zero encountered in divide$") as caught:
        computed(quotient_then(ufunc, "warn", "ignore"))
    assert [warning.filename for warning in caught] == [__file__]
    heard = []
    with np.errstate(call=lambda *error: heard.append(error)):
        computed(quotient_then(ufunc, "call", "ignore"))
    assert heard == [("divide by zero", 1)]


def test_errors_are_those_of_numpy_and_no_others():
    nans, errors = Load(np.full(21, np.nan)), current_errors()
    assert not computed(expressions.apply(np.less, [nans, 1.0], errors))[0].any()
    with pytest.warns(RuntimeWarning, match="^invalid value encountered in log$"):
        computed(expressions.apply(np.log, [Load(-np.ones(9))], errors))
    (roots,) = expressions.apply(np.sqrt, [Load(-np.ones(9))], errors)
    with pytest.warns(RuntimeWarning, match="^invalid value encountered in sqrt$"):
        computed([expressions.where(Load(np.zeros(9, bool)), roots, 0, roots.dtype, errors)])


def test_shapes_and_numbers_need_no_new_kernel():
    def scaled(shape, factor):
        array = np.ones(shape)
        (found,) = computed(expressions.apply(np.multiply, [Load(array[..., 1:]), factor], ()))
        assert (found == factor).all()
        return native.compiled.cache_info().misses

    assert scaled((30, 40), 2.0) == scaled((17,), 0.5) == scaled((5, 6, 70), 3)


def test_only_what_has_kept_the_interpreter_busy_is_compiled(monkeypatch):
    monkeypatch.setattr(passes, "WORTH_COMPILING", 2**20)
    array, before = np.ones(2**16, np.int16), native.compiled.cache_info().misses
    (square,) = expressions.apply(np.square, expressions.apply(np.invert, [Load(array)], ()), ())
    counts = []
    for _ in range(32):
        assert (evaluation.evaluate(square, HOST) == 4).all()
        counts.append(native.compiled.cache_info().misses - before)
    assert counts[:4] == [0] * 4 and counts[-1] == 1
