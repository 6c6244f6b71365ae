"""Copy many boxes in one kernel, so that packing an exchange does not grow with its peers."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .base import Block, DType
from .cuda_routines import OwnKernel

_UNITS = {np.dtype(code).itemsize: np.dtype(code) for code in ("u1", "u2", "u4", "u8", "c16")}
"""Without a cast, bytes move in the widest of these that all addresses allow."""

# A row of the table: the box's first element among all, its two addresses, and then, from the last
# axis on, a length and two strides.
_COPY = OwnKernel(
    "copy_boxes",
    "raw int64 table, int64 count, int64 width, raw T like_target, raw S like_source",
    "",
    """
    const long long* row = &table[0];
    for (long long rows = count; rows > 1;) {
        long long half = rows / 2;
        if (row[half * width] <= i) row += half * width, rows -= half;
        else rows = half;
    }
    long long rest = i - row[0], target = row[1], source = row[2];
    for (int at = 3; at < width; at += 3) {
        long long outer = at + 3 < width ? rest / row[at] : 0, index = rest - outer * row[at];
        target += index * row[at + 1], source += index * row[at + 2], rest = outer;
    }
    *(T*)target = (T)*(const S*)source;
    """,
)

Axis = tuple[int, int, int]
"""A length, the target's stride and the source's."""


def can_copy_together(target: DType, source: DType) -> bool:
    """C++ has no cast from complex to real."""
    return source.kind != "c" or target.kind == "c"


def copy_together(xp: Any, targets: Sequence[Block], sources: Sequence[Block]) -> None:
    """The pairs have one shape each, are not empty, and all have the dtypes of the first."""
    pairs = list(zip(targets, sources, strict=True))
    addresses = [(target.data.ptr, source.data.ptr) for target, source in pairs]
    boxes, dtypes = [_axes_of(*pair) for pair in pairs], (targets[0].dtype, sources[0].dtype)
    if dtypes[0] == dtypes[1]:
        boxes = [_merged([(dtypes[0].itemsize, 1, 1), *axes]) for axes in boxes]
        unit = _widest_unit(addresses, boxes)
        boxes = [_merged([(run[0] // unit, unit, unit), *outer]) for run, *outer in boxes]
        dtypes = _UNITS[unit], _UNITS[unit]
    rows, total, depth = [], 0, max(map(len, boxes))
    for ends, axes in zip(addresses, boxes, strict=True):
        padded = [*axes, *[(1, 0, 0)] * (depth - len(axes))]
        rows.append([total, *ends, *(number for axis in padded for number in axis)])
        total += math.prod(length for length, _, _ in axes)
    table = xp.asarray(np.array(rows, np.int64).reshape(-1))
    _COPY(xp, table, len(rows), len(rows[0]), *(xp.empty(0, dtype) for dtype in dtypes), size=total)


def _axes_of(target: Block, source: Block) -> list[Axis]:
    axes = zip(target.shape, target.strides, source.strides, strict=True)
    return [axis for axis in axes if axis[0] > 1][::-1]


def _merged(axes: list[Axis]) -> list[Axis]:
    """Each axis that is left costs a division."""
    merged = axes[:1]
    for length, *strides in axes[1:]:
        inner, *steps = merged[-1]
        if strides == [inner * step for step in steps]:
            merged[-1] = inner * length, steps[0], steps[1]
        else:
            merged.append((length, strides[0], strides[1]))
    return merged


def _widest_unit(addresses: list[tuple[int, int]], boxes: list[list[Axis]]) -> int:
    """Each box begins with a run of bytes."""
    runs = (run[0] for run, *_ in boxes)
    strides = (stride for _, *outer in boxes for axis in outer for stride in axis[1:])
    return math.gcd(max(_UNITS), *(end for ends in addresses for end in ends), *runs, *strides)
