"""Which rank holds each of many indices on one axis."""

import itertools
from collections.abc import Sequence

import numpy as np

from ..devices import Block, Device
from ..layout.split import Split

_FEW_RUNS = 3
"""Dividing once for each run of equal blocks beats a binary search up to here."""


class Directory:
    """`ranks` has a number for each occupied block of `split`."""

    def __init__(self, split: Split, ranks: Sequence[int], group_size: int, device: Device) -> None:
        self._device, self._runs = device, []
        starts, stops = split.table[:, split.occupied]
        first = 0
        for size, run in itertools.groupby((stops - starts)[:-1].tolist()):
            self._runs.append((int(starts[first]), size, count := len(list(run))))
            first += count
        self._stops = device.from_host(stops)
        # A narrow dtype sorts fastest.
        self._ranks = device.from_host(np.array(ranks, np.min_scalar_type(group_size)))

    def ranks_of(self, indices: Block) -> Block:
        if 0 < len(self._runs) <= _FEW_RUNS:
            blocks = self._blocks_passed(indices, *self._runs[0])
            for run in self._runs[1:]:
                blocks += self._blocks_passed(indices, *run)
        else:
            blocks = self._device.xp.searchsorted(self._stops, indices, side="right")
        return self._device.take(self._ranks, (blocks,))

    def _blocks_passed(self, indices: Block, start: int, size: int, count: int) -> Block:
        """How many of `count` blocks of `size`, from `start` on, end before each index."""
        xp = self._device.xp
        passed = (xp.maximum(indices - start, 0) if start else indices) // size
        return xp.minimum(passed, count, out=passed)
