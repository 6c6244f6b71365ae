import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Partial, Shard
from tests.matrix import ALL, CORE, pair, sample, spread
from tests.oracle import SIZE, agree, calls, check, total_bytes
from tests.versions import has_numpy

VIEWS = [
    lambda x: np.split(x, 3)[1],
    lambda x: np.split(x, [1, 4, 2], axis=-1)[1],
    lambda x: np.array_split(x, 4)[-1],
    lambda x: np.array_split(x, 9, 2)[7],
    lambda x: list(x)[4],
    np.flip,
    lambda x: np.flip(x, (0, -2)),
    np.squeeze,
    lambda x: x[3:4].squeeze(0),
    lambda x: np.squeeze(x[5:, :, 4:]),
    lambda x: np.expand_dims(x, (0, -2)),
    lambda x: np.moveaxis(x, (0, 1), (-1, 0)),
    lambda x: np.swapaxes(x, 0, -1),
    lambda x: x.mT,
]
if has_numpy("2.1"):
    VIEWS.append(lambda x: np.unstack(x, axis=2)[3])


@pytest.mark.parametrize("kind", ALL)
def test_views_are_free_and_write_through(kind):
    a, x = pair(sample((6, 1, 5)), kind)
    for number, view in enumerate(VIEWS):
        with calls():
            actual = view(x)
        check(actual, view(a))
        assert bool(actual._share.tiling.partial_op) == kind.startswith("partial")
        actual[...] = view(a)[...] = number
        check(x, a, gather=False)


def test_errors_are_numpys():
    arrays = pair(sample((6, 1, 5)), "rows")
    for function in [
        lambda x: np.split(x, 4),
        lambda x: np.split(x, 0),
        lambda x: np.array_split(x, 0),
        lambda x: np.array_split(x, 2, 3),
        lambda x: np.flip(x, 3),
        lambda x: np.squeeze(x, 0),
        lambda x: np.expand_dims(x, (1, 1)),
        lambda x: np.moveaxis(x, (0, 1), 0),
        lambda x: np.swapaxes(x, 0, 3),
        lambda x: np.broadcast_to(x, (6, 5)),
        lambda x: np.broadcast_to(x, (6, 2, 5)).fill(0),
    ]:
        agree(function, arrays, fails=True)
    if has_numpy("2.1"):
        agree(lambda x: np.unstack(x[0, 0, 0, ...]), arrays, fails=True)


@pytest.mark.parametrize("kind", ALL)
def test_broadcast_to(kind):
    a, x = pair(sample((4, 1, 3)), kind)
    with calls():
        view = np.broadcast_to(x[2:3], (2, 6, 5, 3))
    x[2] = a[2] = 7
    expected = np.broadcast_to(a[2:3], (2, 6, 5, 3))
    with x.mesh:
        default = mpa.zeros(expected.shape).layout
    for use in (lambda v: v + 1, np.copy, np.zeros_like, lambda v: v.astype(int)):
        assert use(view).layout is default
        check(use(view), use(expected))
    for use in (lambda v: v, lambda v: v.sum(1), np.ravel, lambda v: v[[1, 0], 2:]):
        check(use(view), use(expected))


def test_a_broadcast_view_travels_without_its_copies():
    x = mpa.ones((100 * SIZE, 8))
    with calls("Bcast", "Bcast") as log:
        x + np.broadcast_to(x[0], x.shape)
        x[...] = np.broadcast_to(x[0], x.shape)
    assert total_bytes(log) == 2 * 8 * 8 * (SIZE - 1)


@pytest.mark.parametrize("kind", CORE)
def test_slice_scatter(kind):
    a, b = sample((7, 5)), sample((3, 5), int, 1)
    x, expected = spread(a, kind), a.copy()
    expected[1:6:2] = b
    for src in (b, spread(b, "columns")):
        result = mpa.slice_scatter(x, src, 0, 1, 6, 2)
        assert result.layout is x.layout
        check(result, expected)
    check(x, a)
    np.testing.assert_array_equal(mpa.slice_scatter(a.T, b.T, -1, 1, 6, 2), expected.T, strict=True)


def test_sharding_on_other_axes_is_kept():
    x = spread(sample((4, 6)), "partial-grid")
    with calls():
        assert np.flip(x, 0).placements == np.split(x, 2)[0].placements == (Partial(), Shard(1))
        assert np.expand_dims(x, 0).placements == (Partial(), Shard(2))
