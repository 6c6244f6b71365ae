"""Comparing automatic arrays with NumPy's, and changing the limits of their policy."""

from contextlib import contextmanager
from unittest import mock

import numpy as np

import mpiarray as mpa
from mpiarray._src import settings

from .oracle import check


@contextmanager
def limits(small=None, gather=None):
    """In bytes."""
    given = {"SMALL_BYTES": small, "GATHER_BYTES": gather}
    with mock.patch.multiple(settings, **{name: n for name, n in given.items() if n is not None}):
        yield


def no_gather():
    return limits(gather=0)


def is_replicated(array):
    return array._share.tiling.is_replicated


def is_sharded(array):
    return bool(array._share.tiling.shard_axes)


def assert_same(found, expected):
    """An automatic array for each array, and NumPy's or Python's own type for anything else."""
    if isinstance(expected, list | tuple):
        assert isinstance(found, list | tuple)
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray):
        assert isinstance(found, mpa.DistArray) and found._automatic
        check(found, expected, rounding=True, gather=False)
        is_fresh = expected.base is None and found._strides is None
        assert is_replicated(found) or not is_fresh or found.nbytes > settings.SMALL_BYTES
    elif isinstance(expected, np.inexact):
        assert type(found) is type(expected)
        tolerance = 50 * np.finfo(expected.dtype).eps
        np.testing.assert_allclose(found, expected, tolerance, tolerance)
    else:
        assert type(found) is type(expected) and found == expected
