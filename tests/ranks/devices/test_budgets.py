"""How many kernels, synchronisations and copies an operation takes. Counting needs no GPU."""

import os

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray._src.comm import staging
from mpiarray._src.devices.cuda_reductions import LEAST_SIZE
from tests.matrix import layout, sample
from tests.oracle import SIZE, check

pytestmark = pytest.mark.emulated
IS_DIRECT = os.environ.get("MPIARRAY_CUDA_AWARE") == "1"


def counts_of(function, *arguments):
    """Of a second call: the first compiles, and allocates what is kept."""
    from tests.emulated import counting

    function(*arguments)
    with counting() as counts:
        function(*arguments)
    return counts


ELEMENTWISE = {
    "sum": lambda x, n: x + x,
    "number": lambda x, n: 2.5 * x,
    "in place": lambda x, n: x.__imul__(x),
    "mixed dtypes": lambda x, n: x * n,
    "function": lambda x, n: np.sin(n),
    "remainder": lambda x, n: x % 0.1,
    "quotient": lambda x, n: x // x,
    "both": lambda x, n: divmod(x, 3),
    "shift": lambda x, n: n << n,
    "integer power": lambda x, n: n**3,
    "logic": lambda x, n: np.logical_and(x, n),
    "cast": lambda x, n: x.astype(np.float32),
    "choice": lambda x, n: np.where(n, x, 0.5),
    "strided": lambda x, n: x[:, ::-2] + x[:, ::2],
    "fused": lambda x, n: mpa.fuse(lambda a, b: np.where(a > 0, a * b + 2, a % 3))(x, n, out=x),
    "jit": mpa.jit(lambda x, n: (x.__iadd__(np.sin(x) * n), x + n)),
}


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_an_elementwise_operation_is_one_kernel(name):
    counts = counts_of(ELEMENTWISE[name], mpa.ones((8, 7)), mpa.ones((8, 7), np.int32))
    assert (counts.kernels, counts.synchronisations, counts.uploaded_bytes) == (1, 0, 0)


def test_a_mask_takes_no_kernel_of_its_own():
    x, mask = mpa.ones(12), mpa.ones(12, bool)
    assert counts_of(lambda: np.add(x, 1, out=x, where=mask)).kernels == 1


@pytest.mark.parametrize("dtype", ["f8", "i1", "c8"])
@pytest.mark.parametrize("peers", [3, 50])
def test_any_number_of_boxes_is_copied_by_one_kernel(peers, dtype):
    device = mpa.zeros(1)._share.device
    whole = sample((6, 4, 3 * peers + 1), dtype)
    keys = [np.s_[n % 2 :, :: 1 - n % 3 or 2, 3 * n + 1 : 3 * n + 4] for n in range(peers)]
    sources = [device.from_host(whole)[key] for key in keys]
    for cast in (dtype, "c16"):
        targets = [device.empty(source.shape, np.dtype(cast)) for source in sources]
        counts = counts_of(device.copy_each, targets, sources)
        assert (counts.kernels, counts.synchronisations) == (1, 0)
        for target, key in zip(targets, keys, strict=True):
            np.testing.assert_array_equal(device.to_host(target), whole[key])


@pytest.mark.parametrize("source", ["rows", "columns"])
def test_an_exchange_packs_and_synchronises_once(source):
    shape, target = (4 * SIZE, 4 * SIZE), "columns" if source == "rows" else "rows"
    x = mpa.ones(shape, layout=layout(source, shape))
    counts = counts_of(x.redistribute, layout(target, shape))
    assert counts.kernels <= 3  # what it keeps, and a box for each of two peers or one for all
    assert counts.synchronisations == IS_DIRECT * (SIZE > 1)  # the emulation's copies end at once
    assert counts.downloaded_bytes == (not IS_DIRECT) * (SIZE - 1) * 16 * 8


LARGE = {
    "interior": lambda u, t: u[1:-1, 1:-1].sum(),
    "column": lambda u, t: t[:, 0].sum(),
    "tall": lambda u, t: t.sum(axis=0),
    "wide": lambda u, t: t.T.max(axis=1),
    "reversed": lambda u, t: u[::-1].mean(),
    "any": lambda u, t: (t > 2).any(axis=0),
    "argmax": lambda u, t: t.argmax(axis=0),
    "flat argmin": lambda u, t: u[:, 1:].argmin(),
    "dot": lambda u, t: np.vdot(u, u),
    "variance": lambda u, t: t.var(axis=0),
    "norm": lambda u, t: np.linalg.norm(t[:, 1]),
    "count": lambda u, t: np.count_nonzero(u),
    "reproducible": lambda u, t: mpa.sum(t[:, 0], reproducible=True),
    "mask": lambda u, t: u[u > 2],
    "indices": lambda u, t: t[0, mpa.zeros(len(t), int)],
}


@pytest.mark.parametrize("name", LARGE)
def test_no_large_reduction_runs_in_a_few_blocks(name):
    u, t = mpa.ones((300 * SIZE, 300)), mpa.ones((80_000 * SIZE, 2))
    launches = counts_of(LARGE[name], u, t).launches
    assert max(launch.terms for launch in launches) > LEAST_SIZE
    assert [launch for launch in launches if launch.terms > LEAST_SIZE * launch.blocks] == []
    assert min(launch.blocks for launch in launches if launch.terms > LEAST_SIZE) >= 100


@pytest.mark.parametrize(
    ("function", "most"),
    [
        (lambda x: np.convolve(x, np.ones(200), "same"), 8),
        (lambda x: np.histogram(x, 10, (0, 1), weights=x), 40),
    ],
)
def test_no_loops_of_small_kernels(function, most):
    assert counts_of(function, mpa.zeros(5000 * SIZE)).kernels <= most


@pytest.mark.parametrize("name", ["random", "standard_normal", "integers", "permutation"])
def test_random_numbers_are_drawn_on_the_device(name):
    arguments = (0, 9, 5000 * SIZE) if name == "integers" else (5000 * SIZE,)
    counts = counts_of(getattr(mpa.random.default_rng(0), name), *arguments)
    assert counts.uploaded_bytes <= 64 and counts.synchronisations <= 1 <= counts.kernels < 12


@pytest.mark.parametrize("shape", [(8192, 63), (1023, 255), (100_003, 3)])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_reduction_has_at_most_two_stages_and_a_remainder(shape, axis):
    device = mpa.zeros(1)._share.device
    block = device.zeros(shape, np.dtype(float))
    launches = counts_of(device.reduce, np.add, block, (axis,), block.dtype, {}).launches
    assert 1 <= sum(launch.terms > 0 for launch in launches) <= 3


def test_a_contiguous_total_is_left_to_cub(monkeypatch):
    monkeypatch.setenv("CUPY_ACCELERATORS", "cub")  # CuPy has read it long ago
    device = mpa.zeros(1)._share.device
    block = device.zeros((300, 300), np.dtype(float))
    stages = [
        counts_of(device.total, np.add, view).kernels for view in (block, block.T, block[::-1])
    ]
    assert stages == [1, 1, 2]


@pytest.mark.skipif(IS_DIRECT or SIZE == 1, reason="nothing is staged")
def test_staging_takes_four_slots_whatever_the_message(monkeypatch):
    from tests.emulated import counting

    monkeypatch.setattr(staging, "SLOT_BYTES", 2**13)
    a = sample((60 * SIZE, 100 * SIZE))
    x, columns = mpa.asarray(a), layout("columns", a.shape)
    with counting() as counts:
        moved = x.redistribute(columns)
    assert counts.pinned_bytes <= 4 * 2**13 < counts.downloaded_bytes
    check(moved, a)
