"""The working copy of a matrix under a blocked factorisation."""

from collections.abc import Iterator
from typing import NamedTuple

from ...array.share import Share, TiledShare
from ...devices import Block
from ...devices.base import DType
from ...layout.tiling import Tiling, owned_by, replicated
from ...primitives.transfer import transfer, transferred
from ...rules.matrices import cyclic_tiling, panel_width
from ..slicing import sliced


class Panel(NamedTuple):
    """Some adjacent columns, and the rank that has them."""

    start: int
    stop: int
    owner: int
    offset: int
    """Where they start among the owner's columns."""

    @property
    def width(self) -> int:
        return self.stop - self.start


class CyclicMatrix:
    """A square matrix whose panels of columns are block-cyclic over all ranks.

    So every rank has work until the end, finds a panel's pivots alone, and exchanges rows within
    its own memory.
    """

    def __init__(self, matrix: TiledShare, dtype: DType) -> None:
        self.grid, self.device = matrix.tiling.grid, matrix.device
        self.side = matrix.tiling.shape[0]
        self.width = panel_width(self.side, self.grid.size)
        tiling = cyclic_tiling(self.grid, matrix.tiling.shape, self.width)
        self._own = Share.empty(tiling, dtype, self.device)
        for theirs, ours in self._rounds(matrix):
            transfer(theirs, ours)

    def write_to(self, matrix: TiledShare) -> None:
        for theirs, ours in self._rounds(matrix):
            transfer(ours, theirs)

    def _rounds(self, matrix: TiledShare) -> Iterator[tuple[TiledShare, TiledShare]]:
        """Views of `matrix` and of this copy, for one panel of each rank at a time."""
        for first in list(self)[:: self.grid.size]:
            theirs = sliced(matrix, 1, first.start, first.start + self.width * self.grid.size)
            tiling = cyclic_tiling(self.grid, theirs.tiling.shape, self.width)
            yield theirs, self._view(tiling, slice(None), first.offset)

    def __iter__(self) -> Iterator[Panel]:
        for index, start in enumerate(range(0, self.side, self.width)):
            turn, owner = divmod(index, self.grid.size)
            yield Panel(start, min(start + self.width, self.side), owner, turn * self.width)

    def part(self, panel: Panel, start: int, stop: int) -> TiledShare:
        """A view of these rows of a panel. Its block is empty on all ranks but the owner."""
        tiling = owned_by(self.grid, (stop - start, panel.width), panel.owner)
        return self._view(tiling, slice(start, stop), panel.offset)

    def _view(self, tiling: Tiling, rows: slice, offset: int) -> TiledShare:
        return self._own.mapped(tiling, lambda block: block[rows, offset : offset + self.width])

    def own_after(self, panel: Panel) -> list[tuple[Panel, Block]]:
        """This rank's panels to the right of `panel`, each with its columns."""
        later = (p for p in self if p.owner == self.grid._rank and p.start > panel.start)
        return [(p, self._own.block[:, p.offset : p.offset + p.width]) for p in later]

    def trailing(self, panel: Panel) -> Block:
        """This rank's columns to the right of `panel`, as one block."""
        is_done = self.grid._rank <= panel.owner
        return self._own.block[:, panel.offset + self.width * is_done :]


def broadcast(share: TiledShare) -> Block:
    return transferred(share, replicated(share.tiling.grid, share.tiling.shape)).block
