"""Which dimensions of an xarray object are split, and moving its variables accordingly."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from ... import settings
from ...array.distarray import DistArray
from ...automatic.results import automatic, explicit, placed
from ...comm.local_errors import on_each_rank
from ...comm.mesh import Mesh, default_mesh, folded
from ...comm.opening import open_device
from ...comm.predicting import poll
from ...devices import HOST
from ...dispatch.arguments import is_replicated
from ...io.loading import Loader
from ...io.stored import Header
from ...io.streaming import stream_in
from ...layout.layout import Layout
from ...layout.placements import Replicate, Shard
from ...layout.region import Region, key_of
from ...numpy.creation.conversion import asarray

Split = Hashable | Sequence[Hashable] | None
_NAMELESS = "<this array>"
_TIMES = ("time", "t", "valid_time", "date", "step")


def as_dataset(obj: Any) -> tuple[Any, Callable[[Any], Any]]:
    """And what turns such a dataset back into the kind of `obj`."""
    if isinstance(obj, xr.Dataset):
        return obj, lambda dataset: dataset

    def back(dataset: Any) -> Any:
        array = dataset[_NAMELESS]
        array.name = obj.name
        return array

    return obj.to_dataset(name=_NAMELESS), back


def data_of(variable: Any) -> Any:
    """Its array if that is one of ours, and else None. `Variable.data` would read a lazy one."""
    return variable._data if isinstance(variable._data, DistArray) else None


def is_sharded(variable: Any) -> bool:
    return (data := data_of(variable)) is not None and not is_replicated(data)


def mesh_of(dataset: Any) -> Any:
    meshes = (v.data.mesh for v in dataset.variables.values() if is_sharded(v))
    return next(meshes, None) or default_mesh()


def with_data(dataset: Any, function: Callable[[Hashable, Any], Any]) -> Any:
    """A shallow copy, in which all variables but the indexes have what `function` gives."""
    result = dataset.copy()
    for name, variable in result.variables.items():
        if name not in dataset.xindexes and not isinstance(variable, xr.IndexVariable):
            variable.data = function(name, dataset.variables[name])
    return result


class Splitting:
    """A mesh, and the dimension that each of its axes splits."""

    def __init__(self, dataset: Any, split: Split) -> None:
        self.mesh: Mesh = default_mesh()
        given = split if isinstance(split, tuple | list) else [split]
        self.dims = list(self._default(dataset) if split is None else given)
        if split is not None and (not {*dataset.dims} >= {*given} or len({*given}) < len(given)):
            raise ValueError(
                f"split must name distinct dimensions of {list(dataset.dims)}: {split!r}"
            )
        if len(self.dims) > self.mesh.ndim:
            mesh = folded(self.mesh, len(self.dims))
            if mesh is None:
                raise ValueError(
                    f"split names {len(self.dims)} dimensions, too many for {self.mesh}"
                )
            self.mesh = mesh

    def _default(self, dataset: Any) -> list[Hashable]:
        """Of the largest variable: the first that is long enough, or else the longest two."""
        largest = max(dataset.variables.values(), key=lambda v: v.size, default=xr.Variable((), 0))
        dims = [dim for dim in largest.dims if not _is_time(dataset, dim)] or list(largest.dims)
        longest = sorted(dims, key=lambda dim: -dataset.sizes[dim])
        for dim in dims if self.mesh.ndim == 1 else ():
            length, ranks = dataset.sizes[dim], self.mesh.size
            if length >= 8 * ranks or (length >= ranks and dim == longest[0]):
                return [dim]
        count = 2 if self.mesh.ndim == 1 and folded(self.mesh, 2) else self.mesh.ndim
        return [dim for dim in dims if dim in longest[:count]]

    def layout_for(self, dims: Sequence[Hashable]) -> Layout | None:
        """None for a variable that has no split dimension. The last also takes any spare axes."""
        if not {*dims} & {*self.dims}:
            return None
        chosen = self.dims + self.dims[-1:] * (self.mesh.ndim - len(self.dims))
        return Layout(
            self.mesh, [Shard(dims.index(d)) if d in dims else Replicate() for d in chosen]
        )


def _is_time(dataset: Any, dim: Hashable) -> bool:
    if str(dim).lower() in _TIMES or dim in dataset.encoding.get("unlimited_dims", ()):
        return True
    if dim not in dataset.coords:
        return False
    steps = dataset.variables[dim]
    is_dated = "calendar" in steps.encoding or " since " in str(steps.attrs.get("units"))
    return is_dated or steps.dtype.kind in "mM" or steps.attrs.get("axis") == "T"


def distributed(dataset: Any, splitting: Splitting, device: str | None = None) -> Any:
    """Collective. A variable that has not been read yet is read in pieces, each by one rank."""
    mesh = splitting.mesh
    forms = {str(name): (v.dims, v.shape, v.dtype) for name, v in dataset.variables.items()}
    if any(other != forms for other in poll(open_device(mesh, "cpu"), mesh, lambda: forms)):
        raise ValueError("every rank must give the same variables, with the same shapes and dtypes")

    def spread(name: Hashable, variable: Any) -> Any:
        is_large = variable.nbytes > settings.SMALL_BYTES
        layout = splitting.layout_for(variable.dims) if is_large else None
        if (data := data_of(variable)) is not None:
            is_moved = layout is not None or device is not None
            return (
                automatic(explicit(asarray(data, layout=layout, device=device)))
                if is_moved
                else data
            )
        if not isinstance(variable.dtype, np.dtype):
            return variable.data
        # Only reading strings shows how long they are.
        if layout is not None and variable.dtype.kind in "biufcmM":
            return _read(variable, layout, device)
        values = on_each_rank(HOST, mesh, lambda: variable.to_numpy())
        is_data = name not in dataset.coords and values.dtype.kind in "biufc" and values.ndim
        return placed(values, mesh, device, copy=True) if is_data else values

    return with_data(dataset, spread)


def _read(variable: Any, layout: Layout, device: str | None) -> DistArray:
    def read(region: Region, values: Any) -> None:
        piece = variable[key_of(region)].to_numpy()
        np.copyto(values, piece, "same_kind")

    stored = variable.encoding.get("preferred_chunks") or {}
    lengths = (stored.get(dim, 1) for dim in variable.dims)
    chunks = tuple(n if isinstance(n, int) else 1 for n in lengths) if stored else None
    header = Header(variable.shape, variable.dtype)
    return automatic(
        Loader(layout, device).new_array(header, lambda x: stream_in(x, header.dtype, read, chunks))
    )
