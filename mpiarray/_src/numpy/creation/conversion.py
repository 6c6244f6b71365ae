"""The same values in another layout or dtype, and to and from NumPy."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...array.distarray import Access, DistArray
from ...array.share import Share
from ...comm.opening import open_device
from ...devices import HOST
from ...devices.base import DType, host_array
from ...devices.selection import is_gpu_array
from ...dispatch.arguments import (
    checked_root,
    is_distributed,
    plain_array,
    stack_nested,
    unstretched,
    unwrap_scalars,
)
from ...dispatch.operands import Context, model_tiling
from ...dispatch.placing import mesh_of, tiling_of
from ...dispatch.regularising import is_boxed, takes_boxes
from ...dispatch.results import as_result, assign, axis_order, destination, new_array
from ...layout.boxes.tiling import BoxTiling
from ...layout.grid import Grid, same_members
from ...layout.layout import Layout, geometry_for
from ...layout.strides import is_dense
from ...layout.tiling import Tiling, balanced, owned_by, replicated, without_partials
from ...primitives.crossing import cross
from ...primitives.redistribute import copy_into
from ...refusals import refusal
from ...rules.default import default_tiling
from ..declaring import creator, entry_point, implements


@entry_point
@takes_boxes
def redistribute(array: DistArray, layout: Layout, out: DistArray | None = None) -> DistArray:
    tiling = geometry_for(layout, array.shape)
    if out is not None:
        if not isinstance(out, DistArray) or out.dtype != array.dtype:
            raise TypeError(f"out must be a DistArray of dtype {array.dtype}, not {out!r}")
        if out.shape != array.shape:
            raise ValueError(f"out has shape {out.shape}, but the array has {array.shape}")
        Context.of((array, out))  # raises if their devices differ
    elif same_members(array.mesh, tiling.grid):
        return _copy(array, tiling, array.dtype, "C")
    device = open_device(tiling.grid, array.device)
    target = destination(tiling, array.dtype, device, out, layout).share
    (copy_into if same_members(array.mesh, tiling.grid) else cross)(array._share, target)
    return DistArray(target) if out is None else out


@entry_point
@takes_boxes
def rebalance(array: DistArray) -> DistArray:
    even = (
        default_tiling(array.mesh, array.shape)
        if is_boxed(array)
        else balanced(array._share.tiling)
    )
    return _copy(array, even, array.dtype, "C")


@entry_point
@takes_boxes
def to_numpy(array: DistArray, root: int | None = None) -> Any:
    mesh = array.mesh
    if root is None:
        tiling = replicated(mesh, array.shape)
    else:
        tiling = owned_by(mesh, array.shape, checked_root(root, mesh))
    whole = Share.empty(tiling, array.dtype, array._share.device)
    copy_into(array._share, whole)
    is_elsewhere = root is not None and root != mesh.rank
    return None if is_elsewhere else whole.on(HOST).block


@entry_point
@takes_boxes
def to_device(array: DistArray, device: str, stream: None = None) -> DistArray:
    if stream is not None:
        raise ValueError("to_device works on the current stream; stream must be None")
    if open_device(array.mesh, device) is array._share.device:
        return array
    result = asarray(array, device=device)
    return as_result(result._share) if array._access is Access.SCALAR else result


@implements(np.copy)
@takes_boxes
def copy(a: DistArray, order: str = "K", subok: bool = False) -> DistArray:
    """A copy in the same layout. No communication."""
    return _copy(a, model_tiling(a), a.dtype, order)


@entry_point
@takes_boxes
def duplicate(array: DistArray, order: str) -> DistArray:
    """Unlike the function `copy`, the method leaves a scalar a scalar."""
    return array if array._access is Access.SCALAR else copy(array, order)


@implements(np.astype)
@takes_boxes
def astype(
    x: DistArray, dtype: DTypeLike, /, *, copy: bool = True, device: str | None = None
) -> DistArray:
    """A copy of another dtype. No communication, unless `x` is `Partial`."""
    if device not in (None, x.device):
        return asarray(x, dtype, device=device)
    return convert(x, dtype, "K", "unsafe", copy)


@entry_point
@takes_boxes
def convert(array: DistArray, dtype: DTypeLike, order: str, casting: Any, copy: bool) -> DistArray:
    dtype = _cast_dtype(array.dtype, dtype, casting)
    if dtype == array.dtype and not copy and _has_order(array, order):
        return array
    tiling = model_tiling(array) if dtype == array.dtype else without_partials(model_tiling(array))
    if casting == "same_value":
        result = _copy_of_same_values(array, tiling, dtype, order)
    else:
        result = _copy(array, tiling, dtype, order)
    return as_result(result._share) if array._access is Access.SCALAR else result


@creator
@takes_boxes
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
    model = a if isinstance(a, DistArray) else None
    source = _replicated_share(a, dtype, mesh_of(layout)) if model is None else model._share
    if dtype is None or (model is None and np.dtype(dtype).shape):  # whose axes are the array's
        dtype = source.dtype
    else:
        dtype = _cast_dtype(source.dtype, dtype, "unsafe")
    if model is None or layout is not None:
        tiling: Any = tiling_of(source.tiling.shape, layout)
    else:
        tiling = model_tiling(model) if copy or dtype != source.dtype else source.tiling
        tiling = tiling if dtype == source.dtype else without_partials(tiling)
    stays = device is None and (model is not None or source.device.is_gpu)
    where = open_device(tiling.grid, source.device.name if stays else device)
    unchanged = (tiling, dtype, where) == (source.tiling, source.dtype, source.device)
    if model is not None and unchanged and not copy and _has_order(model, order):
        if model._access is not Access.SCALAR:
            return model
    elif copy is False:
        raise ValueError("this needs a copy, but copy=False; from_local wraps blocks without one")
    result = new_array(tiling, dtype, where, axis_order(order, tiling.ndim, model))
    assign(result._share, source)
    return result


def _replicated_share(a: Any, dtype: DTypeLike | None, mesh: Grid) -> Share:
    if is_gpu_array(a):
        return Context(mesh, open_device(mesh, "cuda")).share(a)
    is_cast_later = isinstance(a, np.ndarray) and not np.dtype(dtype).shape
    whole = host_array(a) if is_cast_later else np.asarray(a, dtype)
    # Whether and how objects and strings convert depends on all their values.
    return Context(mesh, HOST).share(
        np.asarray(whole, dtype) if is_cast_later and whole.dtype.kind in "OSU" else whole
    )


@creator
@takes_boxes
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
@takes_boxes
def ascontiguousarray(a: Any, dtype: DTypeLike | None = None) -> DistArray:
    """`asarray` in C order, with at least one axis. It moves what that does."""
    return array(a, dtype, copy=None, order="C", ndmin=1)


@creator
@takes_boxes
def asfortranarray(a: Any, dtype: DTypeLike | None = None) -> DistArray:
    """`asarray` in Fortran order, with at least one axis. It moves what that does."""
    return array(a, dtype, copy=None, order="F", ndmin=1)


@creator
@takes_boxes
def asarray_chkfinite(
    a: Any, dtype: DTypeLike | None = None, order: str | None = None
) -> DistArray:
    """`asarray` that refuses infinities and NaN. Collective: one reduction."""
    result = asarray(a, dtype, order)
    if result.dtype.kind in "fc" and result.has_values and not np.isfinite(result).all():
        raise ValueError("array must not contain infs or NaNs")
    return result


@creator
@takes_boxes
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


def _copy(array: DistArray, tiling: Tiling | BoxTiling, dtype: DType, order: str) -> DistArray:
    result = new_array(tiling, dtype, array._share.device, axis_order(order, array.ndim, array))
    assign(result._share, unstretched(array)._share)
    return result


def _copy_of_same_values(array: DistArray, tiling: Tiling, dtype: DType, order: str) -> DistArray:
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
        result = _copy(array, tiling, dtype, order)
        same = (result == array) & (result.astype(array.dtype) == array)
        for whole, other in ((array, result), (result, array)):
            if whole.dtype.kind in "iu" and other.dtype.kind == "f":  # a GPU's casts saturate
                same &= other < np.float64(np.iinfo(whole.dtype).max + 1)
    verdict = (same | ((result != result) & (array != array))).all()
    if array._share.device.has_values and not verdict:
        raise ValueError(f"could not cast 'same_value' {array.dtype} to {dtype}")
    return result


def _cast_dtype(source: DType, dtype: DTypeLike, casting: Any) -> DType:
    """The full dtype that a cast gives, such as a string's length, or NumPy's error."""
    sample = np.empty(0, source).astype(dtype, casting=casting)
    if sample.ndim != 1:
        raise refusal(
            TypeError(f"a DistArray cannot be cast to the subarray dtype {np.dtype(dtype)}")
        )
    if source.kind in "SU" and sample.dtype.kind == "M" and "[" not in sample.dtype.str:
        raise refusal(
            ValueError("give the dates a unit, such as 'M8[s]': each rank would guess its own")
        )
    return sample.dtype


def _has_order(array: DistArray, order: str | None) -> bool:
    wanted = axis_order(order, array.ndim, array)
    if order is None or order.upper() in "KA":
        return True
    return is_dense(array.shape, array.strides, array.itemsize, wanted)
