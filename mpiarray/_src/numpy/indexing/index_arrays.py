"""Making and converting arrays of indices."""

import math
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...dispatch.arguments import is_true
from ...layout.region import as_shape, ravelled, unravelled
from ...ops.arrays import as_array
from ..composing import composed, on_axis
from ..declaring import implements


@composed(np.argwhere)
def argwhere(a: Any) -> DistArray:
    """The indices of the nonzero elements, a row for each. Collective, as `nonzero`."""
    found: Any = np.stack((a if a.ndim else a[None]).nonzero(), 1)
    return found if a.ndim else found[:, :0]


@composed(np.extract, arrays=2)
def extract(condition: Any, arr: Any) -> DistArray:
    """`compress` of the flattened arrays. Collective."""
    return arr.compress(condition.ravel())


@implements(np.unravel_index)
def unravel_index(indices: Any, shape: Any, order: str = "C") -> tuple[DistArray, ...]:
    """Flat positions as one array of indices for each axis. Collective, to check them."""
    shape, step = as_shape(shape), -1 if order == "F" else 1
    np.unravel_index(np.zeros(0, indices.dtype), (1,), order)  # type: ignore[call-overload]
    if is_true(((indices < 0) | (indices >= math.prod(shape))).any()):
        raise ValueError(f"an index is out of bounds for an array of shape {shape}")
    return tuple(unravelled(indices.astype(np.intp), shape[::step])[::step][: len(shape)])


@implements(np.ravel_multi_index)
def ravel_multi_index(
    multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C"
) -> DistArray:
    """One array of indices for each axis as flat positions. Collective, to check them."""
    given, dims, step = list(multi_index), as_shape(dims), -1 if order == "F" else 1
    indices = [as_array(index, *given) for index in given]
    np.ravel_multi_index([np.zeros(0, i.dtype) for i in indices], dims, mode, order)  # type: ignore[call-overload]
    if 0 in dims and all(index.size for index in indices):
        raise ValueError("cannot unravel if shape has zero entries (is empty).")
    modes = [mode] * len(dims) if isinstance(mode, str) else mode
    indices = list(map(_within, indices, dims, modes))
    return ravelled(indices[::step], dims[::step])


def _within(index: Any, length: int, mode: str) -> Any:
    index = index.astype(np.intp)
    if mode == "raise" and is_true(((index < 0) | (index >= length)).any()):
        raise ValueError("invalid entry in coordinates array")
    return index % length if mode == "wrap" else np.clip(index, 0, length - 1)


@implements(np.ix_)
def ix_(*args: Any) -> tuple[DistArray, ...]:
    """Vectors as indices that select their product."""
    vectors = [as_array(vector, *args) for vector in args]
    if any(vector.ndim != 1 for vector in vectors):
        raise ValueError("Cross index must be 1 dimensional")
    indices = [v.nonzero()[0] if v.dtype == bool else v for v in vectors]
    return tuple(on_axis(index, axis, len(args)) for axis, index in enumerate(indices))
