"""Ranks in different collectives all raise, and are in step again afterwards."""

import gc
import os
import threading
import weakref
from contextlib import contextmanager, nullcontext, suppress
from types import FrameType, SimpleNamespace

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray._src.comm.guards import guard

from ...matrix import grid, layout
from ...oracle import RANK, SIZE, WORLD

pytestmark = pytest.mark.skipif(SIZE == 1, reason="one rank is always in step")
IS_ODD_ONE = RANK == SIZE - 1
LAST = f"rank {SIZE - 1}: "


@contextmanager
def out_of_step(*said):
    with pytest.raises(RuntimeError, match="the ranks are out of step") as caught:
        yield
    assert [text for text in said if text not in str(caught.value)] == [], str(caught.value)
    assert mpa.arange(12).sum() == 66


def either(odd, usual):
    return odd if IS_ODD_ONE else usual


DIFFERENT = {
    "element": lambda x, m: x[either(0, 1)],
    "element from the end": lambda x, m: x[either(-1, -2)],
    "element of a matrix": lambda x, m: m[0, either(1, 2)],
    "array": lambda x, m: either(x, x + 100).to_numpy(),
    "array of a sum": lambda x, m: either(x * x, x + 100).sum(),
    "view of an array": lambda x, m: either(x, x + 100)[1:].max(),
    "column": lambda x, m: m[:, either(0, 1)].to_numpy(),
    "column of a sum": lambda x, m: m[:, either(0, 1)].sum(),
    "step": lambda x, m: either(m[:, :4:2], m[:, :2]).sum(),
    "shape": lambda x, m: mpa.ones(either(12, 13)).sum(),
    "dtype": lambda x, m: x.astype(either("i8", "u8")).sum(),
    "reduction": lambda x, m: either(x.max, x.min)(),
    "extreme": lambda x, m: either(x.argmax, x.argmin)(),
    "routine": lambda x, m: either(x.sum, x.to_numpy)(),
    "root": lambda x, m: x.to_numpy(root=either(0, 1)),
    "layout": lambda x, m: m.redistribute(layout(either("columns", "replicated"), m.shape)),
    "indices": lambda x, m: x[np.roll(np.arange(12), either(1, 2))],
    "list": lambda x, m: x[[0, 11, either(1, 2)]],
    "take": lambda x, m: mpa.take(x, [0, 11, either(1, 2)]),
    "replicated indices": lambda x, m: x[
        mpa.asarray([0, either(1, 2)], layout=layout("replicated", (2,)))
    ],
    "scattered indices": lambda x, m: np.add.at(x, np.roll(np.arange(12), either(1, 2)), x + 1),
    "assigned column": lambda x, m: m.T.__setitem__(either(0, 1), m[-1]),
    "bins": lambda x, m: np.histogram(x, [0, either(3, 4), 12]),
    "sought values": lambda x, m: np.searchsorted(mpa.arange(10**6), [either(1, 2)]),
    "transform": lambda x, m: either(np.fft.fft2, np.fft.ifft2)(m),
    "mesh": lambda x, m: mpa.Mesh(names=[either("odd", "usual")]),
}


@pytest.mark.parametrize("name", DIFFERENT)
def test_calls_that_differ_raise_on_all_ranks(name):
    x, m = mpa.arange(12.0), mpa.ones((12, 12))
    with out_of_step("test_handshake.py:"):
        DIFFERENT[name](x, m)


def test_the_error_names_each_group_with_its_call_and_line():
    x = mpa.arange(12.0)
    with out_of_step(
        f"{LAST}to_numpy at test_handshake.py:",
        ": x.to_numpy()\n",
        ": sum at test_handshake.py:",
        ": x.sum()\n",
        "call `to_numpy(root=0)` on every rank, then plot on rank 0",
    ):
        if IS_ODD_ONE:
            x.to_numpy()
        else:
            x.sum()


def test_the_error_shows_the_keys_and_where_an_array_came_from():
    x = mpa.arange(12.0)
    with out_of_step("<float64 (12,) made by add>, key 3", "<float64 (12,)>, key 4", "bcast(i)"):
        either(x + 1, x)[either(3, 4)]


def test_arrays_that_only_their_names_tell_apart():
    a, b = mpa.zeros(12), mpa.zeros(12)
    fields = SimpleNamespace(u=a, v=b)
    with out_of_step("(a * a).sum()", "(b * b).sum()"):
        if IS_ODD_ONE:
            (a * a).sum()
        else:
            (b * b).sum()
    with out_of_step():
        fields.u.max() if IS_ODD_ONE else fields.v.max()


