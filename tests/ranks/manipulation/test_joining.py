from functools import partial

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Partial, Replicate, Shard
from tests.matrix import ALL, BOXED, CORE, DIRECT, layout, pair, sample, spread
from tests.oracle import SIZE, agree, calls, check, total_bytes
from tests.versions import has_numpy


@pytest.mark.parametrize("first", ALL)
def test_joining_any_layouts_and_dtypes(first):
    left = pair(sample((5, 4), np.int16), first)
    for second in [*CORE, "other-mesh", "numpy"]:
        right = pair(sample((5, 4), np.float32, 1), second)
        agree(lambda x, y: np.concatenate([x, y[:0], y[3:], x[::-1]]), left, right)
        agree(lambda x, y: np.hstack([y, x[:, :1]]), left, right)
        agree(lambda x, y: np.stack([x, y], axis=1), left, right)


@pytest.mark.parametrize("kind", ["rows", "grid"])
def test_forms_and_errors(kind):
    arrays = pair(sample((5, 4)), kind), pair(np.zeros((10, 4), np.float32), "columns")
    for function in [
        lambda x, o: np.concatenate([x, x[1]], axis=None),
        lambda x, o: np.concatenate(x),
        lambda x, o: np.concatenate([x[:0], x[:0]], -2),
        lambda x, o: np.concatenate([x, [[1, 2, 3, 4]]], dtype=np.int8, casting="unsafe"),
        lambda x, o: np.concatenate([x, x], out=o),
        lambda x, o: np.vstack([x[1], x, [0, 0, 0, 0]]),
        lambda x, o: np.hstack([1, x[0], x[2, 2]]),
        lambda x, o: np.stack(list(x), -1),
        lambda x, o: np.stack([x.sum(), x.max()]),
    ]:
        agree(function, *arrays)
    for function in [
        lambda x, o: np.concatenate([x, x], dtype=int),
        lambda x, o: np.concatenate([x, x.T]),
        lambda x, o: np.concatenate([x, x[0]]),
        lambda x, o: np.concatenate([x, x], 2),
        lambda x, o: np.concatenate([x[0, 0, ...]] * 2),
        lambda x, o: np.concatenate([x], out=o),
        lambda x, o: np.concatenate([x, x], out=o, dtype=float),
        lambda x, o: np.stack([x, x[1:]]),
    ]:
        agree(function, *arrays, fails=True)


def test_out_may_overlap_the_parts():
    a, x = pair(sample((10, 4)), "rows")
    check(np.concatenate([x[4:], x[:4]], out=x), np.roll(a, -4, 0))


