"""Cut a block into cells in which each operand is a single array."""

import itertools
from typing import NamedTuple

from .caching import cached
from .region import Key, Region, Shape, intersection, key_within
from .tiling import Tiling


class Patchwork(NamedTuple):
    """An operand of global `shape`, whose needed part is at hand as these regions."""

    shape: Shape
    regions: tuple[Region, ...]


class Cell(NamedTuple):
    key: Key
    """The cell within the result's block."""
    sources: tuple[tuple[int, Key], ...]
    """For each operand, which of its regions has the cell, and where."""


@cached
def cut_into_cells(result: Tiling, operands: tuple[Patchwork, ...]) -> tuple[Cell, ...]:
    """The cells of this rank's non-empty block of `result`, to which the operands broadcast."""
    block = result.region
    assert block is not None
    cuts = [set(span) for span in block]
    for shape, regions in operands:
        for axis in range(-len(shape), 0):
            if shape[axis] == result.shape[axis]:
                cuts[axis].update(edge for region in regions for edge in region[axis])
    cells = itertools.product(*(itertools.pairwise(sorted(edges)) for edges in cuts))
    return tuple(
        Cell(key_within(cell, block), tuple(_locate(cell, operand) for operand in operands))
        for cell in cells
    )


def _locate(cell: Region, operand: Patchwork) -> tuple[int, Key]:
    spans = zip(cell[len(cell) - len(operand.shape) :], operand.shape, strict=True)
    needed = tuple((0, 1) if length == 1 else span for span, length in spans)
    return next(
        (index, key_within(needed, region))
        for index, region in enumerate(operand.regions)
        if intersection(needed, region) is not None
    )
