"""Cutting a block into pieces that fit a cache, however long its rows are."""

import itertools
from collections.abc import Iterator

from .region import Region, Shape

Tile = tuple[slice, ...]

_ROWS_REDUCED = 16


def tiles(shape: Shape, limit: int) -> Iterator[Tile]:
    """Keys of at most `limit` elements each, which are consecutive runs of the C order."""
    return itertools.product(*_cuts(shape, limit, limit))


def tile_boxes(shape: Shape, limit: int) -> Iterator[Region]:
    return (tuple((cut.start, cut.stop) for cut in tile) for tile in tiles(shape, limit))


def tiles_for_reducing(shape: Shape, limit: int, axes: tuple[int, ...]) -> Iterator[Tile]:
    """Tiles that reduce to the same elements follow each other, and have several rows each."""
    widest = limit if len(shape) - 1 in axes else limit // _ROWS_REDUCED
    order = sorted(range(len(shape)), key=axes.__contains__)
    cuts = _cuts(shape, limit, widest)
    for tile in itertools.product(*(cuts[axis] for axis in order)):
        yield tuple(tile[order.index(axis)] for axis in range(len(shape)))


def _cuts(shape: Shape, limit: int, widest: int) -> list[list[slice]]:
    cuts: list[list[slice]] = []
    for length in reversed(shape):
        step = max(min(limit if cuts else widest, length), 1)
        cuts.append([slice(start, min(start + step, length)) for start in range(0, length, step)])
        limit //= step
    return cuts[::-1]
