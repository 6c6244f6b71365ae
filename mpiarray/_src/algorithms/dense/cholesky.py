"""Blocked Cholesky factorisation of one matrix, by all ranks of its mesh."""

import numpy as np
from numpy.linalg import LinAlgError

from ...array.share import TiledShare
from ...devices import Block
from ...devices.lapack import Lapack, adjoint
from .panels import CyclicMatrix, Panel, broadcast
from .stacks import working_dtype


@np.errstate(all="ignore")
def lower_factor(matrix: TiledShare) -> CyclicMatrix:
    """L, from the lower triangle of `matrix`. Each panel is broadcast once."""
    panels = CyclicMatrix(matrix, working_dtype(matrix.dtype))
    lapack = Lapack(panels.device)
    for panel in panels:
        columns = panels.part(panel, 0, panels.side).block
        if columns.size:
            _factorise_panel(lapack, panel, columns)
        factor = broadcast(panels.part(panel, panel.start, panels.side))
        if not factor.size:
            continue
        if factor[0, 0].real < 0:
            raise LinAlgError("Matrix is not positive definite")
        for later, columns in panels.own_after(panel):
            below = factor[later.start - panel.start :]
            lapack.subtract_product(columns[later.start :], below, adjoint(below[: later.width]))
    return panels


def _factorise_panel(lapack: Lapack, panel: Panel, columns: Block) -> None:
    """A failure leaves a negative diagonal, so that the broadcast tells all ranks of it."""
    square, below = columns[panel.start : panel.stop], columns[panel.stop :]
    columns[: panel.start].fill(0)
    try:
        lapack.device.copy(square, lapack.call("cholesky", square))
    except LinAlgError:
        square.fill(-1)
        return
    if below.size:
        solved = lapack.solve_triangular(square.conj(), below.T, lower=True)
        lapack.device.copy(below, solved.T)
