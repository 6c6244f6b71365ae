"""`loop` gives the gradient of a plain loop, from a few states."""

import math
import tracemalloc

import numpy as np
import pytest

import mpiarray as mpa
import mpiarray.numpy as auto
from mpiarray._src.devices import HOST
from mpiarray._src.transforms.gradients.schedule import states_in_reverse
from tests.automatic import limits
from tests.matrix import spread
from tests.oracle import SIZE

from ..jit.comparing import is_compiled
from .comparing import agree, assert_close, values

A, B = values(), values(seed=1)


def in_place(u, c, snapshots):
    def step(i, u):
        u[1:-1] += 0.1 * c[1:-1] * (u[2:] + u[:-2] - 2 * u[1:-1] ** 2)
        return u

    return mpa.loop(step, u, 7, snapshots), u


def leapfrog(u, c, snapshots):
    k = c * c

    def step(i, state):
        old, new, signal, t = state
        old[...] = new - 0.3 * k * np.sin(old + t)
        signal[i] = old[2, :3]
        return new, old, signal, t + 0.1

    signal = np.zeros_like(u, shape=(5, 3))
    return mpa.loop(step, (u, u.copy(), signal, 0.0), 5, snapshots)[:3]


def with_totals(u, c, snapshots):
    def step(i, state):
        return {
            "u": np.sin(state["u"]) * state["c"],
            "c": c,
            "sum": state["sum"] + state["u"][i, 0],
        }

    return list(mpa.loop(step, {"u": u, "c": 2.0, "sum": 0.0}, 6, snapshots).values())


def dropping_a_written_array(u, c, snapshots):
    def step(i, state):
        state[0][1] *= c[i]
        return state[1], state[0] * state[1]

    return *mpa.loop(step, (u, c * u), 4, snapshots), u


def one_array_twice(u, c, snapshots):
    return mpa.loop(lambda i, pair: (pair[1], pair[0] * pair[1] + c), (u, u), 3, snapshots)


def shots(u, c, snapshots):
    """Both a variable and an array that the steps read change after each loop."""
    source, results = np.zeros_like(u), []
    for shot in 1, 2:
        source[...] = c * shot
        results.append(mpa.loop(lambda i, u: np.sin(u * source) + shot, u, 3, snapshots))  # noqa: B023
    source[...] = 0
    return results


def nested(u, c, snapshots):
    def step(i, u):
        return mpa.loop(lambda j, u: np.sin(u) * c + i, u, 3, snapshots)

    return mpa.loop(step, u, 3, snapshots)


product = mpa.custom_vjp(lambda u, c: u * c)
product.defvjp(lambda u, c: (u * c, (u, c)), lambda kept, g: (g * kept[1], g * kept[0]))


def with_a_custom_gradient(u, c, snapshots):
    return mpa.loop(lambda i, u: product(u, c), u, 3, snapshots)


def in_one_dict(u, c, snapshots):
    def step(i, fields):
        fields["u"] = np.sin(fields["u"]) * c
        return fields

    mpa.loop(step, fields := {"u": u}, 3, snapshots)
    return fields["u"]


LOOPS = (
    with_a_custom_gradient,
    in_one_dict,
    in_place,
    leapfrog,
    with_totals,
    dropping_a_written_array,
    one_array_twice,
    shots,
    nested,
)


@pytest.mark.parametrize("snapshots", [1, 2, 50, None])
@pytest.mark.parametrize("program", LOOPS)
def test_a_loop(program, snapshots):
    agree(lambda u, c: program(u, c, snapshots), A, B, kind="grid" if snapshots == 2 else "rows")


@pytest.mark.parametrize("small", [0, 130, 10000])
@pytest.mark.parametrize("program", LOOPS)
def test_automatic_arrays(program, small):
    with limits(small=small):
        agree(lambda u, c: program(u, c, 2), A, B, make=lambda array, _: auto.array(array))


@pytest.mark.parametrize("program", LOOPS)
def test_under_jit(program):
    def compiled(function):
        assert is_compiled(mpa.jit(function), mpa.empty(A.shape), mpa.empty(A.shape))
        return mpa.jit(function)

    agree(lambda u, c: program(u, c, 2), A, B, wrap=compiled)


def test_under_jit_a_small_state_gets_its_writes():
    def loss(x):
        mpa.loop(lambda i, u: u.__iadd__(x), total := auto.ones(4), 3)
        return total.sum()

    value, found = mpa.jit(mpa.value_and_grad(loss))(auto.ones(4))
    assert (float(value), found.tolist()) == (16, [3] * 4)


def test_a_float_argument_keeps_the_state_in_single_precision():
    def loss(u, rate):
        def step(i, u):
            assert u.dtype == np.float32
            return u * rate

        return mpa.loop(step, u, 4, 2).sum()

    by_u, by_rate = mpa.grad(loss, (0, 1))(spread(A.astype("f"), "rows"), 0.5)
    assert_close(by_u, np.full_like(A, 0.5**4))
    assert by_rate == pytest.approx(4 * 0.5**3 * A.sum())


