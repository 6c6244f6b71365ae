"""Indexing and assignment. A basic key gives a view."""

from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...devices.selection import is_gpu_array
from ...dispatch.arguments import (
    check_writable,
    is_replicated,
    is_scalar,
    require_values,
    unwrap_scalars,
)
from ...layout.index import selects_element
from ...layout.layout import geometry_for
from ...layout.tiling import Tiling
from ...ops.arrays import as_scalar
from ...ops.copying import converted
from ...ops.subscripts import assign_to, element
from ...ops.views import index
from ..declaring import entry_point
from .advanced import is_advanced, read_selection, write_selection


@entry_point
def getitem(array: DistArray, key: Any) -> DistArray:
    """A view, without communication; or, collectively, a scalar or a copy."""
    if is_advanced(key):
        return read_selection(array, key)
    known = _with_stand_in_indices(array, key)
    if selects_element(key, array.ndim):
        return element(array, known)
    if is_scalar(array):  # like NumPy's, it gives copies, and scalars for fields
        view = index(converted(array, array.dtype, "C"), key)
        return as_scalar(view) if isinstance(key, str) else view
    view = index(array, known)
    if known is not key and _has_moved_to_owner(array, view):
        require_values(array)
    return view


@entry_point
def setitem(array: DistArray, key: Any, value: Any) -> None:
    """Collective. Only the elements of `value` that are on another rank move."""
    if is_advanced(key):
        check_writable(array, "the assignment destination")
        write_selection(array, key, value)
    else:
        assign_to(array, _with_stand_in_indices(array, key), value)


@entry_point
def fill(array: DistArray, value: Any) -> None:
    if not (isinstance(value, DistArray) or is_gpu_array(value)):
        number = np.empty((), array.dtype)
        number.fill(value)
        value = number
    if value.ndim:
        raise ValueError(f"fill takes a scalar, not an array of shape {value.shape}")
    setitem(array, ..., value)


@entry_point
def item(array: DistArray, *args: Any) -> Any:
    if is_replicated(array) and not args:
        return np.asarray(array).item()
    key = unwrap_scalars(args[0] if len(args) == 1 else args)
    if not args:
        if array.size != 1:
            raise ValueError("can only convert an array of size 1 to a Python scalar")
        key = (0,) * array.ndim
    elif not isinstance(key, tuple):
        if not -array.size <= key < array.size:
            raise IndexError(f"index {key} is out of bounds for size {array.size}")
        key = np.unravel_index(key % array.size, array.shape)
    if len(key) != array.ndim:
        raise ValueError("incorrect number of indices for array")
    return getitem(array, key).item()


def _with_stand_in_indices(array: DistArray, key: Any) -> Any:
    """Index 0 for each integer without a value; `key` itself if it has none."""
    entries = key if isinstance(key, tuple) else (key,)
    if DistArray not in map(type, entries) or array.has_values:
        return key
    unknown = [isinstance(unwrap_scalars(e), DistArray) and e.dtype.kind in "iu" for e in entries]
    return (
        tuple(0 if u else e for u, e in zip(unknown, entries, strict=True)) if any(unknown) else key
    )


def _has_moved_to_owner(array: DistArray, view: DistArray) -> bool:
    """Whether the layout of `view` depends on an integer in its key."""
    before, after = geometry_for(array.layout, array.shape), geometry_for(view.layout, view.shape)
    return (
        not (isinstance(before, Tiling) and isinstance(after, Tiling))
        or before.owner_axes != after.owner_axes
    )
