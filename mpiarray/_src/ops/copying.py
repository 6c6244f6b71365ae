"""The same values in another layout, dtype or device, and to and from NumPy."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..array.distarray import DistArray
from ..array.share import AnyTiling, Share
from ..comm.opening import open_device
from ..devices import HOST, Device
from ..devices.base import DType, host_array
from ..devices.selection import is_gpu_array
from ..dispatch.arguments import checked_root, unstretched
from ..dispatch.kernel_errors import note_kernel_error
from ..dispatch.operands import Context, model_tiling
from ..dispatch.operation import operation
from ..dispatch.placing import mesh_of, tiling_of
from ..dispatch.results import assign, axis_order, destination, new_array
from ..layout.grid import Grid, same_members
from ..layout.layout import Layout, geometry_for, layout_of
from ..layout.tiling import Tiling, balanced, owned_by, replicated, without_partials
from ..primitives.redistribute import copy_into, cross
from ..refusals import refusal
from ..rules.default import default_tiling
from .elementwise import deferring


@operation("copy")
def converted(
    array: DistArray,
    dtype: DType,
    order: str | None,
    layout: Layout | None = None,
    device: str | None = None,
) -> DistArray:
    """A copy. Without a `layout` it lies as `array` does, but a cast combines `Partial` terms."""
    if layout is not None:
        tiling = geometry_for(layout, array.shape)
    else:
        tiling = (
            model_tiling(array) if dtype == array.dtype else without_partials(model_tiling(array))
        )
    is_at_home = device is None and layout is None
    is_in_c_order = deferring.is_deferred(array) and axis_order(order, array.ndim, array) is None
    if is_at_home and is_in_c_order and (result := deferring.converted(array, dtype)) is not None:
        return result
    return _copy(
        array,
        tiling,
        dtype,
        array._share.device if is_at_home else open_device(tiling.grid, device or array.device),
        order,
    )


def _copy(
    array: DistArray, tiling: AnyTiling, dtype: DType, device: Device, order: str | None
) -> DistArray:
    result = new_array(tiling, dtype, device, axis_order(order, array.ndim, array))
    assign(result._share, unstretched(array)._share)
    return result


def is_placed(array: DistArray, layout: Layout | None, device: str | None) -> bool:
    """Whether it has this layout and device already. None stands for its own."""
    share = array._share
    tiling = share.tiling if layout is None else geometry_for(layout, array.shape)
    return tiling is share.tiling and (
        device is None or open_device(tiling.grid, device) is share.device
    )


def balanced_layout(array: DistArray) -> Layout:
    tiling = array._share.tiling
    return layout_of(
        balanced(tiling) if isinstance(tiling, Tiling) else default_tiling(array.mesh, array.shape)
    )


@operation("asarray")
def from_plain(
    a: Any, dtype: DTypeLike | None, order: str | None, layout: Layout | None, device: str | None
) -> DistArray:
    """Each rank copies its own part of an array that all of them have."""
    source = _replicated_share(a, dtype, mesh_of(layout))
    found = source.dtype
    if dtype is not None and not np.dtype(dtype).shape:  # else its axes are the array's by now
        found = cast_dtype(found, dtype, "unsafe")
    tiling = tiling_of(source.tiling.shape, layout)
    where = open_device(
        tiling.grid, source.device.name if device is None and source.device.is_gpu else device
    )
    result = new_array(tiling, found, where, axis_order(order, tiling.ndim))
    try:
        assign(result._share, source)
    except Exception as error:
        note_kernel_error(error, "asarray", [result])
        raise
    return result


@operation(reads=slice(1))
def redistribute(array: DistArray, layout: Layout, out: DistArray | None = None) -> DistArray:
    tiling = geometry_for(layout, array.shape)
    if out is not None:
        if not isinstance(out, DistArray) or out.dtype != array.dtype:
            raise TypeError(f"out must be a DistArray of dtype {array.dtype}, not {out!r}")
        if out.shape != array.shape:
            raise ValueError(f"out has shape {out.shape}, but the array has {array.shape}")
        Context.of((array, out))  # raises if their devices differ
    elif same_members(array.mesh, tiling.grid):
        return _copy(array, tiling, array.dtype, array._share.device, "C")
    device = open_device(tiling.grid, array.device)
    target = destination(tiling, array.dtype, device, out, layout).share
    (copy_into if same_members(array.mesh, tiling.grid) else cross)(array._share, target)
    return DistArray(target) if out is None else out


@operation()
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


def _replicated_share(a: Any, dtype: DTypeLike | None, mesh: Grid) -> Share:
    if is_gpu_array(a):
        return Context(mesh, open_device(mesh, "cuda")).share(a)
    is_cast_later = isinstance(a, np.ndarray) and not np.dtype(dtype).shape
    whole = host_array(a) if is_cast_later else np.asarray(a, dtype)
    # Whether and how objects and strings convert depends on all their values.
    return Context(mesh, HOST).share(
        np.asarray(whole, dtype) if is_cast_later and whole.dtype.kind in "OSU" else whole
    )


def cast_dtype(source: DType, dtype: DTypeLike, casting: Any) -> DType:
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
