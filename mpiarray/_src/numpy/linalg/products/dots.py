"""The products that name their axes by position."""

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ....array.distarray import DistArray
from ....devices.base import DType
from ....dispatch.arguments import unwrap_scalars, with_axes
from ....layout.layout import Layout
from ....ops.arrays import as_view, move_result
from ....ops.linalg import products
from ...declaring import implements
from ...elementwise.ufuncs import Ufunc
from ...reductions.reproducible import takes_reproducible
from .pairwise import Factor, Operand, as_operand, conformed, tiled_once, tiny_like

_multiply = Ufunc(np.multiply)


@implements(np.dot)
def dot(a: Any, b: Any, out: Any = None, *, layout: Layout | None = None) -> DistArray:
    """Sum over the last axis of `a` and the last but one of `b`. Collective, as `matmul` is."""
    a, b = as_operand(a), as_operand(b)
    dtype = np.dot(tiny_like(a), tiny_like(b), tiny_like(out)).dtype
    axes = ([-1], [-min(b.ndim, 2)]) if a.ndim and b.ndim else ([], [])
    return _summed_over((a, b), axes, dtype, out, layout)


@implements(np.inner)
def inner(a: Any, b: Any, /, *, layout: Layout | None = None) -> DistArray:
    """Sum over the last axis of both. Collective, as `matmul` is."""
    a, b = as_operand(a), as_operand(b)
    dtype = np.inner(tiny_like(a), tiny_like(b)).dtype
    axes = [-1] if a.ndim and b.ndim else []
    return _summed_over((a, b), (axes, axes), dtype, None, layout)


@implements(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2, *, layout: Layout | None = None) -> DistArray:
    """Sum over pairs of axes. Collective, as `matmul` is."""
    a, b, axes = as_operand(a), as_operand(b), unwrap_scalars(axes)
    dtype = np.tensordot(tiny_like(a), tiny_like(b), axes).dtype
    if isinstance(axes, Iterable):
        axes = [list(side) if isinstance(side, Iterable) else [side] for side in axes]
    else:
        axes = range(-operator.index(axes), 0), range(axes)
    result = _summed_over((a, b), axes, dtype, None, layout)
    return result if result.ndim else result[...].copy()  # NumPy's is an array, not a scalar


@takes_reproducible
@implements(np.vdot)
def vdot(
    a: Any, b: Any, /, *, reproducible: bool = False, layout: Layout | None = None
) -> DistArray:
    """The inner product of the flattened arrays, `a` conjugated. Collective."""
    a, b = as_operand(a), as_operand(b)
    dtype = np.vdot(np.zeros(0, a.dtype), np.zeros(0, b.dtype)).dtype
    if a.size != b.size:
        raise ValueError(f"vdot needs equal sizes, not {[a.size, b.size]}")
    return products.vdot(a, b, dtype, reproducible, layout)


@implements(np.outer)
def outer(a: Any, b: Any, out: Any = None, *, layout: Layout | None = None) -> DistArray:
    """Each element of `a` times each of `b`. Collective; only the two vectors move."""
    column, row = (array.reshape(-1) for array in _as_pair(a, b, out, layout))
    return _multiply(column[:, None], row[None], out=out, layout=layout)


@implements(np.kron)
def kron(a: Any, b: Any, *, layout: Layout | None = None) -> DistArray:
    """The Kronecker product. Collective: an outer product, then a reshape."""
    first, second = _as_pair(a, b, None, layout)
    if not (first.ndim and second.ndim):
        return _multiply(first, second, layout=layout)
    ndim = max(first.ndim, second.ndim)
    first, second = with_axes(first, ndim), with_axes(second, ndim)
    shape = tuple(map(operator.mul, first.shape, second.shape))
    blocks = first[(slice(None), None) * ndim] * second[(None, slice(None)) * ndim]
    return move_result(blocks.reshape(shape), None, layout)


def _as_pair(a: Any, b: Any, out: Any, layout: Layout | None) -> list[DistArray]:
    return tiled_once([as_view(value, a, b, out, layout=layout) for value in (a, b)])


def _summed_over(
    arrays: Sequence[Operand],
    axes: Sequence[Sequence[int]],
    dtype: DType,
    out: Any,
    layout: Layout | None,
) -> DistArray:
    """The result has the other axes of the first array, then those of the second."""
    factors, fresh = [], itertools.count()
    for array, given in zip(arrays, axes, strict=True):
        summed, every = normalize_axis_tuple(tuple(given), array.ndim), range(array.ndim)
        labels = [-1 - summed.index(axis) if axis in summed else next(fresh) for axis in every]
        factors.append(Factor(array, tuple(labels)))
    (a, first), (b, second) = conformed(factors, exact=factors[0].labels)
    return products.contract(a, b, (first, second), tuple(range(next(fresh))), dtype, out, layout)
