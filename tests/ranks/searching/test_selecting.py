import numpy as np
import pytest

import mpiarray as mpa
from tests.matrix import ALL, CORE, pair, sample, spread
from tests.oracle import SIZE, agree, calls, check, total_bytes
from tests.versions import has_numpy


@pytest.mark.parametrize("kind", ALL)
def test_nonzero_and_compress(kind):
    for shape in [(9,), (5, 3, 2), (0, 2)]:
        arrays = pair(sample(shape, int) % 3, kind)
        for function in (np.nonzero, np.flatnonzero, np.where, lambda x: (x * 0).nonzero()):
            agree(function, arrays)
    arrays = pair(sample((5, 3)), kind), pair([1, 0, 2, 0, 0, 0], "uneven")
    for function in [
        lambda x, c: np.compress(c, x, 0),
        lambda x, c: x.compress(c[:2], 1),
        lambda x, c: np.compress(c, x),
    ]:
        agree(function, *arrays)
    for function in [
        lambda x, c: np.compress([0, 0, 0, 1], x, 1),
        lambda x, c: np.compress([[1]], x),
    ]:
        agree(function, *arrays, fails=True)
    if has_numpy("2.1"):
        agree(lambda x, c: np.nonzero(x[0, 0, ...]), *arrays, fails=True)


@pytest.mark.parametrize("kind", CORE)
def test_where(kind):
    arrays = pair(sample((5, 3), "f4"), kind), pair(sample(3, "i1"), "uneven")
    for function in [
        lambda x, y: np.where(x > 0, x, y),
        lambda x, y: np.where(x[1:] > x[:-1], 0.5, x[1:]),
        lambda x, y: np.where(y, 1, 2.5),
        lambda x, y: np.where([[True], [False]], y, np.float32(3)),
        lambda x, y: np.where(x.sum() > 0, x.max(), 0),
        lambda x, y: np.where(True, y, x),
    ]:
        agree(function, *arrays)
    for function in [
        lambda x, y: np.where(x, y),
        lambda x, y: np.where(x, y[1:], 0),
    ]:
        agree(function, *arrays, fails=True)


@pytest.mark.parametrize("kind", CORE)
def test_comparing_whole_arrays(kind):
    a = np.array([[1, np.inf, 3], [np.nan, 0, -2]])
    for b in (a, a + 1e-9, a + 1e-3, np.where(a == 3, 4, a), a[0], 1):
        for x, y in [(a, b), (a[:1], np.broadcast_to(b, a.shape)[:1])]:
            for equal_nan in (False, True):
                for function in (np.array_equal, np.allclose):
                    result = function(
                        spread(x, kind), spread(np.array(y), "rows"), equal_nan=equal_nan
                    )
                    assert result is function(x, y, equal_nan=equal_nan)
        agree(lambda x, b=b: np.isclose(b, x, atol=[0, 0, 1]), pair(a, kind))
    agree(lambda x: np.isclose(x, 2, rtol=0.5), pair(sample(9, "u1"), kind))
    assert not np.array_equal([1, 2], spread(a, kind))


@pytest.mark.parametrize("kind", CORE)
def test_copyto(kind):
    arrays = pair(sample((5, 3), "i2"), kind), pair(sample((5, 3), seed=1), "columns")
    for function in [
        lambda x, y: np.copyto(x, y, "unsafe", y > 0),
        lambda x, y: np.copyto(y, x[None, ::-1]),
        lambda x, y: np.copyto(x[1:], x[:-1], where=[True, False, True]),
        lambda x, y: np.copyto(x, 3, where=x < 0),
    ]:
        agree(function, *arrays)
    for function in [
        lambda x, y: np.copyto(x, y),
        lambda x, y: np.copyto(x, 3.5),
        lambda x, y: np.copyto(x, [1, 2]),
        lambda x, y: np.copyto(x, 1, where=x),
    ]:
        agree(function, *arrays, fails=True)
    if has_numpy("2.1"):
        agree(lambda x, y: np.copyto(x, 10**6), *arrays, fails=True)


@pytest.mark.parametrize("kind", ALL)
def test_copyto_and_eye_into_an_equal_layout_are_local(kind):
    a = sample((5, 3))
    x, y = spread(a, kind), spread(a * 0, kind)
    with calls():
        np.copyto(y, x)
        assert (y.local == x.local).all()
        assert mpa.eye(5, 3, -1, out=x) is x
    check(y, a)
    check(x, np.eye(5, 3, -1))
    with pytest.raises(ValueError, match="out has shape"):
        mpa.eye(5, out=x)


@pytest.mark.parametrize("table", ["numpy", "uneven", "partial"])
@pytest.mark.parametrize("kind", ["reversed", "grid"])
def test_searching_a_small_table(kind, table):
    arrays = pair(sample((6, 5)), kind), pair([-3, 0, 0, 1.25, 4], table)
    for function in [
        lambda x, t: np.searchsorted(t, x),
        lambda x, t: np.searchsorted(t[::-1], x, "right", [4, 3, 2, 1, 0]),
        lambda x, t: np.searchsorted(t, x[2, 2]),
        lambda x, t: np.digitize(x, t),
        lambda x, t: np.digitize(x, t[::-1], right=True),
    ]:
        agree(function, *arrays)
    for function in [
        lambda x, t: np.digitize(x, t[[0, 4, 1]]),
        lambda x, t: np.searchsorted(t, x, sorter=[0, 1]),
        lambda x, t: np.searchsorted(t, x, "middle"),
        lambda x, t: np.searchsorted(t[None], x),
    ]:
        agree(function, *arrays, fails=True)


def test_only_the_table_moves():
    x, table = mpa.ones(1000), mpa.arange(4.0 * SIZE)
    with calls("Allgatherv") as log:
        assert np.searchsorted(table, x).layout is x.layout
    assert total_bytes(log) == table.nbytes * (SIZE - 1)


def test_searchsorted_gives_c_order_as_numpy_does():
    values = sample((5, 3))
    for view in (np.transpose, lambda x: np.broadcast_to(x[0], (5, 3))):
        expected = np.searchsorted([-1, 0, 2], view(values))
        found = np.searchsorted([-1, 0, 2], view(spread(values, "rows")))
        check(found, expected)
        assert found.strides == expected.strides
