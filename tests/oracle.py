"""The one comparison with NumPy that the tests of operations use."""

import warnings
from contextlib import contextmanager

import numpy as np
import pytest
from mpi4py import MPI

import mpiarray as mpa
from mpiarray._src.array.share import BoxShare
from mpiarray._src.comm.opening import open_device
from mpiarray._src.devices.monoids import UFUNCS

WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size


def on_host(block):
    return block if isinstance(block, np.ndarray) else _default_device().xp.asnumpy(block)


def as_block(array):
    """`array` as a block of the device under test."""
    return _default_device().from_host(array)


def _default_device():
    return open_device(mpa.Mesh(), None)


def check(actual, expected, *, rounding=False, gather=True):
    """`actual` is `expected`: as a whole, and block by block without help from the library.

    With `rounding`, floats may differ as sums in another order do. Replicas never may.
    """
    if isinstance(expected, tuple):
        assert isinstance(actual, tuple)
        for pair in zip(actual, expected, strict=True):
            check(*pair, rounding=rounding)
        return
    assert isinstance(actual, mpa.DistArray)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if isinstance(expected, np.generic) and not actual._share.tiling.partial_op:
        assert actual.placements == (mpa.Replicate(),) * actual.mesh.ndim
        assert actual._access.name == "SCALAR"
    expected = np.asarray(expected)
    _assert_equal(_assembled(actual), expected, rounding)
    if gather:
        _assert_equal(actual.to_numpy(), expected, rounding)


def _assembled(array):
    if isinstance(array._share, BoxShare):
        return _assembled_from_boxes(array)
    tiling = array._share.tiling
    term = tuple(array.mesh.coords[axis] for axis in tiling.partial_axes)
    assert isinstance(array.local, np.ndarray) != array.device.startswith("cuda")
    block = on_host(array.local)
    assert block.dtype == array.dtype
    shared = (term, array.local_slices, block.shape, block.tobytes())
    terms, seen = {}, {}
    for term, slices, shape, data in array.mesh.comm.allgather(shared):
        whole, written = terms.setdefault(
            term, (np.zeros(array.shape, array.dtype), np.zeros(array.shape, int))
        )
        if 0 in shape:
            assert array.ndim == 0 or whole[slices].shape == shape
            continue
        block = np.frombuffer(data, array.dtype).reshape(shape)
        assert whole[(*slices, ...)].shape == shape
        place = (term, str(slices))
        if place in seen:
            assert _bits(seen[place]) == _bits(block), "replicas differ"
            continue
        seen[place] = whole[(*slices, ...)] = block
        written[(*slices, ...)] += 1
    assert all((written == 1).all() for _, written in terms.values()), "not an exact tiling"
    wholes = [whole for whole, _ in terms.values()]
    if len(wholes) == 1:
        return wholes[0]
    combined = UFUNCS[tiling.partial_op].reduce(wholes, axis=0, dtype=array.dtype.type)
    return np.asarray(combined, array.dtype)


def _assembled_from_boxes(array):
    own = [(box, on_host(block)) for box, block in array.blocks]
    assert all(box.rank == array.mesh.rank and block.dtype == array.dtype for box, block in own)
    pairs = [pair for pairs in array.mesh.comm.allgather(own) for pair in pairs]
    assert [box for box, _ in pairs] == array.boxes
    whole, written = np.zeros(array.shape, array.dtype), np.zeros(array.shape, int)
    for box, block in pairs:
        assert block.shape == box.shape
        whole[slices_of(box)] = block
        written[slices_of(box)] += 1
    assert (written == 1).all(), "not an exact tiling"
    return whole


def slices_of(box):
    return tuple(slice(start, start + n) for start, n in zip(box.offset, box.shape, strict=True))


def _bits(block):
    if block.dtype.kind == "V" or block.dtype.char in "gG":  # these have padding
        return repr(block.tolist())
    return block.tobytes()


def _assert_equal(actual, expected, rounding):
    assert type(actual) is np.ndarray
    if (actual.dtype, actual.shape) == (
        expected.dtype,
        expected.shape,
    ) and actual.tobytes() == expected.tobytes():
        return  # NumPy's assertions would take most of the run's time
    if rounding and expected.dtype.kind in "fc":
        tolerance = 50 * np.finfo(expected.dtype).eps
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def agree(function, *pairs, rounding=False, fails=False):
    """`function` does to the distributed arrays what it does to NumPy's.

    Each of `pairs` is a NumPy array and its distributed twin. Both may be changed. With `fails`
    both sides must raise the same type of error; without it, neither may raise.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            expected = function(*(plain for plain, _ in pairs))
        except (TypeError, ValueError, IndexError, ArithmeticError) as error:
            if not fails:
                raise
            with pytest.raises(type(error)):
                function(*(twin for _, twin in pairs))
            actual = None
        else:
            assert not fails, "NumPy does not raise"
            actual = function(*(twin for _, twin in pairs))
            if expected is not None:
                check(actual, expected, rounding=rounding)
    for plain, twin in pairs:
        if twin is not plain:
            check(twin, plain, rounding=rounding, gather=False)
    return actual


@contextmanager
def calls(*routines):
    """The block makes exactly these MPI calls; on one rank, where nothing can move, none."""
    with mpa.record() as log:
        yield log
    assert [event.routine for event in log.events] == (list(routines) if SIZE > 1 else [])


def total_bytes(log):
    return WORLD.allreduce(log.bytes_sent)
