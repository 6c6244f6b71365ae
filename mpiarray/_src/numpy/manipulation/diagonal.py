"""The diagonal of two axes."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...array.distarray import Access, DistArray
from ...dispatch.arguments import placeholder_like
from ..composing import positions_along
from ..declaring import implements
from ..linalg.products.diagonals import diagonal_of


@implements(np.diagonal)
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> DistArray:
    """A read-only view, without communication; if both axes are sharded, a read-only copy."""
    length = placeholder_like(a).diagonal(offset, axis1, axis2).shape[-1]
    starts = max(-offset, 0), max(offset, 0)
    square: Any = np.moveaxis(a, normalize_axis_tuple((axis1, axis2), a.ndim), (-2, -1))
    square = square[(..., *(slice(start, start + length) for start in starts))]
    if all(split.mesh_axes for split in square._share.tiling.splits[-2:]):
        index = positions_along(square, -2, length)
        found = square[..., index, index]
    else:
        found, _ = diagonal_of(square, (*range(a.ndim - 1), a.ndim - 2))
    return DistArray(found._share, found._strides, Access.READ_ONLY)
