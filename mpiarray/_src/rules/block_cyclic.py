"""How a matrix is dealt to the ranks for ScaLAPACK, and when that is possible and pays."""

import math

import numpy as np

from ..layout.boxes.recipes import BlockCyclic
from ..layout.boxes.tiling import BoxTiling, Column
from ..layout.caching import cached
from ..layout.grid import Grid
from ..layout.region import Shape

WIDEST_BLOCK = 64
LEAST_RANKS_FOR_LU = 16
"""On r x c ranks, each receives 1/r + 1/c of what our own panels bring it: from here on, half."""
MOST_ELEMENTS = 2**29
"""In a rank's block. A workspace takes up to three times that, and is counted in 32 bits."""


def process_shape(ranks: int) -> tuple[int, int]:
    """Nearly square, even if that leaves a few ranks idle."""
    rows = math.isqrt(ranks)
    return rows, ranks // rows


def grid_ranks(grid: Grid) -> Column:
    """The ranks of the process grid, row by row.

    They are in the order of `COMM_WORLD`. In any other, MKL's `pdsyevd` hangs.
    """
    return np.argsort(grid._processes)[: math.prod(process_shape(grid.size))]


def block_width(shape: Shape, ranks: int) -> int:
    """Wide for BLAS, but with several blocks for each rank to balance the work."""
    return max(min(WIDEST_BLOCK, max(shape) // (4 * process_shape(ranks)[1])), 2)


@cached
def block_cyclic_tiling(grid: Grid, shape: Shape, width: int) -> BoxTiling:
    table = BlockCyclic((width, width)).table(Grid(process_shape(grid.size)), shape)
    return BoxTiling.sorted(grid, table._replace(ranks=grid_ranks(grid)))


def fits_indices(grid: Grid, *shapes: Shape) -> bool:
    """Whether ScaLAPACK's 32-bit integers can count all that it needs for these matrices."""
    rows, columns = process_shape(grid.size)
    blocks = ((m // rows + WIDEST_BLOCK) * (n // columns + WIDEST_BLOCK) for m, n in shapes)
    return max(blocks) <= MOST_ELEMENTS and 8 * max(map(max, shapes)) <= MOST_ELEMENTS
