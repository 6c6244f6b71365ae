import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Shard
from tests.matrix import ALL, CORE, DIRECT, layout, pair, sample, spread
from tests.oracle import agree, calls, check


def indices(shape, length, seed=0):
    return np.random.default_rng(seed).integers(-length, length, shape)


@pytest.mark.parametrize("kind", ALL)
def test_take(kind):
    arrays = pair(sample((6, 5)), kind), pair(indices((3, 4), 5), "uneven")
    for function in [
        lambda x, i: np.take(x, i, 0),
        lambda x, i: x.take(i * 5),
        lambda x, i: np.take(x, i * 9, -1, mode="wrap"),
        lambda x, i: np.take(x, i * 9, mode="clip"),
        lambda x, i: np.take(x, 7),
        lambda x, i: np.take(x, i[1, 1], 1),
        lambda x, i: np.take(x, [[True], [False]], 0),
        lambda x, i: np.take(x, [], 0),
        lambda x, i: np.take(x, [5, 0, 1, 3, 3, 2], 0, out=x),
    ]:
        agree(function, *arrays)
    for function in [
        lambda x, i: np.take(x, i * 9),
        lambda x, i: np.take(x, i / 2),
        lambda x, i: np.take(x, i, mode="x"),
        lambda x, i: np.take(x[:0], i, 0, mode="wrap"),
    ]:
        agree(function, *arrays, fails=True)


@pytest.mark.parametrize("kind", DIRECT)
def test_a_plain_table_and_the_layout_keyword(kind):
    a, i, where = sample(6), indices(9, 6), layout(kind, (9,))
    result = mpa.take(a, spread(i, "rows"), layout=where)
    assert result.layout is where.bind(9)
    check(result, a[i])


@pytest.mark.parametrize("kind", ["uneven", "reversed", "replicated", "owner", "partial", "grid"])
def test_along_an_axis(kind, method):
    arrays = pair(sample((6, 5)), kind)
    for index in ("numpy", "rows", "columns"):
        for axis, shape in [(0, (8, 5)), (1, (6, 7)), (0, (2, 1)), (None, (9,))]:
            places = pair(indices(shape, 5), index)
            found = agree(lambda x, i, a=axis: np.take_along_axis(x, i, a), arrays, places)
            values = pair(sample(found.shape, seed=2), "grid")
            agree(lambda x, i, v, a=axis: np.put_along_axis(x, i, v, a), arrays, places, values)


def test_along_an_axis_broadcasts_and_refuses_as_numpy():
    arrays = pair(sample((6, 5)), "rows"), pair(indices((4, 5), 5), "rows")
    uses = np.take_along_axis, lambda x, i, axis: np.put_along_axis(x, i, i * 2, axis)
    for function in [
        lambda x, i, f: f(x[:, :1], i, 0),
        lambda x, i, f: f(x, x.argmax(0, keepdims=True), 0),
        lambda x, i, f: f(x, i[:0], 0),
    ]:
        for use in uses:
            agree(lambda x, i, g=function, f=use: g(x, i, f), *arrays)
    for function in [
        lambda x, i, f: f(x, i[0], 0),
        lambda x, i, f: f(x, i[:, :3], 0),
        lambda x, i, f: f(x, i * 3, 0),
        lambda x, i, f: f(x, i > 0, 0),
        lambda x, i, f: f(x, i / 2, 0),
        lambda x, i, f: f(x, i, None),
        lambda x, i, f: f(x, i, 2),
    ]:
        for use in uses:
            agree(lambda x, i, g=function, f=use: g(x, i, f), *arrays, fails=True)


def test_sharding_on_the_other_axes_stays():
    x, i = spread(sample((9, 500)), "uneven"), indices((9, 3), 5)
    index = spread(i, "uneven")
    with calls():
        assert np.take_along_axis(x, i, 1).placements == x.placements
        np.put_along_axis(x, i, 0, 1)
    with calls("allgather", "allgather"):  # whether all indices are in range
        assert np.take_along_axis(x, index, 1).layout is index.layout
        np.put_along_axis(x, index, index, 1)


def pytorch_scatter(x, axis, index, src, add):
    result = x.copy()
    for position in np.ndindex(index.shape):
        place = (*position[:axis], index[position], *position[axis + 1 :])
        result[place] = result[place] * add + (src[position] if np.ndim(src) else src)
    return result


@pytest.mark.parametrize("kind", CORE)
@pytest.mark.parametrize("axis", [0, 1])
def test_pytorch_forms(kind, axis, method):
    a, i, src = sample((6, 5, 3)), indices((4, 4, 2), 5), sample((5, 4, 3), seed=1)
    x, index = spread(a, kind), spread(i, "uneven")
    corner = (slice(None), slice(4), slice(2)) if axis == 0 else (slice(4), slice(None), slice(2))
    check(mpa.gather(x, axis, index), np.take_along_axis(a[corner], i, axis))
    for function, add in [(mpa.scatter, False), (mpa.scatter_add, True)]:
        for given, values in [(spread(src, "columns"), src), (2.5, 2.5)]:
            result = function(x, axis, index, given)
            assert result.layout is x.layout
            check(result, pytorch_scatter(a, axis, i, values, add))
    check(x, a)


def test_pytorch_forms_refuse_what_does_not_fit():
    x, index = mpa.zeros((3, 3)), mpa.zeros((2, 4), int)
    for use, message in [
        (lambda: mpa.gather(x, 0, index), "does not fit x of shape"),
        (lambda: mpa.scatter(x, 0, index[0], 1), "does not fit x of shape"),
        (lambda: mpa.scatter_add(x, 1, index, x), "does not fit src of shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            use()
    with pytest.raises(TypeError, match="tuple or list"):
        mpa.index_put(x, index, 1)
    assert mpa.gather([[1, 2], [3, 4]], 1, [[0, 0], [1, 0]]).tolist() == [[1, 1], [4, 3]]


@pytest.mark.parametrize("kind", CORE)
def test_index_put(kind):
    a, i, j, v = sample((6, 5)), indices(20, 6), indices(20, 5, 1), sample(20, seed=2)
    x, key = spread(a, kind), (spread(i, "rows"), j)
    assigned, added = a.copy(), a.copy()
    assigned[i, j] = v
    np.add.at(added, (i, j), v)
    check(mpa.index_put(x, key, spread(v, "uneven")), assigned)
    check(mpa.index_put(x, key, v, accumulate=True), added)
    check(x, a)


@pytest.mark.parametrize("kind", CORE)
def test_put(kind):
    arrays = pair(sample((6, 5)), kind), pair(indices((2, 4), 30), "columns")
    for function in [
        lambda x, i: np.put(x, i, i + 1),
        lambda x, i: x.put(i, [1, 2, 3]),
        lambda x, i: np.put(x.T, i[0], i),
        lambda x, i: np.put(x, i * 7, 4, mode="wrap"),
        lambda x, i: np.put(x, 99, 5, mode="clip"),
        lambda x, i: np.put(x, i, []),
    ]:
        agree(function, *arrays)
    agree(lambda x, i: np.put(x, [30, 1], 6), *arrays, fails=True)
    assert spread(sample(9), "rows").take([0, 8]).placements == (Shard(0),)
