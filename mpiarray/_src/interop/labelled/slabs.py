"""Running xarray's own code on each rank's slab."""

import zlib
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import xarray as xr

from ...automatic.results import automatic, explicit, settled
from ...comm.mesh import alone
from ...comm.predicting import poll
from ...devices import HOST
from ...layout.layout import tiling_for
from ...layout.region import key_of
from ...layout.tiling import Tiling
from ...numpy.creation.conversion import asarray
from ...numpy.creation.from_blocks import from_local
from .splitting import Split, Splitting, as_dataset, data_of, is_sharded, mesh_of, with_data


def map_slabs(obj: Any, func: Callable[[Any], Any], split: Split) -> Any:
    dataset, back = as_dataset(obj)
    with mesh_of(dataset):
        splitting = Splitting(dataset, _split_now(dataset) if split is None else split)
    mesh, dims, results = splitting.mesh, splitting.dims, list[Any]()
    if short := [dim for dim in dims if not _has_a_part_for_each(dataset, dim, splitting)]:
        raise ValueError(f"{short[0]!r} is too short to give each rank a slab; pass another split=")
    slab = back(_own_slab(dataset, splitting))

    def run() -> Any:
        with alone():
            result = func(slab)
            if not isinstance(result, xr.Dataset | xr.DataArray):
                raise TypeError(f"func must give a Dataset or a DataArray, not {type(result)}")
            if lost := [dim for dim in dims if dim not in result.dims]:
                raise ValueError(
                    f"func must keep the split dimension {lost[0]!r}; "
                    "pass another split= to work along it"
                )
            result, restore = as_dataset(result)
            results.extend((with_data(result, lambda _, v: np.asarray(v.data)), restore))
        return {name: _form(variable, dims) for name, variable in results[0].variables.items()}

    first, *others = poll(HOST, mesh, run)
    for name in {name: None for forms in (first, *others) for name in forms}:
        if any(forms.get(name) != first.get(name) for forms in others):
            raise ValueError(
                f"the ranks' results differ in {name!r}, apart from {dims}. func must keep the "
                "split dimensions; resplit first to work along one of them"
            )
    return results[1](_joined(results[0], splitting))


def _split_now(dataset: Any) -> Split:
    """That of the largest sharded variable, if its mesh axes each split a dimension."""
    for variable in sorted(filter(is_sharded, dataset.variables.values()), key=lambda v: -v.size):
        if isinstance(tiling := variable.data._share.tiling, Tiling):
            pairs = zip(variable.dims, tiling.splits, strict=True)
            by_axis = {axis: dim for dim, split in pairs for axis in split.mesh_axes}
            return list(dict.fromkeys(by_axis[axis] for axis in sorted(by_axis))) or None
    return None


def _vector(length: int, dim: Hashable, splitting: Splitting) -> Tiling:
    layout = splitting.layout_for([dim])
    assert layout is not None
    return tiling_for(layout, (length,))


def _has_a_part_for_each(dataset: Any, dim: Hashable, splitting: Splitting) -> bool:
    return _vector(dataset.sizes[dim], dim, splitting).splits[0].shortest > 0


def _own_slab(dataset: Any, splitting: Splitting) -> Any:
    """With read-only NumPy arrays. Collective."""
    regions = {dim: _vector(dataset.sizes[dim], dim, splitting).region for dim in splitting.dims}
    own = {dim: key_of(region or ())[0] for dim, region in regions.items()}

    def blank(_: Hashable, variable: Any) -> Any:
        is_ours = data_of(variable) is not None
        return (
            np.broadcast_to(np.zeros((), variable.dtype), variable.shape)
            if is_ours
            else variable._data
        )

    def block(name: Hashable, variable: Any) -> Any:
        if (data := data_of(dataset.variables[name])) is None:
            return variable._data
        if (layout := splitting.layout_for(variable.dims)) is None:
            return np.asarray(automatic(explicit(data)))
        return HOST.read_only(asarray(explicit(data), layout=layout, device="cpu").local)

    return with_data(with_data(dataset, blank).isel(own), block)


def _form(variable: Any, dims: list[Hashable]) -> tuple[Any, ...]:
    """What must be the same on every rank. Without a split dimension, that includes the values."""
    lengths = [None if dim in dims else length for dim, length in variable.sizes.items()]
    if None in lengths:
        return variable.dims, lengths, "text" if variable.dtype.kind in "US" else variable.dtype
    values = variable.to_numpy()
    return (
        variable.dims,
        lengths,
        repr(values.tolist()) if values.dtype.hasobject else zlib.crc32(values.tobytes()),
    )


def _joined(own: Any, splitting: Splitting) -> Any:
    """Coordinates along one dimension are gathered, and all else that is split stays in place."""
    variables = {}
    for name, variable in own.variables.items():
        layout, data = splitting.layout_for(variable.dims), variable.to_numpy()
        if (
            layout is not None
            and variable.ndim == 1
            and (name in own.coords or data.dtype.hasobject)
        ):
            axes = _vector(0, variable.dims[0], splitting).splits[0].mesh_axes
            data = np.concatenate(poll(HOST, splitting.mesh, data.copy, axes))
        elif layout is not None:
            data = automatic(settled(from_local(np.array(data, order="C"), layout)))
        variables[name] = xr.Variable(variable.dims, data, variable.attrs, variable.encoding)
    coords = {name: variables.pop(name) for name in own.coords}
    return xr.Dataset(variables, coords, own.attrs)
