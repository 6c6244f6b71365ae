"""Plans for many ranks, carried out in one process."""

import numpy as np
import pytest

from mpiarray import Owner, Partial, Replicate, Shard
from mpiarray._src.layout.binding import bind
from mpiarray._src.layout.flat import Unravelled
from mpiarray._src.layout.grid import Grid, coords_of, rank_map
from mpiarray._src.layout.index import parse_key, view_of
from mpiarray._src.layout.plans import columns
from mpiarray._src.layout.plans.packing import MAX_COUNT
from mpiarray._src.layout.plans.traffic import Routine, elements_moved
from mpiarray._src.layout.plans.transfer import plan_shifts, plan_transfer
from mpiarray._src.rules.reduction import meeting_tiling
from mpiarray._src.rules.reshaping import merged_evenly

from ..matrix import random_placements, random_shape

ONE_BUFFER = (Routine.BCAST, Routine.ALLGATHERV)


def sliced(tiling, key):
    return view_of(tiling, parse_key(key, tiling.shape)).tiling


def blocks_of(whole, geometry, rank):
    return [whole[(*(slice(*span) for span in box), ...)].copy() for box in geometry.regions(rank)]


def peer_rank(grid, rank, mesh_axes, peer):
    coords = np.array(coords_of(grid, rank))
    coords[list(mesh_axes)] = np.unravel_index(peer, [grid.shape[axis] for axis in mesh_axes])
    return int(np.ravel_multi_index(coords, grid.shape))


def outbox(plan, rank, grid, held):
    """What a rank sends, as the transport would see it. Both forms of the buffer must agree."""
    if plan.routine in ONE_BUFFER:
        return {(rank, None): b"".join(held[0][piece.key].tobytes() for piece, _ in plan.kept)}
    buffer = bytearray(plan.sends.buffer_size)
    for piece, where in plan.sends.slots:
        buffer[where] = held[piece.block][piece.key].tobytes()
    mail = {peer: bytes(buffer[at : at + count]) for peer, at, count in plan.sends.packed.items}
    if plan.sends.in_place is not None:
        block = held[plan.sends.block].tobytes()
        assert {peer: block[at : at + n] for peer, at, n in plan.sends.in_place.items} == mail
    return {(rank, peer_rank(grid, rank, plan.mesh_axes, p)): data for p, data in mail.items()}


def carry_out(source, target):
    """Check that every rank ends up with its blocks. Returns the plans and the elements sent."""
    grid = source.grid
    whole = np.arange(source.size, dtype=np.int32).reshape(source.shape)
    plans = [plan_transfer(source, target, 4, rank) for rank in range(grid.size)]
    assert len({(plan.routine, plan.mesh_axes) for plan in plans}) == 1
    for packing in (side for plan in plans for side in (plan.sends, plan.receives)):
        assert copies_of(packing.bands) == copies_of(packing.single_bands)
    held = [blocks_of(whole, source, rank) for rank in range(grid.size)]
    mail = {}
    for rank, plan in enumerate(plans):
        mail.update(outbox(plan, rank, grid, held[rank]))
    assert all(sender != receiver for sender, receiver in mail)
    received = 0
    for rank, plan in enumerate(plans):
        expected = blocks_of(whole, target, rank_map(grid, target.grid)[rank])
        buffer = bytearray(plan.receives.buffer_size)
        for peer, at, count in plan.receives.packed.items:
            sender = peer_rank(grid, rank, plan.mesh_axes, peer)
            data = mail[sender, None] if plan.routine in ONE_BUFFER else mail.pop((sender, rank))
            assert len(data) == count
            buffer[at : at + count] = data
            received += count // 4 * (sender != rank)
        assert_fills(plan, held[rank], buffer, expected)
    assert plans[0].routine in ONE_BUFFER or not mail, "sent, but never received"
    return plans, received


def assert_fills(plan, held, buffer, expected):
    blocks = [np.full_like(block, -1) for block in expected]
    for source, target in plan.kept:
        blocks[target.block][target.key] = held[source.block][source.key]
    for piece, where in plan.receives.slots:
        blocks[piece.block][piece.key] = np.frombuffer(buffer[where], np.int32).reshape(piece.shape)
    assert all(map(np.array_equal, blocks, expected))
    if plan.receives.in_place is not None:
        pairs = zip(plan.receives.in_place.items, plan.receives.packed.items, strict=True)
        for (_, at, count), (_, packed_at, _) in pairs:
            block = expected[plan.receives.block].tobytes()
            assert block[at : at + count] == buffer[packed_at : packed_at + count]


def random_tiling(rng, grid, shape):
    tiling = bind(grid, tuple(random_placements(rng, grid, shape, partial=False)), shape)
    return sliced(tiling, tuple(slice(None, None, rng.choice([1, 1, -1])) for _ in shape))


def copies_of(bands):
    """The block, the place in it and the bytes in the buffer of each piece."""
    return sorted(
        (piece.block, corner, piece.shape, where.start + n * stride)
        for piece, where, count, steps, stride in bands
        for n in range(count)
        for moves in [steps or [0] * len(piece.shape)]
        for corner in [[cut.start + n * step for cut, step in zip(piece.key, moves, strict=False)]]
    )


