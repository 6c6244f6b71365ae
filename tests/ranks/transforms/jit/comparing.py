"""Running a function under `jit` beside the function itself on NumPy's arrays."""

import numpy as np

import mpiarray as mpa
from tests.matrix import pair, sample
from tests.oracle import check

SHAPE = 12, 10


def fields(count, kind="rows", shape=SHAPE, dtype=float):
    """NumPy's arrays, and their distributed twins."""
    pairs = [pair(sample(shape, dtype, seed), kind) for seed in range(count)]
    return [plain for plain, _ in pairs], [twin for _, twin in pairs]


def assert_like(found, expected, rounding=False):
    if type(expected) in (list, tuple, dict):
        assert type(found) is type(expected) and len(found) == len(expected)
        for key in expected if type(expected) is dict else range(len(expected)):
            assert_like(found[key], expected[key], rounding)
    elif type(found) is mpa.DistArray:
        check(found, expected, rounding=rounding)
    else:
        assert type(found) is type(expected) and np.array_equal(found, expected)


def is_compiled(function, *args, **kwargs):
    schedule = mpa.explain(function, *args, **kwargs).schedule
    return bool(schedule) and not schedule[0].startswith("not compiled")


def agree(function, plain, twins, *others, rounding=False):
    """In its results and its writes, at the call that traces and at a later one."""
    compiled = mpa.jit(function)
    assert is_compiled(compiled, *twins, *others)
    for _ in range(2):
        assert_like(compiled(*twins, *others), function(*plain, *others), rounding)
        assert_like(twins, plain, rounding)


class Counter:
    """Called within a function, it counts the traces."""

    def __init__(self):
        self.count = 0

    def __call__(self):
        self.count += 1
