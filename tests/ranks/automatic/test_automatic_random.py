"""`mpiarray.numpy.random` gives NumPy's numbers, bit for bit, and leaves NumPy's state."""

# ruff: noqa: E501

import copy
import pickle
import random
import tracemalloc

import numpy as np
import pytest
import scipy.stats

import mpiarray as mpa
import mpiarray.numpy as anp
from mpiarray._src.dropin import streams
from tests.automatic import assert_same, is_replicated, is_sharded, limits, no_gather
from tests.oracle import RANK, SIZE, WORLD, calls, check

# Each is called with the shape `s`, a vector `v` that is as long as its last axis, and `m`.
IN_PIECES = """
beta(2, v, s); binomial(40, 0.3, s); chisquare(3, s); dirichlet([1, 2, 3], s); exponential(v, s); f(3, 4, s); gamma(0.5, 2, s); geometric(0.1, s)
gumbel(size=s); hypergeometric(20, 30, 12, s); laplace(size=s); logistic(size=s); lognormal(size=s); logseries(0.7, s); multinomial(9, [0.2, 0.8], s)
multivariate_normal([1, 2, 3], [[2, 1, 0], [1, 2, 0], [0, 0, 1]], s); negative_binomial(3, 0.4, s); noncentral_chisquare(2, 1, s); noncentral_f(3, 4, 1, s)
normal(v, 2, s); normal(m.zeros((s[0], 1)), v); pareto(3, s); poisson(v * 9, s); power(2, s); random(s); rayleigh(size=s); standard_cauchy(s)
standard_exponential(s); standard_gamma(3, s); standard_normal(s); standard_t(4, s); triangular(0, 1, 3, s); uniform(-1, v, s); uniform(2, 5, s)
vonmises(0, 2, s); wald(1, 2, s); weibull(2, s); zipf(3, s); choice(9, s); choice(v, s); choice(len(v), s, p=v / v.sum())
"""
OF_GENERATOR = """
integers(7, size=s); integers(0, 2**40, s); integers(0, (v * 99).astype(int) + 1, s, "i4", True); random(s, "f4"); standard_normal(s, "f4")
standard_exponential(s, method="inv"); choice(m.arange(12).reshape(4, 3), s, axis=1)
"""
OF_RANDOM_STATE = "rand(*s); randn(*s); randint(5, size=s); randint(0, 2**40, s); random_sample(s); uniform(3, 1, s); tomaxint(s)"
WHOLE = """
choice(10**5, s[0], False); permutation(s[0] * s[1]); permutation(m.arange(s[0] * s[1]).reshape(s)); normal(m.arange(s[0] * s[1]))
choice(m.arange(s[0] * s[1]), 5); choice(s[0] * s[1], 5, p=m.ones(s[0] * s[1]) / (s[0] * s[1])); bytes(9); normal(); random(3); poisson(3.5)
"""
WHOLE_OF_GENERATOR = """
integers(9, size=s, dtype="u1"); integers(2, size=s, dtype=bool); permuted(m.arange(s[0] * s[1]).reshape(s), axis=1)
multivariate_hypergeometric([5, 9], 4, s, "count"); permutation(m.arange(s[0] * s[1]).reshape(s), 1); multinomial(5, m.ones((s[1], 2)) / 2, s)
random(out=m.zeros(s)); standard_normal(out=m.zeros(s, order="F")); standard_gamma(2.0, dtype="f4", out=m.zeros(s, "f4"))
"""
SHAPE = (131, 71)
GENERATORS = {
    "default": lambda m: m.random.default_rng(7),
    "mersenne": lambda m: m.random.Generator(m.random.MT19937(7)),
    "legacy": lambda m: m.random.RandomState(7),
    "global": lambda m: m.random.seed(7) or m.random,
}


def cases(text, *kinds):
    lines = [line.strip() for line in text.strip().replace("\n", ";").split(";")]
    return [
        (kind, line) for kind in kinds for line in lines if (kind, line[:3]) != ("global", "tom")
    ]


@pytest.fixture
def short_pieces(monkeypatch):
    """An odd length, so that a buffered half word or a second normal is left between pieces."""
    monkeypatch.setattr(streams, "CHEAP", 100)
    monkeypatch.setattr(streams, "_PIECE", 71 * 13)


def compare(kind, line):
    def draw(m):
        rng = GENERATORS[kind](m)
        half_word = rng.integers if kind in ("default", "mersenne") else rng.randint
        half_word(9, dtype="u4")
        found = eval(
            f"rng.{line}", {"rng": rng, "m": m, "s": SHAPE, "v": m.linspace(0.5, 2, SHAPE[1])}
        )
        return found, half_word(2**31, dtype="u4"), rng.normal()

    (found, *after), (expected, *expected_after) = draw(anp), draw(np)
    assert after == expected_after
    if isinstance(expected, np.ndarray):
        check(found, expected, gather=False)
        assert found._automatic and is_sharded(found) == (expected.nbytes > 2**16)
    else:
        assert type(found) is type(expected) and found == expected


@pytest.mark.usefixtures("short_pieces")
@pytest.mark.parametrize(
    ("kind", "line"),
    cases(IN_PIECES, "default", "legacy")
    + cases(OF_GENERATOR, "default", "mersenne")
    + cases(OF_RANDOM_STATE, "legacy", "global"),
)
def test_in_pieces(kind, line):
    with no_gather():
        compare(kind, line)


@pytest.mark.usefixtures("short_pieces")
@pytest.mark.parametrize(
    ("kind", "line"), cases(WHOLE, "default", "global") + cases(WHOLE_OF_GENERATOR, "default")
)
def test_whole(kind, line):
    compare(kind, line)


