"""The diagonal of two axes."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...array.distarray import Access, DistArray
from ...dispatch.arguments import mesh_axes_splitting, placeholder_like
from ...layout.layout import has_boxes
from ...ops.diagonals import as_diagonal, diagonal_of
from ...ops.views import with_access
from ..composing import positions_along
from ..declaring import implements


@implements(np.diagonal)
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> DistArray:
    """A read-only view, without communication; if both axes are sharded, a read-only copy."""
    length = placeholder_like(a).diagonal(offset, axis1, axis2).shape[-1]
    starts = max(-offset, 0), max(offset, 0)
    square: Any = np.moveaxis(a, normalize_axis_tuple((axis1, axis2), a.ndim), (-2, -1))
    square = square[(..., *(slice(start, start + length) for start in starts))]
    if has_boxes(a.layout) or not all(mesh_axes_splitting(square, axis) for axis in (-2, -1)):
        return with_access(
            diagonal_of(square, (*range(a.ndim - 1), a.ndim - 2))[0], Access.READ_ONLY
        )
    index = positions_along(square, -2, length)
    return as_diagonal(square[..., index, index], square)
