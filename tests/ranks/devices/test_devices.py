"""Where CuPy differs from NumPy, the device interface does not."""

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray._src.comm.opening import open_device
from tests.matrix import pair, sample
from tests.oracle import agree, as_block, on_host

EDGES = {
    "f": [0.0, -0.0, 0.1, -0.1, 1, -1, 7.5, -3, 6e4, np.inf, -np.inf, np.nan],
    "i": [0, 1, -1, 2, -7, 8, 31, 64, 100, -128, 2**62 + 1, -(2**62) - 3],
}


@pytest.fixture
def device():
    return open_device(mpa.Mesh(), None)


def edge_values(dtype):
    return np.array(EDGES["f" if dtype[0] == "f" else "i"]).astype(dtype)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "u1", "i8", "u8"])
@pytest.mark.parametrize(
    "name", ["floor_divide", "remainder", "divmod", "fmod", "left_shift", "right_shift"]
)
def test_division_and_shifts_of_edge_values(name, dtype):
    values = edge_values(dtype)
    column, row = pair(values[:, None], "rows"), pair(values, "replicated")
    shifts_floats = dtype[0] == "f" and "shift" in name
    agree(getattr(np, name), column, row, fails=shifts_floats)
    agree(lambda x: getattr(np, name)(x, 3), column, fails=shifts_floats)
    if dtype[0] == "f" and "shift" not in name:
        agree(lambda x, y: np.signbit(np.fmax(np.divmod(x, y)[1], -1)), column, row)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_spacing(dtype):
    zeros = 2 * (dtype == "f4")  # their spacing is subnormal, which a GPU flushes
    agree(np.spacing, pair(edge_values(dtype)[zeros:], "rows"))


def test_comparing_with_integers_out_of_range():
    arrays = pair(np.array([0, 255], np.uint8), "rows")
    for bound in (-1, 256, 2**70):
        agree(lambda x, bound=bound: (x < bound) ^ (x == bound), arrays)


def test_negative_integer_powers_raise_unless_masked():
    base, exponent = (pair(np.array(v), "replicated") for v in ([2, 3], [2, -1]))
    agree(np.power, base, exponent, fails=True)
    agree(lambda b, e: np.power(b, e, out=b, where=e > 0), base, exponent)


def test_indices_are_checked_not_wrapped(device):
    checked = device.wrapped_indices(as_block(np.array([0, -1, 127, -128], np.int8)), 200)
    assert on_host(checked).tolist() == [0, 199, 127, 72]
    for index in (5, -6):
        with pytest.raises(
            IndexError, match=f"index {index} is out of bounds for axis 1 with size 5"
        ):
            device.check_indices(as_block(np.array([1, index])), 5, 1)


def random_indices(count):
    rng = np.random.default_rng(count)
    return rng.integers(4, size=count), rng.integers(3, size=count)


@pytest.mark.parametrize("count", [0, 1, 50])
def test_the_last_duplicate_wins(device, count):
    expected, indices, values = sample((4, 3, 2)), random_indices(count), sample((count, 2), int, 1)
    block = as_block(expected.copy())
    device.put(block, tuple(map(as_block, indices)), as_block(values))
    for i, j, value in zip(*indices, values, strict=True):
        expected[i, j] = value
    np.testing.assert_array_equal(on_host(block), expected)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "f4", "c16"])
@pytest.mark.parametrize("ufunc", [np.add, np.multiply, np.maximum, np.subtract, np.negative])
def test_ufunc_at_for_every_dtype(device, ufunc, dtype):
    if dtype == "?" and ufunc in (np.subtract, np.negative):
        dtype = "i2"
    for count, repeatable in [(0, True), (40, True), (40, False)]:
        expected, indices = sample((4, 3, 2), dtype), random_indices(count)
        values = [sample((count, 2), dtype, 1)] if ufunc.nin == 2 else []
        block = as_block(expected.copy())
        given = as_block(values[0]) if values else None
        device.apply_at(ufunc, block, tuple(map(as_block, indices)), given, repeatable)
        ufunc.at(expected, indices, *values)
        np.testing.assert_allclose(on_host(block), expected, rtol=1e-6)


def test_repeatable_sums_have_the_same_bits(device):
    values, indices = np.random.default_rng(0).normal(size=500), random_indices(500)
    results = set()
    for _ in range(3):
        block = as_block(np.zeros((4, 3)))
        device.apply_at(np.add, block, tuple(map(as_block, indices)), as_block(values), True)
        results.add(on_host(block).tobytes())
    assert len(results) == 1