@pytest.mark.host_only
@pytest.mark.parametrize("kind", ["default", "global"])
@pytest.mark.parametrize("shape", [(9,), (9, 2), (200, 100)])
def test_shuffle(kind, shape):
    expected, items, numpys_items = (
        np.arange(np.prod(shape)).reshape(shape),
        [*range(9)],
        [*range(9)],
    )
    x = anp.array(expected)
    for m, array, listed in ((anp, x, items), (np, expected, numpys_items)):
        rng = GENERATORS[kind](m)
        rng.shuffle(array), rng.shuffle(listed)
    check(x, expected)
    assert items == numpys_items


def test_what_must_be_whole_is_bounded():
    rng = anp.random.default_rng(0)
    with limits(gather=2**17), calls():
        for draw in (
            lambda: rng.permutation(10**6),
            lambda: rng.integers(9, size=10**6, dtype="i1"),
            lambda: rng.normal(anp.ones(10**6)),
        ):
            with pytest.raises(TypeError, match="MPIARRAY_GATHER_MIB"):
                draw()
    assert rng.random() == np.random.default_rng(0).random()


@pytest.mark.host_only
@pytest.mark.parametrize("name", ["random", "standard_normal"])
def test_memory_follows_the_share_and_nothing_is_sent(name):
    rng, count = anp.random.default_rng(0), 2**22
    tracemalloc.start()
    with calls():
        x = getattr(rng, name)(count)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert is_sharded(x) and peak < (1.15 / SIZE + 0.15) * x.nbytes


def test_a_long_draw_on_every_rank_is_noted(monkeypatch, capsys):
    monkeypatch.setattr(streams, "SLOW", 2**17)
    for rng in anp.random.default_rng(0), anp.random.default_rng(1):
        rng.normal(size=2**18)
    rng.random(2**18)  # which jumps
    anp.random.default_rng().normal(size=2**18)  # which divides the work
    assert capsys.readouterr().err.count("mpiarray.random divides") == (RANK == 0 and SIZE > 1)


def test_a_state_that_was_seen_replays(monkeypatch):
    monkeypatch.setattr(streams, "SLOW", 2**17)
    rng = anp.random.default_rng()
    twin = np.random.Generator(copy.deepcopy(rng.bit_generator))
    check(rng.normal(size=2**18), twin.normal(size=2**18))


def test_without_a_seed_the_ranks_agree():
    anp.random.seed()
    sources = [
        anp.random,
        anp.random.default_rng(),
        anp.random.RandomState(),
        anp.random.default_rng(anp.random.SeedSequence()),
    ]
    sources += [
        anp.random.Generator(getattr(anp.random, name)())
        for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
    ]
    draws = [source.random() for source in sources]
    assert WORLD.allgather(draws) == [draws] * SIZE and len(set(draws)) == len(draws)


@pytest.mark.host_only
def test_scipy_shares_the_streams():
    def draws(m):
        m.random.seed(3)
        rng = m.random.default_rng(3)
        found = (
            m.random.rand(2),
            scipy.stats.norm.rvs(size=2),
            scipy.stats.gamma.rvs(2, size=2, random_state=rng),
        )
        return [np.asarray(x).tolist() for x in (*found, m.random.rand(2), rng.random(2))]

    assert draws(anp) == draws(np)


@pytest.mark.parametrize("kind", ["default", "mersenne", "legacy"])
def test_generators_pickle_and_stay_ours(kind):
    rng = GENERATORS[kind](anp)
    rng.normal()
    twin = pickle.loads(pickle.dumps(rng))
    assert type(twin) is type(rng) and isinstance(twin, type(GENERATORS[kind](np)))
    found = twin.normal(size=3)
    assert is_replicated(found) and found.tolist() == rng.normal(size=3).tolist()


def test_a_checkpoint_brings_back_automatic_arrays_and_generators(folder):
    rng, checkpointer = anp.random.default_rng(5), mpa.Checkpointer(folder)
    state = {"small": rng.normal(size=4), "large": rng.normal(size=10**5), "explicit": mpa.ones(4)}
    checkpointer.save(**state, rng=rng)
    restored = checkpointer.restore()
    for name, array in state.items():
        check(restored[name], array.to_numpy())
        assert (restored[name]._automatic, restored[name].layout) == (
            array._automatic,
            array.layout,
        )
    assert restored["rng"].normal(size=2).tolist() == rng.normal(size=2).tolist()
    assert type(restored["rng"]) is anp.random.Generator


@pytest.mark.parametrize(
    "line",
    [
        "np.vectorize(lambda t: t + np.random.rand())(a)",
        "np.vectorize(lambda t: rng.random() if t > 40 else t)(a)",
        "np.vectorize(lambda t, layout: random.random() + layout)(a, layout=2)",
        "np.apply_along_axis(lambda row: row + stats.norm.rvs(), 1, a)",
        "np.apply_along_axis(lambda row: row - a[0], 1, a)",
        "np.vectorize(lambda t: a[5, 6] if t > 40 else t)(a)",
    ],
)
def test_a_callback_may_draw_and_read_other_arrays(line):
    def evaluated(m):
        m.random.seed(1)
        random.seed(2)
        rng, a = m.random.default_rng(3), m.arange(42.0).reshape(6, 7)
        names = {"np": m, "a": a, "rng": rng, "random": random, "stats": scipy.stats}
        return eval(line, names), m.random.rand(), rng.random(), random.random()

    with limits(small=0):
        assert_same(evaluated(anp), evaluated(np))
