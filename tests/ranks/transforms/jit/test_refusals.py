"""What `jit` cannot trace raises, or runs as it is. Nothing is frozen or lost."""

import collections
import contextlib
import functools
import math
import random
import types

import numpy as np
import pytest
import scipy.fft
import scipy.stats

import mpiarray as mpa
import mpiarray.numpy as auto
from tests.automatic import limits
from tests.oracle import RANK, check

from .comparing import assert_like, fields

LOOKS = {
    "if": lambda u, dt: 1 if u.max() > 0 else 2,
    "if on a float": lambda u, dt: 1 if dt > 0 else 2,
    "math": lambda u, dt: math.sin(dt),
    "float": lambda u, dt: float(u.sum()),
    "range": lambda u, dt: range(int(dt)),
    "format": lambda u, dt: f"{u.sum():.2f}",
    "item": lambda u, dt: u[0, 0].item(),
    "gather": lambda u, dt: u.to_numpy(),
    "local": lambda u, dt: u.local,
    "max": lambda u, dt: max(u.sum(), dt),
}


@pytest.mark.parametrize("look", LOOKS.values(), ids=LOOKS)
def test_asking_for_a_value_raises_before_anything_is_written(look):
    def step(u, dt):
        u += 1
        look(u, dt)

    (plain,), (twin,) = fields(1)
    line = f"test_refusals.py:{look.__code__.co_firstlineno}"
    for _ in range(2):
        with pytest.raises(TypeError, match=f"(?s)step runs under jit.*{line}.*static_argnames"):
            mpa.jit(step)(twin, 0.5)
    check(twin, plain)


def test_an_error_of_an_operation_is_numpys_and_nothing_is_written():
    def step(u):
        u += 1
        return u + u[1:]

    (plain,), (twin,) = fields(1)
    with pytest.raises(ValueError, match="broadcast"):
        mpa.jit(step)(twin)
    check(twin, plain)


def test_a_read_only_argument_is_not_written():
    (plain,), (twin,) = fields(1)
    with pytest.raises(ValueError, match="read-only"):
        mpa.jit(lambda u: np.add(u, 1, out=u))(np.broadcast_to(twin, twin.shape))
    check(twin, plain)


GENERATORS = {
    "ours": lambda: (lambda rng: lambda u: rng.random(u.shape))(mpa.random.default_rng(1)),
    "numpy": lambda: (lambda rng: lambda u: rng.random())(np.random.default_rng(1)),
    "python": lambda: (lambda rng: lambda u: rng.random())(random.Random(1)),
}


@pytest.mark.parametrize("make", GENERATORS.values(), ids=GENERATORS)
def test_a_random_draw_is_never_frozen(make, notes):
    ours, theirs, (_, (twin,)) = make(), make(), fields(1)
    step = mpa.jit(lambda u: u + ours(u))
    for _ in range(3):
        check(step(twin), (twin + theirs(twin)).to_numpy())
    assert notes().count("without jit, since it draws") == (RANK == 0)


def test_a_length_that_depends_on_values_runs_as_it_is(notes):
    def step(u):
        u += 1
        return u[u > 0]

    compiled, ((plain,), (twin,)) = mpa.jit(step), fields(1)
    for _ in range(2):
        assert_like([compiled(twin), twin], [step(plain), plain])
    assert notes().count("runs step without jit") == (RANK == 0)


def test_arrays_that_the_function_keeps_are_real():
    (plain,), (u,) = fields(1)
    history = []

    @mpa.jit
    def step():
        nonlocal u
        u = u + 1
        history.append(u * 2)

    step(), step()
    assert_like([u, history], [plain + 2, [2 * plain + 2, 2 * plain + 4]])


def test_an_attribute_that_gets_a_new_array():
    class Solver:
        @mpa.jit
        def step(self):
            self.u = 2 * self.u

    solver, ((plain,), (twin,)) = Solver(), fields(1)
    solver.u = twin
    solver.step(), solver.step()
    check(solver.u, 4 * plain)


def test_a_change_to_a_dict_among_the_arguments():
    (plain,), (twin,) = fields(1)
    state, step = {"u": twin}, mpa.jit(lambda state: state.update(u=state["u"] + 1))
    step(state), step(state)
    check(state["u"], plain + 2)


def test_a_change_to_a_small_captured_array():
    (plain,), (twin,) = fields(1)
    time = np.zeros(1)

    @mpa.jit
    def step(u):
        time[0] += 1
        u += time[0]

    step(twin), step(twin)
    assert_like([twin, time], [plain + 3, np.full(1, 2.0)])


def test_a_file_is_written_at_each_call(folder):
    (plain,), (twin,) = fields(1)
    step = mpa.jit(lambda u: mpa.save(folder / "u.npy", np.add(u, 1, out=u)))
    step(twin), step(twin)
    assert np.array_equal(np.load(folder / "u.npy"), plain + 2)


def a_clock(u):
    t = 0.0

    def step():
        nonlocal t
        u[...] += t
        t += 0.5

    return step


def a_step_number(u):
    grid = types.SimpleNamespace(steps=0)

    def step():
        u[grid.steps] += 1
        grid.steps += 1

    return step


def a_deque(u):
    past = collections.deque([u * 1], 2)
    return lambda: past.append(np.add(u, past[0], out=u) * 2)


def a_large_array(u):
    total = np.zeros(2**14)
    return lambda: np.add(u, np.add(total, 1, out=total)[0], out=u)


def a_generator_within_scipy(u):
    noise = scipy.stats.norm()
    noise.random_state = np.random.default_rng(0)
    return lambda: np.add(u, noise.rvs(), out=u)


@pytest.mark.parametrize(
    "make", [a_clock, a_step_number, a_deque, a_large_array, a_generator_within_scipy]
)
def test_state_that_the_function_changes_is_not_frozen(make, notes):
    (plain,), (twin,) = fields(1)
    step, serial = mpa.jit(make(twin)), make(plain)
    for _ in range(4):
        step(), serial()
    check(twin, plain)
    assert notes().count("without jit") == (RANK == 0)


def test_what_the_first_call_sets_up_is_used_by_later_ones(notes):
    (plain,), (twin,) = fields(1)
    weights = functools.cache(lambda n: mpa.arange(float(n)))
    step = mpa.jit(lambda u: u * weights(u.shape[1]))
    for _ in range(3):
        check(step(twin), plain * np.arange(10))
    check(weights(10), np.arange(10.0))
    assert not notes()


def test_the_function_cannot_catch_the_error():
    def step(u):
        with contextlib.suppress(BaseException):
            return u * float(u.sum())

    with pytest.raises(TypeError, match="runs under jit"):
        mpa.jit(step)(*fields(1)[1])


def test_a_library_that_needs_the_values_runs_as_it_is():
    (plain,), _ = fields(1)
    with limits(small=100):
        found = mpa.jit(lambda u: scipy.fft.dct(u + 1))(auto.array(plain))
    np.testing.assert_allclose(found, scipy.fft.dct(plain + 1))
