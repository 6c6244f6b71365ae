import numpy as np
import pytest
from scipy import ndimage

import mpiarray as mpa
import mpiarray.numpy as auto
from tests.matrix import ALL, BOXED, sample, spread
from tests.oracle import RANK, SIZE, check, total_bytes

MODES = {
    "none": "mirror",
    "periodic": "wrap",
    "reflect": "reflect",
    "nearest": "nearest",
    2.5: "constant",
}


def box_sum(plain, size, mode="mirror"):
    return ndimage.correlate(plain, np.ones(size), mode=mode, cval=2.5)


def cross_sum(block):
    result = block.copy()
    result[2:-2, 1:-1] = block[4:, 1:-1] + block[:-4, 1:-1] + block[2:-2, 2:] + block[2:-2, :-2]
    return result


@pytest.mark.parametrize("kind", ALL)
def test_a_stencil_on_any_device(kind):
    plain = sample((7, 9))
    result = mpa.map_overlap(cross_sum, spread(plain, kind), depth=(2, 1), boundary="periodic")
    check(result, cross_sum(np.pad(plain, [(2, 2), (1, 1)], "wrap"))[2:-2, 1:-1])


@pytest.mark.host_only
@pytest.mark.parametrize("kind", ALL + BOXED)
@pytest.mark.parametrize("boundary", MODES)
def test_a_filter_with_a_halo_deeper_than_the_blocks(kind, boundary):
    plain = sample((7, 9))
    x = spread(plain, kind)
    result = mpa.map_overlap(box_sum, x, depth=(5, 1), boundary=boundary, size=(11, 3))
    check(result, box_sum(plain, (11, 3), MODES[boundary]))
    assert kind in BOXED or "partial" in kind or result.layout == x.layout


@pytest.mark.host_only
def test_several_arrays_and_settings_by_axis():
    a, b = sample((8, 6)), sample((6,), seed=1)
    result = mpa.map_overlap(
        lambda a, b: np.roll(a, 2, 0) > b,
        spread(a, "grid"),
        b,
        depth={0: (2, 0)},
        boundary={-2: "periodic"},
    )
    check(result, np.roll(a, 2, 0) > b)


def test_only_the_halo_moves():
    x = mpa.ones((10 * SIZE, 8))
    with mpa.record() as log:
        mpa.map_overlap(abs, x, depth=2)
    assert total_bytes(log) - 2 * (SIZE - 1) * 2 * 8 * 8 in range(200 * SIZE**2)


@pytest.mark.host_only
def test_an_automatic_array():
    plain = sample((100, 100))
    result = mpa.map_overlap(ndimage.gaussian_filter, auto.asarray(plain), depth=4, sigma=1)
    np.testing.assert_array_equal(np.asarray(result), ndimage.gaussian_filter(plain, 1))


@pytest.mark.parametrize(
    ("func", "options", "message"),
    [
        (lambda x: x[1:] if RANK == SIZE - 1 else x, {}, "must give the shape"),
        (abs, {"depth": -1}, "negative"),
        (abs, {"depth": (1, 1, 1)}, "3 entries"),
        (abs, {"boundary": "wrap"}, "periodic"),
    ],
)
def test_errors_reach_every_rank(func, options, message):
    with pytest.raises(ValueError, match=message):
        mpa.map_overlap(func, mpa.ones((8, 8)), **{"depth": 1} | options)
