import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Owner, Partial, Replicate, Shard
from mpiarray._src.layout.boxes.plan import plan_parts
from mpiarray._src.layout.plans import packing
from mpiarray._src.layout.plans import transfer as plan
from mpiarray._src.primitives.blockwise import cutting_for
from tests.matrix import ALL, DIRECT, grid, layout, sample, spread
from tests.oracle import RANK, SIZE, as_block, calls, check, on_host, total_bytes


def line(placement):
    return Layout(Mesh(), [placement])


@pytest.mark.parametrize("source", ALL)
def test_between_any_two_layouts(source):
    for shape in [(), (2,), (7, 5), (3, 0)]:
        a = sample(shape)
        x = spread(a, source)
        for target in [*(layout(kind, shape) for kind in DIRECT), spread(a, "reversed").layout]:
            with mpa.record() as log:
                y = x.redistribute(target)
            assert len(log.events) <= 1
            assert y.layout == target.bind(shape)
            check(y, a)
            y.fill(-1)
        check(x, a)


def test_rows_to_columns_is_one_alltoallv_without_the_own_part():
    x = mpa.zeros((4 * SIZE, 3 * SIZE), layout=line(Shard(0)))
    with calls("Alltoallv") as log:
        x.redistribute(line(Shard(1)))
    assert log.bytes_sent == 4 * 3 * (SIZE - 1) * 8
    assert all(event.call == "redistribute" and event.seconds > 0 for event in log.events)


@pytest.mark.parametrize(
    ("source", "target", "routines", "copies"),
    [
        (Shard(0), Shard(0), [], 0),
        (Replicate(), Shard(1), [], 0),
        (Replicate(), Owner(0), [], 0),
        (Replicate(), Partial(), [], 0),
        (Partial(), Partial(), [], 0),
        (Shard(0), Replicate(), ["Allgatherv"], SIZE - 1),
        (Shard(1), Replicate(), ["Allgatherv"], SIZE - 1),
        (Owner(0), Replicate(), ["Bcast"], SIZE - 1),
        (Owner(0), Owner(SIZE - 1), ["Isend/Irecv"], min(SIZE - 1, 1)),
        (Shard(0), Owner(0), ["Alltoallv"], (SIZE - 1) / SIZE),
        (Partial(), Shard(0), ["Alltoallv"], SIZE - 1),
        (Partial("max"), Shard(1), ["Alltoallv"], SIZE - 1),
    ],
    ids=lambda value: type(value).__name__,
)
def test_routine_and_traffic(source, target, routines, copies):
    a = sample((24 * SIZE, 96 * SIZE))
    x = mpa.asarray(a, layout=line(source))
    with calls(*routines) as log:
        y = x.redistribute(line(target))
    assert total_bytes(log) == pytest.approx(copies * a.nbytes)
    check(y, a)


@pytest.mark.mpi(min_size=3)
@pytest.mark.parametrize("target", [Owner(1), Replicate()], ids=str)
def test_no_rank_receives_all_terms_of_a_large_array(target):
    a = sample((60 * SIZE, 60))
    x = mpa.from_local(as_block(a - RANK), line(Partial("max")))
    with mpa.record() as log:
        y = x.redistribute(line(target))
    assert len(log.events) == 2
    assert log.events[0].bytes == a.nbytes // SIZE * (SIZE - 1)
    check(y, a)


def test_a_pencil_transpose_stays_in_its_row_of_the_mesh():
    mesh = grid()
    a = sample((4, 12, 12))
    x = mpa.asarray(a, layout=Layout.from_axes(mesh, ("y", "x", None)))
    with calls("Alltoallv") as log:
        y = x.redistribute(Layout.from_axes(mesh, ("y", None, "x")))
    assert log.bytes_sent == pytest.approx(x.local.nbytes * (1 - 1 / mesh.shape[0]), rel=0.3)
    check(y, a)


DTYPES = ["?", "i1", "u2", "f2", "c16"]
HOST_DTYPES = [">f8", "g", "M8[s]", "m8[ns]", "S3", "U2", "V5", "i1,>f4", "(2,)i2,S1"]
PADDED = np.dtype("i1,f8", align=True)


@pytest.mark.parametrize(
    "dtype",
    DTYPES + [pytest.param(d, marks=pytest.mark.host_only) for d in [*HOST_DTYPES, PADDED]],
    ids=str,
)
def test_every_fixed_size_dtype_moves(dtype):
    a = sample((5, 6), np.int64)
    a = a.astype("S5").view(dtype) if dtype == "V5" else a.astype(dtype)
    x = spread(a, "uneven")
    for kind in ("columns", "rows", "replicated", "owner"):
        check(x.redistribute(layout(kind, a.shape)), a)
    check(x[::-1, 1].rebalance(), a[::-1, 1])