class Flow:
    def __init__(self):
        self.u = [mpa.zeros(12), mpa.zeros(12)]

    def mean_square(self, field):
        return sum(component**2 for component in field).mean()

    def energy(self):
        return self.mean_square(self.u)

    def enstrophy(self):
        return self.mean_square([component * 2 for component in self.u])

    def energy_on_the_root(self):
        u = self.u
        return self.mean_square(u)


def test_arrays_that_a_helper_is_given():
    def norm(v):
        return (v * v).sum() ** 0.5

    a, b, flow = mpa.zeros(12), mpa.zeros(12), Flow()
    with out_of_step("(v * v).sum() ** 0.5\n      called from test_handshake.py:", "norm(a)"):
        norm(a) if IS_ODD_ONE else norm(b)
    with out_of_step("return self.mean_square(self.u)"):
        either(flow.energy, flow.enstrophy)()
    same = a
    assert (norm(a) if IS_ODD_ONE else norm(same)) == 0
    assert either(flow.energy, flow.energy_on_the_root)() == 0


def test_arrays_in_a_dictionary_or_a_halo():
    fields = {"u": mpa.zeros(12), "v": mpa.zeros(12)}
    with out_of_step():
        fields["u"].sum() if IS_ODD_ONE else fields["v"].sum()
    u, v = (mpa.Halo(mpa.zeros(12), 1) for _ in range(2))
    with out_of_step("u.exchange()"):
        u.exchange() if IS_ODD_ONE else v.exchange()
        for _ in range(100):  # the difference must not fade
            u.exchange()
        fields["u"].sum()


def test_sums_that_look_alike_are_in_groups():
    x, m = mpa.arange(12.0), mpa.ones((12, 12))
    with out_of_step(LAST, "with <float64 (12,) made by add>"):
        either(x + 1, x).sum()
    with out_of_step(LAST, "variant 2 of its arguments"):
        either(m[:, :4:2], m[:, :2]).sum()


@pytest.mark.host_only
def test_errors_on_different_lines_do_not_cancel_out():
    p, q = (
        mpa.from_local(np.array([float(own)]), mpa.Layout(mpa.Mesh(), [mpa.Shard(0)]))
        for own in either("01", "10")
    )
    with np.errstate(all="raise"), out_of_step("1 / p", "1 / q"):
        with suppress(FloatingPointError):
            1 / p
        with suppress(FloatingPointError):
            1 / q
        p.sum()


def test_equal_things_may_have_other_types():
    x = mpa.arange(12, dtype=either("q", "l"))
    assert x.sum() == 66 and x[np.array([11, 0], either("i4", "i8"))].sum() == 11
    assert np.histogram(x, 2, either((0, 12), (0.0, 12.0)))[0].sum() == 12


def test_the_callers_scope_is_left_as_it_is():
    class Touchy:
        __dict__ = property(lambda self: 1 / 0)

        def __getitem__(self, name):
            return x

    x, touchy, dead = mpa.arange(12.0), Touchy(), weakref.proxy(Touchy())
    extra = locals()
    extra["k"] = 3
    assert [x, touchy, dead][0].sum() == 66 and extra["x"] is x
    assert eval("u.sum()", {"__name__": None}, touchy) == 66


def test_nothing_is_written_by_a_call_that_raises():
    x, out = mpa.ones((12, 12)), mpa.zeros((12, 12), layout=layout("columns", (12, 12)))
    with out_of_step():
        either(x, x + 1).redistribute(out.layout, out=out)
    assert not out.any()


def test_files_are_not_mixed_up(folder):
    x = mpa.arange(12.0)
    mpa.save(folder / "x.npy", x)
    with out_of_step("Save and load on every rank"):
        mpa.load(folder / "x.npy") if IS_ODD_ONE else mpa.save(folder / "y.npy", x)
    assert os.listdir(folder) == ["x.npy"]


@pytest.mark.host_only
@pytest.mark.parametrize("size", [12, 10**5])
@pytest.mark.parametrize(
    "fail",
    [
        lambda x: 1 / x,
        lambda x: np.divide(1, x, out=mpa.empty_like(x)),
        lambda x: np.log(x).sum(),
        lambda x: mpa.where(x == 0, 1e300, 0).astype(np.float32),
        lambda x: mpa.asarray(np.where(np.arange(x.size), 0, 1e300), np.float32),
    ],
)
def test_a_caught_error_of_some_ranks_is_reported_at_the_next_exchange(fail, size):
    x = mpa.arange(float(size))
    with (
        np.errstate(all="raise"),
        out_of_step("after FloatingPointError (", "lambda x: ", "CHECK=1"),
    ):
        try:
            fail(x)
        except FloatingPointError:
            assert RANK == 0
        with mpa.record() as log:
            y = x + 1000
        assert log.events == []
        y.sum()


