"""Chains of products, and the stricter forms of products that `numpy.linalg` has.

The latter have the prefix `linalg_`, which tells them from their namesakes in a recording.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from ...array.distarray import DistArray
from ...dispatch.arguments import without_boxes
from ...layout.layout import Layout
from ...ops.arrays import as_array, as_view, move_result
from ...ops.linalg.matrices import matrix_sample, result_layout
from ..creation.filled import empty
from ..declaring import implements
from ..numerical.differences import cross
from .products.dots import dot, outer, tensordot
from .products.gufuncs import matmul, vecdot
from .products.pairwise import tiled_once
from .solving import inv


@implements(np.linalg.matmul)
def linalg_matmul(x1: Any, x2: Any, /, *, layout: Layout | None = None) -> DistArray:
    """See `mpiarray.matmul`."""
    return matmul(x1, x2, layout=layout)


@implements(np.linalg.vecdot)
def linalg_vecdot(
    x1: Any, x2: Any, /, *, axis: int = -1, layout: Layout | None = None
) -> DistArray:
    """See `mpiarray.vecdot`."""
    return vecdot(x1, x2, axis=axis, layout=layout)


@implements(np.linalg.tensordot)
def linalg_tensordot(
    x1: Any, x2: Any, /, *, axes: Any = 2, layout: Layout | None = None
) -> DistArray:
    """See `mpiarray.tensordot`."""
    return tensordot(x1, x2, axes, layout=layout)


@implements(np.linalg.outer)
def linalg_outer(x1: Any, x2: Any, /, *, layout: Layout | None = None) -> DistArray:
    """`mpiarray.outer` of two vectors."""
    if np.ndim(x1) != 1 or np.ndim(x2) != 1:
        raise ValueError(f"outer needs two vectors, not shapes {np.shape(x1)} and {np.shape(x2)}")
    return outer(x1, x2, layout=layout)


@implements(np.linalg.matrix_transpose)
def linalg_matrix_transpose(x: Any, /) -> DistArray:
    """A view with the last two axes swapped. No communication."""
    return x.mT


@implements(np.linalg.cross)
def linalg_cross(x1: Any, x2: Any, /, *, axis: int = -1) -> DistArray:
    """`mpiarray.cross` of vectors with three components."""
    if np.shape(x1)[axis] != 3 or np.shape(x2)[axis] != 3:
        raise ValueError(
            "input arrays must be (arrays of) 3-dimensional vectors, "
            f"not {np.shape(x1)} and {np.shape(x2)}"
        )
    return cross(x1, x2, axis=axis)


@implements(np.linalg.diagonal)
def linalg_diagonal(x: Any, /, *, offset: int = 0) -> DistArray:
    """`mpiarray.diagonal` of the last two axes."""
    return x.diagonal(offset, -2, -1)


@implements(np.linalg.trace)
def linalg_trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> DistArray:
    """`mpiarray.trace` of the last two axes."""
    return x.trace(offset, -2, -1, dtype)


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: int, *, layout: Layout | None = None) -> DistArray:
    """The `n`-th power, by repeated squaring. Collective; see `matmul` and `inv`."""
    a = as_array(a, layout=layout)
    np.linalg.matrix_power(matrix_sample(a), n)
    if not n:
        return move_result(identity_like(a), None, layout)
    result = base = inv(a) if n < 0 else without_boxes(a) if n > 1 else a
    for bit in f"{abs(int(n)):b}"[1:]:
        result = result @ result
        if bit == "1":
            result = result @ base
    return move_result(result, None, layout)


def identity_like(a: DistArray) -> DistArray:
    """An identity for each matrix of `a`, in the layout that `inv` gives. No communication."""
    steps, layout = np.arange(a.shape[-1]), result_layout(a, a.shape[-2:])
    result: Any = empty(a.shape, a.dtype, layout=layout, device=a.device)
    np.equal(steps[:, None], steps, out=result)
    return result


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Sequence[Any], *, out: Any = None, layout: Layout | None = None) -> DistArray:
    """The product of matrices, in the order with the fewest operations. Collective; see `dot`."""
    if len(arrays) < 2:
        raise ValueError("Expecting at least two arrays.")
    chain = tiled_once([as_view(array, *arrays, out, layout=layout) for array in arrays])
    if len(chain) == 2:
        return dot(chain[0], chain[1], out, layout=layout)
    cuts = _cheapest_cuts(_sides([array.shape for array in chain]))

    def product(first: int, stop: int, out: Any = None, layout: Layout | None = None) -> DistArray:
        if stop - first == 1:
            return chain[first]
        cut = cuts[first, stop]
        return dot(product(first, cut), product(cut, stop), out, layout=layout)

    return product(0, len(chain), out, layout)


def _sides(shapes: list[tuple[int, ...]]) -> list[int]:
    """Each matrix's rows, then the last one's columns. A vector may come first or last."""
    if len(shapes[0]) == 1:
        shapes[0] = (1, *shapes[0])
    if len(shapes[-1]) == 1:
        shapes[-1] = (*shapes[-1], 1)
    if any(len(shape) != 2 for shape in shapes):
        raise LinAlgError(f"multi_dot needs two-dimensional arrays, not shapes {shapes}")
    if any(left[1] != right[0] for left, right in itertools.pairwise(shapes)):
        raise ValueError(f"shapes {shapes} are not aligned")
    return [shapes[0][0], *(shape[1] for shape in shapes)]


def _cheapest_cuts(sides: Sequence[int]) -> dict[tuple[int, int], int]:
    """For each run of matrices, where the two factors of its last product meet."""
    count, cuts = len(sides) - 1, {}
    costs = {(first, first + 1): 0 for first in range(count)}
    for length in range(2, count + 1):
        for first in range(count - length + 1):
            stop = first + length
            size = sides[first] * sides[stop]
            costs[first, stop], cuts[first, stop] = min(
                (costs[first, cut] + costs[cut, stop] + size * sides[cut], cut)
                for cut in range(first + 1, stop)
            )
    return cuts
