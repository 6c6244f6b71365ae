"""Messages whose counts do not fit in a C int."""

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Owner, Replicate, Shard

from ..oracle import RANK, calls

pytestmark = [pytest.mark.mpi(min_size=2), pytest.mark.host_only]

PERIOD = 251  # a prime, so that a misplaced part shows


def line(placement):
    return Layout(Mesh(), [placement])


def expected_run(start, stop):
    return (np.arange(start, stop) % PERIOD).astype(np.uint8)


def on_rank_zero(length):
    block = (
        np.tile(expected_run(0, PERIOD * 4096), length // (PERIOD * 4096) + 1)
        if RANK == 0
        else None
    )
    sizes = [length] + [0] * (Mesh().size - 1)
    return mpa.from_local(np.empty(0, np.uint8) if RANK else block[:length], line(Shard(0, sizes)))


def assert_intact(array):
    (where,), step = array.local_slices, PERIOD * 2**16
    pattern = expected_run(where.start, where.start + step)
    assert array.local.size == where.stop - where.start
    for start in range(0, array.local.size, step):
        part = array.local[start : start + step]
        assert np.array_equal(part, pattern[: part.size])


@pytest.mark.parametrize("length", [2**31 + 8, 2**31 + 7])
def test_every_routine(length):
    x = on_rank_zero(length)
    with calls("Alltoallv"):
        owned = x.redistribute(line(Owner(1)))
    assert owned.local.size == (length if RANK == 1 else 0)
    assert_intact(owned)
    with calls("Allgatherv"):
        assert_intact(x.redistribute(line(Replicate())))
    del x
    with calls("Bcast"):
        assert_intact(owned.redistribute(line(Replicate())))
    with calls("Isend/Irecv"):
        assert_intact(owned.redistribute(line(Owner(0))))


def test_an_offset_past_two_gib_and_indices_past_it():
    length = 2**31 + 1000
    x = on_rank_zero(length)
    y = x.redistribute(line(Shard(0, [length - 500, 500] + [0] * (Mesh().size - 2))))
    assert_intact(y)
    y[-3] = 255
    assert y.argmax() == length - 3
