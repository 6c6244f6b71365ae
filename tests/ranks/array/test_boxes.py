import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Box, Layout, Mesh
from tests import matrix
from tests.catalogue import DYNAMIC, SHAPE, STATIC
from tests.matrix import BOXED, DIRECT, grid, layout, pair, sample, spread
from tests.oracle import RANK, SIZE, agree, as_block, calls, check, on_host, slices_of, total_bytes

OPERATIONS = STATIC | DYNAMIC


def pinwheel():
    spans = [((0, 0), (2, 4)), ((0, 4), (4, 2)), ((2, 0), (4, 4)), ((4, 4), (2, 2))]
    ranks = [0, SIZE - 1, 0, SIZE // 2]
    return [Box(*span, rank) for span, rank in zip(spans, ranks, strict=True)]


@pytest.mark.parametrize("kinds", ["boxes boxes", "cyclic cyclic", "chunks grid", "partial cyclic"])
@pytest.mark.parametrize("name", OPERATIONS)
def test_every_operation(name, kinds):
    pairs = [pair(sample(SHAPE, seed=seed), kind) for seed, kind in enumerate(kinds.split())]
    agree(OPERATIONS[name], *pairs, rounding=True)


@pytest.mark.parametrize("kind", BOXED)
def test_views_and_elementwise_work_stay_in_place(kind):
    a = sample((7, 9), complex)
    x = spread(a, kind)

    def work(z):
        z[1::2, ::-1].T.real *= 2
        z[z.imag > 2] = 0
        z[:, None, 3:].reshape(7, 6)[2] = np.arange(6)
        return np.where(abs(z) > 1, z * z, np.arange(9)).astype(np.complex64)

    with calls():
        y = work(x)
    assert y.layout is x.layout
    check((x, y), (a, work(a)), rounding=True)
    with mpa.record() as log:
        totals = x.sum(), x.real.std(), np.linalg.norm(x), np.vdot(x, x)
        totals += x.sum((1, 0), keepdims=True), np.linalg.norm(x, "fro")
    check(totals[:4], (a.sum(), a.real.std(), np.linalg.norm(a), np.vdot(a, a)), rounding=True)
    check(totals[4:], (a.sum(keepdims=True), np.linalg.norm(a)), rounding=True)
    assert {event.routine for event in log.events} <= {"Allreduce"}
    with pytest.raises(ValueError, match="needs a copy"):
        x.reshape(-1, copy=False)


@pytest.mark.parametrize("other", [k for k in DIRECT + BOXED if "partial" not in k])
@pytest.mark.parametrize("kind", BOXED)
def test_moving_is_one_alltoallv_of_what_changes_rank(kind, other):
    a = sample((7, 9))
    x = spread(a, kind)
    with calls(*["Alltoallv"] * (kind != other)) as log:
        y = x.redistribute(layout(other, a.shape))
    check(y, a)
    if y.mesh is x.mesh:
        owner = np.zeros(a.shape, int)
        for box in x.boxes:
            owner[slices_of(box)] = box.rank
        assert total_bytes(log) == 8 * sum((owner[slices_of(b)] != b.rank).sum() for b in y.boxes)
    is_at_hand = other in (kind, "replicated") or (other == "half" and grid().shape[1] == 1)
    with calls(*["Alltoallv"] * (not is_at_hand)):
        y.redistribute(x.layout, out=(back := mpa.empty_like(x)))
    check(back, a)


@pytest.mark.parametrize("seed", range(12))
def test_random_views_of_random_layouts(seed):
    rng = np.random.default_rng(seed)
    for _ in range(8):
        shape = matrix.random_shape(rng, rng.integers(1, 4))
        a = sample(shape, seed=seed)
        x = mpa.asarray(a, layout=matrix.random_box_layout(rng, shape))
        view, twin = a, x
        for _ in range(2):
            key = (*matrix.random_key(rng, view.shape), None)
            view, twin = view[key].T, twin[key].T
        check(twin, view)
        choose = matrix.random_box_layout if rng.random() < 0.5 else matrix.random_layout
        moved = twin.redistribute(choose(rng, view.shape))
        check(moved, view)
        view += view[::-1] * 2
        twin += moved[::-1] * 2
        check(x, a)


@pytest.mark.parametrize("block", [1, 2, 3, 4, 6])
def test_every_step_through_a_block_cyclic_vector(block):
    a = np.arange(101)
    x = mpa.asarray(a, layout=Layout.block_cyclic(Mesh(), block))
    for start, step in zip(range(30), [*range(-13, 0), *range(1, 14), 40, 10**30], strict=False):
        key = slice(start if step > 0 else 100 - start, None, step)
        check(x[key][::-2], a[key][::-2], gather=step % 3 == 0)
        if not (block % step and step % block):
            assert len(x[key]._share.blocks) <= 1


@pytest.mark.parametrize("shape", [(11, 13), (2, 7)])
def test_block_cyclic_is_scalapacks(shape):
    a, mesh = sample(shape), grid()
    axes = zip(shape, (2, 3), mesh.shape, mesh.coords, strict=True)
    own = np.ix_(*([i for i in range(n) if i // nb % p == c] for n, nb, p, c in axes))
    cyclic = Layout.block_cyclic(mesh, (2, 3))
    x = spread(a, "rows").redistribute(cyclic)
    np.testing.assert_array_equal(on_host(x.local), a[own], strict=True)
    assert x.local.flags.f_contiguous and (x + 1).local.flags.f_contiguous
    with pytest.raises(ValueError, match="no slices select"):
        _ = x.local_slices
    local = as_block(a[own])
    y = mpa.from_local(local, cyclic, shape)
    local *= 2
    assert y.layout is x.layout
    check(y, 2 * a)
    with pytest.raises(ValueError, match="give shape="):
        mpa.from_local(local, cyclic)
    with pytest.raises(ValueError, match="the layout has"):
        mpa.from_local(as_block(np.ones((20, 20))) if RANK == 0 else local, cyclic, shape)


def test_local_raises_on_every_rank_if_any_has_several_boxes():
    a = sample((6, 6))
    x = mpa.asarray(a, layout=Layout.from_boxes(Mesh(), pinwheel()))
    assert sorted(x.boxes, key=str) == pinwheel()
    for name in ("local", "local_slices"):
        with pytest.raises(ValueError, match=r"use \.blocks"):
            getattr(x, name)
    corner = x[:2, :3]
    assert corner.local.shape == ((2, 3) if RANK == 0 else (0, 0))
    np.testing.assert_array_equal(on_host(corner.local), a[corner.local_slices])


def test_from_blocks_shares_memory():
    a, mesh = sample((6, 6)), Mesh(rank_names=[f"node{rank}" for rank in range(SIZE)])
    own = [Box(b.offset, b.shape, f"node{RANK}") for b in pinwheel()[::-1] if b.rank == RANK]
    pairs = [(box, as_block(a[slices_of(box)].copy())) for box in own]
    x = mpa.from_blocks(pairs, (6, 6), mesh)
    x += 1
    check(x, a + 1)
    for box, block in pairs:
        np.testing.assert_array_equal(on_host(block), a[slices_of(box)] + 1)
    assert mpa.from_blocks(x.blocks, x.shape, x.mesh).layout is x.layout


def test_from_blocks_raises_on_every_rank():
    def attempt(error, message, box=None, block=None, shape=(SIZE, 2)):
        own = Box((RANK, 0), (1, 2), RANK), np.ones((1, 2))
        odd = box or own[0], own[1] if block is None else block
        with pytest.raises(error, match=message):
            mpa.from_blocks([odd if RANK == SIZE - 1 else own], shape, Mesh())

    attempt(ValueError, "was given a block of shape", block=np.ones((2, 1)))
    attempt(ValueError, "past the edge", shape=(SIZE, 1))
    attempt(ValueError, "gap", shape=(SIZE + 1, 2))
    attempt(ValueError, "unknown rank", Box((0, 0), (1, 2), SIZE))
    attempt(TypeError, "pairs of a Box", "box")
    if SIZE > 1:
        attempt(ValueError, "overlap", Box((0, 0), (1, 2), SIZE - 1))
        attempt(ValueError, "its own boxes", Box((SIZE - 1, 0), (1, 2), 0))
        attempt(TypeError, "disagree in dtype", block=np.ones((1, 2), int))
        attempt(ValueError, "disagree on the shape", shape=(SIZE, 2 + RANK))


@pytest.mark.parametrize("kind", BOXED)
def test_creators_and_the_layout_keyword(kind):
    a, square, line = sample((7, 7)), layout(kind, (7, 7)), layout(kind, (7,))
    with calls():
        made = mpa.eye(7, k=1, layout=square), mpa.full((7, 7), a[0], layout=square)
        made += mpa.arange(7, layout=line), mpa.linspace(0, 1, 7, layout=line)
    check(made, (np.eye(7, k=1), np.full((7, 7), a[0]), np.arange(7), np.linspace(0, 1, 7)))
    check(
        mpa.fromfunction(np.subtract, (7, 7), layout=square), np.fromfunction(np.subtract, (7, 7))
    )
    check(mpa.distribute(a if RANK == 0 else None, square), a)
    x = spread(a, "grid")
    results = mpa.sum(x, 0, layout=line), mpa.sum(a, 0, layout=line), mpa.add(x[0], 1, layout=line)
    check(results, (a.sum(0), a.sum(0), a[0] + 1))
    assert {result.layout for result in results} == {line.bind(7)}
    with pytest.raises(ValueError, match="layout= asks for"):
        mpa.sum(x, 0, out=mpa.empty(7), layout=line)


@pytest.mark.parametrize("kind", BOXED)
def test_a_failed_write_changes_nothing(kind):
    a = sample((7, 9))
    x = spread(a, kind)
    with pytest.raises(IndexError):
        x[[1, 7]] = 0
    with pytest.raises(ValueError, match="read-only"):
        np.add.at(np.broadcast_to(x, (1, 7, 9)), [0], 1)
    with pytest.raises(ValueError, match="broadcast"):
        x[:1] += x
    check(x, a)


@pytest.mark.host_only
@pytest.mark.parametrize("kind", ["boxes", "chunks"])
def test_fields_and_other_item_sizes(kind):
    records = np.zeros((5, 4), [("n", "i4"), ("v", "f8", 3)])
    records["v"] = sample((5, 4, 3))
    agree(lambda r: r["v"][1:, :, 1], pair(records, kind))
    agree(lambda a: a.view(np.uint16), pair(sample((5, 4)), kind))
