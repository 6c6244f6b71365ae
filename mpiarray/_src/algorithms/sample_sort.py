"""Sort a sharded vector: sort the blocks, cut them at sampled keys, exchange, and sort again.

Equal keys count in the order of their ranks and places, so the sort is stable, and the cuts
divide a run of equal keys like any other.
"""

import functools
from typing import NamedTuple

import numpy as np

from ..array.share import Share, TiledShare
from ..comm.mesh import channel_along
from ..comm.predicting import poll, predict
from ..devices import Block
from ..diagnostics.recording import Load
from ..layout.caching import cached
from ..layout.grid import position_of
from ..layout.plans.forecast import sizes_by_rank
from ..layout.split import Sizes, Split
from ..layout.tiling import Tiling
from ..primitives.masks import with_counts
from ..primitives.reshape import flattened, reshape_into
from ..primitives.swap import runs, swap_rows
from ..primitives.transfer import transferred
from ..rules.lines import end_to_end, evened_along, first_ranks, in_rank_order

SAMPLES_PER_RANK = 256
MOST_GATHERED_SAMPLES = 2**15
SAMPLES_OF_SAMPLES = 2
"""For each rank. So few give uneven blocks, which does not matter for a few hundred keys."""
FEW_RUNS = 8
"""NumPy's stable sort merges sorted runs. Up to so many, that beats sorting afresh."""
INDEX = np.dtype(np.intp)
_GOLDEN = (5**0.5 - 1) / 2


def sample_sort(
    vector: TiledShare,
    kind: str | None,
    with_order: bool,
    lines: int = 1,
    per_rank: int = SAMPLES_PER_RANK,
) -> list[TiledShare]:
    """The sorted keys and, if `with_order`, where each was; in blocks of nearly equal size.

    The vector may be several `lines` end to end, each on its own ranks, to be sorted apart.
    """
    vector = transferred(vector, in_rank_order(vector.tiling))
    tiling, device = vector.tiling, vector.device
    shares = sort_blocks(vector, 0, kind, with_order)
    cuts = _cuts(shares[0], lines, per_rank)
    if not device.has_values:
        _predict_exchange(shares)
        return shares
    columns = [share.block for share in shares]
    del shares
    if with_order and tiling.region is not None:
        columns[1] += tiling.region[0][0]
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


