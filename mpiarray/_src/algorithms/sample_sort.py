"""Sort a sharded vector: sort the blocks, cut them at sampled keys, exchange, and sort again.

Equal keys count in the order of their ranks and places, so the sort is stable, and the cuts
divide a run of equal keys like any other.
"""

import functools

import numpy as np

from ..array.share import Share, TiledShare
from ..comm.mesh import channel_along
from ..comm.predicting import poll, predict
from ..diagnostics.recording import Load
from ..layout.grid import position_of
from ..layout.plans.forecast import sizes_by_rank
from ..layout.split import Split
from ..primitives.masks import with_counts
from ..primitives.swap import runs, swap_rows
from ..primitives.transfer import transferred
from ..rules.lines import in_rank_order

SAMPLES_PER_RANK = 256
FEW_RUNS = 8
"""NumPy's stable sort merges sorted runs. Up to so many, that beats sorting afresh."""
INDEX = np.dtype(np.intp)
_GOLDEN = (5**0.5 - 1) / 2


def sample_sort(vector: TiledShare, kind: str | None, with_order: bool) -> list[TiledShare]:
    """The sorted keys and, if `with_order`, where each was; in blocks of nearly equal size."""
    vector = transferred(vector, in_rank_order(vector.tiling))
    tiling, device = vector.tiling, vector.device
    if not device.has_values:
        return _predict_sort(vector, with_order)
    columns = [share.block for share in sort_blocks(vector, 0, kind, with_order)]
    if with_order and tiling.region is not None:
        columns[1] += tiling.region[0][0]
    cuts = _cuts(TiledShare(columns[0], tiling, device))
    if cuts is not None:
        channel = channel_along(tiling.grid, tiling.splits[0].mesh_axes)
        sent = np.diff(cuts).tolist()
        messages = runs(sent), runs(channel.swap_counts(sent))
        for number in range(len(columns)):  # one at a time, which frees its memory for the next
            columns[number] = swap_rows(channel, device, columns[number], *messages)
        if with_order:
            order = device.xp.argsort(columns[0], kind="stable")
            columns = [column[order] for column in columns]
        else:
            device.sort(columns[0], 0, "stable" if channel.size <= FEW_RUNS else kind)
    result = with_counts(tiling, columns[0].size)
    return [TiledShare(column, result, device) for column in columns]


def sort_blocks(
    share: TiledShare, axis: int, kind: str | None, with_order: bool, is_scratch: bool = False
) -> list[TiledShare]:
    """Each block sorted by itself and, if `with_order`, its old indices. No communication."""
    tiling, device = share.tiling, share.device
    if not with_order:
        keys = share if is_scratch else share.computed(tiling, device.clone)
        if keys.block.size:
            device.sort(keys.block, axis, kind)
        return [keys]
    if not share.block.size:  # as on a device without values
        return [Share.empty(tiling, dtype, device) for dtype in (share.dtype, INDEX)]
    order = device.owned(device.xp.argsort(share.block, axis=axis, kind="stable"))
    block = device.owned(device.xp.take_along_axis(share.block, order, axis))
    return [TiledShare(block, tiling, device), TiledShare(order, tiling, device)]


def _sampled_places(split: Split) -> list[range]:
    """Every so many of each sorted block. Blocks that are alike must not give the same samples."""
    step = max(split.length // (SAMPLES_PER_RANK * len(split.sizes)), 1)
    return [range(int(p * _GOLDEN % 1 * step), n, step) for p, n in enumerate(split.sizes)]


def gathered_samples(keys: TiledShare, places: list[range]) -> TiledShare:
    """On every rank, the keys at these `places` of each block, which reach to its end."""
    (split,), grid = keys.tiling.splits, keys.tiling.grid
    own = places[position_of(grid, grid._coords, split.mesh_axes)]
    tiling = keys.tiling.with_split(0, split.resized(map(len, places)))
    samples = keys.mapped(tiling, lambda block: block[own.start :: own.step])
    return transferred(samples, tiling.with_split(0, Split.whole(tiling.size)))


def _cuts(keys: TiledShare) -> list[int] | None:
    """Where this rank's sorted block is divided among the ranks. None if it has no block."""
    (split,), device, xp = keys.tiling.splits, keys.device, keys.device.xp
    places, count = _sampled_places(split), len(split.sizes)
    samples = gathered_samples(keys, places).block
    if keys.tiling.region is None:
        return None
    chosen = xp.argsort(samples, kind="stable")[xp.arange(1, count) * samples.size // count]
    low, high = (xp.searchsorted(keys.block, samples[chosen], side=s) for s in ("left", "right"))
    # Among equal keys, a cut lies at the very sample: before, in or after this rank's block.
    rank = position_of(keys.tiling.grid, keys.tiling.grid._coords, split.mesh_axes)
    earlier, own = sum(map(len, places[:rank])), places[rank]
    at_sample = own.start + (chosen - earlier) * own.step
    inner = xp.where(chosen < earlier, low, xp.minimum(at_sample, high))
    return [0, *device.to_host(inner).tolist(), keys.block.size]


def _predict_sort(vector: TiledShare, with_order: bool) -> list[TiledShare]:
    """Without values there are no counts for an `Exchange`, so assume keys in random order."""
    tiling, device = vector.tiling, vector.device
    (split,), columns = tiling.splits, sort_blocks(vector, 0, None, with_order)
    count = len(split.sizes)

    def load(itemsize: int) -> Load:
        nbytes = sizes_by_rank(tiling) * itemsize
        return Load(nbytes * (count - 1) // count, nbytes, True)

    gathered_samples(columns[0], _sampled_places(split))
    predict(device, tiling.grid, "Alltoall", 8 * (count - 1))
    for itemsize in (column.dtype.itemsize for column in columns):
        own = tiling.local_size * itemsize * (count - 1) // count
        predict(device, tiling.grid, "Alltoallv", own, functools.partial(load, itemsize))
    poll(device, tiling.grid, lambda: (0, tiling.local_size), split.mesh_axes)
    return columns
