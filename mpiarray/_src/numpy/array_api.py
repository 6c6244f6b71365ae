"""What the Array API standard asks for besides functions of arrays: inspection and DLPack."""

import importlib
from types import ModuleType
from typing import Any

import numpy as np

from ..array.distarray import DistArray
from ..devices.selection import as_block, available_devices, device_name
from ..layout.layout import Layout
from .creation.conversion import asarray
from .declaring import creator

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


class __array_namespace_info__:
    """The standard's inspection namespace. Not collective."""

    def capabilities(self) -> dict[str, Any]:
        """The standard's optional features that are supported, as in NumPy."""
        return dict(np.__array_namespace_info__().capabilities())

    def default_device(self) -> str:
        """The name of the device of new arrays."""
        return device_name(None)

    def devices(self) -> tuple[str, ...]:
        """The names of the devices that this rank can use."""
        return available_devices()

    def default_dtypes(self, *, device: str | None = None) -> dict[str, Any]:
        """The default dtype of each kind, which is NumPy's."""
        device_name(device)
        return dict(np.__array_namespace_info__().default_dtypes())

    def dtypes(self, *, device: str | None = None, kind: Any = None) -> dict[str, Any]:
        """The standard's dtypes by name; with `kind`, those of that kind."""
        device_name(device)
        return dict(np.__array_namespace_info__().dtypes(kind=kind))


def array_namespace(api_version: str | None, is_automatic: bool) -> ModuleType:
    if api_version not in (None, *API_VERSIONS):
        raise ValueError(f"version {api_version!r} of the Array API standard is not supported")
    return importlib.import_module("mpiarray.numpy" if is_automatic else "mpiarray")


@creator
def from_dlpack(
    x: Any, /, *, device: str | None = None, copy: bool | None = None, layout: Layout | None = None
) -> DistArray:
    """`asarray` of an array that every rank has. `from_local` wraps blocks without a copy."""
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"{type(x).__name__} has no __dlpack__")
    if not isinstance(x, DistArray):
        x = np.from_dlpack(x) if isinstance(x, np.ndarray) else as_block(x)[0]
    return asarray(x, layout=layout, device=device, copy=copy)
