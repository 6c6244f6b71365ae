"""Blocked LU with partial pivoting, of one matrix, by all ranks of its mesh."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from ...array.share import Share, TiledShare
from ...devices import Block
from ...devices.lapack import Lapack
from ...layout.tiling import owned_by, replicated
from ...primitives.transfer import moved
from .panels import CyclicMatrix, Panel, broadcast
from .stacks import working_dtype


class Elimination(NamedTuple):
    """One factorised panel from its diagonal down, the same on every rank."""

    panel: Panel
    factors: Block
    exchanges: Block

    def apply(self, lapack: Lapack, columns: Block) -> None:
        """Do to whole `columns` the row operations that made the panel triangular."""
        if columns.size:
            rows, width = columns[self.panel.start :], self.panel.width
            rows[self.exchanges[0]] = rows[self.exchanges[1]]
            top = lapack.solve_triangular(self.factors[:width], rows[:width], lower=True, unit=True)
            lapack.device.copy(rows[:width], top)
            lapack.subtract_product(rows[width:], self.factors[width:], top)


def _eliminate(panels: CyclicMatrix, lapack: Lapack) -> Iterator[Elimination]:
    """Turn `panels` into U, with two broadcasts a step. Without values, no step is yielded."""
    device = panels.device
    for panel in panels:
        lower = panels.part(panel, panel.start, panels.side)
        tiling = owned_by(panels.grid, (2, 2 * panel.width), panel.owner)
        exchanges = Share.empty(tiling, np.dtype(np.intp), device)
        if lower.block.size:
            for share, block in zip((lower, exchanges), lapack.lu(lower.block), strict=True):
                device.copy(share.block, block)
        step = Elimination(panel, broadcast(lower), broadcast(exchanges))
        if device.has_values:
            yield step
            step.apply(lapack, panels.trailing(panel))


@np.errstate(all="ignore")
def solution(matrix: TiledShare, sides: TiledShare) -> TiledShare:
    """Solve for right-hand `sides`, which are split by columns and are overwritten."""
    panels, lapack = CyclicMatrix(matrix, sides.dtype), Lapack(sides.device)
    for step in _eliminate(panels, lapack):
        if not (lapack.diagonal(step.factors) != 0).all():
            raise LinAlgError("Singular matrix")
        step.apply(lapack, sides.block)
    for panel in reversed(list(panels)):
        upper = panels.part(panel, 0, panel.stop)
        if sides.tiling.shape[1] < panels.width:  # less to send than the panel
            sides = moved(sides, owned_by(panels.grid, sides.tiling.shape, panel.owner))
            _substitute(lapack, panel, upper.block, sides.block)
        else:
            _substitute(lapack, panel, broadcast(upper), sides.block)
    return sides


def _substitute(lapack: Lapack, panel: Panel, upper: Block, sides: Block) -> None:
    if sides.size:
        rows = sides[panel.start : panel.stop]
        solved = lapack.solve_triangular(upper[panel.start :], rows, lower=False)
        lapack.device.copy(rows, solved)
        lapack.subtract_product(sides[: panel.start], upper[: panel.start], solved)


@np.errstate(all="ignore")
def log_determinant(matrix: TiledShare) -> list[TiledShare]:
    """The sign and the logarithm, replicated."""
    dtype, device = working_dtype(matrix.dtype), matrix.device
    lapack, xp = Lapack(device), device.xp
    sign, logarithm = device.from_host(np.ones((), dtype)), device.from_host(np.zeros(()))
    for panel, factors, exchanges in _eliminate(CyclicMatrix(matrix, dtype), lapack):
        diagonal = lapack.diagonal(factors)
        if not (diagonal != 0).all():
            sign, logarithm = map(device.from_host, (np.zeros((), dtype), np.array(-np.inf)))
            break
        is_swapped = exchanges[0, : panel.width] != exchanges[0, panel.width :]
        units = diagonal / abs(diagonal) if dtype.kind == "c" else xp.where(diagonal < 0, -1.0, 1.0)
        sign = sign * xp.prod(xp.where(is_swapped, -units, units))
        logarithm = logarithm + xp.sum(xp.log(abs(diagonal)))
    scalar = replicated(matrix.tiling.grid, ())
    return [TiledShare(device.from_host(value), scalar, device) for value in (sign, logarithm)]
