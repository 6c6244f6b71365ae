import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Replicate, Shard
from mpiarray._src.rules.routing import ROUTED
from tests.matrix import ALL, CORE, layout, pair, sample, spread
from tests.oracle import RANK, SIZE, agree, as_block, calls, check, total_bytes
from tests.versions import has_numpy

S = np.s_
SHAPE = (6, 4, 5)
I, J = np.array([5, 0, -1, 2, 2, 3, 0]), np.array([[1], [-4], [1]])  # noqa: E741
MASK = sample(SHAPE, bool)
KEYS = [
    S[I], S[[3, 0]], S[:, J], S[I, J], S[I, :, J], S[1:, J, I % 5], S[..., [4, 4]], S[2, [0, 3]],
    S[1, :, [0, 3]], S[None, I, None, 1], S[::-2, None, J], S[I, ..., J, 0], S[[]], S[:0, [1]],
    S[MASK], S[MASK[:, :, 0]], S[:, MASK[0]], S[MASK[:, 0, 0], 1:, 2], S[..., MASK[0, 0], None],
    S[MASK[:, :, 1], [2]], S[[True] * 6, :, 0], S[True], S[1:, False], S[True, [1, 0]],
    S[np.array(2)], S[np.array(1), 0, np.array(-1)], S[I.astype("i1"), range(1)], S[(0, 1),],
]  # fmt: skip
BAD_KEYS = [
    S[[6]], S[:, [0, -5]], S[[0, 1], [0, 1, 2]], S[[1.5]], S[MASK[1:]], S[:, MASK[:, 0, 0]],
    S[I, I, I, I], S[MASK, 0], S[9, [0]], S[[0], ..., ...], S[[0], 1.0], S[np.uint64([2**62])],
]  # fmt: skip


def distributed(key, kind):
    entries = key if isinstance(key, tuple) else (key,)
    return tuple(spread(e, kind) if isinstance(e, np.ndarray) else e for e in entries)


def with_key(function, key, kind):
    """`function` of an array and `key`, which is distributed if the array is."""
    twin = key if kind == "numpy" else distributed(key, kind)
    return lambda x, *rest: function(x, key if isinstance(x, np.ndarray) else twin, *rest)


def read(x, key):
    return x[key]


def write(x, key, value):
    x[key] = value


def add(x, key, value):
    np.add.at(x, key, value)


@pytest.mark.parametrize("kind", ALL)
def test_every_form_of_key(kind):
    arrays = pair(sample(SHAPE), kind)
    for number, key in enumerate(KEYS):
        index = [*CORE, "numpy"][(number + ALL.index(kind)) % (len(CORE) + 1)]
        copy = agree(with_key(read, key, index), arrays)
        if copy.ndim:
            copy.fill(77)
        agree(with_key(write, key, index), arrays, pair(sample(copy.shape, int, number), "uneven"))
        agree(with_key(lambda x, k, v=number: write(x, k, v), key, index), arrays)


@pytest.mark.parametrize(
    "table", ["uneven", "reversed", "replicated", "owner", "partial", "grid", "nested-yx"]
)
def test_every_method(table, method):
    arrays = pair(sample(SHAPE), table)
    for index in ("numpy", "reversed", "grid", "other-mesh"):
        for key in (S[I], S[I, J], S[I, :, J]):
            result = agree(with_key(read, key, index), arrays)
            values = pair(sample(result.shape, seed=1), "columns")
            agree(with_key(add, key, index), arrays, values)
            agree(with_key(write, key, index), arrays, values)
            agree(
                with_key(add, key, index),
                arrays,
                pair(sample(result.shape[-1] if key is I else ()), "rows"),
            )


@pytest.mark.parametrize("index", ["numpy", "rows"])
@pytest.mark.parametrize("key", BAD_KEYS, ids=range(len(BAD_KEYS)))
def test_bad_keys_raise_and_change_nothing(key, index):
    arrays = pair(sample(SHAPE), "grid")
    agree(with_key(read, key, index), arrays, fails=True)
    for function in (write, add):
        agree(with_key(lambda x, k, f=function: f(x, k, 1), key, index), arrays, fails=True)


