"""From a user's boxes to a box tiling, or to an error that names those at fault."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..grid import Grid, find_rank
from ..region import Box, Shape, as_integers
from .hyperslab import ONCE
from .tiling import BoxTiling, Column, Table

_NAMED = 4
"""How many boxes an error lists."""


def box_tiling_of_boxes(grid: Grid, boxes: Iterable[Box], shape: Shape | None = None) -> BoxTiling:
    """Without a `shape`, the array ends where the boxes do."""
    boxes = list(boxes)
    if not boxes:
        raise ValueError("a layout needs at least one box, but the list is empty")
    rows = [_checked_row(grid, box) for box in boxes]
    ndim = len(rows[0][1])
    for box, (_, offset, _) in zip(boxes, rows, strict=True):
        if len(offset) != ndim:
            raise ValueError(f"the boxes mix dimensions: {boxes[0]} and {box}")
    ranks, starts, widths = (np.array(column, np.int64) for column in zip(*rows, strict=True))
    if shape is None:
        shape = tuple((starts + widths).max(axis=0).tolist())
    _check_inside(boxes, starts + widths, shape)
    _check_exact(boxes, starts, starts + widths, shape)
    return BoxTiling.sorted(grid, Table(shape, (ONCE,) * ndim, ranks, starts, widths))


def _checked_row(grid: Grid, box: Box) -> tuple[int, Shape, Shape]:
    if not isinstance(box, Box):
        raise TypeError(f"{box!r} is no Box(offset, shape, rank)")
    try:
        offset, shape = as_integers(box.offset), as_integers(box.shape)
    except TypeError:
        raise TypeError(f"the offset and the shape of {box} must be integers") from None
    if len(offset) != len(shape):
        raise ValueError(f"{box} has an offset and a shape of different lengths")
    if not shape:
        raise ValueError(f"{box} has no axes; use Owner for a 0-d array")
    if min(offset) < 0:
        raise ValueError(f"{box} has a negative offset")
    if min(shape) < 1:
        raise ValueError(f"{box} has an extent below 1")
    if max(offset) + max(shape) >= ONCE:
        raise ValueError(f"{box} is past the edge of any array")
    return find_rank(grid, box.rank, box), offset, shape


def _check_inside(boxes: Sequence[Box], stops: Column, shape: Shape) -> None:
    if len(shape) != stops.shape[1]:
        raise ValueError(f"{boxes[0]} has other dimensions than an array of shape {shape}")
    outside = (stops > shape).any(axis=1)
    if outside.any():
        raise ValueError(f"past the edge of an array of shape {shape}: {_named(boxes, outside)}")


def _check_exact(boxes: Sequence[Box], starts: Column, stops: Column, shape: Shape) -> None:
    place = _first_fault(starts, stops, shape)
    if place is None:
        return
    covering = ((starts <= place) & (place < stops)).all(axis=1)
    if covering.any():
        raise ValueError(f"the boxes overlap at index {place}: {_named(boxes, covering)}")
    distances = (np.maximum(starts - place, 0) + np.maximum(place - stops + 1, 0)).sum(axis=1)
    nearest = _named(boxes, distances == distances.min())
    raise ValueError(f"the boxes leave a gap at index {place} of shape {shape}, beside {nearest}")


def _first_fault(starts: Column, stops: Column, shape: Shape) -> Shape | None:
    """The first index, in C order, that is not in exactly one box.

    How many boxes hold an index is a running sum, along every axis, of signs at their corners.
    So it is 1 everywhere if, and as far as, all corners but the origin cancel.
    """
    rows, corners, signs = np.arange(len(starts)), starts, np.ones(len(starts), np.int64)
    for axis, length in enumerate(shape):
        inner = stops[rows, axis] < length
        far = corners[inner]
        far[:, axis] = stops[rows[inner], axis]
        rows, signs = np.append(rows, rows[inner]), np.append(signs, -signs[inner])
        corners = np.vstack((corners, far))
    corners, signs = np.vstack((corners, [0] * len(shape))), np.append(signs, -1)
    places, inverse = np.unique(corners, axis=0, return_inverse=True)
    faults = np.flatnonzero(np.bincount(inverse.ravel(), signs))
    return tuple(places[faults[0]].tolist()) if faults.size else None


def _named(boxes: Sequence[Box], chosen: Any) -> str:
    rows = np.flatnonzero(chosen)
    more = f" and {len(rows) - _NAMED} more" if len(rows) > _NAMED else ""
    return ", ".join(str(boxes[row]) for row in rows[:_NAMED]) + more
