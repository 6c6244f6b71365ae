"""What a path and a dataset's name stand for."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

from ..comm.predicting import poll
from ..devices import Device
from ..layout.grid import Grid
from ..refusals import refusal

PathLike = str | bytes | os.PathLike[str] | os.PathLike[bytes]
METADATA = "zarr.json", ".zarray", ".zgroup"


class Format(Enum):
    NPY = (".npy",)
    NPZ = (".npz",)
    HDF5 = (".h5", ".hdf5", ".hdf", ".he5")
    NETCDF = (".nc", ".nc4")
    ZARR = (".zarr",)


class Place(NamedTuple):
    path: str
    format: Format = Format.NPY
    dataset: str | None = None


def is_path(file: Any) -> bool:
    return isinstance(file, str | bytes | os.PathLike)


def with_suffix(path: str, suffix: str) -> str:
    return path if path.endswith(suffix) else path + suffix


def agreed_path(device: Device, mesh: Grid, file: Any, suffix: str = "") -> str:
    """`agreed`, for a function that knows its format."""
    return agreed(device, mesh, lambda: Place(with_suffix(decoded(file), suffix))).path


def agreed(device: Device, mesh: Grid, find: Callable[[], Place]) -> Place:
    """The place that all ranks name. Collective, so that every earlier save has ended."""
    first, *others = poll(device, mesh, find)
    for rank, other in enumerate(others, 1):
        if other != first:
            error = ValueError(
                f"all ranks must name the same file and dataset, but rank 0 gave {_shown(first)} "
                f"and rank {rank} {_shown(other)}; for a file of one rank's own, use NumPy"
            )
            raise refusal(error)
    return first


def _shown(place: Place) -> str:
    return repr(place.path) + (f" with dataset={place.dataset!r}" if place.dataset else "")


def decoded(file: Any) -> str:
    if not is_path(file):
        reason = "the ranks cannot share an open file"
        raise refusal(TypeError(f"give a path, not a {type(file).__name__}: {reason}"))
    return os.fsdecode(file)


def is_store(path: Any) -> bool:
    """Whether it is the folder of a Zarr array or group."""
    return any(os.path.isfile(os.path.join(path, name)) for name in METADATA)


def place_of(file: Any, dataset: Any, saving: bool) -> Place:
    path = decoded(file)
    ending = path.rstrip(os.sep).lower()
    kind = next((kind for kind in Format if ending.endswith(kind.value)), None)
    if kind is None and (inside := _inside_a_store(path, saving)):
        names = [inside[2]] if dataset is None else [inside[2], dataset]
        return Place(inside[1], Format.ZARR, "/".join(map(_dataset_name, names)))
    kind = kind or (Format.NPY if saving else _by_contents(path))
    if saving and kind is Format.NETCDF:
        raise ValueError(
            f"NetCDF files such as {path!r} can only be read by load; save to .h5 or .zarr, "
            "or write them with mpiarray.xarray"
        )
    if saving and kind is Format.NPZ:
        raise ValueError(f"{path!r} is a .npz archive, which savez writes")
    if saving and kind is Format.NPY:
        path = with_suffix(path, ".npy")
    if dataset is not None and kind is Format.NPY:
        raise ValueError(f"{path!r} holds one array; dataset= is for .npz, HDF5, NetCDF and Zarr")
    return Place(path, kind, None if dataset is None else _dataset_name(dataset))


def _inside_a_store(path: str, saving: bool) -> re.Match[str] | None:
    """`store.zarr/a` as the store and the name. A save goes through the root, whose metadata it
    may change; a load needs only the array's own folder, unless a killed save has moved that."""
    inside = re.fullmatch(r"(.*\.zarr)/+(.+)", path, re.IGNORECASE)
    if inside is None or path.endswith(".npy") or not is_store(inside[1]):
        return None
    return inside if saving or not os.path.exists(path) else None


def _by_contents(path: str) -> Format:
    """For a load without a known suffix. A store's root need not have metadata."""
    if os.path.isdir(path) and (is_store(path) or any(map(is_store, Path(path).iterdir()))):
        return Format.ZARR
    if os.path.isfile(path):
        with open(path, "rb") as file:
            if file.read(4) in (b"CDF\1", b"CDF\2", b"CDF\5", b"\x89HDF"):
                return Format.NETCDF
    return Format.NPY


def _dataset_name(name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f"dataset must be a string, not {name!r}")
    if {"", ".", ".."} & {*name.strip("/").split("/")} or {"\0", "\\"} & {*name}:
        raise ValueError(f"dataset must be a name such as 'u' or 'fields/u', not {name!r}")
    return name.strip("/")


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Let a system error name the user's path, rather than a temporary one or none."""
    try:
        yield
    except OSError as error:
        if error.errno:
            error.filename = path
        raise
