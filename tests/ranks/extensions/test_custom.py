"""`blockwise` and `explain`."""

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Partial, Shard
from tests.matrix import ALL, CORE, layout, sample, spread
from tests.oracle import RANK, SIZE, calls, check


@pytest.fixture
def xp():
    return mpa.ones(1)._share.device.xp


@pytest.mark.parametrize("first", ALL)
def test_blockwise_between_any_layouts(first, xp):
    def matmul(a, b):
        return xp.sum(a[:, :, None] * b[None], axis=1)

    a, b = sample((5, 3)), sample((3, 4), seed=1)
    x = spread(a, first)
    for y in (b, *(spread(b, kind) for kind in CORE)):
        check(mpa.blockwise(matmul, "ij,jk->ik", x, y, reduce="sum"), a @ b)
        check(mpa.blockwise(matmul, "ij, jk -> ik", x, y), a @ b)
    check(mpa.blockwise(lambda v: xp.cumsum(v, axis=0), "ij->ij", x, whole="i"), a.cumsum(0))
    check(mpa.blockwise(lambda v: v.transpose(), "ij->ji", x), a.T)
    check(mpa.blockwise(xp.min, "ij->", x, reduce="min", dtype=float), a.min())


def test_blockwise_moves_as_little_as_it_can(xp):
    x = spread(sample((4 * SIZE, 4 * SIZE)), "columns")

    def row_sums(block):
        return xp.sum(block, axis=1)

    with calls():
        terms = mpa.blockwise(
            row_sums, "ij->i", x, reduce="sum", dtype=float, layout=layout("partial", ())
        )
        assert terms.placements == (Partial(),)
    with calls("Alltoallv"):  # to whole rows, and not to the whole array
        assert mpa.blockwise(row_sums, "ij->i", x, dtype=float).placements == (Shard(0),)


def test_blockwise_errors_reach_every_rank():
    x = mpa.ones((4 * SIZE, 3))

    def fails_on_one_rank(block):
        return block[: {}[RANK] if RANK == SIZE - 1 else None]

    for args, options, error, message in [
        ((fails_on_one_rank, "ij->ij", x), {}, KeyError, str(SIZE - 1)),
        ((abs, "ij", x), {}, ValueError, "a letter for each axis"),
        ((abs, "i->i", x), {}, ValueError, "does not fit arrays"),
        ((abs, "ij->k", x), {}, ValueError, "distinct labels"),
        ((abs, "ij,ji->ij", x, x), {}, ValueError, "label 'j' has lengths"),
        ((abs, "ij->i", x), {"reduce": "mean"}, ValueError, "one of"),
        ((lambda v: v, "ij->i", x), {}, ValueError, "func must give shape"),
    ]:
        with pytest.raises(error, match=message):
            mpa.blockwise(*args, **options)


STATIC = [
    lambda x, y: np.concatenate([x, y]),
    lambda x, y: x[1:] * y[:-1] + 1,
    lambda x, y: x.__setitem__(..., y[0]),
    lambda x, y: (x.sum(0), y.max(), x.std(), y.argmin(0), x.cumsum(), np.vdot(x, y)),
    lambda x, y: (x.reshape(-1, 3), np.tile(y, (2, 2)), np.repeat(x, 2, 0), np.roll(y, 1)),
    lambda x, y: (np.pad(x, 2, "edge"), np.where(x > y, x, 0), x.redistribute(y.layout)),
    lambda x, y: (x[[0, 1]], x.__setitem__(y > 0, 0), np.searchsorted(x[0], y), x + mpa.ones(6)),
    lambda x, y: mpa.blockwise(np.negative, "ij->ij", x, whole="i", dtype=float),
]


@pytest.mark.parametrize("kind", CORE)
def test_explain_predicts_what_is_recorded(kind):
    a = sample((7, 6))
    x, y = spread(a, kind), spread(a, "grid")
    for function in STATIC:
        with calls():
            explained = mpa.explain(function, x, y)
        check(x, a, gather=False)
        with mpa.record() as log:
            results = function(x.copy() if kind != "reversed" else spread(a, kind), y)
        assert [(e.call, e.routine, e.bytes) for e in explained.events] == [
            (e.call, e.routine, e.bytes) for e in log.events
        ]
        results = results if isinstance(results, tuple) else (results,)
        assert explained.inputs == (x.layout, y.layout)
        assert explained.outputs == tuple(r.layout for r in results if r is not None)


def test_explain_estimates_routing():
    n = 30_000
    x, index = mpa.zeros(4 * n), mpa.asarray(np.random.default_rng(0).integers(4 * n, size=n))
    for function in (lambda x, i: x[i], lambda x, i: np.add.at(x, i, 1.0)):
        explained = mpa.explain(function, x, index)
        with mpa.record() as log:
            function(x, index)
        assert [e.routine for e in explained.events] == [e.routine for e in log.events]
        assert explained.bytes_sent == pytest.approx(log.bytes_sent, rel=0.05)


def test_one_rank_alone_can_explain():
    x = mpa.ones((250 * SIZE, 1000))
    if RANK == 0:
        lines = str(mpa.explain(np.roll, x, 1, axis=0)).splitlines()
        assert lines[:2] == ["roll", f"  in   {x.shape} as [Shard(0)] on {x.mesh}"]
        traffic = ["  MPI  1 x Alltoallv in roll, 8,000 bytes", "  this rank sends 8,000 bytes"]
        assert lines[3:] == (traffic if SIZE > 1 else ["  no communication"])


def test_explain_refuses_what_needs_values():
    x = mpa.ones(8)
    for function in (
        lambda v: v[v > 0],
        np.nonzero,
        lambda v: float(v.sum()),
        lambda v: v.to_numpy(),
    ):
        with pytest.raises(TypeError, match="there are none here"):
            mpa.explain(function, x)
    for function in [lambda: x.fill(0), lambda: np.add(x, 1, out=x)] + [x.sum] * (SIZE > 1):
        with pytest.raises(TypeError, match="pass every DistArray as an argument"):
            mpa.explain(function)
    assert mpa.explain(mpa.blockwise, abs, "i->i", x).outputs == (x.layout,)
    with pytest.raises(TypeError, match="give dtype="):
        mpa.explain(mpa.blockwise, lambda block: block + block[1], "i->i", x)
    plain = np.zeros(8)
    mpa.explain(np.copyto, plain, x.sum())
    assert (x.sum(), plain.sum()) == (8, 0)
    assert mpa.explain(np.allclose, x, x).bytes_sent == SIZE - 1
