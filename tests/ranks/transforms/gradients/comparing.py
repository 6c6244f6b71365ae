"""Gradients beside finite differences of the same function on NumPy's arrays."""

import numpy as np

import mpiarray as mpa
from tests.matrix import spread
from tests.oracle import check

SHAPE = 6, 5
STEP = 1e-6
_known = {}
"""The differences, which are the same for each layout."""


def values(shape=SHAPE, dtype=float, seed=0):
    """Without ties, and from 0.2 to 0.9."""
    parts = np.random.default_rng(seed).uniform(0.2, 0.9, (2, *shape))
    return np.asarray(parts[0] + 1j * (parts[1] - 0.55) if dtype is complex else parts[0], dtype)


def weighted(results):
    """A real scalar to which each element contributes otherwise."""
    total = 0.0
    for number, result in enumerate(results if isinstance(results, tuple | list) else [results]):
        is_complex = np.iscomplexobj(result)
        weights = values(np.shape(result), complex if is_complex else float, 50 + number)
        total = total + np.sum((result * weights).real)
    return total


def differences(function, arrays):
    """The derivative by each element's real part, plus i times that by its imaginary part."""

    def moved(number, index, step):
        copies = [array.copy() for array in arrays]
        copies[number][index] += step
        return function(*copies)

    gradients = [np.zeros_like(array) for array in arrays]
    for number, gradient in enumerate(gradients):
        for index in np.ndindex(gradient.shape):
            for unit in (1, 1j) if gradient.dtype.kind == "c" else (1,):
                change = moved(number, index, STEP * unit) - moved(number, index, -STEP * unit)
                gradient[index] += unit * change / (2 * STEP)
    return gradients


def assert_close(found, expected, tolerance=2e-6):
    whole = found.to_numpy() if type(found) is mpa.DistArray else np.asarray(found)
    size = np.abs(expected).max(initial=1)
    np.testing.assert_allclose(whole, expected, 0, tolerance * size)
    if type(found) is mpa.DistArray and found.ndim:
        check(found, whole, gather=False)  # replicas agree


def agree(function, *arrays, kind="rows", wrap=lambda f: f, make=spread):
    """In the value, the gradient by all arguments, and what becomes of those."""

    def loss(*args):
        return weighted(function(*args))

    twins = [make(array, kind) for array in arrays]
    value, gradients = wrap(mpa.value_and_grad(loss, range(len(arrays))))(*twins)
    if (key := (function, *((a.shape, a.tobytes()) for a in arrays))) not in _known:
        _known[key] = differences(loss, arrays)
    copies = [array.copy() for array in arrays]
    assert_close(value, loss(*copies), 1e-12)
    for twin, copy, found, expected in zip(twins, copies, gradients, _known[key], strict=True):
        assert_close(twin, copy, 1e-12)
        assert_close(found, expected)
        assert (found.shape, found.dtype, found.layout) == (twin.shape, twin.dtype, twin.layout)
