from contextlib import nullcontext

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Partial, Shard
from tests.matrix import ALL, CORE, DIRECT, layout, pair, sample, spread
from tests.oracle import SIZE, agree, calls, check, total_bytes
from tests.versions import has_numpy

SHAPES = [
    -1,
    (24, 5),
    (6, 20),
    (2, 3, 4, 5),
    (5, 4, 6),
    (1, 120, 1),
    (2, 60),
    (6, 2, 2, 5),
    (8, 15),
]


@pytest.mark.parametrize("kind", ALL)
def test_reshape(kind):
    arrays = pair(sample((6, 4, 5)), kind)
    for shape in SHAPES:
        result = agree(lambda x, shape=shape: x.reshape(shape), arrays)
        assert bool(result._share.tiling.partial_op) == kind.startswith("partial")
    if kind in ("reversed", "fortran", "strided"):  # their memory order is not their twin's
        return
    for order in "FA":
        agree(lambda x, order=order: x.T.reshape(10, -1, order=order), arrays)
    for order in "CFAK":
        agree(lambda x, order=order: np.ravel(x.transpose(1, 0, 2)[::-1], order), arrays)
        agree(lambda x, order=order: x.T.flatten(order), arrays)


@pytest.mark.parametrize("kind", CORE)
def test_small_shapes_and_errors(kind):
    for old, new in [
        ((), (1, 1)),
        ((1, 1), ()),
        ((0, 3), (3, 0, 2)),
        ((1, 5), 5),
        ((5, 1), (1, 5)),
    ]:
        agree(lambda x, new=new: np.reshape(x, new), pair(sample(old), kind))
        if has_numpy("2.1"):
            agree(lambda x, new=new: np.reshape(x, new, copy=True), pair(sample(old), kind))
    for new in (7, (-1, -1), (4, -1), 2.0):
        agree(lambda x, new=new: x.reshape(new), pair(sample((2, 3)), kind), fails=True)


@pytest.mark.parametrize(
    ("kind", "function", "is_view"),
    [
        ("rows", lambda x, **o: x.reshape(24, 5, **o), True),
        ("uneven", lambda x, **o: x.reshape(-1, **o), True),
        ("rows", lambda x, **o: x.reshape(6, 2, 1, 10, **o), True),
        ("columns", lambda x, **o: x.reshape(2, 12, 5, **o), True),
        ("grid", lambda x, **o: x.reshape(24, 5, **o), True),
        ("rows", lambda x, **o: x[::-1, ::-1, ::-1].reshape(-1, **o), True),
        ("rows", lambda x, **o: x[::2].reshape(3, 20, **o), True),
        ("replicated", lambda x, **o: x.reshape(5, 4, 6, **o), True),
        ("rows", lambda x, **o: x.reshape(2, 3, 20, **o), False),
        ("columns", lambda x, **o: x.reshape(6, 20, **o), False),
        ("rows", lambda x, **o: x[::2].reshape(-1, **o), False),
        ("rows", lambda x, **o: x[:, :, 1:].reshape(6, -1, **o), False),
    ],
)
def test_view_or_copy_at_any_rank_count(kind, function, is_view):
    a, x = pair(sample((6, 4, 5)), kind)
    if is_view:
        with calls():
            function(x, copy=False)
        function(a)[...] = 99
    else:
        with pytest.raises(ValueError, match="copy=False"):
            function(x, copy=False)
    function(x)[...] = 99
    is_lost = not is_view and np.shares_memory(function(a), a)
    with pytest.warns(RuntimeWarning, match="lacks the write") if is_lost else nullcontext():
        check(x, a)


def test_ravel_copies_what_is_not_contiguous():
    arrays = pair(sample((6, 4)), "rows")
    agree(lambda x: x.ravel().fill(1), arrays)
    agree(lambda x: x[:, 0].ravel().fill(2), arrays)
    agree(lambda x: x.flatten().fill(3), arrays)


