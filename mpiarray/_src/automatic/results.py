"""Making automatic arrays of what NumPy or an operation has given."""

from typing import Any
from weakref import ref

import numpy as np
from numpy.typing import NDArray

from ..array.distarray import Access, DistArray, replica
from ..array.share import TiledShare
from ..array.taping import is_taped, tapes
from ..comm.mesh import default_mesh, is_alone, is_connected, is_virtual, out_of_reach
from ..comm.opening import open_device
from ..devices import HOST
from ..devices.selection import device_name
from ..diagnostics.recording import dry_runs
from ..dispatch.operation import operation
from ..dispatch.placing import is_small, spread_if_grown, spread_tiling
from ..dispatch.results import assign, new_array
from ..layout.boxes.tiling import BoxTiling
from ..layout.grid import Grid
from ..layout.strides import memory_order
from ..layout.tiling import Tiling, replicated
from ..refusals import refusal

_SCALAR = Access.SCALAR  # looking an Enum's member up is slow


def automatic(array: DistArray) -> Any:
    """The automatic form of an operation's result, where it lies. `array` itself is changed."""
    share = array._share
    if tapes and is_taped(array):
        array._automatic = True
        return array
    if array._access is _SCALAR and share.device.has_values:
        return HOST.read_only(share.device.to_host(share.blocks[0]))[()]  # a record is only a copy
    array._automatic, tiling = True, share.tiling
    if tiling.is_replicated and share.device is HOST and is_small(tiling.shape, array.nbytes):
        array._whole = array._guarded(share.blocks[0])
    return array


def conceal(array: DistArray) -> None:
    """While a tape is open. NumPy must not get a small automatic array that it follows."""
    share: Any = array._share
    storage = array._storage
    if storage and array._automatic and share.tiling.is_replicated and share.device is HOST:
        whole = storage.share.blocks[0]
        array._offset = HOST.address(share.block) - HOST.address(
            whole
        )  # NumPy may have made the view
        if array._whole is not None and is_taped(array):
            array._whole = None
            tapes[-1].concealed.append(ref(array))


def explicit(array: DistArray) -> DistArray:
    """A view that the operations can take. In a planned job, only small arrays have values."""
    share = array._share
    if is_alone() and share.tiling.grid.size > 1 and not share.tiling.is_replicated:
        raise refusal(out_of_reach())
    if array._whole is not None and not is_connected(share.tiling.grid):
        share = share.on(open_device(share.tiling.grid, "cpu"))
    return array._view(share, array._strides)


def settled(array: DistArray) -> DistArray:
    """A fresh result on every rank if it is small, and on all of them together if it has grown."""
    tiling, dtype = array._share.tiling, array._share.dtype
    if tiling.partial_op:
        return array
    if is_small(tiling.shape, tiling.size * dtype.itemsize):
        return array if tiling.is_replicated else replicate(array)
    wanted = spread_if_grown(tiling, dtype)
    return array if wanted is tiling else spread(array, wanted)


@operation()
def replicate(array: DistArray) -> DistArray:
    return _moved(array, replicated(array.mesh, array.shape))


@operation()
def spread(array: DistArray, tiling: Tiling | BoxTiling) -> DistArray:
    return _moved(array, tiling)


def _moved(array: DistArray, tiling: Tiling | BoxTiling) -> DistArray:
    order = memory_order(array.shape, array._strides)
    result = new_array(tiling, array.dtype, array._share.device, order)
    assign(result._share, array._share)
    result._access = array._access
    return result


def placed(
    whole: NDArray[Any], mesh: Grid | None = None, device: str | None = None, copy: bool = False
) -> Any:
    """A NumPy array that every rank has, as an automatic one. No communication.

    Unless `copy`, a small one keeps its memory. One that the device cannot hold stays plain.
    """
    mesh, small = mesh or default_mesh(), is_small(whole.shape, whole.nbytes)
    if (
        small
        and not copy
        and (device or device_name(None)) == "cpu"
        and _is_on_host(mesh, whole.dtype)
    ):
        return replica(whole, mesh)
    where = open_device(mesh, device)
    try:
        where.check_dtype(whole.dtype)
    except TypeError:
        return whole
    tiling = replicated(mesh, whole.shape) if small else spread_tiling(mesh, whole.shape)
    result = _divided(whole, tiling, where.name)
    result._access = Access.WRITABLE if whole.flags.writeable else Access.READ_ONLY
    return automatic(result)


@operation("asarray")
def _divided(whole: NDArray[Any], tiling: Tiling, device: str) -> DistArray:
    order = None if 0 in whole.strides else memory_order(whole.shape, whole.strides)
    result = new_array(tiling, whole.dtype, open_device(tiling.grid, device), order)
    assign(result._share, TiledShare(whole, replicated(tiling.grid, whole.shape), HOST))
    return result


def _is_on_host(mesh: Grid, dtype: np.dtype[Any]) -> bool:
    """Also in a planned job, where only the large arrays lack values."""
    is_explained = dry_runs and dry_runs[-1].device is not None
    return mesh.is_member and not (dtype.hasobject or is_virtual(mesh) or is_explained)
