"""Which rank reads or writes which piece of a stored array, and when."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from ..layout.boxes.checks import box_tiling_of_boxes
from ..layout.boxes.tiling import BoxTiling
from ..layout.caching import cached
from ..layout.grid import Grid
from ..layout.region import Region, Shape, box_at, shape_of
from ..layout.split import Split
from ..layout.tiling import Tiling, owned_by, replicated

LARGEST_PIECE = 2**25
"""Bytes. It bounds a rank's buffers, and keeps counts within a C int."""
SMALLEST_PIECE = 2**16
"""Bytes. Rather than go below it, some ranks stay idle."""


class FileOrder(NamedTuple):
    shape: Shape
    itemsize: int
    chunks: Shape | None = None
    """The shape of what is stored as one object. None for one run of elements in C order."""
    is_sequential: bool = False
    """Whether rank 0 must take all the pieces, in C order."""


class Round(NamedTuple):
    window: Region
    """The part of the array that this round covers."""
    holders: Tiling | BoxTiling
    """The window's tiling, with at most one piece for each rank."""
    own: Region | None
    """This rank's piece, as a part of the array."""


def is_in_place(tiling: Tiling, order: FileOrder) -> bool:
    """Whether each rank alone holds one run of the file, or whole chunks."""
    if tiling.partial_op or order.is_sequential:
        return False
    if any(tiling.grid.shape[axis] > 1 for axis in tiling.replica_axes):
        return False
    if order.chunks is None:
        cut = [axis for axis, split in enumerate(tiling.splits) if split.occupancy > 1]
        return not cut or math.prod(tiling.shape[: cut[-1]]) == 1
    axes = zip(tiling.splits, order.chunks, strict=True)
    return not any((split.starts[split.occupied] % chunk).any() for split, chunk in axes)


def own_pieces(tiling: Tiling, order: FileOrder) -> Iterator[Region | None]:
    """This rank's block in pieces, then None for as long as any other rank has pieces."""
    largest = tuple(split.longest for split in tiling.splits)
    piece = piece_shape(order._replace(shape=largest), LARGEST_PIECE)
    own = iter(()) if tiling.region is None else tiles(tiling.region, piece)
    return (next(own, None) for _ in range(math.prod(_counts(largest, piece))))


def rounds(grid: Grid, order: FileOrder) -> Iterator[Round]:
    """Cover a non-empty array with windows, and deal each out in runs or in whole chunks."""
    piece = piece_shape(order, piece_bytes(order, grid.size))
    pieces = _leading_box(_counts(order.shape, piece), 1 if order.is_sequential else grid.size)
    for window in tiles(_whole(order.shape), _scaled(pieces, piece, order.shape)):
        own = next(itertools.islice(tiles(window, piece), grid._rank, None), None)
        yield Round(window, _one_piece_each(grid, shape_of(window), piece), own)


def piece_bytes(order: FileOrder, ranks: int) -> int:
    share = -(-math.prod(order.shape) // ranks) * order.itemsize
    return min(max(share, SMALLEST_PIECE), LARGEST_PIECE)


def piece_shape(order: FileOrder, nbytes: int) -> Shape:
    """The shape of a run of elements or chunks of about `nbytes`: under twice that, or a chunk."""
    unit = order.chunks or (1,) * len(order.shape)
    counts, row = _counts(order.shape, unit), math.prod(unit) * order.itemsize
    for count in reversed(counts[1:]):
        if row * count > nbytes:
            break
        row *= count
    # Rounding up to whole rows saves a last round in which most ranks would be idle.
    room = -(-nbytes // row) * row // (math.prod(unit) * order.itemsize)
    return _scaled(_leading_box(counts, room), unit, order.shape)


def tiles(region: Region, shape: Shape) -> Iterator[Region]:
    """`region` cut into boxes of `shape`, in C order. The last along each axis may be shorter."""
    spans = (
        [(at, min(at + step, stop)) for at in range(start, stop, step)]
        for (start, stop), step in zip(region, shape, strict=True)
    )
    return itertools.product(*spans)


@cached
def _one_piece_each(grid: Grid, shape: Shape, piece: Shape) -> Tiling | BoxTiling:
    boxes = [box_at(region, rank) for rank, region in enumerate(tiles(_whole(shape), piece))]
    cut = [axis for axis, count in enumerate(_counts(shape, piece)) if count > 1]
    if not cut:
        return owned_by(grid, shape, 0)
    if cut[1:]:
        return box_tiling_of_boxes(grid, boxes, shape)
    sizes = [box.shape[cut[0]] for box in boxes] + [0] * (grid.size - len(boxes))
    split = Split.of_sizes(tuple(range(grid.ndim)), sizes)
    return replicated(grid, shape).with_split(cut[0], split)


def _leading_box(shape: Shape, room: int) -> Shape:
    """The largest box of at most `room` cells that is one run in C order."""
    box = []
    for length in reversed(shape):
        box.append(min(max(room, 1), length))
        room //= length
    return tuple(reversed(box))


def _counts(shape: Shape, unit: Shape) -> Shape:
    return tuple(-(-length // step) for length, step in zip(shape, unit, strict=True))


def _scaled(counts: Shape, unit: Shape, limits: Shape) -> Shape:
    return tuple(min(n * step, most) for n, step, most in zip(counts, unit, limits, strict=True))


def _whole(shape: Shape) -> Region:
    return tuple((0, length) for length in shape)
