"""Random arrays. A replicated draw is made as one rank would make it, and so is the reference."""

import copy
import inspect
import itertools
import pickle

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Replicate, Shard
from mpiarray._src.comm.forecasting import forecasting
from mpiarray._src.layout.boxes.hyperslab import Hyperslab
from mpiarray._src.numpy.random import permutations
from mpiarray._src.numpy.random.stream import Reservation, Stream
from mpiarray._src.ops import random as sampling
from mpiarray._src.ops.random import FlatIndices
from mpiarray.random import default_rng
from tests.matrix import BOXED, DIRECT, layout, spread
from tests.oracle import RANK, SIZE, WORLD, calls, check

SHAPE = (6, 9)
WEIGHTS = np.array([0.5, 0, 0.125, 0.25, 0.0625, 0.0625])
DRAWS = [
    lambda rng, **k: rng.random(SHAPE, np.float32, **k),
    lambda rng, **k: rng.normal(np.arange(9), 3, SHAPE, **k),
    lambda rng, **k: rng.exponential(2, SHAPE, **k),
    lambda rng, **k: rng.integers(-5, 100, SHAPE, np.int8, **k),
    lambda rng, **k: rng.integers(np.arange(9), 2**63, SHAPE, **k),
    lambda rng, **k: rng.choice(10**6, SHAPE, replace=False, **k),
    lambda rng, **k: rng.choice(np.arange(6.0), SHAPE, p=WEIGHTS, **k),
    lambda rng, **k: rng.choice(60, SHAPE, False, np.full(60, 1 / 60), **k),
    lambda rng, **k: rng.permutation(np.arange(54).reshape(SHAPE), 1, **k),
]


def whole():
    return Layout(Mesh(), [Replicate()])


def alone(draw, seed=1):
    return np.asarray(draw(default_rng(seed), layout=whole(), device="cpu"))


def assert_fits(counts, probabilities):
    """A chi-squared test at five standard deviations."""
    expected = np.sum(counts) * np.broadcast_to(probabilities, np.shape(counts))
    freedom = expected.size - 1
    assert ((counts - expected) ** 2 / expected).sum() < freedom + 5 * (2 * freedom) ** 0.5


@pytest.mark.parametrize("kind", DIRECT + BOXED)
def test_values_do_not_depend_on_the_layout(kind, monkeypatch):
    expected = [draw(default_rng(1), layout=whole()).to_numpy() for draw in DRAWS]
    for draw, values in zip(DRAWS, expected, strict=True):  # a GPU has its own last digits
        np.testing.assert_allclose(values, alone(draw), 1e-11, strict=True)
    monkeypatch.setattr(sampling, "TILE_SIZE", 7)
    monkeypatch.setattr(sampling, "GPU_TILE_SIZE", 7)
    for draw, values in zip(DRAWS, expected, strict=True):
        check(draw(default_rng(1), layout=layout(kind, SHAPE)), values, gather=False)


@pytest.mark.parametrize("kind", ["rows", "grid", "cyclic", "partial"])
def test_random_and_uniform_are_numpys_and_send_nothing(kind):
    ours, numpys, where = default_rng([7, 8]), np.random.default_rng([7, 8]), layout(kind, SHAPE)
    out = spread(np.zeros(SHAPE), "reversed")
    with calls():
        drawn = [ours.random(SHAPE, layout=where), ours.uniform(-1, 0.3), ours.random(0)]
        drawn += [ours.uniform(np.arange(9), 9.1, SHAPE, layout=where), ours.random(out=out)]
    check(drawn[0], numpys.random(SHAPE))
    assert (type(drawn[1]), drawn[1]) == (float, numpys.uniform(-1, 0.3))
    check(drawn[3], numpys.uniform(np.arange(9), 9.1, SHAPE))
    check(out, numpys.random(SHAPE))
    assert ours.random(out=np.empty(3)).tolist() == numpys.random(3).tolist()
    assert ours.bit_generator.state == numpys.bit_generator.state


@pytest.mark.parametrize(("width", "period"), [(2, 3), (300, 2000), (1, 10**9), (3, 2**40)])
def test_each_way_of_reading_scattered_words(width, period):
    hyperslab, reserved = (
        Hyperslab(5, width, period, 2**60),
        Stream(np.random.PCG64(3)).reserve(2**60),
    )
    for start in (0, 600, 601):
        words = reserved.read(FlatIndices([hyperslab], [slice(start, start + 600)]))
        for i in (0, 1, 299, 300, 598, 599):
            assert words[i] == np.random.PCG64(3).advance(hyperslab.at(start + i)).random_raw()


def test_a_rank_reads_only_its_share(monkeypatch):
    sizes, read = [], Reservation.read
    monkeypatch.setattr(Reservation, "read", lambda s, p: sizes.append(p.size) or read(s, p))
    x = default_rng(0).random((20_000, SIZE), layout=Layout(Mesh(), [Shard(1)]), device="cpu")
    assert sum(sizes) == x.local.size
    assert len(sizes) == 2


