"""Box layouts that fit any shape."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..caching import cached
from ..grid import Grid
from ..region import Shape
from .hyperslab import ONCE, Hyperslab
from .tiling import BoxTiling, Table, uncut


@dataclass(frozen=True)
class Chunks:
    """Chunks of equal length along `axis`, one for each entry of `ranks`."""

    axis: int
    ranks: Shape

    def table(self, grid: Grid, shape: Shape) -> Table:
        axis = normalize_axis_index(self.axis, len(shape), f"{self} of shape {shape}")
        length = shape[axis]
        step = max(-(-length // len(self.ranks)), 1)
        starts = np.arange(0, length, step)
        axes = list(map(uncut, shape))
        axes[axis] = Hyperslab(starts, np.minimum(length - starts, step), ONCE, length)
        return Table.of(np.array(self.ranks[: len(starts)], np.int64), axes)


@dataclass(frozen=True)
class BlockCyclic:
    """Blocks dealt round the mesh axes in turn. None leaves an array axis whole."""

    block: tuple[int | None, ...]

    def table(self, grid: Grid, shape: Shape) -> Table:
        if len(shape) < len(self.block):
            raise ValueError(f"{self} needs at least {len(self.block)} axes, not shape {shape}")
        ranks, axes = np.arange(grid.size), list(map(uncut, shape))
        dealers = zip(np.unravel_index(ranks, grid.shape), grid.shape, strict=True)
        for axis, width in enumerate(self.block):
            if width is not None:
                coords, count = next(dealers, (0, 1))
                width = min(width, max(shape[axis], 1))
                axes[axis] = Hyperslab(coords * width, width, count * width, shape[axis])
        return Table.of(ranks, axes)


Recipe = Chunks | BlockCyclic


@cached
def bind_recipe(grid: Grid, recipe: Recipe, shape: Shape) -> BoxTiling:
    return BoxTiling.sorted(grid, recipe.table(grid, shape))
