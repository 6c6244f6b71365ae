"""`ufunc.reduce`, `accumulate`, `reduceat` and `outer`."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...array.distarray import DistArray
from ...array.share import Share
from ...devices.monoids import OPS, is_associative
from ...dispatch.arguments import is_true, unsupported, unwrap_scalars
from ...dispatch.operands import Context, tiny_like
from ...dispatch.regularising import takes_boxes
from ...dispatch.results import finish_result
from ...ops.arrays import move_result
from ...rules.reduction import reduced_tiling, terms_tiling
from ..composing import positions_along
from ..declaring import entry_point
from ..manipulation.axes import along
from ..reductions.by_ufunc import Axes, reduce, reduced_axes
from ..reductions.scans import scan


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
) -> Any:
    if ufunc in OPS:
        return reduce(ufunc, array, axis, dtype, out, keepdims, initial, where, None)
    share = Context.of((array, out, where)).values(array)
    options = {} if initial is None else {"initial": unwrap_scalars(initial)}
    sample = np.asarray(ufunc.reduce(tiny_like(share), axis, dtype, keepdims=True, **options))
    if where is not True:
        raise unsupported(f"numpy.{ufunc.__name__}.reduce with where=")
    axes = reduced_axes(axis, share.tiling.ndim)
    natural = reduced_tiling(terms_tiling(share.tiling, axes, keepdims, "sum"))
    result = DistArray(Share.empty(natural, sample.dtype, share.device))
    if share.tiling.size:
        lasts = _last_of_scans(
            ufunc, share, axes, sample.dtype, options.get("initial", ufunc.identity)
        )
        result[...] = lasts if keepdims else lasts.squeeze(axes)
    elif sample.size:
        result[...] = sample.flat[0]
    return finish_result(result._share, sample.dtype, out)


def _last_of_scans(
    ufunc: np.ufunc, share: Share, axes: tuple[int, ...], dtype: Any, initial: Any
) -> DistArray:
    array: Any = DistArray(share).astype(dtype)
    if initial is not None:
        first = array[(*(slice(1 if axis in axes else None) for axis in range(array.ndim)), ...)]
        ufunc(np.array(initial).astype(dtype), first, out=first)
    for axis in axes:
        array = DistArray(scan(ufunc, array._share, axis, dtype))[along(axis, slice(-1, None))]
    return array


@entry_point
def ufunc_accumulate(
    ufunc: np.ufunc, array: Any, axis: int = 0, dtype: Any = None, out: Any = None
) -> Any:
    share = Context.of((array, out)).values(array)
    found = ufunc.accumulate(tiny_like(share), axis, dtype or getattr(out, "dtype", None)).dtype
    axis = normalize_axis_index(axis or 0, share.tiling.ndim)
    return finish_result(scan(ufunc, share, axis, found), found, out)


@entry_point
def ufunc_reduceat(
    ufunc: np.ufunc, array: Any, indices: Any, axis: int = 0, dtype: Any = None, out: Any = None
) -> Any:
    """Start each result with its slice's first element, and send it the others."""
    context = Context.of((array, indices, out))
    array, starts = (
        context.array(array),
        context.array(indices if hasattr(indices, "dtype") else np.array(indices, np.intp)),
    )
    sample = np.ones((1,) * array.ndim, array.dtype)
    first = np.zeros((1,) * starts.ndim, starts.dtype)
    found = ufunc.reduceat(sample, first, axis, dtype or getattr(out, "dtype", None)).dtype
    axis, starts = normalize_axis_index(axis, array.ndim), starts.astype(np.intp)
    if is_true(((starts < 0) | (starts >= array.shape[axis])).any()):
        raise IndexError(
            f"an index is out-of-bounds in {ufunc.__name__}.reduceat [0, {array.shape[axis]})"
        )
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
@takes_boxes
def ufunc_outer(ufunc: np.ufunc, a: Any, b: Any, **options: Any) -> Any:
    a, b = map(Context.of((a, b)).view, (a, b))
    return ufunc(a[(..., *[None] * b.ndim)], b, **options)