def test_distributed_parameters():
    low, high = np.arange(54).reshape(SHAPE), np.arange(60, 69)
    x, y = spread(low, "cyclic"), spread(high, "uneven")
    check(default_rng(1).uniform(x, y), np.random.default_rng(1).uniform(low, high))
    assert default_rng(1).normal(x, y).layout == x.layout
    check(default_rng(1).integers(x, y), alone(lambda r, **k: r.integers(low, high, **k)))
    check(default_rng(1).choice(x, 4, axis=1), alone(lambda r, **k: r.choice(low, 4, axis=1, **k)))
    expected = alone(lambda rng, **k: rng.choice(6, 20, p=WEIGHTS, **k))
    check(default_rng(1).choice(6, 20, p=spread(WEIGHTS, "rows")), expected)
    distinct = alone(lambda rng, **k: rng.choice(6, 4, False, WEIGHTS, **k))
    check(default_rng(1).choice(6, 4, False, spread(WEIGHTS, "rows")), distinct)
    assert default_rng(1).choice(y, p=spread(np.eye(9)[4], "rows")) == 64
    assert default_rng(1).uniform(x.min(), x.max()) == np.random.default_rng(1).uniform(0, 53)
    check(default_rng(1).integers(x.max(), size=9), alone(lambda r, **k: r.integers(0, 53, 9, **k)))
    with pytest.raises(ValueError, match="scale < 0"):
        default_rng(1).normal(0, 52 - x)


@pytest.mark.parametrize("kind", ["rows", "grid", "cyclic", "partial"])
def test_shuffle_moves_whole_rows(kind):
    a = np.arange(54.0).reshape(SHAPE)
    order, x, items = alone(lambda rng, **k: rng.permutation(6, **k)), spread(a, kind), [*range(6)]
    for target in (x, plain := a.copy(), items):
        default_rng(1).shuffle(target)
    check(x, a[order])
    assert (plain.tolist(), items) == (a[order].tolist(), order.tolist())


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [(0, 2**64, "u8"), (-(2**63), 2**63, "i8"), (1, 3 * 2**62, "u8"), (-3, 4, "i2"), (0, 2, "?")],
)
def test_integers_are_a_128_bit_fraction_of_the_range(low, high, dtype):
    pairs = np.random.PCG64(1).random_raw((2, 50)).T.tolist()
    expected = np.array([low + ((a << 64 | b) * (high - low) >> 128) for a, b in pairs], dtype)
    check(default_rng(1).integers(low, high, 50, dtype), expected)
    check(default_rng(1).integers(low, [high - 1] * 50, None, dtype, endpoint=True), expected)


def test_distributions():
    from scipy.special import ndtr

    for draw, cdf in [
        (lambda rng, **k: rng.normal(3, 2, 20_000, **k), lambda x: ndtr((x - 3) / 2)),
        (lambda rng, **k: rng.exponential(4, 20_000, **k), lambda x: 1 - np.exp(-x / 4)),
        (lambda rng, **k: rng.random(20_000, "f4", **k), lambda x: x),
    ]:
        assert_fits(np.histogram(cdf(alone(draw)), 100, (0, 1))[0], 0.01)
    counts = np.bincount(alone(lambda rng, **k: rng.choice(6, 5000, p=WEIGHTS, **k)))
    assert counts[1] == 0
    assert_fits(counts[WEIGHTS > 0], WEIGHTS[WEIGHTS > 0])
    rng = default_rng(1)
    counts = np.bincount([rng.choice(3, replace=False, p=[0.7, 0.2, 0.1]) for _ in range(200)])
    assert_fits(counts, [0.7, 0.2, 0.1])


def test_all_orders_of_a_few_items_are_equally_likely():
    rng, counts = default_rng(1), dict.fromkeys(itertools.permutations(range(3)), 0)
    for _ in range(600):
        rng.shuffle(items := [0, 1, 2])
        counts[tuple(items)] += 1
    assert_fits(list(counts.values()), 1 / 6)


@pytest.mark.parametrize("length", [permutations._MAX_TABLE + 1, 2**14])
def test_a_long_permutation_sends_nothing_and_has_no_pattern(length):
    with calls():
        x = default_rng(1).permutation(length)
    order = x.to_numpy()
    assert (np.sort(order) == np.arange(length)).all()
    for first, second in ((np.arange(length), order), (order[1:], order[:-1])):
        assert_fits(np.histogram2d(first, second, 16)[0], 1 / 256)
        assert_fits(np.bincount(first % 16 * 16 + second % 16), 1 / 256)


@pytest.mark.parametrize(
    "call",
    [
        "random(3, int)", "random(-1)", "random(3, out=np.empty(4))",
        "random(out=np.empty(3, 'f4'))", "uniform(0, np.inf)", "uniform(1, 0)", "normal(1j)",
        "normal([1, 2], size=3)", "normal(np.ones((2, 3)), size=3)", "exponential(-1)",
        "integers(0)", "integers(3, 3)", "integers([1, 5], 5)", "integers(257, dtype='u1')",
        "integers(-1, 4, dtype='u8')", "integers(2**63 + 1)", "integers(4, dtype=float)",
        "choice(0)", "choice(2.5)", "choice(3, 4, False)", "choice(2, p=[1])",
        "choice(2, p=[0.5, 0.6])", "choice(2, p=[-1, 2])", "choice(2, p=[np.nan, 1])",
        "choice(2, 2, False, [0, 1])", "permutation(2.5)", "permutation([1], 1)", "shuffle(3)",
        "shuffle([1], 1)", "shuffle(np.array(1))",
    ],
)  # fmt: skip
def test_errors_are_numpys(call):
    ours = default_rng(1)
    with pytest.raises((TypeError, ValueError, OverflowError, NotImplementedError)) as numpys:
        eval(f"np.random.default_rng(1).{call}")
    with pytest.raises(numpys.type):
        eval(f"ours.{call}")
    assert ours.bit_generator.state == np.random.PCG64(1).state