def test_a_pullback_through_a_loop_may_be_called_again():
    c = spread(B, "rows")
    _, pullback = mpa.vjp(lambda u: mpa.loop(lambda i, u: u * c, u, 5, 2), spread(A, "rows"))
    c[...] = 0
    for weight in A, B:
        assert_close(pullback(weight)[0], weight * B**5)
    assert not c.any()


def fewest_steps(count, snapshots):
    runs = next(r for r in range(count) if math.comb(snapshots + r, r) >= count)
    return runs * count - math.comb(snapshots + runs, snapshots + 1)


@pytest.mark.parametrize("snapshots", [1, 2, 3, 20])
@pytest.mark.parametrize("count", [1, 2, 10, 57, 300])
def test_the_schedule_takes_the_fewest_steps_and_states(count, snapshots):
    class State(list):
        alive = 0

        def __init__(self, items):
            super().__init__(items)
            State.alive += 1

        def __del__(self):
            State.alive -= 1

    def advance(number, state):
        assert state == [number] and State.alive <= snapshots + 2
        steps.append(number)
        state[0] += 1
        return state

    steps = []
    order = states_in_reverse(State([0]), count, snapshots, advance, State)
    assert [(number, *state) for number, state in order] == [(n, n) for n in range(count)][::-1]
    assert len(steps) == fewest_steps(count, snapshots)


def test_a_gradient_runs_each_step_twice_more_than_the_schedule():
    calls = []
    mpa.grad(lambda u: mpa.loop(lambda i, u: calls.append(i) or u * u, u, 30, 3).sum())(mpa.ones(4))
    assert len(calls) == fewest_steps(30, 3) + 30 + 1


def writes_outside(u):
    record = np.zeros_like(u)
    return lambda i, u: record.__setitem__(i, u[0]) or u


def writes_to_a_small_array(u):
    record = np.zeros(5)
    return lambda i, u: record.__setitem__(i, i) or u * record


def appends(u):
    signals = []
    return lambda i, u: signals.append(u[0].copy()) or u


def keeps_a_clock(u):
    clock = {"t": 0.0}
    return lambda i, u: clock.update(t=clock["t"] + 0.1) or u * clock["t"]


def writes_by_two_names(u):
    return lambda i, state: state.__iadd__(u[::-1])


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (writes_outside, "writes to an array outside its state, at test_loops.py"),
        (writes_to_a_small_array, "changes record"),
        (appends, "changes signals"),
        (keeps_a_clock, "changes clock"),
        (lambda u: (lambda count: lambda i, u: u * next(count))(iter(range(99))), "changes count"),
        (writes_by_two_names, "another name"),
        (lambda u: lambda i, u: u + mpa.random.default_rng(i).random(u.shape), "draws random"),
        (lambda u: lambda i, u: u + np.random.random(), "draws random"),  # noqa: NPY002
        (lambda u: lambda i, u: [u][0] if i else object(), "not a object"),
    ],
)
def test_a_step_that_cannot_be_run_again(make, text):
    with pytest.raises(TypeError, match=text):
        mpa.grad(lambda u: mpa.loop(make(u), u, 3).sum())(spread(A, "rows"))


def test_without_a_gradient_it_is_a_plain_loop():
    assert mpa.loop(lambda i, state: [*state, i], [], 3) == [0, 1, 2]
    for n, snapshots in (-1, 2), (3, 0):
        with pytest.raises(ValueError, match="loop needs"):
            mpa.loop(max, 0, n, snapshots)


def peak_in_states(function, *arguments):
    u = mpa.full((200 * SIZE, 200), 0.5)
    HOST.pool.clear()
    tracemalloc.start()
    mpa.grad(function)(u, *arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak * SIZE / u.nbytes


def diffuse(i, u):
    u[1:-1] += 0.1 * (u[2:] + u[:-2] - 2 * u[1:-1] ** 3)
    return u


@pytest.mark.host_only
def test_a_loop_keeps_few_states():
    assert 5 < peak_in_states(lambda u: mpa.loop(diffuse, u, 40, 5).sum()) < 5 + 15


@pytest.mark.host_only
def test_linear_steps_keep_nothing():
    def loss(u):
        total = (u * u).sum()
        for _ in range(30):
            u[1:-1] = 0.5 * (u[2:] + u[:-2])
        return total + u.sum()

    assert peak_in_states(loss) < 10


@pytest.mark.host_only
@pytest.mark.parametrize("key", [3, ([1, 5], [2, 2])], ids=["row", "points"])
def test_a_small_write_keeps_what_it_overwrites(key):
    def loss(u):
        total = 0
        for _ in range(30):
            total = total + np.vdot(u, u)
            u[key] = np.sin(u[key])
        return total

    assert peak_in_states(loss) < 10
