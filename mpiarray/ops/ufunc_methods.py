"""`ufunc.reduce`, `ufunc.accumulate` and `ufunc.outer`."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..core.array import DistArray
from ..core.share import Share
from ..core.table import operation, takes_boxes
from ..devices.monoids import OPS
from ..rules.reduction import reduced_tiling, terms_tiling
from .dispatch import plain, unsupported
from .operands import Home, miniature
from .reductions import Axes, reduce, reduced_axes
from .results import deliver
from .scans import scan
from .slicing import along


@operation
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
    share = Home.of((array, out, where)).values(array)
    options = {} if initial is None else {"initial": plain(initial)}
    sample = np.asarray(ufunc.reduce(miniature(share), axis, dtype, keepdims=True, **options))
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
    return deliver(result._share, sample.dtype, out)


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


@operation
def ufunc_accumulate(
    ufunc: np.ufunc, array: Any, axis: int = 0, dtype: Any = None, out: Any = None
) -> Any:
    share = Home.of((array, out)).values(array)
    found = ufunc.accumulate(miniature(share), axis, dtype or getattr(out, "dtype", None)).dtype
    axis = normalize_axis_index(axis or 0, share.tiling.ndim)
    return deliver(scan(ufunc, share, axis, found), found, out)


@operation
@takes_boxes
def ufunc_outer(ufunc: np.ufunc, a: Any, b: Any, **options: Any) -> Any:
    a, b = map(Home.of((a, b)).view, (a, b))
    return ufunc(a[(..., *[None] * b.ndim)], b, **options)
