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
from ....layout.caching import cached
from ....layout.layout import Layout
from ....layout.region import Shape, as_integers
from ....ops.arrays import as_view, move_result
from ....ops.linalg import products
from ...declaring import implements
from ...elementwise.ufuncs import Ufunc
from ...reductions.by_ufunc import takes_reproducible
from .order import chain_cuts
from .pairwise import Labels, Operand, as_operand, lengths_of, tiled_once, tiny_like

Axes = tuple[int, ...]

_multiply = Ufunc(np.multiply)


@implements(np.dot)
def dot(a: Any, b: Any, out: Any = None, *, layout: Layout | None = None) -> DistArray:
    """Sum over the last axis of `a` and the last but one of `b`. Collective, as `matmul` is."""
    a, b = as_operand(a), as_operand(b)
    dtype = np.dot(tiny_like(a), tiny_like(b), tiny_like(out)).dtype
    axes = [(-1,), (-min(b.ndim, 2),)] if a.ndim and b.ndim else [(), ()]
    return _summed_over(a, b, axes, dtype, out, layout)


@implements(np.inner)
def inner(a: Any, b: Any, /, *, layout: Layout | None = None) -> DistArray:
    """Sum over the last axis of both. Collective, as `matmul` is."""
    a, b = as_operand(a), as_operand(b)
    dtype = np.inner(tiny_like(a), tiny_like(b)).dtype
    axes = (-1,) if a.ndim and b.ndim else ()
    return _summed_over(a, b, [axes, axes], dtype, None, layout)


@implements(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2, *, layout: Layout | None = None) -> DistArray:
    """Sum over pairs of axes. Collective, as `matmul` is."""
    a, b, axes = as_operand(a), as_operand(b), unwrap_scalars(axes)
    dtype = np.tensordot(tiny_like(a), tiny_like(b), axes).dtype
    if not isinstance(axes, Iterable):
        axes = range(-operator.index(axes), 0), range(axes)
    result = _summed_over(a, b, list(map(as_integers, axes)), dtype, None, layout)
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
    column, row = (array.reshape(-1) for array in _as_arrays([a, b], out, layout))
    return _multiply(column[:, None], row[None], out=out, layout=layout)


@implements(np.kron)
def kron(a: Any, b: Any, *, layout: Layout | None = None) -> DistArray:
    """The Kronecker product. Collective: an outer product, then a reshape."""
    first, second = _as_arrays([a, b], None, layout)
    if not (first.ndim and second.ndim):
        return _multiply(first, second, layout=layout)
    ndim = max(first.ndim, second.ndim)
    first, second = with_axes(first, ndim), with_axes(second, ndim)
    shape = tuple(map(operator.mul, first.shape, second.shape))
    blocks = first[(slice(None), None) * ndim] * second[(None, slice(None)) * ndim]
    return move_result(blocks.reshape(shape), None, layout)


def _as_arrays(values: Sequence[Any], out: Any, layout: Layout | None) -> list[DistArray]:
    return tiled_once([as_view(value, *values, out, layout=layout) for value in values])


def _summed_over(
    a: Operand, b: Operand, axes: Sequence[Axes], dtype: DType, out: Any, layout: Layout | None
) -> DistArray:
    """`axes` has those of `a`, and those of `b` that they are paired with."""
    inputs, output = _labels((a.shape, b.shape), tuple(axes))
    return products.contract(a, b, inputs, output, dtype, out, layout)


@cached
def _labels(shapes: tuple[Shape, ...], axes: tuple[Axes, ...]) -> tuple[tuple[Labels, ...], Labels]:
    """The result has the other axes of the first array, then those of the second."""
    inputs, fresh = [], itertools.count()
    for shape, given in zip(shapes, axes, strict=True):
        summed, every = normalize_axis_tuple(given, len(shape)), range(len(shape))
        inputs.append(tuple(-1 - summed.index(i) if i in summed else next(fresh) for i in every))
    lengths_of(shapes, tuple(inputs), exact=inputs[0])
    return tuple(inputs), tuple(range(next(fresh)))


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Sequence[Any], *, out: Any = None, layout: Layout | None = None) -> DistArray:
    """The product of matrices, in the order with the fewest operations. Collective; see `dot`."""
    if len(arrays) < 2:
        raise ValueError("Expecting at least two arrays.")
    chain = _as_arrays(arrays, out, layout)
    if len(chain) == 2:
        return dot(chain[0], chain[1], out, layout=layout)
    cuts = chain_cuts(_sides([array.shape for array in chain]))

    def product(first: int, stop: int, out: Any = None, layout: Layout | None = None) -> DistArray:
        if stop - first == 1:
            return chain[first]
        cut = cuts[first, stop]
        return dot(product(first, cut), product(cut, stop), out, layout=layout)

    return product(0, len(chain), out, layout)


def _sides(shapes: list[Shape]) -> list[int]:
    """Each matrix's rows, then the last one's columns. A vector may come first or last."""
    if len(shapes[0]) == 1:
        shapes[0] = (1, *shapes[0])
    if len(shapes[-1]) == 1:
        shapes[-1] = (*shapes[-1], 1)
    if any(len(shape) != 2 for shape in shapes):
        raise np.linalg.LinAlgError(f"multi_dot needs two-dimensional arrays, not shapes {shapes}")
    if any(left[1] != right[0] for left, right in itertools.pairwise(shapes)):
        raise ValueError(f"shapes {shapes} are not aligned")
    return [shapes[0][0], *(shape[1] for shape in shapes)]