@pytest.mark.parametrize(
    "call",
    [
        "integers(0, 0, 0)", "integers(2.5, size=2)", "integers(3, 3, endpoint=True)",
        "integers(9)", "integers(9, dtype=int)", "integers(2, dtype=bool)", "standard_normal()",
        "random(())", "random(dtype='f4')", "choice([], 0)", "choice(5)", "choice([1.5, 2])",
        "choice(['a', 'b'])", "choice(2, p=[0.5, 0.5])", "permutation(0)",
        "choice(np.ones((3, 2)), (4, 5), axis=1)",
    ],
)  # fmt: skip
def test_types_are_numpys(call):
    expected, actual = eval(f"np.random.default_rng(1).{call}"), eval(f"default_rng(1).{call}")
    if isinstance(expected, np.ndarray):
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    else:
        assert type(actual) is type(expected)


def test_signatures_are_numpys_and_the_rest_is_refused_by_name():
    for name in (name for name in vars(mpa.random.Generator) if name[0] != "_"):
        if inspect.isfunction(method := getattr(mpa.random.Generator, name)):
            ours = [
                p for p in inspect.signature(method).parameters if p not in ("layout", "device")
            ]
            assert ours == [*inspect.signature(getattr(np.random.Generator, name)).parameters]
    for owner in (default_rng(1), mpa.random):
        with pytest.raises(AttributeError, match="zipf has no distributed version"):
            owner.zipf(2)
    with pytest.raises(TypeError, match="PCG64"):
        default_rng(np.random.MT19937(1))


def test_without_a_seed_all_ranks_agree_even_outside_the_mesh():
    with Mesh(ranks=[SIZE - 1]):
        values = default_rng().random(), default_rng().random()
    assert WORLD.allgather(values) == [values] * SIZE
    assert values[0] != values[1]
    with forecasting(64, 3):
        assert default_rng().normal(size=640).shape == mpa.random.rand(640).shape


def test_arrays_without_values_advance_the_stream_alike():
    real, meta, part = default_rng(1), default_rng(1), default_rng(1)
    on_last = Layout(Mesh(ranks=[SIZE - 1]), [Shard(0)])
    for draw in DRAWS:
        assert draw(real).dtype == draw(meta, device="meta").dtype
        draw(part, layout=on_last)
        if RANK == 0:
            mpa.explain(draw, real)
        assert real.bit_generator.state == meta.bit_generator.state == part.bit_generator.state


@pytest.mark.parametrize("device", [None, "meta"])
def test_parameters_without_values_advance_the_stream_alike(device):
    def draw(rng, p):
        rng.normal(p, p.max()), rng.integers(p.argmin() + 1, 7), rng.shuffle(p.copy())
        rng.choice(p, 3, p=p), rng.choice(6, p=p), rng.choice(p, 2, replace=False)
        return rng.bit_generator.state

    part = mpa.asarray(WEIGHTS, layout=Layout(Mesh(ranks=[0]), [Shard(0)]), device=device)
    assert draw(default_rng(1), part) == draw(default_rng(1), WEIGHTS)


def test_the_state_can_be_saved_and_restored():
    rng, restored = default_rng(1), default_rng(2)
    rng.integers(9, size=5, dtype="i4")
    restored.bit_generator.state = rng.bit_generator.state
    twins = [restored, copy.deepcopy(rng), pickle.loads(pickle.dumps(rng))]
    expected = rng.normal(size=7).to_numpy()
    for twin in twins:
        check(twin.normal(size=7), expected)


def test_the_legacy_functions_share_one_generator():
    rng, legacy = default_rng(5), mpa.random
    legacy.seed(5)
    check(legacy.rand(3, 4, layout=layout("cyclic", (3, 4))), rng.random((3, 4)).to_numpy())
    state = legacy.get_state()
    assert (legacy.randn(), legacy.randint(2**40)) == (first := rng.normal(), rng.integers(2**40))
    check(legacy.permutation(9), rng.permutation(9).to_numpy())
    legacy.set_state(state)
    assert legacy.normal() == first


def test_legacy_limits_in_any_order_and_drawn_seeds():
    mpa.random.seed(0)
    x = mpa.random.uniform(3, 1, 50)
    assert 1 <= x.min() < 1.5 < 2.5 < x.max() <= 3
    words = default_rng(0).integers(1000, size=2)
    assert default_rng(words).random() == np.random.default_rng(words.to_numpy()).random()