@pytest.fixture(params=[0, 3, 99], ids="few={}".format)
def few_pieces(request, monkeypatch):
    """Both ways to pack, and both at the two ends of one message."""
    monkeypatch.setattr(columns, "FEW_PIECES", request.param)
    plan_transfer.cache_clear()
    yield
    plan_transfer.cache_clear()


def test_pieces_for_thousands_of_peers_are_copied_in_a_few_bands():
    grid, shape = Grid((4096,), rank=7), (10_000, 10_000)
    rows, others = (bind(grid, (Shard(axis),), shape) for axis in (0, 1))
    sends = plan_transfer(rows, others, 8, 7).sends
    assert len(sends.bands) < 16
    assert copies_of(sends.bands) == copies_of(sends.single_bands)


@pytest.mark.parametrize("seed", range(30))
def test_random_transfers(seed, few_pieces):
    rng = np.random.default_rng(seed)
    grid = Grid([(12,), (3, 4), (6, 2), (2, 3, 2), (4, 1, 3)][seed % 5])
    shuffled = Grid((4, 3), processes=rng.permutation(12).tolist())
    for other in [grid] * 9 + [shuffled]:
        shape = random_shape(rng)
        source, target = random_tiling(rng, grid, shape), random_tiling(rng, other, shape)
        plans, received = carry_out(source, target)
        assert received == elements_moved(source, target)
        assert (plans[0].routine is Routine.LOCAL) == (received == 0)
    source = random_tiling(rng, grid, random_shape(rng, 3))
    groups = (source.shape[: seed % 4], source.shape[seed % 4 :])
    carry_out(source, Unravelled(merged_evenly(source, groups), groups))


def test_a_pencil_transpose_on_4096_ranks():
    grid, shape = Grid((64, 64)), (70, 12, 13)
    source, target = (bind(grid, (Shard(0), Shard(axis)), shape) for axis in (1, 2))
    plans, received = carry_out(source, target)
    assert (plans[0].routine, plans[0].mesh_axes) == (Routine.ALLTOALLV, (1,))
    assert received == source.size - 70 * 12
    source, target = (bind(grid, (Shard(0), Shard(axis)), (4096,) * 3) for axis in (1, 2))
    counts, _ = plan_transfer(source, target, 8, 64 * 7 + 5).sends.packed.vectors
    assert counts == [0 if peer == 5 else 64**3 * 8 for peer in range(64)]


@pytest.mark.parametrize(("mesh", "partners"), [((4096,), 1), ((64, 64), 3)])
def test_a_shift_on_4096_ranks_talks_to_neighbours(mesh, partners):
    shape = (8192, 3) if len(mesh) == 1 else (200, 190)
    tiling = bind(Grid(mesh), tuple(map(Shard, range(len(mesh)))), shape)
    plans, _ = carry_out(sliced(tiling, np.s_[1:, 1:]), sliced(tiling, np.s_[:-1, :-1]))
    assert plans[0].routine is Routine.NEIGHBOURS
    assert max(len(plan.sends.packed.items) for plan in plans) == partners


def test_peers_that_get_the_same_data_share_one_copy():
    grid, shape = Grid((4, 8)), (32, 32)
    source, target = (
        bind(grid, (Shard(0), Shard(1)), shape),
        bind(grid, (Shard(1), Replicate()), shape),
    )
    plans, _ = carry_out(source, target)
    assert all(plan.sends.buffer_size <= 4 * source.largest for plan in plans)


@pytest.mark.parametrize("itemsize", [1, 3, 8])
def test_counts_and_offsets_fit_a_c_int(itemsize):
    grid, shape = Grid((4096,)), (2**41 + 5,)
    source, target = bind(grid, (Owner(0),), shape), bind(grid, (Shard(0),), shape)
    sends = plan_transfer(source, target, itemsize, 0).sends.packed
    assert max(offset + count for _, offset, count in sends.items) <= MAX_COUNT
    (receive,) = plan_transfer(source, target, itemsize, 4095).receives.packed.items
    assert receive.count == sends.items[-1].count == 2**29 * itemsize // sends.unit


@pytest.mark.parametrize("target", [Replicate(), Owner(0), Shard(0), Shard(1)], ids=str)
def test_combining_on_4096_ranks_needs_little_more_than_one_term(target):
    grid, shape = Grid((4096,)), (3, 10**6)
    terms = bind(grid, (Partial("max"),), shape)
    meeting = meeting_tiling(terms, bind(grid, (target,), shape), 8)
    assert 4096 * meeting.largest <= 2 * terms.largest


@pytest.mark.parametrize("rank", range(3))
def test_shifted_operands_of_any_dtypes_are_aligned_in_their_messages(rank):
    grid, dtypes = Grid((3,), rank=rank), list(map(np.dtype, ["S17", "u1", "U5", "f8", "i2"]))
    whole = bind(grid, (Shard(0),), (12,))
    before, middle, after = (sliced(whole, slice(start, start + 10)) for start in range(3))
    moves = [(end, middle, dtype.itemsize) for end in (before, after) for dtype in dtypes]
    plan = plan_shifts(grid, dict(enumerate(moves)))
    assert plan.sends.slots and plan.receives.slots
    for piece, where in plan.sends.slots + plan.receives.slots:
        assert where.start % (dtypes * 2)[piece.block].alignment == 0
