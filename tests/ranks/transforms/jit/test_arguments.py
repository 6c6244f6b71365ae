"""What a call under `jit` takes anew, and what makes it trace again."""

import collections
import dataclasses
import enum
import functools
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


def test_attributes_are_compared():
    (plain,), (twin,) = fields(1)
    model = types.SimpleNamespace(rate=2.0)
    step = mpa.jit(lambda u: model.rate * u)
    step(twin)
    model.rate = 3.0
    check(step(twin), 3 * plain)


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
    assert notes().count("a number that changes should be a float") == (RANK == 0)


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


class Field:
    def __init__(self, data):
        self.data = data

    def __getitem__(self, key):
        return self.data[key]


@dataclasses.dataclass(slots=True)
class Levels:
    old: Field
    new: Field


def test_objects_with_fields_may_swap_places():
    traces = []

    def step(levels):
        traces.append(None)
        levels.new.data[1:] = levels.old[:-1] + 1
        return levels

    compiled, (plain, twins) = mpa.jit(step), fields(2)
    for arrays, version in (twins, compiled), (plain, step):
        levels = Levels(*map(Field, arrays))
        for _ in range(3):
            assert version(levels) is levels
            levels.old, levels.new = levels.new, levels.old
    assert_like(twins, plain)
    assert len(traces) == 1 + 3


def test_a_dataclass_goes_in_and_comes_out():
    @dataclasses.dataclass(frozen=True)
    class State:
        u: object

    traces = Counter()
    step = mpa.jit(lambda state: traces() or State(state.u + 1))
    (plain,), (twin,) = fields(1)
    check(step(step(step(State(twin)))).u, plain + 3)
    assert traces.count == 1


def rotated(a, b):
    levels = collections.deque([a, b])
    return lambda: levels[0] * 2, levels.rotate


def ordered(a, b):
    named = collections.OrderedDict(u=a)
    return lambda: named["u"] * 2, lambda: named.update(u=b)


def by_default(a, b):
    options = {"rate": 1}
    return lambda options=options: a * options["rate"], lambda: options.update(rate=2)


def by_partial(a, b):
    rates = list(range(300))
    return functools.partial(lambda rates: a * rates[-1], rates), lambda: rates.append(1)


def of_a_class(a, b):
    class Model:
        u = a

    return lambda: Model.u * 2, lambda: setattr(Model, "u", b)


def set_later(a, b):
    model = types.SimpleNamespace(force=None)
    return lambda: a if model.force is None else a + model.force, lambda: setattr(model, "force", b)


def by_text(a, b):
    model, name = types.SimpleNamespace(velocity=a), "velo" + "CITY".lower()
    return lambda: getattr(model, name) * 2, lambda: setattr(model, name, b)


def of_a_member(a, b):
    Mode = enum.Enum("Mode", "SLOW FAST", module=__name__)
    modes = [Mode.SLOW]
    return lambda: a + (modes[0] is Mode.FAST), lambda: modes.insert(0, Mode.FAST)


@pytest.mark.parametrize(
    "make", [rotated, ordered, by_default, by_partial, of_a_class, set_later, by_text, of_a_member]
)
def test_a_change_between_calls_is_seen(make):
    plain, twins = fields(2)
    (function, change), (twin, change_twin) = make(*plain), make(*twins)
    compiled = mpa.jit(twin)
    check(compiled(), function())
    change(), change_twin()
    check(compiled(), function())


def test_an_argument_has_the_type_that_it_stands_for():
    def step(u, k, row):
        return u + [isinstance(k, float), np.isscalar(k), isinstance(row, np.ndarray)].count(True)

    (plain,), (twin,) = fields(1)
    check(mpa.jit(step)(twin, 0.5, np.ones(3)), plain + 3)


WITH_A_FLOAT = {
    "mask": lambda u, k: u.__setitem__(u < k, k),
    "indices": lambda u, k: u.__setitem__([0, -1], k),
    "clip": lambda u, k: u * np.clip(k, 0, 1) * k.real,
    "gradient": lambda u, k: np.gradient(u, k, axis=0),
    "asarray": lambda u, k: u * (mpa if type(u) is mpa.DistArray else np).asarray(k),
    "pad": lambda u, k: np.pad(u, 1, constant_values=k),
    "initial": lambda u, k: u.max(initial=40 * k),
}


@pytest.mark.parametrize("dtype", ["f", "d"])
@pytest.mark.parametrize("step", WITH_A_FLOAT.values(), ids=WITH_A_FLOAT)
def test_a_float_as_a_functions_parameter(step, dtype):
    compiled, ((plain,), (twin,)) = mpa.jit(step), fields(1, dtype=dtype)
    for k in 0.25, 0.5:
        assert_like([compiled(twin, k), twin], [step(plain, k), plain], rounding=True)


def test_masks_and_indices_write_to_a_captured_array():
    def make(u):
        mask = u > 2

        def step():
            u[mask] *= 2
            u[[0, 1]] = u[[3, 2]]
            np.add.at(u, [1, 1], 1)

        return step

    (plain,), (twin,) = fields(1)
    step, serial = mpa.jit(make(twin)), make(plain)
    assert is_compiled(step)
    step(), step(), serial(), serial()
    check(twin, plain)


def test_a_numpy_array_that_is_both_captured_and_written():
    (plain,), (twin,) = fields(1)
    row = np.zeros(SHAPE[1])
    step = mpa.jit(lambda u, given: given.__iadd__(1) is None or u * row)
    assert_like([step(twin, row), step(twin, row)], [plain, 2 * plain])
