"""What is new on a GPU. The other tests run there too, as the default device."""

import sys

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Owner, Shard
from tests.matrix import ALL, layout, sample, spread
from tests.oracle import RANK, SIZE, WORLD, as_block, calls, check, on_host

pytestmark = pytest.mark.gpu

ROWS, COLUMNS = Layout(Mesh(), [Shard(0)]), Layout(Mesh(), [Shard(1)])


@pytest.fixture
def cupy():
    mpa.zeros(1)
    return sys.modules["cupy"]


@pytest.fixture
def machine(cupy):
    return cupy._machine.MACHINE


def test_blocks_are_cupy_arrays_on_the_ranks_own_gpu(cupy):
    x = mpa.arange(9.0) * 2
    assert (x.device, type(x.local), type(x.sum().local)) == ("cuda", cupy.ndarray, cupy.ndarray)
    count = (
        cupy.cuda.runtime.getDeviceCount()
    )  # the launcher may number a node's ranks in any order
    assert sorted(WORLD.allgather(x.local.device.id)) == sorted(n % count for n in range(SIZE))
    assert mpa.zeros(3, device="cuda:0").local.device.id == 0
    assert type(mpa.zeros(3, device="cpu").local) is type(x.to_numpy()) is np.ndarray


@pytest.mark.parametrize("kind", ALL)
def test_to_device(kind):
    a = sample((7, 5))
    x = spread(a, kind)
    assert x.to_device("cuda") is x
    for device in ("cpu", "pinned", "cuda:0", "cuda"):
        with calls():
            moved = x.to_device(device)
        assert (moved.device, moved.layout, np.ones_like(moved).device) == (
            device,
            x.layout,
            device,
        )
        check(moved, a)
        check(moved[1:] + moved[:-1], a[1:] + a[:-1])
        check(moved.argmax(axis=0), a.argmax(axis=0))
        check(moved.sum().to_device("cpu"), a.sum())
        x = moved


def test_from_local_shares_a_cupy_arrays_memory():
    block = as_block(np.full((RANK + 1, 2), 1.0))
    x = mpa.from_local(block, ROWS)
    assert (x.device, x.local.data.ptr) == ("cuda", block.data.ptr)
    x += mpa.ones(2)
    assert (on_host(block) == 2).all()
    owned = mpa.from_local(block if RANK == 0 else None, Layout(Mesh(), [Owner(0)]))
    check(owned + x[0], np.full((1, 2), 4.0))


class Foreign:
    """Another library's tensor, which has only DLPack to show."""

    def __init__(self, array):
        self._array = array
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_from_local_takes_anything_with_dlpack():
    for block, device in [(as_block(np.zeros(3)), "cuda"), (np.zeros(3), "cpu")]:
        x = mpa.from_local(Foreign(block), ROWS)
        x.fill(5)
        assert (x.device, on_host(block).tolist()) == (device, [5] * 3)


def test_cupy_arrays_are_plain_operands():
    a = sample((6, 4))
    block, x = as_block(a), mpa.asarray(a)
    x[1:] = block[:-1]
    check((x - block) * block[0], (np.vstack([a[:1], a[:-1]]) - a) * a[0])
    check(mpa.asarray(block, layout=COLUMNS), a)
    check(mpa.asarray(block, device="cpu"), a)
    check(mpa.distribute(block if RANK == 0 else None, COLUMNS), a)
    check(mpa.full_like(block, block[0]), np.full_like(a, a[0]))


def test_host_data_of_a_dtype_that_cupy_lacks_can_be_cast_on_the_way():
    a = sample(7, ">f8")
    x = mpa.asarray(a, float)
    check(x, a.astype(float))
    x[...] = a[:1]
    check(x, np.full(7, a[0]))