def test_one_ranks_bad_index_raises_on_all(method):
    x = mpa.zeros(9)
    mine = np.array([1, 9 if RANK == SIZE - 1 else 2])
    index = mpa.from_local(as_block(mine), Layout(Mesh(), [Shard(0)]))
    for use in (lambda: x[index], lambda: write(x, index, 1), lambda: add(x, index, 1)):
        with pytest.raises(IndexError, match="index 9 is out of bounds for axis 0 with size 9"):
            use()
    check(x, np.zeros(9))


@pytest.mark.parametrize("index", ["rows", "reversed", "columns", "nested-yx"])
def test_the_last_duplicate_wins(index, method):
    for shape in [(40,), (5, 8)]:
        places = pair(np.random.default_rng(0).integers(3, size=shape) * 3, index)
        agree(
            write, pair(np.zeros(8), "rows"), places, pair(np.arange(40.0).reshape(shape), "uneven")
        )


@pytest.mark.parametrize("kind", CORE)
def test_values_and_indices_may_overlap_the_target(kind, short_rounds, prefer):
    prefer(ROUTED)
    arrays = pair(np.random.default_rng(0).permutation(24), kind)
    if has_numpy("2.3"):  # before, NumPy reads indices that it has overwritten
        agree(lambda x: write(x, x, x[::-1]), arrays)
    agree(lambda x: write(x, x > 5, x[: int((x > 5).sum())].copy()), arrays)
    agree(lambda x: add(x, x[::-1] % 24, x), arrays)


@pytest.mark.parametrize("kind", CORE)
def test_values_broadcast_as_in_numpy(kind):
    arrays = pair(sample(SHAPE, np.int16), kind)
    for key, value in [
        (S[I], sample(5)), (S[I], sample((7, 1, 1))), (S[:, J], sample((1, 6, 1, 1, 5))),
        (S[MASK[:, :, 0]], sample(5)), (S[:, MASK[0]], sample((6, 1))), (S[I, 0, 0], [1] * 7),
    ]:  # fmt: skip
        agree(lambda x, key=key, value=value: write(x, key, value), arrays)
    agree(lambda x: write(x, x > 0, x[x > 0] * 2), arrays)
    for key, value in [(S[I], [1, 2]), (S[MASK], [1, 2]), (S[I], 10**6), (S[MASK], "x")]:
        agree(lambda x, key=key, value=value: write(x, key, value), arrays, fails=True)


@pytest.mark.parametrize(
    "ufunc",
    [np.add, np.multiply, np.maximum, np.subtract, np.bitwise_xor, np.remainder, np.negative],
)
def test_ufunc_at(ufunc, method):
    places = pair(np.random.default_rng(0).integers(-4, 4, (3, 6)), "columns")
    for dtype, given in [("i1", "i1"), ("i8", "i2"), ("f4", "f8"), ("i2", "f8")]:
        values = [pair(abs(sample((3, 6), given)) % 3 + 1, "uneven")] * (ufunc.nin - 1)
        if ufunc is np.remainder:
            values = [pair(np.arange(18, 0, -1).astype(given).reshape(3, 6), "uneven")]
        fails = ufunc is np.bitwise_xor and given == "f8"
        agree(ufunc.at, pair(sample(4, dtype), "rows"), places, *values, rounding=True, fails=fails)


def test_factors_are_not_multiplied_before_they_meet_the_target(method):
    arrays = pair([0, 1e-300], "rows"), pair(np.arange(40) % 2, "rows")
    agree(np.multiply.at, *arrays, pair(np.full(40, 1e30), "rows"))
    agree(np.multiply.at, pair([0, 1e-300], "rows"), arrays[1], pair(1e30, "numpy"))


def test_a_list_of_index_arrays():
    agree(lambda x, i: x[[i, i[::-1]]], pair(sample(SHAPE), "grid"), pair(I, "rows"))


