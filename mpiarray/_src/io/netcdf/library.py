"""NetCDF, read by its own library: HDF5's view of a NetCDF-4 file is not always NetCDF's."""

import importlib.util
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import replacing
from ..stored import (
    Getter,
    Header,
    checked,
    decoding,
    no_such_dataset,
    only_dataset,
    optional_module,
)
from .packing import Packing

_KIND = "a NetCDF file"


def is_for_the_library(path: str, name: str | None) -> bool:
    """Without it h5py still reads NetCDF-4, as it does the files and types that NetCDF lacks."""
    replacing.require_file(path)
    if _is_classic(path):
        return True
    if not importlib.util.find_spec("netCDF4"):
        return False
    if not importlib.util.find_spec("h5py"):
        return True
    try:
        with _opened(path) as file:
            found = [v for key, v in _variables(file) if name in (None, key)]
            return not any(map(_is_from_h5py, found))
    except ValueError:
        return False


def _is_from_h5py(variable: Any) -> bool:
    """A plain HDF5 dataset, or complex numbers or booleans, which NetCDF gives another type."""
    is_boolean = getattr(variable.datatype, "enum_dict", None) == {"FALSE": 0, "TRUE": 1}
    is_phony = any(dim.startswith("phony_dim_") for dim in variable.dimensions)
    return is_boolean or is_phony or getattr(variable.dtype, "names", None) == ("r", "i")


def read_header(path: str, name: str | None) -> Header:
    check_length(path)
    with _opened(path) as file:
        variables = dict(_variables(file))
        data = [key for key, v in variables.items() if v.dimensions[:1] != (v.name,)]
        name = name or only_dataset(data or list(variables), path)
        if name not in variables:
            raise no_such_dataset(name, list(variables), path)
        variable = variables[name]
        is_ragged = isinstance(variable.datatype, optional_module("netCDF4").VLType)
        dtype = np.dtype(object if is_ragged else variable.dtype)
        attributes = {key: _attribute(variable, key) for key in variable.ncattrs()}
        packing = Packing.of(attributes, dtype)
        header = Header(variable.shape, dtype, None, False, chunks_of(variable), name, packing)
        return checked(header, path)


def chunks_of(variable: Any) -> tuple[int, ...] | None:
    chunks = variable.chunking()
    return tuple(chunks) if isinstance(chunks, list) else None


@contextmanager
def reading(path: str, header: Header) -> Iterator[Getter]:
    def get(key: tuple[slice, ...], values: NDArray[Any]) -> None:
        with decoding(path, _KIND):
            values[...] = variable[key or ...]

    with _opened(path) as file:
        variable = dict(_variables(file))[header.dataset]
        variable.set_auto_maskandscale(False)
        variable.set_auto_chartostring(False)
        yield get


def _opened(path: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # of the types that it skips, and of NumPy's ABI
        netcdf = optional_module("netCDF4")
        with decoding(path, _KIND):
            return netcdf.Dataset(path)


def _variables(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    yield from ((prefix + name, variable) for name, variable in group.variables.items())
    for name, child in group.groups.items():
        yield from _variables(child, f"{prefix}{name}/")


def _attribute(variable: Any, name: str) -> Any:
    try:
        return variable.getncattr(name)
    except KeyError:  # of a type that the library cannot give
        return ()


def check_length(path: str) -> None:
    """The library would read zeros past the end of a NetCDF-3 file."""
    if not _is_classic(path):
        return
    with _opened(path) as file:
        needed = _header_bytes(file) + sum(
            v.size * v.dtype.itemsize for v in file.variables.values()
        )
    if (found := os.path.getsize(path)) < needed:
        raise ValueError(f"{path!r} is truncated: it has {found:,} bytes of at least {needed:,}")


def _is_classic(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(3) == b"CDF"


def _header_bytes(file: Any) -> int:
    """The least that the format allows. The library does not tell where the data start."""

    def counted(item: Any) -> int:
        length = len(item) if isinstance(item, str | bytes) else np.asarray(item).nbytes
        return 4 + length + -length % 4

    def attributes(owner: Any) -> int:
        return 8 + sum(counted(key) + 4 + counted(owner.getncattr(key)) for key in owner.ncattrs())

    offset = 4 if file.data_model == "NETCDF3_CLASSIC" else 8
    dimensions = sum(counted(name) + 4 for name in file.dimensions)
    variables = (counted(v.name) + 12 + 4 * v.ndim + attributes(v) for v in file.variables.values())
    return 24 + dimensions + attributes(file) + sum(variables) + offset * len(file.variables)
