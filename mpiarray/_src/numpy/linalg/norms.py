"""Norms of vectors and matrices."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...algorithms.dense.stacks import operand
from ...array.distarray import DistArray
from ...devices.base import DType
from ...dispatch.regularising import ignores_order
from ...dispatch.results import finish_result
from ...layout.layout import Layout
from ...ops.linalg.vdot import vdot
from ..declaring import implements
from .factorisations import svdvals


@implements(np.linalg.norm)
@ignores_order("x")
def norm(
    x: Any,
    ord: Any = None,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
    *,
    layout: Layout | None = None,
) -> Any:
    """A vector or matrix norm. Collective; only the ranks' partial results move.

    The matrix norms 2, -2 and "nuc" need the singular values; see `svd`.
    """
    x = operand(x, layout)
    dtype = np.linalg.norm(np.ones((1,) * x.ndim, x.dtype), ord, axis).dtype
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    return _finished(_norm(x, ord, axes, len(axes) == 2), axes, keepdims, dtype, layout)


@implements(np.linalg.vector_norm)
@ignores_order("x")
def vector_norm(
    x: Any,
    /,
    *,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
    ord: Any = 2,
    layout: Layout | None = None,
) -> Any:
    """The norm of the elements along any axes. Collective; only partial results move."""
    x = operand(x, layout)
    dtype = np.linalg.vector_norm(np.ones((1,) * x.ndim, x.dtype), axis=axis, ord=ord).dtype
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    return _finished(_norm(x, ord, axes, False), axes, keepdims, dtype, layout)


@implements(np.linalg.matrix_norm)
def matrix_norm(
    x: Any, /, *, keepdims: bool = False, ord: Any = "fro", layout: Layout | None = None
) -> Any:
    """`norm` of the last two axes. Collective."""
    return norm(x, ord, (-2, -1), keepdims, layout=layout)


def _finished(
    result: Any, axes: tuple[int, ...], keepdims: bool, dtype: DType, layout: Layout | None
) -> Any:
    if not keepdims:
        result = result.sum(axes)  # of one element each
    return finish_result(result.copy()._share, dtype, None, layout)


def _norm(x: DistArray, order: Any, axes: tuple[int, ...], of_matrices: bool) -> Any:
    """The norm, with `axes` kept."""
    x = x if x.dtype.kind in "fc" else x.astype(float)
    if order not in (None, "fro", "f") and (order != 2 or of_matrices):
        return _matrix_norm(x, order, *axes) if of_matrices else _vector_norm(x, order, axes)
    if len(axes) < x.ndim or x.dtype == np.float16:
        return np.sqrt((x.conj() * x).real.sum(axes, keepdims=True))
    parts = (x.real, x.imag) if x.dtype.kind == "c" else (x,)  # inf * 0 would make a NaN
    return np.sqrt(sum(vdot(part, part) for part in parts))[(None,) * x.ndim]


def _vector_norm(x: DistArray, order: float, axes: tuple[int, ...]) -> Any:
    if order == 0:
        return (x != 0).sum(axes, x.real.dtype.type, keepdims=True)
    magnitudes = abs(x)
    if order == np.inf:
        return magnitudes.max(axes, keepdims=True, initial=0)
    if order == -np.inf:
        return magnitudes.min(axes, keepdims=True)
    magnitudes **= order
    total = magnitudes.sum(axes, keepdims=True)
    return total ** np.reciprocal(order, dtype=total.dtype)


def _matrix_norm(x: Any, order: Any, rows: int, columns: int) -> Any:
    if order in (2, -2, "nuc"):
        values = svdvals(np.moveaxis(x, (rows, columns), (-2, -1)))
        values = np.moveaxis(values[..., None], (-2, -1), (rows, columns))
    else:
        values = abs(x).sum(rows if abs(order) == 1 else columns, keepdims=True)
    if order == "nuc":
        return values.sum((rows, columns), keepdims=True)
    if order > 0:
        return values.max((rows, columns), keepdims=True, initial=0)
    return values.min((rows, columns), keepdims=True)
