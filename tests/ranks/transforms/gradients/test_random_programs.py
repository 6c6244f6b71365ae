"""Seeded random programs with views and writes, against finite differences."""

import numpy as np
import pytest

import mpiarray as mpa
import mpiarray.numpy as auto
from tests import deferral
from tests.automatic import limits
from tests.matrix import spread

from ..test_random_programs import KINDS, RARE, SEEDS, Program
from .comparing import assert_close, values, weighted


class Smooth(Program):
    """Nothing is rounded, and no value sits on a kink."""

    def attempt(self, line):
        super().attempt(line.replace("% 7", "/ 7").replace("% 5", "/ 5").replace("look(", "("))


def make_program(rng):
    program = Smooth(rng)
    dtypes = [complex if array.dtype.kind == "c" else float for array in program.arrays]
    arrays = [values(a.shape, t, seed) for seed, (a, t) in enumerate(zip(program.arrays, dtypes))]  # noqa: B905
    exec(program.source, names := {"np": np})
    print(program.source)

    def loss(a, b, c, s):
        results = names["program"](a, b, c, s, None)
        return weighted([a, b, c, *results])

    return program, loss, [*(array - 0.45 for array in arrays), 0.7]


@pytest.mark.parametrize("seed", SEEDS[::4])
@pytest.mark.parametrize("way", ["eager", "deferred", "automatic", "jit"])
def test_a_random_program(way, seed, monkeypatch):
    rng = np.random.default_rng([seed, 1])
    program, loss, arguments = make_program(rng)
    kind = program.pick(KINDS)
    kinds = [kind if rng.random() < 0.85 else program.pick(KINDS + RARE) for _ in "abc"]
    if way == "deferred":
        deferral.for_any_size(monkeypatch)
    gradient = mpa.grad(loss, range(4))
    with limits(small=program.pick([0, 200, 10**4])):
        twins = (
            map(auto.array, arguments[:3]) if way == "automatic" else map(spread, arguments, kinds)
        )
        try:
            found = (mpa.jit(gradient) if way == "jit" else gradient)(*twins, arguments[3])
        finally:
            deferral.forget_recipes()
    for number, by_one in enumerate(found):
        direction = values(np.shape(by_one), complex if np.iscomplexobj(by_one) else float, 7) - 0.5

        def moved(step, number=number, direction=direction):
            copies = [np.copy(x)[()] for x in arguments]
            copies[number] += step * direction
            return loss(*copies)

        whole = by_one.to_numpy() if type(by_one) is mpa.DistArray else by_one
        slope = (moved(1e-6) - moved(-1e-6)) / 2e-6
        assert_close(np.vdot(whole, direction).real, slope, 1e-5)
