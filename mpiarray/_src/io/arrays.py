"""`save` and `load`."""

import os
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..array.distarray import Access, DistArray
from ..array.share import Share
from ..comm.mesh import parent_of
from ..comm.opening import open_device
from ..devices import HOST, Device
from ..diagnostics.recording import DryRun, dry_runs
from ..dispatch.operation import operation
from ..dispatch.placing import mesh_of
from ..layout.grid import Grid
from ..layout.layout import Layout
from ..numpy.declaring import dispatch_to, entry_point
from . import hdf5, npy, replacing, zarr_store
from .npz import Archive
from .paths import Format, PathLike, Place, agreed_place, naming
from .preparing import allocate, as_array, can_ask, fill_with_parent, is_fortran
from .stored import Header, on_first_rank, read_run
from .streaming import no_access, stream_in, stream_out

_UNWRITTEN: WeakKeyDictionary[DryRun, dict[Place, Header]] = WeakKeyDictionary()
"""What each dry run would have saved, and so may load again."""


@entry_point
@operation()
def save(
    file: PathLike, arr: Any, allow_pickle: bool = True, *, dataset: str | None = None
) -> None:
    """Write an array as .npy, HDF5 or Zarr, by suffix; any other path gets ".npy" added.

    Collective, also for a plain array, which rank 0 writes. Blocks that are runs of the file are
    written where they are; others move first, in bounded rounds. The file is replaced in one step,
    and keeps its other datasets. Nothing is ever pickled. Without values, nothing is written.
    """
    array = as_array(arr)
    place = agreed_place(array._share.device, array.mesh, file, dataset, saving=True)
    is_transposed = place.format is Format.NPY and is_fortran(array)
    source = (array.T if is_transposed else array)._share
    if not source.device.has_values:
        stream_out(source, None, no_access)
        if dry_runs:
            header = Header(array.shape, array.dtype, is_fortran=is_transposed)
            _UNWRITTEN.setdefault(dry_runs[-1], {})[place] = header
        return
    with naming(place.path):
        path = on_first_rank(array.mesh, lambda: os.path.realpath(place.path))
        if place.format is Format.NPY:
            npy.write(path, source, is_transposed)
        else:
            (zarr_store if place.format is Format.ZARR else hdf5).write(path, place.dataset, source)


dispatch_to(save, np.save)  # `implements` would let NumPy write a plain array on every rank


@entry_point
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
) -> Any:
    """Read an array from HDF5, NetCDF-4 or Zarr, by suffix, and from any other path as .npy.

    A .npz archive gives a mapping of its arrays, or the one that `dataset` names.

    Collective, also for the ranks outside the mesh, which learn the shape and dtype. Each element
    is read once, and moves if its reader does not keep it. Nothing is ever unpickled or mapped.
    On ``device="meta"`` only the header is read.
    """
    if mmap_mode not in (None, "r", "c"):
        raise ValueError(f"mmap_mode={mmap_mode!r} cannot write through to a file; use save")
    mesh = mesh_of(layout)
    where = open_device(mesh, device)
    place, path, header = _look_up(mesh, where, file, dataset, max_header_size)
    if header is None:
        archive = Archive(path, mesh, where, layout, max_header_size)
        if place.dataset is None:
            return archive
        with archive:
            return archive[place.dataset]
    array = allocate(header, layout, where)
    target = (array.T if header.is_fortran else array)._share
    with naming(place.path):
        fill_with_parent(mesh, where, partial(_fill, target, place.format, path, header))
    return DistArray(array._share, array._strides, Access.READ_ONLY) if mmap_mode == "r" else array


def _look_up(
    mesh: Grid, where: Device, file: PathLike, dataset: str | None, limit: int
) -> tuple[Place, str, Header | None]:
    """The place, its full path and its header, which one rank reads if it can tell the others.

    An archive has no header.
    """
    everyone, is_shared = parent_of(mesh), can_ask(mesh, where)
    place = agreed_place(HOST if is_shared else where, everyone, file, dataset, saving=False)

    def describe() -> tuple[str, Header | None]:
        path = os.path.realpath(place.path)
        if dry_runs and place in _UNWRITTEN.get(dry_runs[-1], ()):
            return path, _UNWRITTEN[dry_runs[-1]][place]
        if place.format is Format.NPZ or (place.format is Format.NPY and npy.is_archive(path)):
            replacing.require_file(path)
            return path, None
        if place.format is Format.NPY:
            return path, npy.read_header(path, limit)
        module = zarr_store if place.format is Format.ZARR else hdf5
        return path, module.read_header(path, place.dataset)

    with naming(place.path):
        return place, *(on_first_rank(everyone, describe) if is_shared else describe())


def _fill(target: Share, kind: Format, path: str, header: Header) -> None:
    if not target.device.has_values:
        stream_in(target, header.chunks, header.dtype, no_access)
    elif header.offset is not None:
        read_run(path, header.offset, header.dtype, target)
    else:
        (zarr_store if kind is Format.ZARR else hdf5).read(path, header, target)
