"""Sorting. It is always stable for `argsort`, and NaN comes last."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...array.distarray import DistArray
from ...array.taping import is_taped
from ...dispatch.arguments import (
    gather_parameter,
    in_order_of,
    is_stretched,
    mesh_axes_splitting,
    sample_of,
    without_boxes,
)
from ...dispatch.placing import fresh_tiling
from ...layout.layout import layout_of
from ...ops.arrays import as_array
from ...ops.sorting import evened_like, sorted_lines
from ..composing import composed
from ..creation.filled import empty
from ..declaring import implements
from ..indexing.take import take_along_axis
from ..manipulation.axes import flip, moveaxis
from ..variants import variant

_FEW_KEYS = 32
"""Records compare slowly, so up to so many keys are sorted one after the other."""


def _keys(
    a: DistArray, axis: int | None, kind: Any, order: Any, stable: Any
) -> tuple[DistArray, int]:
    """What to sort, and along which axis. Raises where NumPy would."""
    np.sort(sample_of(a), axis, kind, order, stable=stable)
    a = without_boxes(a).ravel() if axis is None else without_boxes(a)
    a = a.copy() if is_stretched(a) else a
    if order is not None:  # records compare by their fields in the order of their names
        first = [order] if isinstance(order, str) else list(order)
        a = a.view(a.dtype[first + [name for name in a.dtype.names or () if name not in first]])
    return a, normalize_axis_index(axis or 0, a.ndim)


@composed(np.sort)
def sort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> DistArray:
    """A sorted copy, evenly split along `axis`. Collective.

    Along a sharded axis it transposes, if the other axes have lines for all ranks. Otherwise
    all lines take one sample sort: one `Alltoallv`, and a small exchange to even it out.
    """
    keys, axis = _keys(a, axis, kind, order, stable)
    method = "stable" if stable or descending or kind in ("stable", "mergesort") else None
    # Flipped twice, so that equal keys keep their order.
    (result,) = sorted_lines(flip(keys, axis) if descending else keys, axis, method, False)
    result = evened_like(keys, flip(result, axis) if descending else result, axis)
    if descending or (keys.ndim > 1 and keys.flags.fnc):
        result = in_order_of(keys, result)
    return result if order is None else result.view(a.dtype)


@composed(np.argsort)
def argsort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> DistArray:
    """The indices that sort the array; equal keys keep their order. Collective, as `sort`."""
    keys, axis = _keys(a if a.ndim else a[None], axis, kind, order, stable)
    _, found = sorted_lines(flip(keys, axis) if descending else keys, axis, "stable", True)
    found = keys.shape[axis] - 1 - flip(found, axis) if descending else found
    return evened_like(keys, found, axis)


@composed(np.sort_complex)
def sort_complex(a: Any) -> DistArray:
    """`sort`, as complex numbers. Collective."""
    return sort(a).astype(np.sort_complex(np.zeros(1, a.dtype)).dtype, copy=False)


def _partition(
    name: str, a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None
) -> DistArray:
    """`{}`, which is a partition at every `kth`. Collective."""
    length = a.size if axis is None else a.shape[normalize_axis_index(axis, a.ndim)]
    places = np.asarray(gather_parameter(kth))
    if places.dtype.kind not in "iu":
        raise TypeError("Partition index must be integer")
    if a.size and ((places < -length) | (places >= length)).any():
        raise ValueError(f"kth(={kth}) out of bounds ({length})")
    return (sort if name == "partition" else argsort)(a, axis, order=order)


partition = variant(_partition, "partition", "sort")
argpartition = variant(_partition, "argpartition", "argsort")


@implements(np.lexsort)
def lexsort(keys: Any, axis: int = -1) -> DistArray:
    """The indices that sort by the last key, then by the one before.

    Collective: one `argsort` for each. Many keys in one array on the host take only one.
    """
    is_many = isinstance(keys, DistArray) and keys.ndim > 1 and keys.size and len(keys) > _FEW_KEYS
    if is_many and not keys.device.startswith("cuda") and not is_taped(keys):
        keys = without_boxes(as_array(keys))
        order = argsort(_as_records(keys), axis)
        if mesh_axes_splitting(keys, 0):  # then one key is on a few ranks, and is no model
            return order
        return evened_like(keys[0], order, normalize_axis_index(axis, order.ndim))
    keys = list(keys)
    if not keys:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    first, *others = (without_boxes(as_array(key, *keys)) for key in keys)
    if any(key.shape != first.shape for key in others):
        raise ValueError("all keys need to be the same shape")
    order = argsort(first, axis)
    for key in others:
        order = take_along_axis(order, argsort(take_along_axis(key, order, axis), axis), axis)
    return order


def _as_records(keys: DistArray) -> DistArray:
    """A field for each key, the last first."""
    shape, tiling = keys.shape[1:], fresh_tiling(keys.mesh, keys.shape[1:])
    layout = layout_of(tiling.with_whole_axes(len(keys)))
    dtype = np.float32 if keys.dtype.char == "e" else keys.dtype  # in records, its NaN comes first
    fields: Any = empty((*shape, len(keys)), dtype, layout=layout, device=keys.device)
    fields[...] = moveaxis(keys[::-1], 0, -1)
    return fields.view([("", dtype)] * len(keys))[..., 0]
