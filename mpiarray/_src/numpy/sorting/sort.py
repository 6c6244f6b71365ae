"""Sorting. It is always stable for `argsort`, and NaN comes last."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...algorithms.sample_sort import INDEX, sample_sort
from ...array.distarray import DistArray
from ...array.share import Share, TiledShare
from ...dispatch.arguments import gather_parameter
from ...dispatch.operands import Context, model_tiling, tiny_like
from ...dispatch.regularising import takes_boxes
from ...dispatch.results import in_order_of
from ...primitives.transfer import moved, transfer, transferred
from ...rules.lines import evened_along, with_whole_lines
from ..composing import composed
from ..declaring import implements
from ..indexing.take import take_along_axis


def sorted_lines(a: DistArray, axis: int, kind: str | None, with_order: bool) -> list[DistArray]:
    """Each line sorted and, if `with_order`, its old indices; in whatever layout is at hand."""
    share = a._share
    whole = with_whole_lines(share.tiling, axis) if a.size else share.tiling
    if whole is not None:
        return list(map(DistArray, _sorted_locally(share, whole, axis, kind, with_order)))
    if a.ndim == 1:
        return list(map(DistArray, sample_sort(share, kind, with_order)))
    tiling = evened_along(share.tiling, axis)
    dtypes = [a.dtype, *[INDEX] * with_order]
    results = [DistArray(Share.empty(tiling, dtype, share.device)) for dtype in dtypes]
    for index in np.ndindex(*a.shape[:axis], *a.shape[axis + 1 :]):  # fewer than there are ranks
        key = (*index[:axis], slice(None), *index[axis:])
        for result, line in zip(results, sample_sort(a[key]._share, kind, with_order), strict=True):
            transfer(line, result[key]._share)
    return results


def _sorted_locally(
    share: TiledShare, tiling: Any, axis: int, kind: str | None, with_order: bool
) -> list[TiledShare]:
    device = share.device
    if not with_order:
        keys = (
            share.computed(tiling, device.clone) if share.tiling is tiling else moved(share, tiling)
        )
        if keys.block.size:
            device.sort(keys.block, axis, kind)
        return [keys]
    share = transferred(share, tiling)
    keys, order = Share.empty(tiling, share.dtype, device), Share.empty(tiling, INDEX, device)
    if share.block.size:
        device.copy(order.block, device.xp.argsort(share.block, axis=axis, kind="stable"))
        device.copy(keys.block, device.xp.take_along_axis(share.block, order.block, axis))
    return [keys, order]


def _prepared(a: Any, axis: int | None, kind: Any, order: Any, stable: Any) -> tuple[Any, int]:
    np.sort(tiny_like(a._share), axis, kind, order, stable=stable)
    a = a.ravel() if axis is None else a
    a = a if model_tiling(a) is a._share.tiling else a.copy()
    if order is not None:  # records compare by their fields in the order of their names
        first = [order] if isinstance(order, str) else list(order)
        a = a.view(a.dtype[first + [name for name in a.dtype.names if name not in first]])
    return a, normalize_axis_index(axis or 0, a.ndim)


def _as_input(result: DistArray, a: DistArray, axis: int) -> Any:
    return DistArray(moved(result._share, evened_along(a._share.tiling, axis)))


@composed(np.sort, boxes=False)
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
    each line takes a sample sort: one `Alltoallv`, and a small exchange to even it out.
    """
    keys, axis = _prepared(a, axis, kind, order, stable)
    step = -1 if descending else 1
    method = "stable" if stable or descending or kind in ("stable", "mergesort") else None
    (result,) = sorted_lines(_directed(keys, axis, step), axis, method, with_order=False)
    result = in_order_of(keys, _as_input(_directed(result, axis, step), keys, axis))
    return result if order is None else result.view(a.dtype)


@composed(np.argsort, boxes=False)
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
    keys, axis = _prepared(a if a.ndim else a[None], axis, kind, order, stable)
    step = -1 if descending else 1
    _, found = sorted_lines(_directed(keys, axis, step), axis, "stable", with_order=True)
    found = keys.shape[axis] - 1 - _directed(found, axis, step) if descending else found
    return _as_input(found, keys, axis)


def _directed(a: Any, axis: int, step: int) -> Any:
    return a if step == 1 else np.flip(a, axis)


@composed(np.sort_complex)
def sort_complex(a: Any) -> DistArray:
    """`sort`, as complex numbers. Collective."""
    return sort(a).astype(np.sort_complex(np.zeros(1, a.dtype)).dtype, copy=False)


@composed(np.partition)
def partition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None
) -> DistArray:
    """`sort`, which is a partition at every `kth`. Collective."""
    _check_kth(a, kth, axis)
    return sort(a, axis, order=order)


@composed(np.argpartition)
def argpartition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None
) -> DistArray:
    """`argsort`, which is a partition at every `kth`. Collective."""
    _check_kth(a, kth, axis)
    return argsort(a, axis, order=order)


def _check_kth(a: DistArray, kth: Any, axis: int | None) -> None:
    length = a.size if axis is None else a.shape[normalize_axis_index(axis, a.ndim)]
    places = np.asarray(gather_parameter(kth))
    if places.dtype.kind not in "iu":
        raise TypeError("Partition index must be integer")
    if a.size and ((places < -length) | (places >= length)).any():
        raise ValueError(f"kth(={kth}) out of bounds ({length})")


@implements(np.lexsort)
@takes_boxes
def lexsort(keys: Sequence[Any], axis: int = -1) -> DistArray:
    """The indices that sort by the last key, then by the one before.

    Collective: one `argsort` for each.
    """
    keys = list(keys)
    if not keys:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    first, *others = map(Context.of(keys).array, keys)
    if any(key.shape != first.shape for key in others):
        raise ValueError("all keys need to be the same shape")
    order: Any = argsort(first, axis)
    for key in others:
        order = take_along_axis(order, argsort(take_along_axis(key, order, axis), axis), axis)
    return order
