"""`ufunc.reduce`, `accumulate`, `reduceat` and `outer`."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...array.distarray import DistArray
from ...devices.monoids import OPS, is_associative
from ...dispatch.arguments import is_true, sample_of, unsupported, unwrap_scalars, without_boxes
from ...layout.layout import layout_of
from ...ops.arrays import as_array, as_scalar, as_view, move_result
from ...ops.reductions import scan, tiling_of_reduction
from ..composing import positions_along
from ..creation.filled import empty
from ..declaring import entry_point
from ..manipulation.axes import along
from ..reductions.by_ufunc import Axes, reduce_by, reduced_axes


@entry_point
def ufunc_reduce(
    ufunc: np.ufunc,
    array: Any,
    axis: Axes = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> DistArray:
    if ufunc in OPS:
        return reduce_by(ufunc, array, axis, dtype, out, keepdims, initial, where, None)
    array = as_array(without_boxes(array), out, where)
    options = {} if initial is None else {"initial": unwrap_scalars(initial)}
    sample = np.asarray(ufunc.reduce(sample_of(array), axis, dtype, keepdims=True, **options))
    if where is not True:
        raise unsupported(f"numpy.{ufunc.__name__}.reduce with where=")
    axes = reduced_axes(axis, array.ndim)
    natural = tiling_of_reduction(array.layout, array.shape, axes, keepdims)
    result = empty(natural.shape, sample.dtype, layout=layout_of(natural), device=array.device)
    if array.size:
        initial = options.get("initial", ufunc.identity)
        lasts = _last_of_scans(ufunc, array[...].astype(sample.dtype), axes, initial)
        result[...] = lasts if keepdims else lasts.squeeze(axes)
    elif sample.size:
        result[...] = sample.flat[0]
    return move_result(as_scalar(result), out, None)


def _last_of_scans(ufunc: np.ufunc, fresh: Any, axes: tuple[int, ...], initial: Any) -> DistArray:
    if initial is not None:
        first = fresh[(*(slice(1 if axis in axes else None) for axis in range(fresh.ndim)), ...)]
        ufunc(np.array(initial).astype(fresh.dtype), first, out=first)
    for axis in axes:
        fresh = scan(fresh, ufunc, axis, fresh.dtype)[along(axis, slice(-1, None))]
    return fresh


@entry_point
def ufunc_accumulate(
    ufunc: np.ufunc, array: Any, axis: int = 0, dtype: Any = None, out: Any = None
) -> DistArray:
    array = as_view(array, out)
    found = ufunc.accumulate(sample_of(array), axis, dtype or getattr(out, "dtype", None)).dtype
    axis = normalize_axis_index(axis or 0, array.ndim)
    return move_result(scan(array, ufunc, axis, found), out, None)


@entry_point
def ufunc_reduceat(
    ufunc: np.ufunc, array: Any, indices: Any, axis: int = 0, dtype: Any = None, out: Any = None
) -> DistArray:
    """Start each result with its slice's first element, and send it the others."""
    array = as_array(without_boxes(array), indices, out)
    indices = indices if hasattr(indices, "dtype") else np.array(indices, np.intp)
    starts = as_array(without_boxes(indices), array)
    sample = np.ones((1,) * array.ndim, array.dtype)
    first = np.zeros((1,) * starts.ndim, starts.dtype)
    found = ufunc.reduceat(sample, first, axis, dtype or getattr(out, "dtype", None)).dtype
    axis, starts = normalize_axis_index(axis, array.ndim), starts.astype(np.intp)
    length = array.shape[axis]
    if is_true(((starts < 0) | (starts >= length)).any()):
        raise IndexError(f"an index is out-of-bounds in {ufunc.__name__}.reduceat [0, {length})")
    if ufunc not in OPS and not is_associative(ufunc, found):
        raise unsupported(f"numpy.{ufunc.__name__}.reduceat, which depends on the order,")
    # One at a time, single precision would lose more than NumPy's pairwise sums do.
    work = np.promote_types(found, float) if ufunc is np.add and found.kind in "fc" else found
    result = array.take(starts, axis).astype(found, copy=False).astype(work, copy=False)
    if starts.size:
        segments, sources = _later_elements(starts, array, axis)
        values = array.take(sources, axis).astype(found, copy=False)
        ufunc.at(result, along(axis, segments), values.astype(work, copy=False))
    return move_result(result.astype(found, copy=False), out, None)


def _later_elements(starts: Any, array: DistArray, axis: int) -> tuple[Any, Any]:
    """Of each element that follows a slice's first, the slice's number and its own index."""
    counts = np.maximum(np.append(starts[1:], array.shape[axis]) - starts - 1, 0)
    ends = counts.cumsum()
    places = positions_along(array, axis, int(ends[-1]))
    segments = np.searchsorted(ends, places, "right")
    return segments, places + (starts + 1 + counts - ends)[segments]


@entry_point
def ufunc_outer(
    ufunc: np.ufunc, a: Any, b: Any, **options: Any
) -> DistArray | tuple[DistArray, ...]:
    a, b = as_view(a, b), as_view(b, a)
    return ufunc(a[(..., *[None] * b.ndim)], b, **options)
