"""The products that name their axes by position."""

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ....array.share import TiledShare
from ....devices.base import DType
from ....dispatch.arguments import unwrap_scalars, with_axes
from ....dispatch.operands import Context, tiny_like
from ....layout.layout import Layout
from ....ops.arrays import move_result
from ...declaring import implements
from ...elementwise.ufuncs import apply_ufunc
from ...manipulation.reshaping import reshape
from .pairwise import Factor, lengths_of, multiplied, tiny_out


@implements(np.dot)
def dot(a: Any, b: Any, out: Any = None, *, layout: Layout | None = None) -> Any:
    """Sum over the last axis of `a` and the last but one of `b`. Collective, as `matmul` is."""
    context = Context.of((a, b, out), layout)
    first, second = shares = context.share(a), context.share(b)
    dtype = np.dot(tiny_like(first), tiny_like(second), tiny_out(out)).dtype
    axes = [-1], [-min(second.tiling.ndim, 2)]
    return _summed_over(
        context, shares, axes if _have_axes(shares) else ([], []), dtype, out, layout
    )


@implements(np.inner)
def inner(a: Any, b: Any, /, *, layout: Layout | None = None) -> Any:
    """Sum over the last axis of both. Collective, as `matmul` is."""
    context = Context.of((a, b), layout)
    shares = context.share(a), context.share(b)
    dtype = np.inner(*map(tiny_like, shares)).dtype
    axes = [-1] if _have_axes(shares) else []
    return _summed_over(context, shares, (axes, axes), dtype, None, layout)


@implements(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2, *, layout: Layout | None = None) -> Any:
    """Sum over pairs of axes. Collective, as `matmul` is."""
    context, axes = Context.of((a, b), layout), unwrap_scalars(axes)
    first, second = shares = context.share(a), context.share(b)
    dtype = np.tensordot(tiny_like(first), tiny_like(second), axes).dtype
    if isinstance(axes, Iterable):
        axes = [list(side) if isinstance(side, Iterable) else [side] for side in axes]
    else:
        axes = range(-operator.index(axes), 0), range(axes)
    result = _summed_over(context, shares, axes, dtype, None, layout)
    return result if result.ndim else result[...].copy()  # NumPy's is an array, not a scalar


@implements(np.outer)
def outer(a: Any, b: Any, out: Any = None, *, layout: Layout | None = None) -> Any:
    """Each element of `a` times each of `b`. Collective; only the two vectors move."""
    context = Context.of((a, b, out), layout)
    column, row = reshape(context.view(a), -1)[:, None], reshape(context.view(b), -1)[None]
    return apply_ufunc(np.multiply, (column, row), {"out": (out,)}, layout)


@implements(np.kron)
def kron(a: Any, b: Any, *, layout: Layout | None = None) -> Any:
    """The Kronecker product. Collective: an outer product, then a reshape."""
    context = Context.of((a, b), layout)
    first, second = context.view(a), context.view(b)
    if not (first.ndim and second.ndim):
        return apply_ufunc(np.multiply, (first, second), {}, layout)
    ndim = max(first.ndim, second.ndim)
    first, second = with_axes(first, ndim), with_axes(second, ndim)
    shape = tuple(map(operator.mul, first.shape, second.shape))
    blocks = first[(slice(None), None) * ndim] * second[(None, slice(None)) * ndim]
    return move_result(reshape(blocks, shape), None, layout)


def _have_axes(shares: Sequence[TiledShare]) -> bool:
    return all(share.tiling.ndim for share in shares)


def _summed_over(
    context: Context,
    shares: Sequence[TiledShare],
    axes: Sequence[Sequence[int]],
    dtype: DType,
    out: Any,
    layout: Layout | None,
) -> Any:
    """The result has the other axes of the first array, then those of the second."""
    factors, fresh = [], itertools.count()
    for share, given in zip(shares, axes, strict=True):
        every = range(share.tiling.ndim)
        summed = normalize_axis_tuple(tuple(given), len(every))
        labels = [-1 - summed.index(axis) if axis in summed else next(fresh) for axis in every]
        factors.append(Factor(share, tuple(labels)))
    lengths_of(factors, exact=factors[0].labels)
    return multiplied(context, factors, tuple(range(next(fresh))), dtype, out, layout)
