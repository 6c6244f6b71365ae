"""Cutting a block into pieces that fit a cache, however long its rows are."""

import itertools
from collections.abc import Iterator

from ..layout.region import Shape

Tile = tuple[slice, ...]


def tiles(shape: Shape, limit: int) -> Iterator[Tile]:
    """Keys of at most `limit` elements each, which are consecutive runs of the C order."""
    if 0 in shape:
        return iter(())
    cuts = []
    for length in reversed(shape):
        step = min(max(limit, 1), length)
        cuts.append([slice(start, min(start + step, length)) for start in range(0, length, step)])
        limit //= length
    return itertools.product(*reversed(cuts))
