"""Filling an array with samples that depend on each element's flat index alone."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from ..array.distarray import DistArray
from ..array.share import BoxShare, Share
from ..devices import HOST, Block, Device
from ..dispatch.operation import operation
from ..layout.boxes.hyperslab import Hyperslab, run
from ..layout.tiles import tiles
from .creation import overwrite

TILE_SIZE = 2**14
"""The temporaries of so many words stay in the cache."""
GPU_TILE_SIZE = 2**22


class FlatIndices:
    """Where a tile of a rank's part lies in the C order of the whole array."""

    def __init__(
        self, hyperslabs: Sequence[Hyperslab], tile: Sequence[slice], device: Device = HOST
    ) -> None:
        self.device = device
        """Where the samples are to be worked out."""
        self._axes = list(zip(hyperslabs, tile, strict=True))
        self.size = math.prod(cut.stop - cut.start for cut in tile)
        self.first = self.last = 0
        for hyperslab, cut in self._axes:
            self.first = self.first * hyperslab.length + hyperslab.at(cut.start)
            self.last = self.last * hyperslab.length + hyperslab.at(cut.stop - 1)

    @staticmethod
    def leading(count: int) -> "FlatIndices":
        return FlatIndices([Hyperslab(0, count, count, count)], [slice(0, count)])

    @functools.cached_property
    def offsets(self) -> Block:
        """From `first`, in ascending order."""
        xp = self.device.xp
        if self.last - self.first + 1 == self.size:
            return xp.arange(self.size)
        offsets = xp.zeros(1, np.int64)
        for hyperslab, cut in self._axes:
            if hyperslab.is_one_run:
                steps = xp.arange(cut.stop - cut.start)
            else:
                indices = hyperslab.at(np.arange(cut.start, cut.stop))
                steps = self.device.from_host(indices - indices[0])
            offsets = (offsets[:, None] * hyperslab.length + steps).reshape(-1)
        return offsets


Sampler = Callable[[FlatIndices], Block]
"""Gives the values at some flat indices of the array, as a vector on their device."""


@operation(reads=slice(0))
def fill_with_samples(array: DistArray, sample: Sampler) -> DistArray:
    """Give each of this rank's elements its sample. No communication."""
    return overwrite(array, functools.partial(_fill, sample))


def _fill(sample: Sampler, share: Share) -> None:
    device = share.device
    if not device.has_values:
        return
    if isinstance(share, BoxShare):  # by parts, as a block-cyclic array has very many boxes
        parts = share.tiling.own_parts
    else:
        parts = (tuple(map(run, share.only_region() or (), share.tiling.shape)),)
    for hyperslabs, block in zip(parts, share.blocks, strict=True):
        for tile in tiles(block.shape, GPU_TILE_SIZE if device.is_gpu else TILE_SIZE):
            target = block[(*tile, ...)]
            device.copy(target, sample(FlatIndices(hyperslabs, tile, device)).reshape(target.shape))