def test_a_copy_is_one_exchange_into_even_blocks():
    n = 6 * SIZE
    columns = mpa.ones((n, n), layout=layout("columns", (n, n)))
    with calls("Alltoallv") as log:
        assert columns.ravel().placements == (Shard(0),)
    assert total_bytes(log) == columns.nbytes * (SIZE - 1) // SIZE
    with calls("Alltoallv"):
        assert mpa.ones(3 * 100 * SIZE).reshape(3, -1).placements == (Shard(1),)
    with calls():
        assert mpa.ones(n * n).reshape(n, n).placements == (Shard(0),)


@pytest.mark.parametrize("kind", DIRECT)
def test_layout_keyword(kind):
    a = sample((6, 4))
    for source in ("grid", "partial"):
        x = spread(a, source)
        for name, argument in [("reshape", (4, 1, 6)), ("tile", (2, 3)), ("repeat", 2)]:
            expected = getattr(np, name)(a, argument)
            result = getattr(mpa, name)(x, argument, layout=layout(kind, expected.shape))
            assert result.layout is layout(kind, expected.shape).bind(expected.shape)
            check(result, expected)


@pytest.mark.parametrize("kind", ALL)
def test_tile_and_repeat(kind):
    arrays = pair(sample((5, 3)), kind)
    for reps in (1, 2, (3, 1), (2, 1, 2), (0, 2), (11, 2), ()):
        agree(lambda x, reps=reps: np.tile(x, reps), arrays)
    agree(lambda x: np.tile(x, -1), arrays, fails=True)
    for repeats, axis in [
        (2, None), (3, 0), ([2], 1), (0, 0), (1, 1), ([0, 3, 1, 0, 2], 0), ([1, 0, 4], -1),
        (np.arange(15) % 3, None),
    ]:  # fmt: skip
        agree(lambda x, repeats=repeats, axis=axis: x.repeat(repeats, axis), arrays)
    for arguments in [([1, 2], 0), (-1, 0), ([1, -1, 1], 1), (2, 2)]:
        agree(lambda x, arguments=arguments: x.repeat(*arguments), arrays, fails=True)
    agree(lambda x, n: np.repeat(x, n, 0), arrays, pair([3, 0, 0, 1, 2], "uneven"))
    agree(lambda x: np.tile(x[1, 1], 3), arrays)
    agree(lambda x: np.repeat(x[1, 1, ...], 3), arrays)


def test_repetitions_are_even_and_keep_the_other_axes():
    x = spread(sample((4 * SIZE, 3)), "uneven")
    with calls():
        assert np.tile(x, (1, 2)).placements == np.repeat(x, 2, 1).placements == x.placements
        assert np.tile(spread(sample(4), "partial"), 2).placements == (Partial(),)
    with calls("Alltoallv", "Alltoallv"):
        assert np.tile(x, (2, 1)).placements == np.repeat(x, 2, 0).placements == (Shard(0),)
    assert np.repeat(x, np.arange(4 * SIZE), 0).placements == (Shard(0),)
    assert np.tile(x[0], (50, 1)).placements == (Shard(0),)


def test_no_rank_makes_all_the_copies():
    n = 4000
    x, counts = mpa.ones((2 * SIZE, 4)), mpa.zeros(n, int)
    counts[:2] = n * SIZE
    for repeated in (lambda: np.repeat(x[:1], n * SIZE, 0), lambda: mpa.repeat(np.ones(n), counts)):
        with mpa.record() as log:
            result = repeated()
        assert result.placements == (Shard(0),)
        assert log.bytes_sent < result.local.nbytes / 2
        assert result.all()


def test_a_small_array_is_sent_once_and_tiled_where_it_is_needed():
    x = mpa.arange(4 * SIZE)
    with calls("Allgatherv") as log:
        np.tile(x, 1000)
    assert total_bytes(log) == x.nbytes * (SIZE - 1)
