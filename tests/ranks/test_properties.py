"""Random shapes, layouts and slices. Each seed draws the same on every rank."""

import numpy as np
import pytest

import mpiarray as mpa

from ..matrix import random_key, random_layout, random_pair, random_shape, random_slice
from ..oracle import agree, check

pytestmark = pytest.mark.parametrize("seed", range(40))


def test_redistribution_chains(seed):
    rng = np.random.default_rng(seed)
    a, x = random_pair(rng, random_shape(rng), rng.choice(["u1", "i4", "f8"]))
    for _ in range(5):
        x = x.redistribute(random_layout(rng, a.shape))
        check(x, a)


def test_chains_of_views_and_writes(seed):
    rng = np.random.default_rng(seed)
    base = a, x = random_pair(rng, random_shape(rng, rng.integers(1, 4)))
    for _ in range(4):
        key = random_key(rng, a.shape)
        check(x[key], a[key])
        if isinstance(a[key], np.ndarray):
            order = rng.permutation(a[key].ndim)
            a, x = a[key].transpose(order), x[key].transpose(order)
        value = random_pair(rng, a.shape[rng.integers(a.ndim + 1) :])
        agree(
            rng.choice([lambda v, w: v.__setitem__(..., w), lambda v, w: v.__iadd__(w)]),
            (a, x),
            value,
        )
        check(base[1], base[0])


def test_overlapping_windows(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(n + 2 for n in random_shape(rng, rng.integers(1, 4)))
    arrays = random_pair(rng, shape)
    sizes = [int(rng.integers(1, n + 1)) for n in shape]

    def window():
        starts = [int(rng.integers(n - size + 1)) for n, size in zip(shape, sizes, strict=True)]
        key = tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))
        flips = tuple(slice(None, None, rng.choice([1, 1, 1, -1])) for _ in shape)
        return lambda x: x[key][flips]

    first, second, third = window(), window(), window()
    agree(lambda x: first(x) - second(x), arrays)
    agree(lambda x: np.add(first(x), second(x), out=third(x)), arrays)
    agree(lambda x: first(x).__setitem__(..., third(x)), arrays)


def test_broadcast_ufuncs(seed):
    rng = np.random.default_rng(seed)
    shape = random_shape(rng)

    def operand(dtype):
        lengths = [1 if rng.random() < 0.3 else n for n in shape]
        return random_pair(rng, tuple(lengths[rng.integers(2) :]), dtype)

    x, y, mask, out = operand("f4"), operand("i2"), operand("?"), random_pair(rng, shape)
    agree(np.maximum, x, y)
    agree(lambda x, y, m, o: np.multiply(x, y, out=o, where=m), x, y, mask, out)


def test_reductions(seed):
    rng = np.random.default_rng(seed)
    arrays = random_pair(rng, random_shape(rng, rng.integers(1, 4)), rng.choice(["i2", "f8"]))
    ndim, keepdims = arrays[0].ndim, bool(rng.integers(2))
    axes = tuple(int(axis) for axis in rng.permutation(ndim)[: rng.integers(ndim + 1)])
    shape, axis = arrays[0].shape, axes[0] if axes else None
    for function in (np.sum, np.min, np.all, np.mean, np.var):
        fails = function is np.min and any(shape[n] == 0 for n in axes)
        agree(
            lambda x, f=function: f(x, axes, keepdims=keepdims), arrays, rounding=True, fails=fails
        )
    agree(lambda x: np.argmax(x, axis), arrays, fails=np.size(arrays[0], axis) == 0)
    agree(lambda x: np.cumsum(x, axis), arrays)


def random_advanced_key(rng, shape):
    """A valid key with arrays, for NumPy and with those arrays in random layouts."""
    key, axis, listed = [], 0, tuple(n or 1 for n in random_shape(rng, rng.integers(1, 3)))
    masks = rng.random() < 0.3
    while axis < len(shape):
        length, roll, used = shape[axis], rng.random(), 1
        if roll < 0.5 and masks and not any(isinstance(entry, np.ndarray) for entry in key):
            used = rng.integers(1, len(shape) - axis + 1)
            key.append(rng.random(shape[axis : axis + used]) < 0.5)
        elif roll < 0.5 and length and not masks:
            lengths = [1 if rng.random() < 0.2 else n for n in listed[rng.integers(len(listed)) :]]
            key.append(rng.integers(-length, length, lengths))
        else:
            key.append(
                int(rng.integers(length)) if length and roll < 0.6 else random_slice(rng, length)
            )
        key += [None] * (rng.random() < 0.15)
        axis += used
    twin = [
        mpa.asarray(entry, layout=random_layout(rng, entry.shape))
        if isinstance(entry, np.ndarray) and rng.random() < 0.8
        else entry
        for entry in key
    ]
    return lambda x: tuple(key if isinstance(x, np.ndarray) else twin)


def test_advanced_keys_on_views(seed, request):
    rng = np.random.default_rng(seed)
    request.getfixturevalue("prefer")(["", "local", "routed", "routed", "combined"][seed % 5])
    if seed % 5 == 3:
        request.getfixturevalue("short_rounds")
    for _ in range(3):
        base = a, x = random_pair(rng, tuple(n + 1 for n in random_shape(rng, rng.integers(1, 4))))
        view, order = (
            tuple(random_slice(rng, n) if rng.random() < 0.3 else slice(None) for n in a.shape),
            rng.permutation(a.ndim),
        )
        arrays = a[view].transpose(order), x[view].transpose(order)
        key = random_advanced_key(rng, arrays[0].shape)
        shape = agree(lambda v, key=key: v[key(v)], arrays).shape
        values = random_pair(rng, shape[rng.integers(len(shape) + 1) :])
        agree(lambda v, w, key=key: v.__setitem__(key(v), w), arrays, values)
        agree(lambda v, w, key=key: np.add.at(v, key(v), w), arrays, random_pair(rng, shape))
        check(base[1], base[0])


def random_step(rng, arrays):
    shape = arrays[0].shape
    axis, count = int(rng.integers(len(shape))), int(rng.integers(1, 3))
    other = random_pair(rng, (*shape[:axis], count, *shape[axis + 1 :]), "f4")
    factors = [1, 1, 1]
    for length in shape:
        for factor in [2, length // 2] if length % 2 == 0 else [length]:
            factors[rng.integers(3)] *= factor
    mode = ["constant", "wrap", "reflect", "edge"][rng.integers(4) if all(shape) else 0]
    steps = [
        lambda x, y: np.concatenate([y, x], axis),
        lambda x, y: np.roll(x, count, axis),
        lambda x, y: np.repeat(x, count, axis),
        lambda x, y: np.tile(x, count),
        lambda x, y: np.pad(x, (count, 0), mode),
        lambda x, y: x.reshape(factors),
        lambda x, y: x.T.reshape(factors),
    ]
    step = steps[rng.integers(len(steps))]
    return step(arrays[0], other[0]), agree(step, arrays, other)


def test_chains_of_joins_and_reshapes(seed):
    rng = np.random.default_rng(seed)
    arrays = random_pair(rng, random_shape(rng, rng.integers(1, 4)))
    for _ in range(4):
        arrays = random_step(rng, arrays)