@pytest.mark.host_only
def test_items_without_bytes():
    x = mpa.zeros((5, 4), np.dtype([]))
    assert x.redistribute(line(Shard(1))).to_numpy().shape == (5, 4)


@pytest.fixture
def tiny_counts(monkeypatch):
    """Make small messages take the path of those over 2 GiB."""
    monkeypatch.setattr(packing, "MAX_COUNT", 4 + SIZE)
    planners = plan.plan_transfer, plan.plan_join, plan_parts, cutting_for
    for planner in planners:
        planner.cache_clear()
    yield
    for planner in planners:
        planner.cache_clear()


@pytest.mark.parametrize("source", ALL)
def test_counts_in_larger_units(source, tiny_counts):
    for a in (sample((7, 5), np.uint8), sample((8, 4))):
        x = spread(a, source)
        for target in DIRECT:
            check(x.redistribute(layout(target, a.shape)), a)
        check(x[1:] + x[:-1], a[1:] + a[:-1])


def test_counts_in_larger_units_for_shifts_joins_boxes_and_halos(tiny_counts):
    a, b = sample((3 * SIZE + 1, 5), np.uint8), sample((3 * SIZE + 1, 5))
    x, y = spread(a, "rows"), spread(b, "rows")
    check(np.where(x[2:] > 9, y[:-2], x[1:-1]), np.where(a[2:] > 9, b[:-2], a[1:-1]))
    check(np.concatenate([x, x[::-1]]), np.concatenate([a, a[::-1]]))
    check(x.redistribute(Layout.block_cyclic(Mesh(), 2)), a)
    halo = mpa.Halo(y, 1, periodic=True)
    halo.exchange()
    rows = y.local_slices[0]
    padded = np.pad(b, 1, mode="wrap")[rows.start : rows.stop + 2]
    np.testing.assert_array_equal(on_host(halo.local), padded)


@pytest.mark.parametrize("target", ALL)
def test_out(target):
    a = sample((5, 4))
    for source in ("rows", "partial", target):
        out = spread(np.zeros_like(a), target)
        assert spread(a, source).redistribute(out.layout, out=out) is out
        check(out, a)


def test_out_may_overlap():
    a = sample((6, 6))
    x = spread(a, "rows")
    x.redistribute(x.T.layout, out=x.T)
    check(x, a.T)


def test_bad_out_is_left_alone():
    x, rows = mpa.ones((4, 4)), line(Shard(0))
    for out, error, message in [
        (mpa.zeros((4, 4), layout=line(Shard(1))), ValueError, "layout= asks for"),
        (mpa.zeros((4, 5)), ValueError, "shape"),
        (mpa.zeros((4, 4), int), TypeError, "dtype float64"),
    ]:
        with pytest.raises(error, match=message):
            x.redistribute(rows, out=out)
        assert not out.any()


@pytest.mark.parametrize("op", ["sum", "prod", "min", "max"])
@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "i8", "f2", "f8", "c16"])
def test_terms_combine_as_in_numpy(op, dtype):
    """MPI's own operations lose NaNs, saturate small integers, and refuse bool and complex."""
    terms = sample((SIZE, 300), dtype)
    if terms.dtype.kind in "iu":
        terms *= 5
    if terms.dtype.kind in "fc":
        terms[range(SIZE), range(SIZE)] = np.nan
    expected = getattr(np, op)(terms, 0, **({"dtype": dtype} if op in ("sum", "prod") else {}))
    x = mpa.from_local(as_block(terms[RANK]), line(Partial(op)))
    for target in (Replicate(), Shard(0), Partial("sum"), Partial("max")):
        check(x.redistribute(line(target)), expected, rounding=True)


def test_partial_axes_in_common_are_kept():
    mesh = grid()
    x = mpa.from_local(as_block(np.full(6, RANK)), Layout(mesh, [Partial(), Partial()]))
    y = x.redistribute(Layout(mesh, [Partial(), Shard(0)]))
    assert (y.local == mesh["y"].comm.allreduce(RANK)).all()
    check(y, np.full(6, sum(range(SIZE))))


def test_rebalance():
    a = sample((9, 4))
    x = spread(a, "reversed")[1:].rebalance()
    assert x.placements == (Shard(0),)
    check(x, a[1:])


def test_records_nest():
    x = mpa.ones(8)
    with mpa.record() as outer:
        x.to_numpy()
        with mpa.record() as inner:
            x.std()
    x.sum()
    assert [event.call for event in outer.events] == ["to_numpy", "std", "std"] * (SIZE > 1)
    assert inner.events == outer.events[1:]