def test_zeros_keep_their_sign():
    assert np.signbit(mpa.full(4, -0.0)).all()
    assert (mpa.ones(4) // -0.0 == -np.inf).all()


def test_host_and_device_memory_are_not_confused():
    x, out = spread(np.ones(3), "replicated"), as_block(np.zeros(3))
    assert np.add(x, 1, out=out) is out
    assert on_host(out).tolist() == [2] * 3
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(x, copy=False)


@pytest.mark.simulated
def test_gpus_copy_from_each_other(machine):
    x, before = mpa.ones(99), machine.bytes_downloaded
    x.to_device("cuda:0").to_device("cuda:1")
    assert machine.bytes_downloaded == before


def test_mixing_devices_raises():
    on_gpu, on_cpu = mpa.ones(5), mpa.ones(5, device="cpu")
    for mix in [
        lambda: on_gpu + on_cpu,
        lambda: np.negative(on_cpu, out=on_gpu),
        lambda: on_gpu.__setitem__(..., on_cpu),
        lambda: on_gpu.sum(where=on_cpu > 0),
        lambda: np.vdot(on_cpu, on_gpu),
        lambda: on_cpu.redistribute(on_gpu.layout, out=on_gpu),
        lambda: on_cpu * as_block(np.ones(5)),
        lambda: on_gpu - on_gpu.to_device("cuda:0"),
    ]:
        with calls(), pytest.raises(ValueError, match=r"different devices.*to_device"):
            mix()
    check(on_gpu, np.ones(5))


@pytest.mark.mpi(min_size=2)
def test_blocks_on_different_devices_raise():
    with pytest.raises(ValueError, match=r"disagree in device:.*cpu on rank 0"):
        mpa.from_local(as_block(np.ones(2)) if RANK else np.ones(2), ROWS)


@pytest.mark.parametrize("dtype", ["g", "M8[s]", "m8[s]", "U2", ">f8", "i4,f4"])
def test_a_dtype_that_cupy_lacks_raises_on_every_rank(dtype):
    a = np.zeros(1, dtype)  # so short that most ranks hold nothing
    for use in [
        lambda: mpa.zeros(1, dtype),
        lambda: mpa.asarray(a),
        lambda: mpa.distribute(a),
        lambda: mpa.ones(1).astype(dtype),
        lambda: mpa.asarray(a, device="cpu").to_device("cuda"),
    ]:
        with pytest.raises(TypeError, match=r"CuPy has no dtype.*device='cpu'"):
            use()


def test_results_that_cupy_cannot_hold_raise_on_every_rank():
    x = mpa.ones(1)
    for use in [
        lambda: x + np.longdouble(1),
        lambda: x > np.ones(1, np.longdouble),
        lambda: x * np.timedelta64(1, "s"),
        lambda: x.sum(dtype=np.longdouble),
        lambda: x.cumsum(dtype=np.longdouble),
        lambda: x.view("S8"),
        lambda: mpa.linspace(np.longdouble(0), 1, 1, dtype=float),
        lambda: np.add(x.sum(), 1, out=np.zeros(1, ">f8")),
    ]:
        with pytest.raises(TypeError, match="CuPy has no dtype"):
            use()
    with pytest.raises(TypeError, match="has no GPU version"):
        np.frompyfunc(abs, 1, 1)(x, out=x, casting="unsafe")
    with pytest.raises(RuntimeError, match="'cuda:99' does not exist"):
        mpa.zeros(3, device="cuda:99")


@pytest.mark.simulated
def test_pinned_results_stay_pinned():
    def is_pinned(array):
        base = array.local
        while isinstance(base, np.ndarray):
            base = base.base
        return type(base).__name__ == "_Pinned"

    x = mpa.zeros((2 * SIZE, 2 * SIZE), device="pinned")
    results = [x, x + x, x.sum(axis=1), x.argmax(axis=0), x.max(), x.redistribute(COLUMNS)]
    assert all(map(is_pinned, results))


@pytest.mark.simulated
def test_operations_select_their_gpu(cupy):
    a = sample((6, 4))
    x = mpa.asarray(a, layout=layout("columns", a.shape))
    for function in [
        lambda v: v[:, 1:] + v[:, :-1],
        lambda v: v.cumsum(),
        lambda v: v.argmin(),
        lambda v: np.vdot(v, v),
        lambda v: np.linalg.norm(v, 2),
    ]:
        cupy.cuda.Device(1 - x.local.device.id).use()
        check(function(x), function(a), rounding=True)


@pytest.mark.simulated
@pytest.mark.mpi(min_size=2)
def test_buffers_go_straight_to_mpi_or_only_the_messages_are_staged(machine):
    x = mpa.ones((8 * SIZE, 16 * SIZE), layout=ROWS)

    def exchange():
        x.redistribute(COLUMNS), x[1:] + x[:-1], x.sum(axis=0)

    exchange()
    before = vars(machine).copy()
    with mpa.record() as log:
        exchange()
    exports, downloaded, allocations = (
        getattr(machine, counter) - before[counter]
        for counter in ("exports", "bytes_downloaded", "pinned_allocations")
    )
    assert allocations == 0
    if machine.mpi_is_cuda_aware:
        assert (exports >= 4, downloaded) == (True, 0)
    else:
        assert (exports, downloaded) == (0, log.bytes_sent)


@pytest.mark.simulated
def test_the_simulation_catches_misuse(cupy, machine, monkeypatch):
    misuse, comm = cupy._machine.Misuse, Mesh((1, -1))["x"].comm
    monkeypatch.setenv("SIMULATED_CUDA_AWARE", "1")
    with pytest.raises(misuse, match="work pending"):
        comm.Bcast(cupy.zeros(3))
    with pytest.raises(misuse, match="bulk copy"):
        (share := mpa.zeros(99 * SIZE)._share).device.to_host(share.block)
    source = np.zeros(3)
    cupy.asarray(source)
    source += 1
    with pytest.raises(misuse, match="host memory changed"):
        machine.synchronize()
    monkeypatch.setenv("SIMULATED_CUDA_AWARE", "0")
    with pytest.raises(misuse, match="not CUDA-aware"):
        comm.Bcast(cupy.empty(3))
