"""No program can tell that a block waits, except by its time and its memory."""

import copy
import tracemalloc
import warnings

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray._src import settings
from mpiarray._src.array import deferred
from mpiarray._src.devices import HOST
from mpiarray._src.devices.host import Host
from mpiarray._src.ops.elementwise.deferring import is_deferred
from tests import deferral
from tests.matrix import pair, sample
from tests.oracle import RANK, SIZE, agree, as_block, check

SHAPE = 24, 10
pytestmark = pytest.mark.filterwarnings("default::RuntimeWarning")


@pytest.fixture(autouse=True)
def for_any_size(monkeypatch):
    monkeypatch.setattr(deferred, "FEWEST", 1)
    monkeypatch.setattr(deferred, "_action_on_warnings", deferral.USUAL_ACTION)
    deferral.forget_recipes()
    yield
    deferral.forget_recipes()


def fields(count, kind="rows"):
    return [pair(sample(SHAPE, seed=seed), kind) for seed in range(count)]


def test_what_waits():
    (_, a), (_, b) = fields(2)
    assert all(map(is_deferred, [a + b, a[1:] * a[:-1], np.roll(a, 1, 0), (-a).astype("f")]))


def test_what_never_waits(monkeypatch):
    ((plain, a),) = fields(1)
    results = [a + plain]
    with np.errstate(all="raise"):
        results.append(a + 1)
    with warnings.catch_warnings(action="error"):
        results.append(a + 1)
    with monkeypatch.context() as patch:
        patch.setattr(settings, "FUSE", False)
        results.append(a + 1)
    assert not any(map(is_deferred, results))


def test_small_blocks_never_wait(monkeypatch):
    monkeypatch.setattr(deferred, "FEWEST", 1000)
    assert not is_deferred(mpa.ones(SHAPE) + 1)


WRITES = {
    "slice": lambda a: a.__setitem__(slice(2, None), 5),
    "element": lambda a: a.__setitem__((3, 3), 5),
    "view": lambda a: a.T[::2].fill(5),
    "operator": lambda a: a.__imul__(3),
    "out": lambda a: np.negative(a[::-1], out=a),
    "mask": lambda a: a.__setitem__(a > 0, 5),
    "indices": lambda a: a.__setitem__([1, 20], 5),
    "at": lambda a: np.add.at(a, [1, 1], 5),
    "sort": lambda a: a.sort(axis=0),
    "cumsum": lambda a: np.cumsum(a, axis=0, out=a),
    "product": lambda a: np.matmul(a, np.ones((10, 10)), out=a),
    "flat": lambda a: a.flat.__setitem__(slice(3, None), 5),
    "diagonal": lambda a: np.fill_diagonal(a, 5),
    "fuse": lambda a: mpa.fuse(np.negative)(a, out=a),
    "jit": mpa.jit(lambda a: a.__iadd__(1)),
}  # fmt: skip


@pytest.mark.parametrize("kind", ["rows", "grid"])
@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_later_write_is_not_seen(write, kind):
    def program(a):
        waiting = a[1:] * 2 + a[:-1], np.roll(a, 1, 0), a + 1
        later = waiting[2] * 2
        write(a), write(waiting[2])
        return *waiting, later

    agree(program, *fields(1, kind))


@pytest.mark.parametrize("is_early", [True, False])
def test_a_write_through_local_is_not_seen(is_early):
    ((plain, a),) = fields(1)
    block = a.local if is_early else None
    waiting = a + 1
    (block if is_early else a.local)[...] = 9
    check(waiting, plain + 1)


def test_a_write_to_the_users_own_block_is_not_seen():
    ((plain, a),) = fields(1)
    block = as_block(plain[a.local_slices].copy())
    waiting = mpa.from_local(block, a.layout) + 1
    block[...] = 9
    check(waiting, plain + 1)


def test_a_write_to_a_plain_operand_is_not_seen():
    ((plain, a),) = fields(1)
    row = np.arange(10.0)
    waiting = a * row
    row[...] = 0
    check(waiting, plain * np.arange(10.0))


def test_a_halo_does_not_write_into_the_past():
    ((plain, a),) = fields(1)
    halo = mpa.Halo(a, 1)
    waiting = halo.array + 1
    halo.local[...] = 9
    check(waiting, plain + 1)