def sort_few_lines(share: TiledShare, kind: str | None, with_order: bool) -> list[TiledShare]:
    """Sort along the last axis, all lines at once, where the others are too short to divide."""
    shape, device = share.tiling.shape, share.device
    flat, lines = ((share.tiling.size,),), share.tiling.size // shape[-1]
    vector = Share.empty(end_to_end(share.tiling), share.dtype, device)
    reshape_into(share, (shape,), vector, flat)
    tiling, (split,) = vector.tiling, vector.tiling.splits
    if lines < split.parts:
        columns = sample_sort(vector, kind, with_order, lines)
        if with_order:
            columns[1].block %= shape[-1]
    else:
        whole = tiling.with_splits(
            [split.resized(split.sizes // shape[-1]), Split.whole(shape[-1])]
        )
        rows = vector.mapped(whole, lambda block: block.reshape(whole.local_shape))
        columns = list(map(flattened, sort_blocks(rows, 1, kind, with_order, True)))
    evened = evened_along(share.tiling, len(shape) - 1)
    results = [Share.empty(evened, column.dtype, device) for column in columns]
    for column, result in zip(columns, results, strict=True):
        reshape_into(column, flat, result, (shape,))
    return results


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


class _Sampling(NamedTuple):
    """Every `step`th key of each sorted block."""

    tiling: Tiling
    """Of the samples."""
    first: int
    """In this rank's block."""
    step: int

    def of(self, keys: TiledShare) -> TiledShare:
        return keys.mapped(self.tiling, lambda block: block[self.first :: self.step])


@cached
def _sampling(tiling: Tiling, per_rank: int) -> _Sampling:
    """Blocks that are alike must not give the same samples, so each starts elsewhere."""
    (split,), grid = tiling.splits, tiling.grid
    step = max(split.length // (per_rank * split.parts), 1)
    firsts = (np.arange(split.parts) * _GOLDEN % 1 * step).astype(np.int64)
    counts = (split.sizes - firsts + step - 1) // step
    own = int(firsts[position_of(grid, grid._coords, split.mesh_axes)])
    return _Sampling(tiling.with_split(0, split.resized(counts)), own, step)


def keys_at(keys: TiledShare, places: Sizes) -> Block:
    """On every rank, the keys at these ascending `places` of the vector."""
    (split,), device = keys.tiling.splits, keys.device
    counts = np.bincount(split.holders(places), minlength=split.parts)
    start, stop = (keys.tiling.region or [(0, 0)])[0]
    own = places[slice(*places.searchsorted((start, stop)))] - start
    tiling = keys.tiling.with_split(0, split.resized(counts))
    return _gathered(keys.computed(tiling, lambda block: block[device.from_host(own)]))


def _gathered(vector: TiledShare) -> Block:
    return transferred(vector, vector.tiling.with_split(0, Split.whole(vector.tiling.size))).block


def _splitters(samples: TiledShare, lines: int) -> tuple[Block, Block]:
    """For each rank, the sample at which its part of its line begins, and that sample's number.

    If the samples are too many to give to every rank, they are sorted where they are.
    """
    (split,), device, xp = samples.tiling.splits, samples.device, samples.device.xp
    firsts = first_ranks(lines, split.parts)
    ranks, edges = np.diff(firsts), split.edges[firsts]
    line, counts = np.repeat(np.arange(lines), ranks), np.diff(edges)
    places = edges[line] + (np.arange(split.parts) - firsts[line]) * counts[line] // ranks[line]
    places = places.clip(0, split.length - 1)
    if split.length > max(MOST_GATHERED_SAMPLES, 4 * SAMPLES_OF_SAMPLES * split.parts):
        values, numbers = sample_sort(samples, None, True, lines, SAMPLES_OF_SAMPLES)
        return keys_at(values, places), keys_at(numbers, places)
    values = _gathered(samples)
    if not values.size:
        return values, values
    order = xp.argsort(values, kind="stable")
    if lines > 1:
        line_of_sample = device.from_host(np.repeat(np.arange(lines), counts))
        order = order[xp.argsort(line_of_sample[order], kind="stable")]
    numbers = order[device.from_host(places)]
    return values[numbers], numbers


def _cuts(keys: TiledShare, lines: int, per_rank: int) -> list[int] | None:
    """Where this rank's sorted block is divided among the ranks. None if it has no block."""
    sampling, device, xp = _sampling(keys.tiling, per_rank), keys.device, keys.device.xp
    (split,), grid, size = keys.tiling.splits, keys.tiling.grid, keys.block.size
    splitters = _splitters(sampling.of(keys), lines)
    if sampling.tiling.region is None or not device.has_values:
        return None
    firsts = first_ranks(lines, split.parts)
    line = firsts.searchsorted(position_of(grid, grid._coords, split.mesh_axes), "right") - 1
    first, last = firsts[line : line + 2].tolist()
    values, numbers = (column[first + 1 : last] for column in splitters)
    low, high = (xp.searchsorted(keys.block, values, side=side) for side in ("left", "right"))
    # Among equal keys, a cut lies at the very sample: before, in or after this rank's block.
    earlier = sampling.tiling.region[0][0]
    at_sample = sampling.first + (numbers - earlier) * sampling.step
    inner = xp.where(numbers < earlier, low, xp.minimum(at_sample, high))
    return [0] * (first + 1) + device.to_host(inner).tolist() + [size] * (split.parts - last + 1)


def _predict_exchange(columns: list[TiledShare]) -> None:
    """Without values there are no counts for an `Exchange`, so assume keys in random order."""
    tiling, device = columns[0].tiling, columns[0].device
    count = tiling.splits[0].parts

    def load(itemsize: int) -> Load:
        nbytes = sizes_by_rank(tiling) * itemsize
        return Load(nbytes * (count - 1) // count, nbytes, True)

    predict(device, tiling.grid, "Alltoall", 8 * (count - 1))
    for itemsize in (column.dtype.itemsize for column in columns):
        own = tiling.local_size * itemsize * (count - 1) // count
        predict(device, tiling.grid, "Alltoallv", own, functools.partial(load, itemsize))
    poll(device, tiling.grid, lambda: (0, tiling.local_size), tiling.splits[0].mesh_axes)
