"""HDF5 through a serial h5py.

One rank makes room for a contiguous dataset, and all then write into it by MPI-IO.
"""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.format import drop_metadata
from numpy.typing import NDArray

from ..array.share import Share
from ..devices.base import DType
from . import replacing
from .netcdf.packing import Packing
from .stored import (
    DEFAULT_DATASET,
    Getter,
    Header,
    checked,
    decoding,
    no_such_dataset,
    only_dataset,
    optional_module,
)

_KIND = "an HDF5 or NetCDF-4 file"
_METADATA_BYTES = 2**16
"""Ample for what HDF5 adds to a file for one dataset."""


def read_header(path: str, name: str | None) -> Header:
    with _opened(path) as file:
        name = name or only_dataset(_datasets(file, path), path)
        name = _variable_called(name, file)
        dataset = file.get(name)
        if not isinstance(dataset, _h5py().Dataset):
            raise no_such_dataset(name, _datasets(file, path), path)
        if dataset.shape is None:
            raise ValueError(f"the dataset {name!r} of {path!r} has no shape, and so no array")
        with decoding(path, _KIND):
            dtype, offset = drop_metadata(dataset.dtype), _offset_of(dataset, file)
            packing = Packing.of(dataset.attrs, dtype)
        header = Header(dataset.shape, dtype, offset, False, dataset.chunks, name, packing)
        return checked(header, path)


@contextmanager
def reading(path: str, header: Header) -> Iterator[Getter]:
    def get(key: tuple[slice, ...], values: NDArray[Any]) -> None:
        with decoding(path, _KIND):
            if dataset.dtype.kind in "iuf" and dataset.ndim:
                dataset.read_direct(values, key)
            else:
                values[...] = dataset[key[: dataset.ndim]][(..., *key[dataset.ndim :])]

    with _opened(path) as file:
        dataset = file[header.dataset]
        yield get


def write(path: str, name: str | None, source: Share) -> None:
    """Collective."""
    replacing.write_in_parallel(path, source, partial(_prepare, path, name, source), in_turn=True)


def _h5py() -> Any:
    return optional_module("h5py")


def _opened(path: str) -> Any:
    h5py = _h5py()
    replacing.require_file(path)
    with decoding(path, _KIND):
        return h5py.File(path, "r")


def _variable_called(name: str, file: Any) -> str:
    """NetCDF-4 renames a variable that has the name of a dimension, but is not its coordinate."""
    group, slash, last = name.rpartition("/")
    renamed = f"{group}{slash}_nc4_non_coord_{last}"
    return renamed if renamed in file else name


def _datasets(file: Any, path: str) -> list[str]:
    """Without NetCDF's dimensions and coordinates, unless there is nothing else."""
    found = {}

    def note(name: str, item: Any) -> None:
        if isinstance(item, _h5py().Dataset):
            found[name] = item.is_scale

    with decoding(path, _KIND):
        file.visititems(note)
    return [name for name, is_scale in found.items() if not is_scale] or list(found)


def _offset_of(dataset: Any, file: Any) -> int | None:
    """Where the dataset lies in this file, if it does so byte for byte as NumPy would hold it."""
    if dataset.file != file or dataset.dtype.kind not in "biufc":
        return None
    is_plain = dataset.id.get_type() == _h5py().h5t.py_create(dataset.dtype, logical=True)
    return dataset.id.get_offset() if is_plain and dataset.id.get_storage_size() else None


def _prepare(path: str, name: str | None, source: Share, scratch: str) -> int | None:
    """Make the new file but for the elements, and say where those go, if there are any."""
    kind, keeps_others = _type_for(source.dtype), False
    replacing.create(scratch, path)
    if os.path.exists(path) and os.path.getsize(path):
        with _opened(path) as old:
            _check_closed(old, path)
            names = [] if name else _datasets(old, path)
            name = name or (only_dataset(names, path) if names else DEFAULT_DATASET)
            _check_replaceable(old, name, path)
            keeps_others = list(old) != [name] or bool(old.attrs or old.userblock_size)
    if keeps_others:
        shutil.copyfile(path, scratch)
    # HDF5 cannot close a file on a full disk, so find out first.
    size = os.path.getsize(scratch)
    replacing.reserve(scratch, size + source.tiling.size * source.dtype.itemsize + _METADATA_BYTES)
    os.truncate(scratch, size)
    with _h5py().File(scratch, "r+" if keeps_others else "w") as file:
        offset = _allocate(file, name or DEFAULT_DATASET, kind, source.tiling.shape)
    replacing.reserve(scratch, os.path.getsize(scratch))
    return offset


def _check_closed(file: Any, path: str) -> None:
    """HDF5's lock stops other processes only. A writer in this one would go on in the old file."""
    if file.id.get_intent() & _h5py().h5f.ACC_RDWR:
        raise OSError(errno.EBUSY, "The file is open for writing; close it before saving", path)


def _check_replaceable(file: Any, name: str, path: str) -> None:
    h5py, parts = _h5py(), name.split("/")
    for depth in range(1, len(parts)):
        parent = "/".join(parts[:depth])
        if isinstance(file.get(parent, getlink=True), h5py.ExternalLink):
            raise ValueError(f"{parent!r} in {path!r} is a link to another file; save to that")
        if isinstance(file.get(parent), h5py.Dataset):
            raise ValueError(f"{parent!r} in {path!r} is a dataset, and cannot hold {name!r}")
    if isinstance(file.get(name), h5py.Group):
        raise ValueError(f"{name!r} in {path!r} is a group, which a dataset may not replace")


def _type_for(dtype: DType) -> Any:
    h5py = _h5py()
    try:
        tagged = h5py.opaque_dtype(dtype) if dtype.kind in "mM" else dtype
        kind = h5py.h5t.py_create(tagged, logical=True)
    except (TypeError, ValueError):
        kind = None
    if kind is None or kind.get_size() != np.dtype(dtype).itemsize:
        raise TypeError(f"HDF5 has no type for {dtype}; save it as .npy")
    return kind


def _allocate(file: Any, name: str, kind: Any, shape: tuple[int, ...]) -> int | None:
    h5py = _h5py()
    if file.get(name, getlink=True) is not None:
        del file[name]
    options = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    options.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    options.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    created = h5py.h5d.create(file.id, None, kind, h5py.h5s.create_simple(shape), options)
    file[name] = h5py.Dataset(created)
    return None if 0 in shape else created.get_offset()
