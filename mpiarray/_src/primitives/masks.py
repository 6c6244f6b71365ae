"""Selecting by a mask. What is found stays where it is; only the counts travel."""

from typing import Any

import numpy as np

from ..array.share import TiledShare
from ..comm.mesh import channel_along
from ..devices import Block
from ..layout.grid import group_size, position_of
from ..layout.tiling import Tiling
from .reshape import flattened, merged_first


def masked(table: TiledShare, mask: TiledShare, whole: Any = None) -> TiledShare:
    """``table[mask]``. The two are aligned, and each block is one run of the masked axes.

    If the `whole` mask is at hand on the host, each rank counts the others' finds itself.
    """
    rows, flags = merged_first(table, mask.tiling.ndim), flattened(mask)
    tiling = finds_tiling(rows.tiling, flags, whole)
    return rows.computed(tiling, lambda block: table.device.owned(block[flags.block]))


def finds_tiling(rows: Tiling, mask: TiledShare, whole: Any = None) -> Tiling:
    """Where the rows are that an aligned mask selects. Collective, as `masked`."""
    if whole is None:
        mask.device.require_values()
        return with_counts(rows, int(mask.device.xp.count_nonzero(mask.block)))
    split, flat = rows.splits[0], whole.reshape(-1)
    counts = (int(np.count_nonzero(flat[start:stop])) for start, stop in split.spans)
    return rows.with_split(0, split.resized(counts))


def flat_positions(array: TiledShare, narrow: bool = False) -> TiledShare:
    """`flatnonzero`, if `narrow` in 32 bits where that is enough. `array` is not `Partial`."""
    array.device.require_values()
    flat = flattened(array)
    found: Block = flat.device.xp.flatnonzero(flat.block)
    if flat.tiling.region is not None:
        found += flat.tiling.region[0][0]
    if narrow and flat.tiling.size < 2**31:
        found = found.astype(np.int32)
    return TiledShare(flat.device.owned(found), with_counts(flat.tiling, found.size), flat.device)


def with_counts(tiling: Tiling, count: int) -> Tiling:
    """`tiling` with `count` entries of this rank along axis 0. Collective if that is sharded."""
    split, grid = tiling.splits[0], tiling.grid
    if group_size(grid, split.mesh_axes + tiling.owner_axes) == 1:
        return tiling.with_split(0, split.resized([count]))
    mine = (
        None if tiling.region is None else (position_of(grid, grid._coords, split.mesh_axes), count)
    )
    along = sorted(split.mesh_axes + tiling.owner_axes)
    counts = dict(filter(None, channel_along(grid, along).poll(lambda: mine)))
    return tiling.with_split(0, split.resized(counts[p] for p in sorted(counts)))