@pytest.mark.host_only
def test_a_caught_error_is_reported_on_any_mesh_of_those_ranks_and_once():
    x, other = mpa.arange(12.0), mpa.ones((12, 12), layout=layout("grid", (12, 12)))
    with (
        np.errstate(all="raise"),
        pytest.raises(FloatingPointError) if RANK == 0 else nullcontext(),
    ):
        1 / x
    with out_of_step("1 / x"):
        other.sum()
    assert other.sum(0).sum() == other.sum(1).sum() == 144


@pytest.mark.host_only
def test_errors_that_all_ranks_raise_or_that_no_value_causes_are_no_fault():
    x = mpa.zeros(12)
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        1 / x
    with pytest.raises(IndexError):
        x[mpa.asarray([0] * 11 + [12])]
    if IS_ODD_ONE:
        for error, call in [
            (IndexError, lambda: x[100:, 3]),
            (TypeError, lambda: x + "a"),
            (TypeError, lambda: np.asarray(x)),
            (ValueError, lambda: x + mpa.zeros(13)),
            (ValueError, lambda: x.sum(3)),
        ]:
            with pytest.raises(error):
                call()
    assert x.sum() == 0


def test_the_same_call_may_come_from_other_lines_and_under_other_names():
    def leader():
        field = mpa.distribute(np.arange(12.0), root=SIZE - 1)
        return field.sum(), mpa.max(field), field.to_numpy(root=0)

    def follower():
        u = mpa.distribute(None, root=SIZE - 1)
        return np.sum(u, axis=None), u.max(), u.to_numpy(0)

    x = mpa.arange(12.0)
    for root in [*range(SIZE)] * 2:
        assert either(leader, follower)()[:2] == (66, 11)
        if root == RANK:
            alias = x
            assert alias.to_numpy(root=root)[5] == 5
        else:
            assert x.to_numpy(root=root) is None


def test_other_spellings_cost_a_comparison_only_once(monkeypatch):
    settled, settle = [], guard.Guard._settle
    monkeypatch.setattr(guard.Guard, "_settle", lambda self: settled.append(1) or settle(self))
    x = y = mpa.arange(12.0)
    for _ in range(5):
        assert (x.sum() if IS_ODD_ONE else y.sum()) == 66
    assert settled == [1]


def test_numbers_local_work_and_records_may_differ_by_rank():
    x = mpa.ones(4 * SIZE)
    if IS_ODD_ONE:
        x * 2, x[1:], repr(x), mpa.zeros(5)
        x += 1
    with mpa.record() if IS_ODD_ONE else nullcontext():
        y = (x + RANK) ** either(2, 1)
        expected = 4 * (sum(range(1, SIZE)) + (SIZE + 1) ** 2)
        assert y.sum() == (y[1:] + y[:-1] * 0).sum() + 1 == y.astype(int).sum() == expected


def test_a_row_of_a_mesh_may_have_nothing_to_sum():
    x = mpa.ones((1, 6), layout=layout("grid", (1, 6)))
    assert x.sum(axis=1).to_numpy().tolist() == [6]


def test_rows_of_a_mesh_may_run_different_code():
    mesh = grid()
    with mesh[1]:
        x = mpa.arange(12.0)
        assert (x.sum() if mesh.coords[0] else x.max() + x[5] + 50) == 66
    with mesh:
        assert mpa.ones((12, 12)).sum() == 144


def test_a_thread_may_work_on_a_mesh_of_its_own():
    comm, totals = WORLD.Dup(), []
    with mpa.Mesh(comm=comm):
        theirs = mpa.arange(12.0, device="cpu")
    ours = mpa.arange(10, device="cpu")
    thread = threading.Thread(target=lambda: totals.extend(theirs.max() for _ in range(20)))
    thread.start()
    found = [ours[3] for _ in range(20)]
    thread.join()
    assert [*map(int, totals + found)] == [11] * 20 + [3] * 20
    comm.Free()


def test_neighbours_shake_hands_now_and_then(monkeypatch):
    monkeypatch.setattr(guard, "LONGEST_TRAIL", 4)
    x, lengths = mpa.arange(12.0), set()
    for _ in range(10):
        y = x[1:] - x[:-1]
        lengths.add(len(x.mesh._channel._ledger.trail))
    assert lengths == {1, 2, 3, 4} and y.sum() == 11


@pytest.mark.host_only
def test_reading_the_stack_keeps_nothing_alive():
    def work():
        x = mpa.arange(12.0)
        memory = weakref.ref(x._share.block)
        x.sum(), x.max(), x[3], mpa.distribute(np.ones(9))
        del x
        return memory() is None

    gc.collect()
    gc.disable()
    try:
        assert work() and work()
        frames = [o for o in gc.get_objects() if type(o) is FrameType]
        assert [frame for frame in frames if frame.f_code.co_name == "identify"] == []
    finally:
        gc.enable()
