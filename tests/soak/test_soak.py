"""A long run on ever new shapes holds no more at its end than in its middle."""

import numpy as np
import pytest
from mpi4py import MPI

import mpiarray as mpa

from ..ranks.conftest import folder  # noqa: F401
from .census import Census, CountedType, python_objects, resident_bytes

pytestmark = pytest.mark.mpi
OPERATIONS = 10_000
MOST_GROWTH = 4 * 2**20
SIZE = MPI.COMM_WORLD.size


def through_a_window(x):
    with x.window() as window:
        return window.get(np.s_[::2, 1::3])


def with_a_halo(x):
    halo = mpa.Halo(x, 1, periodic=True)
    halo.exchange()
    halo.accumulate()
    return halo.array


def in_boxes(x):
    return x.redistribute(mpa.Layout.block_cyclic(x.mesh, (3, None))) * 2


def on_a_new_mesh(x):
    mesh = mpa.Mesh((1, -1), names=("a", f"b{x.size}"))
    total = x.redistribute(mpa.Layout.from_axes(mesh, mesh.names)).sum()
    mesh.free()
    return total


def on_some_ranks(x):
    mesh = mpa.Mesh(ranks=[SIZE - 1], names=f"last{x.size}")
    there = x.redistribute(mpa.Layout(mesh, [mpa.Shard(0)]))
    back = there.redistribute(x.layout)
    mesh.free()
    return back


def on_a_communicator(x):
    comm = MPI.COMM_WORLD.Dup()
    with mpa.Mesh(comm=comm):
        total = mpa.ones(x.shape).sum()
    comm.Free()
    return total


def through_a_file(x):
    mpa.save("soak.npy", x)
    return mpa.load("soak.npy")


def compiled(x):
    """A trace takes long, so most calls are of the other kind."""
    wrap = mpa.jit if x.size % 16 == 0 else mpa.fuse
    return wrap(lambda a, b: a * b + 1)(x[1:], x[:-1])


def refused(x):
    with pytest.raises(IndexError):
        x[mpa.arange(len(x) + 1)]


# Each with NumPy's way to the same result.
STEPS = [
    (lambda x: x[1:] - x[:-1],) * 2,
    (lambda x: x.sum(axis=0),) * 2,
    (compiled, lambda a: a[1:] * a[:-1] + 1),
    (lambda x: np.sort(x.ravel()),) * 2,
    (lambda x: x.T @ x,) * 2,
    (lambda x: x[np.arange(len(x))[::-2]],) * 2,
    (lambda x: x[x > 50],) * 2,
    (lambda x: np.concatenate([x, x[::-1]]).cumsum(axis=0),) * 2,
    (lambda x: x.reshape(x.shape[::-1]),) * 2,
    (lambda x: np.fft.ifft2(np.fft.fft2(x)).real.round(),) * 2,
    (through_a_window, lambda a: a[::2, 1::3]),
    (in_boxes, lambda a: a * 2),
    (through_a_file, np.copy),
    (on_a_new_mesh, np.sum),
    (on_some_ranks, np.copy),
    (on_a_communicator, np.size),
    (with_a_halo, None),
    (refused, None),
]


def work(count, rng):
    for number in range(count):
        a = rng.integers(100, size=rng.integers(4, 120, 2)).astype(float)
        step, expected = STEPS[number % len(STEPS)]
        result = step(mpa.asarray(a))
        if expected is not None:
            result = result.to_numpy() if isinstance(result, mpa.DistArray) else result
            assert np.array_equal(result, expected(a))


@pytest.fixture(autouse=True)
def counted_datatypes(monkeypatch):
    monkeypatch.setattr(MPI, "BYTE", CountedType(MPI.BYTE))


def test_a_long_run_leaks_nothing(folder, monkeypatch):  # noqa: F811
    monkeypatch.chdir(folder)
    rng = np.random.default_rng(0)
    work(OPERATIONS // 10, rng)
    Census()  # the first one makes MPI enlarge its tables
    census, objects = Census(), python_objects()
    resident = []
    for _ in range(2):  # each half starts with empty caches, and fills them alike
        work(OPERATIONS * 9 // 20, rng)
        resident.append(resident_bytes())
        more_objects = python_objects() - objects
    growth = resident[1] - resident[0]
    print(f"{growth / 2**20:.1f} MiB and {more_objects} objects more")
    assert Census().leaked_since(census) == {}
    assert CountedType.made > OPERATIONS // len(STEPS)
    assert more_objects < OPERATIONS // len(STEPS)  # not even one for each time that a step ran
    assert growth < MOST_GROWTH


@pytest.mark.parametrize(
    ("kind", "make"),
    [
        ("communicators", lambda: MPI.COMM_WORLD.Dup()),
        ("windows", lambda: MPI.Win.Allocate(64, comm=MPI.COMM_WORLD)),
        ("datatypes", lambda: MPI.BYTE.Create_contiguous(3).Create_hvector(2, 1, 8)),
        ("files", lambda: MPI.File.Open(MPI.COMM_WORLD, __file__)),
    ],
)
def test_a_single_leak_is_found(kind, make):
    Census()
    before = Census()
    leak = make()
    assert kind in Census().leaked_since(before)
    leak.free()


def test_kept_memory_is_found():
    objects, resident = python_objects(), resident_bytes()
    kept = [mpa.ones((SIZE, 2**15)) for _ in range(OPERATIONS // len(STEPS))]
    assert python_objects() - objects >= len(kept)
    assert resident_bytes() - resident >= MOST_GROWTH
