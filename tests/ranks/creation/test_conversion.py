import copy
from operator import methodcaller

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Box, Layout, Mesh, Owner, Partial, Replicate, Shard
from tests.matrix import ALL, DIRECT, grid, layout, pair, sample, spread
from tests.oracle import RANK, SIZE, WORLD, agree, as_block, calls, check, on_host
from tests.versions import require_numpy

ROWS = Layout(Mesh(), [Shard(0)])


@pytest.mark.parametrize("kind", DIRECT)
def test_asarray_copies_its_part_without_communication(kind):
    a = sample((7, 5))
    expected = a.copy()
    with calls():
        x = mpa.asarray(a, layout=layout(kind, a.shape))
    a[...] = 0
    check(x, expected)


def test_asarray_of_a_distarray():
    x = mpa.arange(6.0)
    assert mpa.asarray(x) is x
    assert mpa.asarray(x, float, layout=ROWS, copy=False) is x
    for fresh in (mpa.asarray(x, copy=True), mpa.array(x), copy.copy(x), copy.deepcopy(x)):
        fresh.fill(0)
    check(x, np.arange(6.0))
    check(mpa.array(x, ndmin=2), np.arange(6.0)[None])
    check(mpa.asarray(x, int, layout=layout("uneven", (6,))), np.arange(6))
    for value, options in [(x, {"dtype": int}), (np.ones(3), {})]:
        with pytest.raises(ValueError, match="copy=False"):
            mpa.asarray(value, **options, copy=False)


@pytest.mark.parametrize("kind", DIRECT)
def test_distribute(kind):
    for shape in [(), (7, 5), (0, 2)]:
        a, where = sample(shape, np.int16), layout(kind, shape)
        root = SIZE // 2
        check(mpa.distribute(a.T.copy().T if where.mesh.rank == root else None, where, root), a)


@pytest.mark.parametrize(
    ("value", "root", "error", "message"),
    [
        (None, 0, TypeError, "must give the array"),
        ([{}], 0, TypeError, "dtype object"),
        ([[1], [1, 2]], 0, ValueError, "inhomogeneous"),
        pytest.param([1], SIZE, ValueError, "out of range", id="no such root"),
    ],
)
def test_distribute_raises_the_roots_error_everywhere(value, root, error, message):
    with pytest.raises(error, match=message):
        mpa.distribute(value if RANK == 0 else [1.0], ROWS, root)


@pytest.mark.mpi(min_size=2)
@pytest.mark.parametrize("shift", [0, 1])
def test_distribute_needs_one_root(shift):
    with pytest.raises(ValueError, match="the same root"):
        mpa.distribute([1.0], ROWS, (RANK + shift) % SIZE)


@pytest.mark.parametrize("kind", ALL)
def test_to_numpy_on_one_rank(kind):
    a = sample((5, 4))
    x = spread(a, kind)
    whole = x.to_numpy(root=SIZE - 1)
    if x.mesh.rank == SIZE - 1:
        np.testing.assert_array_equal(whole, a, strict=True)
    else:
        assert whole is None
    x.to_numpy()[...] = 0
    check(x, a)


def test_from_local_with_uneven_blocks_shares_memory():
    rows = [3] * (SIZE - 1) + [1]
    block = as_block(np.full((rows[RANK], 2), RANK))
    x = mpa.from_local(block, ROWS)
    assert x.layout == Layout(Mesh(), [Shard(0, rows)]).bind((sum(rows), 2))
    block += 1
    check(x, np.repeat(np.arange(1, SIZE + 1), rows)[:, None].repeat(2, axis=1))
    x.local += 1
    assert (block == RANK + 2).all()
    x *= 0
    assert not on_host(block).any()


