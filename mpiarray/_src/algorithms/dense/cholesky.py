"""Cholesky's factorisation."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from ...array.distarray import DistArray
from ...devices import Block
from ...devices.lapack import Lapack, adjoint
from ...dispatch.operands import model_tiling
from ...dispatch.results import new_array
from ...layout.layout import Layout
from ...numpy.declaring import implements
from ...ops.arrays import move_result
from ...rules.matrices import is_local_work
from .panels import Panel, Panels, broadcast
from .stacks import Output, each_matrix, operand, sample, working_dtype


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False, layout: Layout | None = None) -> Any:
    """The lower or `upper` triangular factor, from that triangle of `a`.

    Collective. Of a sharded matrix, each panel of the factor is broadcast once.
    """
    a = operand(a, layout)
    dtype = np.linalg.cholesky(sample(a)).dtype

    def as_lower(matrices: Any) -> Any:
        return matrices.swapaxes(-1, -2) if upper else matrices

    if is_local_work(a.shape[:-2], a._share.tiling):
        outputs = [Output(a.shape[-2:], dtype)]
        (factor,) = each_matrix(lambda la, m: as_lower(la.cholesky(as_lower(m))), a, outputs)
    else:
        factor = new_array(model_tiling(a), dtype, a._share.device)
        for index in np.ndindex(a.shape[:-2]):
            _factorised(as_lower(a[index])).write_to(as_lower(factor[index]))
    return move_result(factor, None, layout)


@np.errstate(all="ignore")
def _factorised(matrix: DistArray) -> Panels:
    panels = Panels(matrix, working_dtype(matrix.dtype))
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
        lapack.device.copy(square, lapack.cholesky(square))
    except LinAlgError:
        square.fill(-1)
        return
    if below.size:
        solved = lapack.solve_triangular(square.conj(), below.T, lower=True)
        lapack.device.copy(below, solved.T)
