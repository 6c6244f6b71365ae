import numpy as np
import pytest
from mpi4py import MPI

import mpiarray as mpa
from mpiarray import Layout, Mesh, Owner, Partial, Replicate, Shard
from tests import matrix
from tests.catalogue import DYNAMIC, SHAPE, STATIC, arrays_in
from tests.matrix import sample
from tests.oracle import RANK, SIZE, WORLD, as_block, calls, check, total_bytes

pytestmark = pytest.mark.mpi(min_size=2)


def upper():
    """All ranks but 0, in reverse order."""
    return Mesh(ranks=range(SIZE - 1, 0, -1))


def rows(mesh):
    return Layout(mesh, [Shard(0)])


def check_on_members(actual, expected, **options):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.mesh.is_member:
        check(actual, expected, **options)
    else:
        assert not actual.blocks


def test_members_and_others():
    mesh = upper()
    assert mesh is upper() and Mesh(ranks=range(SIZE)) is Mesh()
    assert (mesh.is_member, mesh.size) == (RANK > 0, SIZE - 1)
    assert f"ranks=[{SIZE - 1}" in repr(mesh)
    if RANK:
        assert mesh.rank == mesh.comm.rank == SIZE - 1 - RANK
    else:
        assert (mesh.rank, mesh.coords, mesh.comm) == (None, None, MPI.COMM_NULL)
    x = mpa.ones(SHAPE, layout=rows(mesh))
    assert len(set(WORLD.allgather((x.device, str(x.boxes), x.layout.diagram())))) == 1
    assert (x.to_numpy(root=0) is None) == (RANK != SIZE - 1)
    total = x.sum()
    if not RANK:
        assert x.local.size == 0 and x.local_slices == (slice(0, 0),) * 2
        assert "shape=()" in str(total)
        for ask in (x.to_numpy, total.item, lambda: float(total), lambda: np.asarray(total)):
            with pytest.raises(TypeError, match="not a member"):
                ask()


@pytest.mark.parametrize("ranks", [[], [0, 0], [SIZE], [-1]])
def test_bad_ranks(ranks):
    with pytest.raises(ValueError, match="rank"):
        Mesh(ranks=ranks)


def test_bad_rank_names():
    for names in (["a"] * SIZE, ["a"]):
        with pytest.raises(ValueError, match="distinct rank names"):
            Mesh(rank_names=names)


def test_sub_meshes_can_be_freed_and_made_again():
    for _ in range(3):
        mesh = Mesh((1, -1), ranks=[SIZE - 1])
        assert mesh["y"].is_member == (RANK == SIZE - 1)
        mpa.ones(4).redistribute(Layout(mesh, [Replicate(), Shard(0)]))
        mesh.free()
        with pytest.raises(ValueError, match="freed"):
            _ = mesh.comm


@pytest.mark.parametrize("name", STATIC)
def test_the_other_ranks_run_the_same_script_in_silence(name):
    plain = [sample(SHAPE, seed=seed) for seed in (0, 1)]
    twins = [mpa.asarray(a, layout=rows(upper())) for a in plain]
    with mpa.record() as log:
        results = [*arrays_in(STATIC[name](*twins)), *twins]
    assert RANK or not log.events
    for pair in zip(results, [*arrays_in(STATIC[name](*plain)), *plain], strict=True):
        check_on_members(*pair, rounding=True)
    assert len(set(WORLD.allgather(str([(r.boxes, r.device) for r in results])))) == 1


@pytest.mark.parametrize("name", DYNAMIC)
def test_the_other_ranks_cannot_know_what_depends_on_values(name):
    x = mpa.asarray(sample(SHAPE), layout=rows(upper()))
    if not RANK:
        with pytest.raises(TypeError, match="not a member"):
            DYNAMIC[name](x, x)


def test_the_other_ranks_learn_the_shape_of_the_members_data():
    mesh, a = upper(), sample((SIZE * (SIZE - 1) // 2, 2), np.int32)
    start = (mesh.rank or 0) * ((mesh.rank or 0) + 1) // 2
    block = as_block(a[start : start + mesh.rank + 1]) if mesh.is_member else None
    x = mpa.from_local(block, rows(mesh))
    y = mpa.distribute(a if mesh.rank == 0 else None, rows(mesh))
    for array in (x, y, mpa.from_blocks(x.blocks, a.shape, mesh)):
        check(array.redistribute(rows(Mesh())), a)
    with mesh:
        check_on_members(mpa.fromfunction(np.hypot, (4, 3)), np.fromfunction(np.hypot, (4, 3)))


@pytest.mark.parametrize("seed", range(12))
def test_crossing_between_random_meshes(seed):
    rng = np.random.default_rng(seed)

    def somewhere(shape):
        ranks = rng.permutation(SIZE)[: rng.integers(1, SIZE + 1)]
        mesh = Mesh((-1,) * rng.integers(1, 3), ranks=ranks)
        if len(shape) > 1 and rng.random() < 0.3:
            return Layout.block_cyclic(mesh, rng.integers(1, 4, 2))
        return Layout(mesh, matrix.random_placements(rng, mesh, shape))

    for _ in range(5):
        a = sample(matrix.random_shape(rng), seed=seed)
        x = mpa.asarray(a, layout=somewhere(a.shape))
        check_on_members(x.redistribute(somewhere(a.shape)), a)
        target = mpa.zeros(a.shape, np.float32, layout=somewhere(a.shape))
        mpa.copyto(target, x)
        check_on_members(target, a.astype(np.float32))


def test_a_simulation_hands_its_field_to_the_analysis():
    a, analysis = sample(SHAPE), Mesh(ranks=[0])
    field = mpa.asarray(a, layout=rows(upper()))
    copy = mpa.zeros(SHAPE, layout=rows(analysis))
    with calls("Alltoallv") as log:
        assert field.redistribute(copy.layout, out=copy) is copy
    assert total_bytes(log) == a.nbytes
    mpa.copyto(copy, -field[2], where=field > 0)
    check_on_members(copy, np.where(a > 0, -a[2], a))
    assert field.sum().redistribute(Layout(Mesh(), [Replicate()])) == a.sum()
    everyones = mpa.asarray(a).max()
    check_on_members(field - everyones, a - a.max())
    terms = mpa.asarray(a, layout=Layout(Mesh(), [Partial()]))
    check_on_members(terms.redistribute(Layout(upper(), [Owner(0)])), a)


def test_only_redistribute_and_copyto_cross():
    x, y = mpa.ones(SHAPE, layout=rows(upper())), mpa.ones(SHAPE)
    for attempt in (
        lambda: x + y,
        lambda: y * x.sum(),
        lambda: y.__setitem__(..., x),
        lambda: mpa.asarray(x, layout=y.layout),
        lambda: mpa.asarray(y, layout=x.layout),
        lambda: mpa.sum(y, 0, layout=rows(upper())),
        lambda: mpa.add(y, 1, layout=rows(upper())),
        lambda: mpa.add(x, 1, layout=Layout.block_cyclic(Mesh(), 2)),
        lambda: mpa.concatenate([y, x]),
    ):
        with pytest.raises(ValueError, match="their ranks differ"):
            attempt()
    with pytest.raises(TypeError, match="Cannot cast"):
        mpa.copyto(y.astype(int), x)
    with pytest.raises(ValueError, match="no common parent"):
        y.redistribute(rows(Mesh((-1, 1))["y"]))
