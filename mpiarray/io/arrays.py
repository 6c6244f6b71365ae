"""`save` and `load`."""

import os
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..comm.local_errors import on_each_rank
from ..comm.mesh import is_connected, parent_of
from ..comm.opening import open_device
from ..comm.predicting import poll
from ..comm.recording import DryRun, dry_runs
from ..core.array import Access, DistArray
from ..core.share import Share
from ..core.table import operation, takes_boxes
from ..devices import HOST, Device
from ..devices.meta import META
from ..devices.selection import is_gpu_array
from ..layout.grid import Grid
from ..layout.layout import Layout
from ..layout.strides import dense_strides, is_dense
from ..layout.tiling import owned_by
from ..ops.creation import mesh_of, tiling_of
from ..ops.dispatch import implements
from ..ops.operands import Home, arrays_among
from ..ops.results import axis_order, new_array
from . import hdf5, npy, zarr_store
from .paths import Format, PathLike, Place, agreed_place, naming
from .stored import Header, on_first_rank, read_run
from .streaming import no_access, stream_in, stream_out

_UNWRITTEN: WeakKeyDictionary[DryRun, dict[Place, Header]] = WeakKeyDictionary()
"""What each dry run would have saved, and so may load again."""


@operation
@takes_boxes
def save(
    file: PathLike, arr: Any, allow_pickle: bool = True, *, dataset: str | None = None
) -> None:
    """Write an array as .npy, HDF5 or Zarr, by suffix; any other path gets ".npy" added.

    Collective, also for a plain array, which rank 0 writes. Blocks that are runs of the file are
    written where they are; others move first, in bounded rounds. The file is replaced in one step,
    and keeps its other datasets. Nothing is ever pickled. Without values, nothing is written.
    """
    array = _as_array(arr)
    place = agreed_place(array._share.device, array.mesh, file, dataset, saving=True)
    is_fortran = place.format is Format.NPY and _is_fortran(array)
    source = (array.T if is_fortran else array)._share
    if not source.device.has_values:
        stream_out(source, None, no_access)
        if dry_runs:
            header = Header(array.shape, array.dtype, is_fortran=is_fortran)
            _UNWRITTEN.setdefault(dry_runs[-1], {})[place] = header
        return
    with naming(place.path):
        path = on_first_rank(array.mesh, lambda: os.path.realpath(place.path))
        if place.format is Format.NPY:
            npy.write(path, source, is_fortran)
        else:
            (zarr_store if place.format is Format.ZARR else hdf5).write(path, place.dataset, source)


implements(np.save)(save)  # for its dispatch only: NumPy would write a plain array on every rank


@operation
@takes_boxes
def load(
    file: PathLike,
    mmap_mode: str | None = None,
    allow_pickle: bool = False,
    fix_imports: bool = True,
    encoding: str = "ASCII",
    *,
    max_header_size: int = 10000,
    dataset: str | None = None,
    layout: Layout | None = None,
    device: str | None = None,
) -> DistArray:
    """Read an array from HDF5, NetCDF-4 or Zarr, by suffix, and from any other path as .npy.

    Collective, also for the ranks outside the mesh, which learn the shape and dtype. Each element
    is read once, and moves if its reader does not keep it. Nothing is ever unpickled or mapped.
    On ``device="meta"`` only the header is read.
    """
    if mmap_mode not in (None, "r", "c"):
        raise ValueError(f"mmap_mode={mmap_mode!r} cannot write through to a file; use save")
    mesh = mesh_of(layout)
    where = open_device(mesh, device)
    place, path, header = _look_up(mesh, where, file, dataset, max_header_size)
    array = _allocate(header, layout, where)
    target = (array.T if header.is_fortran else array)._share
    fill = partial(_fill, target, place.format, path, header)
    with naming(place.path):
        if _can_ask(mesh, where) and parent_of(mesh).size > mesh.size:
            on_each_rank(HOST, parent_of(mesh), fill)
        else:
            fill()
    return DistArray(array._share, array._strides, Access.READ_ONLY) if mmap_mode == "r" else array


def _as_array(value: Any) -> DistArray:
    if arrays_among([value]):
        return Home.of([value]).view(value)
    mesh = mesh_of(None)
    where = open_device(mesh, "cuda" if is_gpu_array(value) else "cpu")
    shares = []
    poll(where, mesh, lambda: shares.append(Home(mesh, where).share(value)))
    own = shares[0]
    form = own.tiling.shape, own.dtype, own.block.flags.f_contiguous
    forms = poll(where, mesh, lambda: form)
    if any(other[:2] != form[:2] for other in forms):
        raise ValueError(
            "a plain array must be the same on every rank; wrap blocks with from_local"
        )
    at_first = own.on(where).mapped(owned_by(mesh, form[0], 0), lambda block: block)
    order = axis_order("F" if forms[0][2] else "C", len(form[0]))
    return DistArray(at_first, dense_strides(form[0], own.dtype.itemsize, order))


def _is_fortran(array: DistArray) -> bool:
    form = array.shape, array.strides, array.itemsize
    return is_dense(*form, axis_order("F", array.ndim)) and not is_dense(*form, None)


def _can_ask(mesh: Grid, where: Device) -> bool:
    return is_connected(parent_of(mesh)) and where is not META and not dry_runs


def _look_up(
    mesh: Grid, where: Device, file: PathLike, dataset: str | None, limit: int
) -> tuple[Place, str, Header]:
    """The place, its full path and its header, which one rank reads if it can tell the others."""
    everyone, can_ask = parent_of(mesh), _can_ask(mesh, where)
    place = agreed_place(HOST if can_ask else where, everyone, file, dataset, saving=False)

    def describe() -> tuple[str, Header]:
        path = os.path.realpath(place.path)
        if dry_runs and place in _UNWRITTEN.get(dry_runs[-1], ()):
            return path, _UNWRITTEN[dry_runs[-1]][place]
        if place.format is Format.NPY:
            return path, npy.read_header(path, limit)
        module = zarr_store if place.format is Format.ZARR else hdf5
        return path, module.read_header(path, place.dataset)

    with naming(place.path):
        return place, *(on_first_rank(everyone, describe) if can_ask else describe())


def _allocate(header: Header, layout: Layout | None, where: Device) -> DistArray:
    tiling, arrays = tiling_of(header.shape, layout), []
    # A GPU has only the machine's byte order.
    dtype = header.dtype.newbyteorder("=") if where.name.startswith("cuda") else header.dtype
    order = axis_order("F" if header.is_fortran else "C", tiling.ndim)
    poll(where, tiling.grid, lambda: arrays.append(new_array(tiling, dtype, where, order)))
    return arrays[0]


def _fill(target: Share, kind: Format, path: str, header: Header) -> None:
    if not target.device.has_values:
        stream_in(target, header.chunks, header.dtype, no_access)
    elif header.offset is not None:
        read_run(path, header.offset, header.dtype, target)
    else:
        (zarr_store if kind is Format.ZARR else hdf5).read(path, header, target)
