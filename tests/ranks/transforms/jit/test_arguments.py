"""What a call under `jit` takes anew, and what makes it trace again."""

import collections
import types

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray._src.transforms.jit import function
from tests.matrix import sample, spread
from tests.oracle import RANK, check

from .comparing import SHAPE, Counter, assert_like, fields, is_compiled

RATE = 0.5


def shift(u, v):
    v[1:] = u[:-1] + 1
    u[2:] += v[:-2]


def test_arguments_may_be_swapped():
    traces = Counter()
    step = mpa.jit(lambda u, v: traces() or shift(u, v))
    plain, twins = fields(2)
    for _ in range(3):
        step(*twins), shift(*plain)
        plain, twins = plain[::-1], twins[::-1]
    assert_like(twins, plain)
    assert traces.count == 1


@pytest.mark.parametrize("kind", ["rows", "grid", "replicated"])
def test_arguments_may_alias(kind):
    step, (plain, twins) = mpa.jit(shift), fields(2, kind)
    ways = [
        lambda a, b: (a, b),
        lambda a, b: (a, a),
        lambda a, b: (a[1:], b[:-1]),
        lambda a, b: (a[1:], a[:-1]),
        lambda a, b: (a, a[::-1]),
        lambda a, b: (a[:, :5], a[:, 5:]),
    ]
    for way in ways * 2:
        step(*way(*twins)), shift(*way(*plain))
        assert_like(twins, plain)


def test_arrays_over_the_same_blocks_alias():
    (plain,), (twin,) = fields(1)
    mpa.jit(shift)(twin, mpa.from_local(twin.local, twin.layout)), shift(plain, plain)
    check(twin, plain)


def test_containers():
    State = collections.namedtuple("State", "u rate")

    def step(state, rest, *, named):
        rest[0] += state.u * state.rate
        return {"sum": rest[0] + named["w"], "same": (state.u, [None, "text", 3])}

    def call(version, u, v, w):
        return version(State(u, 0.5), [v], named={"w": w})

    plain, twins = fields(3)
    found = call(mpa.jit(step), *twins)
    assert_like([found, twins], [call(step, *plain), plain])
    assert found["same"][0] is twins[0]


def test_a_new_float_traces_nothing():
    traces = Counter()

    def step(u, dt, t):
        traces()
        return u * (dt / 3) + np.sqrt(t), t + dt

    compiled, ((plain,), (twin,)) = mpa.jit(step), fields(1, dtype="float32")
    found = [compiled(twin, dt, 2 * dt) for dt in (0.1, 0.7, 1e-30)]
    assert traces.count == 1
    assert_like(found, [step(plain, dt, 2 * dt) for dt in (0.1, 0.7, 1e-30)])


def test_integers_and_listed_arguments_are_static():
    traces = Counter()

    def step(u, count, rate, *, limit):
        traces()
        for _ in range(count):
            u = u * rate if rate > limit else u + rate
        return u

    compiled = mpa.jit(static_argnums=2, static_argnames="limit")(step)
    (plain,), (twin,) = fields(1)
    cases = [(1, 2.0, 1.0), (2, 2.0, 1.0), (2, 0.5, 1.0), (2, 2.0, 3.0), (1, 2.0, 1.0)]
    found = [compiled(twin, n, rate, limit=limit) for n, rate, limit in cases]
    assert traces.count == 4
    assert_like(found, [step(plain, n, rate, limit=limit) for n, rate, limit in cases])
    check(compiled(twin, 1, rate=0.5, limit=1.0), plain + 0.5)


@pytest.mark.parametrize("options", [{"static_argnums": 2}, {"static_argnames": ["rate"]}])
def test_a_static_parameter_must_exist(options):
    with pytest.raises(ValueError, match="shift has no parameter"):
        mpa.jit(shift, **options)


def test_only_a_function_is_taken():
    with pytest.raises(TypeError, match="jit takes a function, not int"):
        mpa.jit(3)


