import tracemalloc

import numpy as np
import pytest

import mpiarray as mpa
from mpiarray import Layout, Mesh, Replicate, Shard
from mpiarray._src.comm import channel
from tests import matrix
from tests.matrix import sample, spread
from tests.oracle import RANK, SIZE, WORLD, as_block, calls, check, on_host, total_bytes

UNTOUCHED = 99.0


def cells(shape, starts, lengths, width, periodic):
    """The flat index that each cell of a padded box stands for, or -1."""
    index = np.arange(np.prod(shape)).reshape(shape)
    for axis, (pair, wraps) in enumerate(zip(width, periodic, strict=True)):
        widths = [pair if other == axis else (0, 0) for other in range(len(shape))]
        options = {"mode": "wrap"} if wraps and shape[axis] else {"constant_values": -1}
        index = np.pad(index, widths, **options)
    spans = zip(starts, lengths, width, strict=True)
    return index[tuple(slice(start, start + n + sum(pair)) for start, n, pair in spans)]


def padded_blocks(halo, x):
    """With their offsets and shapes, and with a rank's one block also if that is empty."""
    if x.placements is None and "own bounds" not in repr(x):
        return [(box.offset, box.shape, block) for box, block in halo.blocks]
    if x._share.tiling.region is None:
        assert halo.local.size == 0
        return []
    return [([s.start for s in x.local_slices], x.local.shape, halo.local)]


def check_both_ways(a, x, halo, periodic):
    """Every ghost cell has the value that it stands for, and gives its own back to that cell."""
    check(halo.array, a)
    blocks = padded_blocks(halo, x)
    for *_, block in blocks:
        assert block.flags.c_contiguous
        block.fill(UNTOUCHED)
    halo.array = a
    halo.exchange()
    expected = np.zeros(a.size + 1)
    for starts, lengths, block in blocks:
        index = cells(a.shape, starts, lengths, halo.width, periodic)
        np.testing.assert_array_equal(on_host(block), np.append(a, UNTOUCHED)[index], strict=True)
        np.add.at(expected, index, on_host(block))
    replicas = sum(np.prod(box.shape) for box in halo.array.boxes) // max(a.size, 1)
    expected = sum(WORLD.allgather(expected))[:-1].reshape(a.shape) / max(replicas, 1)
    for _ in range(2):  # the second time, the ghost cells have nothing left to give
        halo.accumulate()
        check(halo.array, expected)


@pytest.mark.parametrize("width", [1, (0, 2), ((3, 0), (1, 9))], ids=str)
@pytest.mark.parametrize("kind", matrix.ALL + matrix.BOXED)
def test_every_layout(kind, width):
    a = sample((5, 4))
    x = spread(a, kind)
    periodic = (width != 1, width != (0, 2))
    check_both_ways(a, x, mpa.Halo(x, width, periodic), periodic)


@pytest.mark.parametrize("seed", range(12))
def test_random_layouts_and_widths(seed):
    rng = np.random.default_rng(seed)
    for _ in range(4):
        a, x = matrix.random_pair(rng, matrix.random_shape(rng, rng.integers(1, 4)))
        periodic = rng.random(a.ndim) < 0.5
        check_both_ways(a, x, mpa.Halo(x, rng.integers(4, size=(a.ndim, 2)), periodic), periodic)


def test_the_mesh_says_which_axes_wrap():
    a, mesh = sample((6, 5, 4)), Mesh((-1, -1), periodic=(True, False))
    x = mpa.asarray(a, layout=Layout(mesh, [Shard(1), Shard(0)]))
    with calls():
        halo = mpa.Halo(x, 1)
    assert halo.array.layout is x.layout
    check_both_ways(a, x, halo, (False, True, False))
    with pytest.raises(ValueError, match="give periodic="):
        mpa.Halo(x.redistribute(Layout.block_cyclic(mesh, (2, 2))), 1)


def test_messages_go_to_neighbours_only(monkeypatch):
    peers, start = [], channel.Channel.start

    def spy(self, routine, outgoing, *rest):
        peers.extend(message.peer for message in outgoing[1].items)
        return start(self, routine, outgoing, *rest)

    monkeypatch.setattr(channel.Channel, "start", spy)
    halo = mpa.Halo(mpa.ones((4 * SIZE, 5), layout=Layout(Mesh(), [Shard(0)])), 2)
    with calls("Isend/Irecv") as log:
        halo.exchange()
    assert peers == [rank for rank in (RANK - 1, RANK + 1) if 0 <= rank < SIZE]
    assert total_bytes(log) == 2 * (SIZE - 1) * 2 * 5 * 8


@pytest.mark.host_only
def test_an_exchange_allocates_nothing_after_the_first():
    halo = mpa.Halo(mpa.ones((4 * SIZE, 4096, 2), layout=Layout(Mesh(), [Shard(0)])), 1, True)
    halo.exchange()
    tracemalloc.start()
    halo.exchange()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8192  # Python's own objects; one face has 65,536 bytes


def test_a_kernel_on_the_padded_block_is_the_stencil_in_slices():
    a = sample((9, 7))
    halo = mpa.Halo(spread(a, "grid"), 1)
    halo.exchange()
    u = on_host(halo.local)
    halo.array.local = as_block(u[2:, 2:] + u[:-2, 1:-1])
    halo.array += 1
    check(halo.array, np.pad(a, 1)[2:, 2:] + np.pad(a, 1)[:-2, 1:-1] + 1)


def test_without_values_nothing_is_sent():
    for x in mpa.ones(8, device="meta"), mpa.ones(8, layout=Layout(Mesh(ranks=[0]), [Replicate()])):
        with calls():
            halo = mpa.Halo(x, 2, periodic=True)
            halo.exchange()
            halo.accumulate()
        assert halo.local.shape == ((x.local.size + 4,) if x.mesh.is_member else (0,))


def test_bad_arguments():
    x = mpa.ones((4, 4))
    for width in -1, (1,), (1, (1, 2, 3)):
        with pytest.raises(ValueError, match="width"):
            mpa.Halo(x, width)
    with pytest.raises(ValueError, match="each of 2 array axes"):
        mpa.Halo(x, 1, [True])
    with pytest.raises(ValueError, match="0-d"):
        mpa.Halo(x.sum(), 1)
    with pytest.raises(TypeError, match="needs a DistArray"):
        mpa.Halo(np.ones(3), 1)
