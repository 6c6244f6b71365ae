"""Norms of vectors and matrices."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...array.distarray import DistArray
from ...dispatch.arguments import with_axes, without_boxes
from ..composing import composed
from ..manipulation.axes import moveaxis
from .factorisations import svdvals
from .products.dots import vdot

Axes = int | tuple[int, ...] | None


@composed(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> DistArray:
    """A vector or matrix norm. Collective; only the ranks' partial results move.

    The matrix norms 2, -2 and "nuc" need the singular values; see `svd`.
    """
    return _norm(np.linalg.norm, x, ord, axis, keepdims)


@composed(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Axes = None, keepdims: bool = False, ord: Any = 2) -> DistArray:
    """The norm of the elements along any axes. Collective; only partial results move."""
    return _norm(np.linalg.vector_norm, x, ord, axis, keepdims)


@composed(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> DistArray:
    """`norm` of the last two axes. Collective."""
    return _norm(np.linalg.norm, x, ord, (-2, -1), keepdims)


def _norm(namesake: Any, x: DistArray, order: Any, axis: Axes, keepdims: bool) -> DistArray:
    dtype = namesake(np.ones((1,) * x.ndim, x.dtype), ord=order, axis=axis).dtype
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    result = _reduced(x, order, axes, of_matrices=namesake is np.linalg.norm and len(axes) == 2)
    if keepdims:
        result = with_axes(result, len(axes)) if axes else result
    elif result.ndim:
        result = result.sum(axes)  # of one element each
    return result.astype(dtype, "C", copy=bool(keepdims))


def _reduced(x: DistArray, order: Any, axes: tuple[int, ...], of_matrices: bool) -> Any:
    """The norm with `axes` kept, or a scalar."""
    x = without_boxes(x) if len(axes) < x.ndim else x  # a whole reduction leaves boxes in place
    x = x if x.dtype.kind in "fc" else x.astype(float)
    if order not in (None, "fro", "f") and (order != 2 or of_matrices):
        return _matrix_norm(x, order, *axes) if of_matrices else _vector_norm(x, order, axes)
    if len(axes) < x.ndim or x.dtype == np.float16:
        return np.sqrt((x.conj() * x).real.sum(axes, keepdims=True))
    if x.dtype.kind != "c":
        return np.sqrt(vdot(x, x))
    return np.sqrt(vdot(x.real, x.real) + vdot(x.imag, x.imag))  # inf * 0 would make a NaN


def _vector_norm(x: DistArray, order: float, axes: tuple[int, ...]) -> DistArray:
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


def _matrix_norm(x: DistArray, order: Any, rows: int, columns: int) -> DistArray:
    if order in (2, -2, "nuc"):
        values = svdvals(moveaxis(x, (rows, columns), (-2, -1)))
        values = moveaxis(values[..., None], (-2, -1), (rows, columns))
    else:
        values = abs(x).sum(rows if abs(order) == 1 else columns, keepdims=True)
    if order == "nuc":
        return values.sum((rows, columns), keepdims=True)
    if order > 0:
        return values.max((rows, columns), keepdims=True, initial=0)
    return values.min((rows, columns), keepdims=True)
