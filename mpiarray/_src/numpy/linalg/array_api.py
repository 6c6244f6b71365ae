"""The stricter forms of NumPy's main functions that `numpy.linalg` has for the array API.

They have the prefix `linalg_`, which tells them from their namesakes in a recording.
"""

from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...layout.layout import Layout
from ..declaring import implements
from ..numerical.differences import cross
from .products.dots import outer, tensordot
from .products.gufuncs import matmul, vecdot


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
