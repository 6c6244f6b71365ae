"""The same values in another layout or dtype, and to and from NumPy."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...devices.base import DType
from ...dispatch.arguments import (
    is_distributed,
    is_scalar,
    plain_array,
    stack_nested,
    unwrap_scalars,
)
from ...layout.layout import Layout
from ...ops import copying
from ...ops.arrays import as_scalar
from ..declaring import creator, entry_point, implements

redistribute, to_numpy = (
    entry_point(copying.redistribute),
    entry_point(copying.to_numpy),
)


@entry_point
def rebalance(array: DistArray) -> DistArray:
    return copying.converted(array, array.dtype, "C", copying.balanced_layout(array))


@entry_point
def to_device(array: DistArray, device: str, stream: None = None) -> DistArray:
    if stream is not None:
        raise ValueError("to_device works on the current stream; stream must be None")
    if copying.is_placed(array, None, device):
        return array
    result = asarray(array, device=device)
    return as_scalar(result) if is_scalar(array) else result


@implements(np.copy)
def copy(a: DistArray, order: str = "K", subok: bool = False) -> DistArray:
    """A copy in the same layout. No communication."""
    return copying.converted(a, a.dtype, order)


@implements(np.astype)
def astype(
    x: DistArray, dtype: DTypeLike, /, *, copy: bool = True, device: str | None = None
) -> DistArray:
    """A copy of another dtype. No communication, unless `x` is `Partial`."""
    if device not in (None, x.device):
        return asarray(x, dtype, device=device)
    return convert(x, dtype, "K", "unsafe", copy)


@entry_point
def convert(array: DistArray, dtype: DTypeLike, order: str, casting: Any, copy: bool) -> DistArray:
    dtype = copying.cast_dtype(array.dtype, dtype, casting)
    if dtype == array.dtype and not copy and _has_order(array, order):
        return array
    result = (_copy_of_same_values if casting == "same_value" else copying.converted)(
        array, dtype, order
    )
    return as_scalar(result) if is_scalar(array) else result


@creator
def asarray(
    a: Any,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    layout: Layout | None = None,
    device: str | None = None,
    copy: bool | None = None,
) -> DistArray:
    """Distribute an array that every rank has. Each copies its own part; no communication.

    A `DistArray` is returned as it is, unless the other arguments or `copy` ask for a change.
    """
    if type(a) in (list, tuple) and is_distributed(a := unwrap_scalars(a)):
        if copy is False:
            raise ValueError("an array of arrays is always a copy, but copy=False")
        a, copy = stack_nested(a), None
    if isinstance(a, DistArray):
        dtype = a.dtype if dtype is None else copying.cast_dtype(a.dtype, dtype, "unsafe")
        is_same = dtype == a.dtype and not copy
        if is_same and copying.is_placed(a, layout, device) and _has_order(a, order):
            return copying.converted(a, dtype, order) if is_scalar(a) else a
        if copy is not False:
            return copying.converted(
                a, dtype, order, layout or (a.layout if is_same else None), device
            )
    elif copy is not False:
        return copying.from_plain(a, dtype, order, layout, device)
    raise ValueError("this needs a copy, but copy=False; from_local wraps blocks without one")


@creator
def array(
    object: Any,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    subok: bool = False,
    ndmin: int = 0,
    layout: Layout | None = None,
    device: str | None = None,
) -> DistArray:
    """`asarray` that copies by default. It moves what that does."""
    if ndmin and is_distributed([object]) and not isinstance(object, DistArray):
        object = asarray(object)
    if ndmin and ndmin > np.ndim(object):
        whole = object if isinstance(object, DistArray) else plain_array(object)
        object = whole[(None,) * (ndmin - whole.ndim)]
    return asarray(object, dtype, order, layout=layout, device=device, copy=copy)


@creator
def ascontiguousarray(a: Any, dtype: DTypeLike | None = None) -> DistArray:
    """`asarray` in C order, with at least one axis. It moves what that does."""
    return array(a, dtype, copy=None, order="C", ndmin=1)


@creator
def asfortranarray(a: Any, dtype: DTypeLike | None = None) -> DistArray:
    """`asarray` in Fortran order, with at least one axis. It moves what that does."""
    return array(a, dtype, copy=None, order="F", ndmin=1)


@creator
def asarray_chkfinite(
    a: Any, dtype: DTypeLike | None = None, order: str | None = None
) -> DistArray:
    """`asarray` that refuses infinities and NaN. Collective: one reduction."""
    result = asarray(a, dtype, order)
    if result.dtype.kind in "fc" and result.has_values and not np.isfinite(result).all():
        raise ValueError("array must not contain infs or NaNs")
    return result


@creator
def require(a: Any, dtype: DTypeLike | None = None, requirements: Any = None) -> DistArray:
    """`asarray`, copied if it lacks one of the flags that are required. It moves what that does."""
    np.require(np.empty(0), None, requirements)
    flags = {
        name[0].upper() if name.upper() != "CONTIGUOUS" else "C" for name in requirements or ()
    }
    result = asarray(a, dtype, next(iter(flags & {"C", "F"}), None))
    return (
        result
        if "O" not in flags and all(result.flags[flag] for flag in flags & {"A", "W"})
        else result.copy("K")
    )


def _copy_of_same_values(array: DistArray, dtype: DType, order: str) -> DistArray:
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
        result = copying.converted(array, dtype, order)
        same = (result == array) & (result.astype(array.dtype) == array)
        for whole, other in ((array, result), (result, array)):
            if whole.dtype.kind in "iu" and other.dtype.kind == "f":  # a GPU's casts saturate
                same &= other < np.float64(np.iinfo(whole.dtype).max + 1)
    verdict = (same | ((result != result) & (array != array))).all()
    if array.has_values and not verdict:
        raise ValueError(f"could not cast 'same_value' {array.dtype} to {dtype}")
    return result


def _has_order(array: DistArray, order: str | None) -> bool:
    np.empty(0).copy(order)  # type: ignore[arg-type]
    return order is None or order.upper() in "KA" or array.flags[order.upper()]