@pytest.mark.parametrize("kind", ALL)
def test_from_local_rebuilds_any_array(kind):
    for shape in [(), (7, 5), (1, 0, 3)]:
        a = sample(shape)
        x = spread(a, kind)
        with mpa.record() as log:
            y = mpa.from_local(x.local, x.layout, shape)
        assert [event.routine for event in log.events] == ["allgather"]
        assert y.layout is x.layout
        check(y, a)


def test_from_local_on_a_grid():
    mesh = grid()
    i, j = mesh.coords
    x = mpa.from_local(as_block(np.full((i + 1, 2 * j), 10 * i + j)), layout("grid", (1, 1)))
    rows, columns = mesh.shape
    blocks = [[np.full((i + 1, 2 * j), 10 * i + j) for j in range(columns)] for i in range(rows)]
    check(x, np.block(blocks))


def test_from_local_with_an_owner():
    block = as_block(np.arange(3)) if RANK == SIZE - 1 else None
    check(mpa.from_local(block, Layout(Mesh(), [Owner(SIZE - 1)])), np.arange(3))


def _on_last_rank(odd, usual=None):
    return as_block(odd if RANK == SIZE - 1 else np.ones((2, 3)) if usual is None else usual)


@pytest.mark.mpi(min_size=2)
@pytest.mark.parametrize(
    ("block", "placement", "error", "message"),
    [
        (np.ones((2, 3), "f4"), Shard(0), TypeError, "disagree in dtype: float64 on rank 0"),
        (np.ones((2, 4)), Shard(0), ValueError, "must agree on axis 1"),
        (np.ones(2), Shard(0), ValueError, "others have 2 axes"),
        (np.ones((1, 3)), Replicate(), ValueError, "must agree on axis 0"),
        (np.ones((1, 3)), Partial(), ValueError, "must agree on axis 0"),
        (np.ones((2, 3)), Owner(0), ValueError, "not the Owner"),
        (np.ones((2, 3)), Shard(2), ValueError, "axis 2 is out of bounds"),
        (np.ones((1, 3)), Shard(0, [1] + [2] * (SIZE - 1)), ValueError, "the layout has"),
    ],
)
def test_from_local_with_one_odd_block(block, placement, error, message):
    with pytest.raises(error, match=message):
        mpa.from_local(_on_last_rank(block), Layout(Mesh(), [placement]))


@pytest.mark.host_only
def test_from_local_other_errors():
    with pytest.raises(TypeError, match="dtype object"):
        mpa.from_local(_on_last_rank(np.ones((2, 3), object)), ROWS)
    with pytest.raises(ValueError, match=r"gave (a|no) block"):
        mpa.from_local(None if RANK == 0 else np.ones(2), ROWS)
    with pytest.raises(ValueError, match="add up to shape"):
        mpa.from_local(np.ones(2), ROWS, shape=99)
    with pytest.raises(ValueError, match=f"rank {SIZE - 1} gave"):
        mpa.from_local(np.ones(2), ROWS, shape=2 * SIZE + (RANK == SIZE - 1))
    with pytest.raises(TypeError, match="mask"):
        mpa.from_local(np.ma.ones(2) if RANK == 0 else np.ones(2), ROWS)
    with pytest.raises(TypeError, match="mask"):
        mpa.fromfunction(np.ma.log, (4,))
    with pytest.raises(TypeError, match="cannot be Partial"):
        mpa.from_local(np.array(["a"]), Layout(Mesh(), [Partial()]))
    with pytest.raises(TypeError, match="DistArray"):
        mpa.from_local(mpa.ones(3), ROWS)


@pytest.mark.host_only
def test_one_read_only_block_makes_the_array_read_only():
    x = mpa.from_local(_on_last_rank(np.broadcast_to(1.0, (2, 3))), ROWS)
    for write in (lambda: x.fill(0), lambda: np.add(x, 1, out=x), lambda: x.T[1:].fill(0)):
        with pytest.raises(ValueError, match="read-only"):
            write()
    check(x, np.ones((2 * SIZE, 3)))


