"""Scalars, printing and conversions: what one rank may do alone."""

import copy
import math
import pickle

import numpy as np
import pytest

import mpiarray as mpa
from tests.matrix import ALL, sample, spread
from tests.oracle import RANK, calls, check


@pytest.mark.parametrize("kind", ALL)
def test_attributes_and_printing_are_free(kind):
    x = spread(np.full((7, 5), 12345.0), kind)
    with calls():
        if RANK == 0:
            assert (x.shape, x.ndim, x.size, x.nbytes, x.itemsize) == ((7, 5), 2, 35, 280, 8)
            assert (np.shape(x), np.ndim(x), np.size(x, 1)) == ((7, 5), 2, 5)
            assert np.result_type(x, 1j) == np.complex128
            assert x.layout.shape == (7, 5)
            for text in (repr(x), str(x), f"{x}"):
                assert ("12345" in text) == (kind == "replicated")
    check(x.sum(), np.float64(35 * 12345))


@pytest.mark.parametrize("kind", [kind for kind in ALL if kind != "replicated"])
def test_no_hidden_gather(kind):
    x = spread(sample((4, 4)), kind)
    for convert in (np.asarray, np.array, lambda v: v.tolist(), pickle.dumps):
        with calls(), pytest.raises(TypeError, match=r"to_numpy\(\)"):
            convert(x)


def test_one_rank_alone_can_read_a_scalar():
    total, mean = mpa.arange(10).sum(), mpa.arange(10.0).mean()
    with calls():
        if RANK == 0:
            assert (int(total), float(mean), complex(mean), bool(total)) == (45, 4.5, 4.5, True)
            assert (total.item(), total.tolist(), np.asarray(total)) == (45, 45, 45)
            assert (str(total), f"{mean:.2f}", f"{total:03d}") == ("45", "4.50", "045")
            assert repr(mean).startswith("DistArray(4.5, dtype=float64")
            assert (round(mean), round(mean / 4, 1), math.floor(mean)) == (4, 1.1, 4)
            assert (total + 10, -total, np.sqrt(mean * 2)) == (55, -45, 3)
            assert {45: "found"}[total] == "found"
            assert range(99)[total] == 45
            assert pickle.loads(pickle.dumps(mean)) == np.float64(4.5)
            assert np.isclose(mean, 4.5)
            assert (math.trunc(mean), mean.round(), mean.is_integer()) == (4, 4, False)
            assert [7] * (total - 43) == (total - 43) * [7] == [7, 7]
            assert np.linspace(0, mean, 2).tolist() == [0, 4.5]
            assert mpa.copy([total, mean]).tolist() == [45, 4.5]
            assert np.stack([total, mean]).tolist() == [45, 4.5]


def test_a_scalar_never_changes():
    x = mpa.arange(10)
    total = alias = x.sum()
    total += 1
    twin = same_twin = copy.deepcopy(alias)
    twin += 1
    assert hash(same_twin) == 45
    alias[...][...] = 0
    check(total, np.int64(46))
    check(x[x.argmax()], np.int64(9))
    check(x[: x[3]], np.arange(3))
    for write in (lambda: alias.__setitem__((), 0), lambda: np.add(1, 1, out=alias)):
        with pytest.raises(TypeError, match="scalar"):
            write()
    check(alias, np.int64(45))


@pytest.mark.host_only
def test_a_scalars_block_is_read_only():
    with pytest.raises(ValueError, match="read-only"):
        mpa.ones(3).sum().local[...] = 0


@pytest.mark.parametrize("kind", ["rows", "partial", "replicated"])
def test_conversions_of_arrays_follow_numpy(kind):
    x = spread(np.array([0.0, 2.5, 3]), kind)
    assert (bool(x[:1]), bool(x[1:2]), float(x[1, ...])) == (False, True, 2.5)
    for convert, error in [(bool, ValueError), (float, TypeError), (hash, TypeError)]:
        with pytest.raises(error):
            convert(x)
    with pytest.raises(TypeError, match="integer scalar"):
        range(x.sum())
    with pytest.raises(ValueError, match="size 1"):
        x.item()


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (np.packbits, "numpy.packbits"),
        (mpa.packbits, "numpy.packbits"),
        (lambda x: np.polyadd(x[0], x[1]), "numpy.polyadd"),
    ],
)
def test_unsupported_functions_are_named(call, name):
    with calls(), pytest.raises(TypeError, match=f"{name} is not supported"):
        call(mpa.ones((3, 3)))
