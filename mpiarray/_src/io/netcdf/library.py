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


def is_for_the_library(path: str) -> bool:
    """Without it, and for HDF5 that it refuses, h5py still reads NetCDF-4."""
    replacing.require_file(path)
    with open(path, "rb") as file:
        if file.read(3) == b"CDF":
            return True
    if not importlib.util.find_spec("netCDF4"):
        return False
    try:
        _opened(path).close()
    except ValueError:
        return not importlib.util.find_spec("h5py")
    return True


def read_header(path: str, name: str | None) -> Header:
    with _opened(path) as file:
        variables = dict(_variables(file))
        _check_length(path, file)
        data = [key for key, v in variables.items() if v.dimensions[:1] != (v.name,)]
        name = name or only_dataset(data or list(variables), path)
        if name not in variables:
            raise no_such_dataset(name, list(variables), path)
        variable = variables[name]
        is_ragged = isinstance(variable.datatype, optional_module("netCDF4").VLType)
        dtype, chunks = np.dtype(object if is_ragged else variable.dtype), variable.chunking()
        attributes = {key: _attribute(variable, key) for key in variable.ncattrs()}
        chunks = tuple(chunks) if isinstance(chunks, list) else None
        header = Header(variable.shape, dtype, None, False, chunks, name)
        return checked(header._replace(packing=Packing.of(attributes, dtype)), path)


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


def _check_length(path: str, file: Any) -> None:
    """The library would read zeros past the end of a NetCDF-3 file."""
    if file.data_model.startswith("NETCDF3"):
        needed = sum(v.size * v.dtype.itemsize for v in file.variables.values())
        if (found := os.path.getsize(path)) < needed:
            raise ValueError(f"{path!r} is truncated: it has {found:,} bytes of over {needed:,}")
