"""`save` and `load`."""

import os
from contextlib import ExitStack
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..array.distarray import Access
from ..array.share import Share
from ..comm.local_errors import on_each_rank
from ..devices import HOST
from ..diagnostics.recording import DryRun, dry_runs
from ..diagnostics.source import warn
from ..dispatch.arguments import scalar_values
from ..dispatch.operation import operation
from ..layout.layout import Layout
from ..numpy.declaring import dispatch_to, entry_point
from ..ops.views import with_access
from . import hdf5, npy, replacing, zarr_store
from .loading import Loader
from .netcdf import library as netcdf
from .npz import Archive
from .paths import Format, PathLike, Place, agreed, naming, place_of
from .saving import array_to_save, in_npy_order
from .selecting import Selection
from .stored import Header, on_first_rank, read_run
from .streaming import stream_in, stream_out

_MODULES: dict[Format, Any] = {
    Format.NPY: npy,
    Format.HDF5: hdf5,
    Format.NETCDF: netcdf,
    Format.ZARR: zarr_store,
}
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
    array = array_to_save(arr)
    source, header = array._share, Header(array.shape, array.dtype)
    place = agreed(source.device, array.mesh, lambda: place_of(file, dataset, saving=True))
    if place.format is Format.NPY:
        source, header = in_npy_order(array)
    if not source.device.has_values:
        stream_out(source)
        if dry_runs:
            _UNWRITTEN.setdefault(dry_runs[-1], {})[place] = header
        return
    with naming(place.path):
        path = on_first_rank(array.mesh, lambda: os.path.realpath(place.path))
        if place.format is Format.NPY:
            npy.write(path, header, source)
        else:
            _MODULES[place.format].write(path, place.dataset, source)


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
    key: Any = ...,
    decode: bool | None = None,
    layout: Layout | None = None,
    device: str | None = None,
) -> Any:
    """Read an array from a .npy, HDF5 or NetCDF file, or from a Zarr store.

    A .npz archive gives a mapping of its arrays, or the one that `dataset` names. With `key`,
    which has integers and slices, only that part is read. `decode` applies `scale_factor` and
    `add_offset`, and turns fill values into NaN. By default it warns where that would matter.

    Collective, also for the ranks outside the mesh, which learn the shape and dtype. Each element
    is read once, and moves if its reader does not keep it. Nothing is ever unpickled or mapped.
    On ``device="meta"`` only the header is read.
    """
    if mmap_mode not in (None, "r", "c"):
        raise ValueError(f"mmap_mode={mmap_mode!r} cannot write through to a file; use save")
    loader = Loader(layout, device)
    place = loader.agreed(lambda: place_of(file, dataset, saving=False))
    with naming(place.path):
        found, header = loader.ask(lambda: _look_up(place, max_header_size))
        if header is not None:
            selection = Selection(header, scalar_values(key), bool(decode))
            if decode is None and str(header.packing):
                warn(
                    f"{header.dataset or place.path!r} has {header.packing}, but load gives the "
                    "stored values. Pass decode=True to apply that, or decode=False to keep them",
                    UserWarning,
                )
            array = loader.new_array(selection.header, partial(_fill, found, header, selection))
            return with_access(array, Access.READ_ONLY) if mmap_mode == "r" else array
    if key is not ...:
        raise ValueError(f"key= cannot read a part of the archive {place.path!r}")
    archive = Archive(found.path, loader, max_header_size)
    if place.dataset is None:
        return archive
    with archive:
        return archive[place.dataset]


def _look_up(place: Place, max_header_size: int) -> tuple[Place, Header | None]:
    """The full path with the format that will read it, and the header. An archive has none."""
    found = place._replace(path=(path := os.path.realpath(place.path)))
    if dry_runs and place in _UNWRITTEN.get(dry_runs[-1], ()):
        return found, _UNWRITTEN[dry_runs[-1]][place]
    if place.format is Format.NETCDF and not netcdf.is_for_the_library(path, place.dataset):
        found = found._replace(format=Format.HDF5)
    if place.format not in (Format.NPY, Format.NPZ):
        return found, _MODULES[found.format].read_header(path, place.dataset)
    replacing.require_file(path)
    return found, None if place.format is Format.NPZ else npy.read_header(path, max_header_size)


def _fill(place: Place, stored: Header, selection: Selection, target: Share) -> None:
    """Each chunk is decoded once, unless a key cuts it."""
    header = selection.header
    if not target.device.has_values:
        stream_in(target, header.dtype, chunks=header.chunks)
    elif header.offset is not None:
        read_run(place.path, header.offset, header.dtype, target)
    else:
        with ExitStack() as files:
            opening = partial(_MODULES[place.format].reading, place.path, stored)
            get = on_each_rank(HOST, target.tiling.grid, lambda: files.enter_context(opening()))
            stream_in(target, header.dtype, partial(selection.read, get), header.chunks)
