"""Writes through index arrays on a GPU, where the order of duplicates is not defined."""

from typing import Any

import numpy as np

from ..layout.region import ravelled
from .base import Block, Device, Indices
from .cuda_routines import OwnKernel
from .monoids import can_merge

_ATOMIC_ADD = frozenset(map(np.dtype, ["i4", "i8", "u4", "u8", "f4", "f8"]))
_FAN_IN = 64
_SUM_RUNS = OwnKernel(
    "sum_runs",
    "raw int64 turn, raw int64 keys, int64 stride, int64 fan_in",
    "raw T values",
    """
    long long width = values.size() / keys.size(), row = i / width, stop = row + stride * fan_in;
    if (turn[row] % (stride * fan_in) == 0) {
        T sum = values[i];
        for (long long at = row + stride; at < stop && at < keys.size(); at += stride) {
            if (keys[at] != keys[row]) break;
            sum = sum + values[i + (at - row) * width];
        }
        values[i] = sum;
    }
    """,
)


def put(xp: Any, block: Block, indices: Indices, values: Block) -> None:
    """Write only the last value for each place."""
    if not indices[0].size:
        return
    order, keys = _sorted_places(xp, block, indices)
    last = order[
        xp.flatnonzero(xp.searchsorted(keys, keys, side="right") == xp.arange(1, keys.size + 1))
    ]
    block[_chosen(indices, last)] = values[last].astype(block.dtype, copy=False)


def apply_at(
    device: Device, ufunc: np.ufunc, block: Block, indices: Indices, values: Any, repeatable: bool
) -> None:
    """CuPy's `at` has few ufuncs and dtypes, and rounds in whatever order the atomics land."""
    xp = device.xp
    if not (indices[0].size and block.size):
        return
    mergeable = values is not None and can_merge(ufunc, values.dtype, block.dtype)
    exact = block.dtype.kind != "f" or not repeatable
    if ufunc is np.add and mergeable and exact and block.dtype in _ATOMIC_ADD:
        xp.add.at(block, indices, values.astype(block.dtype, copy=False))
        return
    order, keys = _sorted_places(xp, block, indices)
    turn = xp.arange(keys.size) - xp.searchsorted(keys, keys)  # among its duplicates
    if values is not None:
        values = values[order]
    if mergeable and ufunc is np.add:
        sums, first = _summed_runs(xp, keys, turn, values.astype(block.dtype)), turn == 0
        places = _chosen(indices, order[first])
        block[places] = block[places] + sums[first]
        return
    if mergeable:
        order, turn, values = _merge_duplicates(
            device, ufunc, order, turn, values.astype(block.dtype)
        )
    for number in range(device.total(np.maximum, turn) + 1):
        now = xp.flatnonzero(turn == number)
        places = _chosen(indices, order[now])
        current = block[places]
        device.apply(ufunc, [current] if values is None else [current, values[now]], (current,), {})
        block[places] = current


def _summed_runs(xp: Any, keys: Block, turn: Block, values: Block) -> Block:
    """Add each run of equal keys into its first value, as a tree, and so in a fixed order."""
    stride = 1
    while stride < keys.size:
        _SUM_RUNS(xp, turn, keys, stride, _FAN_IN, values, size=values.size)
        stride *= _FAN_IN
    return values


def _merge_duplicates(
    device: Device, ufunc: np.ufunc, order: Block, turn: Block, values: Block
) -> tuple[Block, Block, Block]:
    """Combine neighbouring duplicates in pairs until none is left."""
    xp = device.xp
    while (second := xp.flatnonzero(turn & 1)).size:
        merged = values[second - 1]
        device.apply(ufunc, [merged, values[second]], (merged,), {})
        values[second - 1] = merged
        first = xp.flatnonzero((turn & 1) == 0)
        order, turn, values = order[first], turn[first] // 2, values[first]
    return order, turn, values


def _sorted_places(xp: Any, block: Block, indices: Indices) -> tuple[Block, Block]:
    keys = ravelled([indices[0].astype(np.int64, copy=False), *indices[1:]], block.shape)
    order = xp.argsort(keys, kind="stable")
    return order, keys[order]


def _chosen(indices: Indices, entries: Block) -> Indices:
    return tuple(index[entries] for index in indices)