def test_a_mask_on_a_broadcast_view_is_spread_out():
    x = mpa.ones((8 * SIZE, 4))
    assert np.broadcast_to(x[:1], x.shape)[x > 0].placements == (Shard(0),)


def test_ufunc_at_with_basic_keys_and_a_plain_target():
    arrays = pair(sample((5, 3)), "rows")
    for key in (S[1:], S[2, 1], S[np.array(3)], S[:, np.array(1)]):
        agree(lambda x, key=key: add(x, key, 2), arrays)
    agree(lambda x: np.add.at(x, [0]), arrays, fails=True)
    counts = np.zeros(3, int)
    np.add.at(counts, mpa.arange(1000) % 3, 1)
    assert counts.tolist() == [334, 333, 333]


def test_the_result_follows_the_index():
    x, index = mpa.arange(5000.0), spread(np.arange(99, -1, -1) * 50, "uneven")
    assert x[index].layout is index.layout
    assert x[index.to_numpy()].placements == (Shard(0),)
    table = spread(sample((5, 2)), "columns")
    assert table[index % 5].placements == index.placements
    everywhere = spread(sample(5), "replicated")
    assert everywhere[[1, 2]].placements == (Replicate(),)


def test_sharding_on_other_axes_needs_no_communication():
    x, y = spread(sample(SHAPE), "uneven"), spread(sample(SHAPE), "grid")
    with calls():
        assert x[:, [0, 2]].placements == x[:, MASK[0]].placements == x.placements
        assert y[:, J].placements == (Shard(0), Shard(3))
        y[:, [0, 2]] = 1
        y[I] = 2
        add(y, (I, J), 3)
        y[y > 0] = 0


def test_only_indices_and_their_values_move():
    n, count = 40_000, 500
    x = mpa.arange(float(n * SIZE))
    index = (mpa.arange(count * SIZE) // count + 1) % SIZE * n  # all at the next rank
    for use, sizes in [
        (lambda: x[index], [4, 8]),
        (lambda: write(x, index, index), [4, 8]),
        (lambda: add(x, index, 1.0), [4]),
    ]:
        with calls("allgather", "Alltoall", *["Alltoallv"] * len(sizes)) as log:
            use()
        assert [event.bytes for event in log.events[2:]] == [count * n for n in sizes if SIZE > 1]


def test_a_small_table_is_replicated():
    table, index = mpa.arange(8.0 * SIZE), mpa.arange(9000) % 8
    with calls("allgather", "Allgatherv") as log:
        table[index]
    assert log.events[-1:] == [] or log.events[-1].bytes == 64 * (SIZE - 1)


def test_many_values_for_a_small_target_are_combined_first():
    target, index = mpa.zeros(8 * SIZE), mpa.arange(9000) % 8
    with calls("allgather", "Alltoallv") as log:
        add(target, index, 1)
    assert total_bytes(log) < 200 * SIZE**2
    terms = mpa.zeros(8, layout=layout("partial", (8,)))
    with calls("allgather"):
        add(terms, index, 1)
    check(terms, np.full(8, 1125.0))


def test_a_masks_result_stays_where_it_was_found():
    a = sample((7 * SIZE, 3))
    x = spread(a, "rows")
    with calls("allgather") as log:
        found = x[x > 0]
    assert log.bytes_sent < 40 * SIZE
    assert found.local.size == int((x.local > 0).sum())
    check(found, a[a > 0])


@pytest.mark.mpi(min_size=2)
def test_no_rank_is_flooded(short_rounds, prefer):
    prefer(ROUTED)
    x, index = mpa.arange(9.0 * SIZE), mpa.zeros(30 * SIZE, int)
    with mpa.record() as log:
        check(x[index], np.zeros(30 * SIZE), gather=False)
    assert (
        max(event.bytes for event in log.events if event.routine == "Alltoallv") <= (3 + SIZE) * 8
    )
