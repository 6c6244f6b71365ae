"""Adding and removing slices. The results are evenly split."""

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...array.distarray import DistArray
from ...dispatch.arguments import in_order_of, stacked, unwrap_scalars, with_axes, without_boxes
from ...dispatch.assignment import assignable
from ...layout.region import as_shape
from ...ops.arrays import as_array
from ..composing import composed, positions_along
from ..creation.filled import zeros_like
from ..declaring import implements
from .axes import along
from .joining import concatenate
from .padding import pad

_FEW_CUTS = 16


@composed(np.append, arrays=2)
def append(arr: Any, values: Any, axis: int | None = None) -> DistArray:
    """`concatenate` of two arrays. Collective."""
    first = arr if arr.ndim else arr[...]  # scalars alone would give a NumPy array
    return concatenate((first, values), axis)


def _with_axis(arr: Any, axis: int | None) -> tuple[Any, int]:
    arr = without_boxes(arr)
    return (arr.ravel(), 0) if axis is None else (arr, normalize_axis_index(axis, arr.ndim))


def _checked_indices(arr: Any, obj: Any, axis: int, limit: int) -> Any:
    """`obj` as integers that count from the start, each below `limit`. A plain one stays plain."""
    length = arr.shape[axis]
    if isinstance(obj, slice):
        return positions_along(arr, axis, *obj.indices(length))
    places = stacked(unwrap_scalars(without_boxes(obj)))
    if not hasattr(places, "dtype"):
        places = np.array(places, None if np.size(places) else int)
    if places.dtype == bool:
        if places.ndim != 1 or (limit == length and places.size != length):
            raise ValueError(f"a boolean obj must be a vector that matches the axis of {length}")
        return np.flatnonzero(places)
    if places.dtype.kind not in "iu":
        raise IndexError("obj must be a slice, or hold integers or booleans")
    if ((places < -length) | (places >= limit)).any():
        raise IndexError(f"an index is out of bounds for axis {axis} with size {length}")
    return np.where(places < 0, places.astype(np.intp) + length, places.astype(np.intp))


@composed(np.delete)
def delete(arr: Any, obj: Any, axis: int | None = None) -> DistArray:
    """Without the slices at `obj`. Collective: a `concatenate` for a few, else a `take`."""
    arr, axis = _with_axis(arr, axis)
    return in_order_of(arr, _without(arr, obj, axis))


def _without(arr: Any, obj: Any, axis: int) -> Any:
    length = arr.shape[axis]
    if isinstance(obj, slice) and obj.step in (None, 1):
        start, stop, _ = obj.indices(length)
        return _spliced(arr, axis, start, max(start, stop))
    gone = _checked_indices(arr, obj, axis, length)
    if not gone.ndim:
        return _spliced(arr, axis, int(gone), int(gone) + 1)
    gone = np.sort(gone) if isinstance(obj, slice) else np.unique(gone)
    if isinstance(gone, np.ndarray) and gone.size <= _FEW_CUTS:
        runs = zip([0, *(gone + 1)], [*gone, length], strict=True)
        return concatenate([arr[along(axis, slice(*run))] for run in runs], axis)
    kept = positions_along(arr, axis, length - gone.size)
    kept_before = gone - (np.ones_like(gone).cumsum() - 1)
    return arr[along(axis, kept + np.searchsorted(kept_before, kept, "right"))]


def _spliced(arr: Any, axis: int, start: int, stop: int, *between: Any) -> Any:
    """With `between` in place of the slices from `start` to `stop`."""
    head, tail = arr[along(axis, slice(start))], arr[along(axis, slice(stop, None))]
    return concatenate((head, *between, tail), axis)


@composed(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> DistArray:
    """With `values` before the slices at `obj`. Collective."""
    arr, axis = _with_axis(arr, axis)
    values = assignable(stacked(without_boxes(values)), arr, None)
    length, values = arr.shape[axis], as_array(values, arr)[...].astype(arr.dtype)
    places = _checked_indices(arr, obj, axis, length + 1)
    if places.ndim > 1:
        raise ValueError("index array argument obj to insert must be one dimensional or scalar")
    if places.size == 1:
        values = with_axes(values, arr.ndim)
        values = values if places.ndim else np.moveaxis(values, 0, axis)
        shape = (*arr.shape[:axis], values.shape[axis], *arr.shape[axis + 1 :])
        at = operator.index(places.sum())
        return in_order_of(arr, _spliced(arr, axis, at, at, np.broadcast_to(values, shape)))
    widths = [(0, places.size * (other == axis)) for other in range(arr.ndim)]
    result, old = pad(arr, widths, "empty"), positions_along(arr, axis, length)
    result[along(axis, places + np.argsort(np.argsort(places, kind="stable")))] = values
    result[along(axis, old + np.searchsorted(np.sort(places), old, "right"))] = arr
    return result


@composed(np.resize)
def resize(a: Any, new_shape: Any) -> DistArray:
    """The flattened array, repeated or cut to fill `new_shape`. Collective, as `tile`."""
    shape = as_shape(new_shape)
    size = math.prod(shape)
    if not (a.size and size):
        return zeros_like(a, shape=shape)
    return repeated_to(a.ravel(), size).reshape(shape, copy=True)


def repeated_to(vector: Any, length: int) -> Any:
    """A non-empty vector repeated or cut to this length, for reading."""
    copies = -(-length // vector.size)
    return (vector if copies <= 1 else np.tile(vector, copies))[:length]


@implements(np.trim_zeros)
def trim_zeros(filt: Any, trim: Any = "fb", axis: Any = None) -> DistArray:
    """A view without the slices of zeros at the front, the back or both. Collective: reductions."""
    np.trim_zeros([], trim)
    axes = normalize_axis_tuple(range(filt.ndim) if axis is None else axis, filt.ndim)
    filled, key = filt.astype(bool, copy=False), [slice(None)] * filt.ndim
    for number in axes:
        used = filled.any(tuple(other for other in range(filt.ndim) if other != number))
        if not used.any():
            key[number] = slice(0)
            continue
        start = int(used.argmax()) if "f" in trim.lower() else None
        stop = used.size - int(used[::-1].argmax()) if "b" in trim.lower() else None
        key[number] = slice(start, stop)
    return filt[tuple(key)] if axes else filt