def test_one_alltoallv_of_the_elements_that_change_rank():
    a = sample((6 * SIZE, 3))
    x, y = spread(a, "rows"), spread(a, "rows")
    with calls("Alltoallv") as log:
        result = mpa.cat([x, y])
    assert result.placements == (Shard(0),)
    owners = np.tile(np.arange(6 * SIZE) // 6, 2)
    assert total_bytes(log) == (owners != np.arange(12 * SIZE) // 12).sum() * 3 * 8
    with calls("Alltoallv"):
        np.concatenate([x.astype("f4"), spread(a, "columns"), a, spread(a, "other-mesh")])
    with calls("Alltoallv") as log:
        np.roll(x, 2, 0)
    assert total_bytes(log) == (SIZE > 1) * SIZE * 2 * 3 * 8
    with calls("Alltoallv", "Alltoallv"):
        np.roll(x, 1), np.pad(x, ((1, 1), (2, 2)), "wrap")


def test_sharding_on_other_axes_is_kept():
    x, p = spread(sample((5, 4)), "uneven"), spread(sample((5, 4)), "partial-grid")
    with calls():
        for result in (np.hstack([x, x]), np.roll(x, 1, 1), np.pad(x, ((0, 0), (1, 2)), "edge")):
            assert result.placements == x.placements
        assert np.stack([p, p]).placements == (Partial(), Shard(2))
        assert np.vstack([p, p]).placements == np.roll(p, 1, 0).placements == p.placements
    assert np.hstack([p, p]).placements == p.placements
    assert (
        np.vstack([p, np.ones(4)]).placements == np.pad(p, 1).placements == (Replicate(), Shard(1))
    )
    assert np.stack(list(x)).placements == (Shard(0),)


@pytest.mark.parametrize("kind", DIRECT)
def test_layout_keyword(kind):
    a = sample((5, 4))
    x = spread(a, "grid")
    for name, argument, options in [
        ("concatenate", lambda v: [v, v], {}),
        ("roll", lambda v: v, {"shift": 3}),
        ("pad", lambda v: v, {"pad_width": 1, "mode": "maximum"}),
    ]:
        expected = getattr(np, name)(argument(a), **options)
        where = layout(kind, expected.shape)
        result = getattr(mpa, name)(argument(x), **options, layout=where)
        assert result.layout is where.bind(expected.shape)
        check(result, expected)


@pytest.mark.parametrize("kind", ALL)
def test_roll(kind):
    arrays = pair(sample((7, 4)), kind)
    for shift, axis in [
        (3, None), (-9, 0), (4, 1), (0, 0), ((1, 2), (1, 0)), ((1, 1), (0, 0)), (1, (0, 1)),
        ((2, 3), None),
    ]:  # fmt: skip
        agree(lambda x, shift=shift, axis=axis: np.roll(x, shift, axis), arrays)
    agree(lambda x: np.roll(x[:0], 2, (0, 1)), arrays)
    agree(lambda x: np.roll(x[2], 1), arrays)
    agree(lambda x: np.roll(x, 1, 2), arrays, fails=True)
    agree(lambda x: np.roll(x, (1, 2, 3), (0, 1)), arrays, fails=True)


MODES = [
    {},
    {"constant_values": ((1, 2), (3.5, 4))},
    *({"mode": mode} for mode in ("edge", "reflect", "symmetric", "wrap", "mean", "minimum")),
    {"mode": "maximum", "stat_length": (1.6, 1)},
    {"mode": "linear_ramp", "end_values": (3, -2)},
    {"mode": "reflect", "reflect_type": "odd"},
    {"mode": "symmetric", "reflect_type": "odd"},
]


@pytest.mark.parametrize("kind", ["uneven", "reversed", "grid", "owner", "partial"])
@pytest.mark.parametrize("options", MODES, ids=str)
def test_pad(options, kind):
    for shape, dtype in [((4, 3), float), ((1, 2), int), ((0, 2), float)]:
        arrays = pair(sample(shape, dtype), kind)
        for width in (0, 1, ((2, 0), (1, 2)), ((0, 0), (7, 8)), ((30, 1), (0, 11))):
            extends_nothing = "mode" in options and shape[0] == 0 and np.ravel(width)[0] > 0
            pad = partial(np.pad, pad_width=width, **options)
            agree(pad, arrays, rounding=True, fails=extends_nothing)


def test_pad_errors():
    arrays = pair(sample((4, 3)), "rows")
    for args, options in [
        ((-1,), {}),
        ((1.5,), {}),
        (([1] * 3,), {}),
        ((1, "x"), {}),
        ((1,), {"z": 1}),
    ]:
        agree(lambda x, a=args, o=options: np.pad(x, *a, **o), arrays, fails=True)
    if has_numpy("2.4"):
        agree(lambda x: np.pad(x, {-1: (1, 2)}), arrays)
    assert np.pad(arrays[1], 1, "empty").shape == (6, 5)
    agree(lambda x: np.pad(x, 1, "median"), arrays)


@pytest.mark.parametrize("kind", BOXED)
@pytest.mark.parametrize(
    "name", ["concatenate", "stack", "vstack", "hstack", "dstack", "column_stack"]
)
def test_the_rows_of_an_array_in_boxes_move_at_once(name, kind):
    a, join = sample((7, 9)), getattr(np, name)
    x = spread(a, kind)
    with mpa.record() as log:
        result = join(x)
    with mpa.record() as by_hand:
        join(x.rebalance())
    check(result, join(a))
    assert len(log.events) == len(by_hand.events)
