"""Where the C-order flattening of an array lives."""

import math

from ..layout.caching import cached
from ..layout.tiling import Tiling, evenly_split


def flattens_in_place(tiling: Tiling) -> bool:
    """Whether each block is one run of the flat array."""
    return not tiling.mesh_axes_of(range(1, tiling.ndim))


@cached
def flat_tiling(tiling: Tiling) -> Tiling:
    """The blocks stay where they are if they can; otherwise the result is split evenly."""
    if tiling.ndim and flattens_in_place(tiling):
        row_size, rows = math.prod(tiling.shape[1:]), tiling.splits[0]
        return tiling.with_splits([rows.resized(size * row_size for size in rows.sizes)])
    return tiling.with_splits([evenly_split(tiling.grid, tiling.size, tiling.shard_axes)])