def test_an_expression_that_is_reduced_and_read():
    agree(lambda a, b: (lambda t: t / t.max())(a * b), *fields(2))


def test_an_assigned_expression_keeps_its_values():
    def program(a):
        new = a[2:] + a[:-2]
        a[1:-1] = new
        kept = new * 1
        a[...] = 0
        return new, kept

    agree(program, *fields(1))


def test_a_deep_copy_has_the_values():
    ((plain, a),) = fields(1)
    check(copy.deepcopy(a + 1), plain + 1)


def test_a_long_loop_makes_no_long_expression():
    def program(a, b):
        for _ in range(500):
            a = np.roll(a, 1, 0) + b
        return a

    agree(program, *fields(2))


def stencil(a, b, look):
    t = look(a[2:] - a[:-2]) * look(np.roll(b, 1, 0))[1:-1]
    b[1:-1] = look(t) + a[1:-1]
    return look(t[1:] + b[:-3]).sum()


def test_mpi_calls_do_not_depend_on_what_waits(monkeypatch):
    def events(look):
        with mpa.record() as log:
            stencil(*(twin for _, twin in fields(2)), look)
        return [(event.routine, event.bytes) for event in log.events]

    waiting = events(lambda x: x)
    assert events(lambda x: (RANK == 0 and x.local, x)[1]) == waiting
    monkeypatch.setattr(settings, "FUSE", RANK == 0)
    assert events(lambda x: x) == waiting


@pytest.mark.host_only
@pytest.mark.parametrize("shape", [(700, 301), (5000, 3), (5000, 7), (5000, 8), (5000, 1)])
def test_sums_have_the_bits_that_they_have_eagerly(shape, monkeypatch):
    monkeypatch.setattr(Host, "piece_sizes", (200, 200))
    a = mpa.random.default_rng(0).random(shape)
    sums = [(a * a).sum(axis) for axis in (None, 0, 1)]
    monkeypatch.setattr(settings, "FUSE", False)
    for axis, total in zip((None, 0, 1), sums, strict=True):
        check(total, (a * a).sum(axis).to_numpy())


@pytest.mark.host_only
def test_an_expression_keeps_the_errstate_of_its_creation():
    zeros = mpa.zeros(SHAPE)
    with np.errstate(all="ignore"):
        silent = 1 / zeros
    loud = 1 / zeros
    assert is_deferred(silent) and is_deferred(loud)
    with np.errstate(all="raise"):
        with warnings.catch_warnings(action="error"):
            silent.local  # noqa: B018
        with pytest.warns(RuntimeWarning, match="divide by zero"):
            loud.local  # noqa: B018


def dead_operands(a):
    x, y, z = (a.copy() for _ in "xyz")
    total = x + y + z
    del x, y, z
    return total, a.copy(), a.copy(), a.copy()


def many_readers(a):
    t = np.sin(a)
    return (t + 1).sum() + (t * t).max()


def updates(a):
    for _ in range(6):
        a = a + 0.1 * np.roll(a, 1, 0)
    return a.sum()


def far(a):
    a[...] = a[::-1, ::-1] * 2
    return (np.roll(a, 2000, 0) + 1).local


def shared_dead_operand(a):
    x, y = a.copy(), a.copy()
    b = x * y
    del x
    e = b + y
    del y
    return (e * b).local


def plain_allocation(a):
    mask = a.copy() > a.copy()
    HOST.pool.clear()
    return mask, np.ones(2 * a.size // SIZE)


def in_place(a):
    a[1:-1] = a[2:] + a[:-2] + 2 * a[1:-1]


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("program", "most"),
    [
        *((p, 1.02) for p in (dead_operands, many_readers, shared_dead_operand, plain_allocation)),
        (far, 1.02),
        (updates, 0.8),
        (in_place, 0.2),
    ],
)
def test_peak_memory_does_not_rise(program, most, monkeypatch):
    def peak(is_on):
        monkeypatch.setattr(settings, "FUSE", is_on)
        program(a := mpa.ones((4000, 1000)))
        HOST.pool.clear()
        tracemalloc.start()
        program(a)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    fixed = 2**19 * (program is shared_dead_operand)  # scratch, which does not grow with a block
    assert peak(True) - fixed <= most * peak(False)
