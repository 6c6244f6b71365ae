"""Random shapes, layouts and slices. Each seed draws the same on every rank."""

import numpy as np
import pytest

from ..matrix import random_key, random_layout, random_pair, random_shape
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
    for function in (np.sum, np.min, np.all, np.mean, np.var):
        agree(lambda x, f=function: f(x, axes, keepdims=keepdims), arrays, rounding=True)
    for function in (np.argmax, np.cumsum):
        agree(lambda x, f=function: f(x, axes[0] if axes else None), arrays)