def test_boxes_and_blocks():
    x = mpa.asarray(sample((7, 2)), layout=layout("uneven", (7, 2)))
    expected = [Box((0, 0), (6, 2), 0), Box((6, 0), (1, 2), SIZE - 1)]
    assert x.boxes == (expected if SIZE > 1 else [Box((0, 0), (7, 2), 0)])
    assert [b for mine in WORLD.allgather([b for b, _ in x.blocks]) for b in mine] == x.boxes
    assert all(block.shape == box.shape for box, block in x.blocks)


@pytest.mark.parametrize("kind", ALL)
def test_copy_astype_and_fill(kind):
    a, x = pair(sample((7, 5)), kind)
    with calls():
        duplicate = x.copy()
        duplicate.fill(3)
    assert duplicate.layout is x.layout
    check(duplicate, np.full((7, 5), 3.0))
    assert x.astype(float, copy=False) is x
    for function in [
        np.copy,
        lambda v: v.astype(np.int8),
        lambda v: v.astype(bool),
        lambda v: np.astype(v, np.complex64),
        lambda v: v.sum().astype(int),
        lambda v: v[2:4].fill(v.max()),
    ]:
        agree(function, (a, x))
    for function in [
        lambda v: v.astype(int, casting="safe"),
        lambda v: v.fill([1, 2]),
    ]:
        agree(function, (a, x), fails=True)


def test_casts_that_depend_on_the_values():
    require_numpy("2.4")
    for values, fitting in [
        ([1, 2, 300], "u8 f4"),
        ([1, 2, -3], "i1 f4"),
        ([0.5, 1, 2], "f4"),
        ([1, 2, np.nan], "f4"),
        ([1, 2, 2**53 + 1], "u8"),
    ]:
        for dtype in ("i1", "u8", "f4"):
            cast = methodcaller("astype", dtype, casting="same_value")
            agree(cast, pair(values, "rows"), fails=dtype not in fitting)


@pytest.mark.host_only
def test_dates_from_strings():
    dates = np.array(["2020-01", "2021-01-02"])
    check(mpa.asarray(dates, "M8"), dates.astype("M8"))
    check(mpa.asarray(dates).astype("M8[h]"), dates.astype("M8[h]"))
    with pytest.raises(ValueError, match="give the dates a unit"):
        mpa.asarray(dates).astype("M8")


@pytest.mark.parametrize("kind", ["rows", "columns", "uneven", "reversed", "owner", "grid"])
def test_view_as_another_dtype(kind):
    a, x = pair(sample((5, 4), complex), kind)
    for function in [
        lambda v: v.view(),
        lambda v: v.view(float),
        lambda v: v.view(float)[:, ::-2].view(np.int64),
        lambda v: v[1:4, 1:].view(np.uint8),
        lambda v: v[3].view(np.float32),
        lambda v: v.view(float)[1:, 1::2].fill(9),
    ]:
        agree(function, (a, x))
    for function in [
        lambda v: v[:, ::2].view(float),
        lambda v: v.T.view(float),
        lambda v: v[0, 0, ...].view(float),
    ]:
        agree(function, (a, x), fails=True)


def test_view_as_a_larger_dtype():
    agree(lambda v: v.view(complex), pair(sample((5, 4)), "uneven"))
    agree(lambda v: v.view(complex), pair(sample((5, 3)), "uneven"), fails=True)
    with pytest.raises(ValueError, match="last axis is sharded"):
        mpa.zeros(48).view(complex)
    with pytest.raises(TypeError, match="Partial"):
        spread(np.ones(3), "partial").view(int)


def test_view_does_not_trust_one_ranks_contiguity():
    strided = as_block(np.ones((2, 8)))[:, ::2]
    x = mpa.from_local(strided if RANK == 0 else as_block(np.ones((2, 4))), ROWS)
    with pytest.raises(ValueError, match="must be contiguous"):
        x.view(np.uint8)