def test_a_captured_array_is_read_and_written_as_it_is():
    (a, b, c), (u, v, other) = fields(3)
    traces = Counter()

    @mpa.jit
    def step():
        traces()
        u[1:] += v[:-1]

    step()
    v[...] = 2
    step()
    v = other
    step()
    a[1:] += b[:-1] + 2 + c[:-1]
    check(u, a)
    assert traces.count == 1


def times_rate(u):
    return RATE * u


def test_a_global_of_a_helper_is_compared(monkeypatch):
    (plain,), (twin,) = fields(1)
    step = mpa.jit(lambda u: times_rate(u) + 1)
    check(step(twin), 0.5 * plain + 1)
    monkeypatch.setitem(globals(), "RATE", 3.0)
    check(step(twin), 3 * plain + 1)
    monkeypatch.setitem(globals(), "times_rate", np.negative)
    check(step(twin), 1 - plain)


def test_small_captured_arrays_and_containers_count_by_value():
    (plain,), (twin,) = fields(1)
    weights, options = sample(SHAPE[1:]), {"sign": 1}
    step = mpa.jit(lambda u: options["sign"] * u * weights + float(weights[0]))
    for _ in range(2):
        check(step(twin), options["sign"] * plain * weights + weights[0])
        weights[:3] += 1
        check(step(twin), options["sign"] * plain * weights + weights[0])
        options["sign"] = -1


def test_a_method_finds_the_present_arrays_of_its_object():
    class Solver:
        def __init__(self, u, v):
            self.u, self.v = u, v

        def step(self):
            shift(self.u, self.v)

    plain, twins = fields(2)
    ours, theirs = Solver(*twins), Solver(*plain)
    step = mpa.jit(ours.step)
    for _ in range(3):
        step(), theirs.step()
        ours.u, ours.v, theirs.u, theirs.v = ours.v, ours.u, theirs.v, theirs.u
    assert_like(twins, plain)


def test_other_attributes_are_static():
    (plain,), (twin,) = fields(1)
    model = types.SimpleNamespace(rate=2.0)
    step = mpa.jit(lambda u: model.rate * u)
    step(twin)
    model.rate = 3.0
    check(step(twin), 2 * plain)


def test_other_shapes_dtypes_and_layouts_are_traced_anew():
    step = mpa.jit(lambda u: u[1:] * 2)
    for shape, dtype, kind in [
        (7, "d", "rows"),
        (9, "d", "rows"),
        (9, "i", "rows"),
        (9, "i", "uneven"),
    ]:
        plain = sample(shape, dtype)
        check(step(spread(plain, kind)), plain[1:] * 2)


def test_many_traces_are_reported(notes, monkeypatch):
    monkeypatch.setattr(function, "_MOST_TRACES", 2)
    (_,), (twin,) = fields(1)
    step = mpa.jit(lambda u, n: u + n)
    for n in range(5):
        step(twin, n)
    assert notes().count("pass a number that changes as a float") == (RANK == 0)


def test_one_jit_within_another_joins_its_trace():
    inner = mpa.jit(lambda u: u + 1)
    outer = mpa.jit(lambda u: inner(u) * inner(-u))
    (plain,), (twin,) = fields(1)
    check(outer(twin), (plain + 1) * (1 - plain))
    assert mpa.explain(outer, twin).passes == 1


def test_a_fused_function_within_jit():
    step = mpa.jit(lambda u: mpa.fuse(lambda a, b: a * b + 1)(u[1:], u[:-1]))
    (plain,), (twin,) = fields(1)
    check(step(twin), plain[1:] * plain[:-1] + 1)
    assert is_compiled(step, twin)


def test_with_plain_arrays_alone_the_function_is_called():
    plain = sample(SHAPE)
    assert_like(mpa.jit(lambda u: u + 1 if u[0, 0] else u)(plain), plain + 1)


def test_each_call_has_fresh_results():
    step, (_, (twin,)) = mpa.jit(lambda u: (np.zeros_like(u), np.arange(3))), fields(1)
    for _ in range(2):
        zeros, counted = step(twin)
        assert not zeros.any() and counted.tolist() == [0, 1, 2]
        zeros[...] = counted[...] = 5
