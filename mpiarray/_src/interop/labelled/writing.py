"""Writing NetCDF files and Zarr stores through xarray's own encoders, a piece at a time."""

import errno
import os
import shutil
from collections.abc import Hashable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ...automatic.results import automatic, explicit
from ...comm.local_errors import on_each_rank
from ...devices import HOST
from ...io import replacing, zarr_store
from ...io.netcdf.library import chunks_of
from ...io.paths import agreed_path, is_store, naming
from ...io.stored import on_first_rank, opened_on_first_rank
from ...io.streaming import stream_out
from ...layout.region import Region, key_of
from .splitting import data_of, is_sharded, mesh_of, with_data

_UNITS = {"D": "days", "h": "hours", "m": "minutes", "s": "seconds"}
_UNITS |= {"ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}


class Draft:
    """A dataset to be written. Its `large` variables are stored apart from all the rest."""

    def __init__(self, obj: Any, encoding: Mapping[Hashable, Any] | None) -> None:
        self.mesh, self._encoding = mesh_of(dataset := _named(obj)), dict(encoding or {})
        if unknown := self._encoding.keys() - dataset.variables.keys():
            raise KeyError(
                f"encoding names variables that the dataset lacks: {sorted(map(str, unknown))}"
            )
        self.large = {
            name: _with_encoding(variable, self._encoding.get(name))
            for name, variable in dataset.variables.items()
            if is_sharded(variable) and variable.dtype.kind in "biufcmM" and variable.size > 1
        }
        self._rest = with_data(
            dataset, lambda name, v: v._data if name in self.large else _whole(v)
        )
        self._firsts = {n: v.data[(slice(1),) * v.ndim].to_numpy() for n, v in self.large.items()}

    @property
    def unlimited(self) -> list[Hashable]:
        return [
            dim for dim in self._rest.encoding.get("unlimited_dims", ()) if dim in self._rest.dims
        ]

    def encoded(self, store: Any, name: Hashable, values: Any) -> Any:
        """A piece of a large variable, as it is stored."""
        piece, sample = self._encoded(store, name, values), self._sample(store, name)
        if (piece.dtype, piece.attrs.get("units")) != (sample.dtype, sample.attrs.get("units")):
            raise ValueError(
                f"the encoding of {name!r} cannot hold all its values; give finer units"
            )
        return piece.values

    def _encoded(self, store: Any, name: Hashable, values: Any) -> Any:
        variable = self.large[name]
        piece = xr.Variable(variable.dims, values, variable.attrs, variable.encoding)
        return store.encode({name: piece}, {})[0][name]

    def _sample(self, store: Any, name: Hashable) -> Any:
        """The first element, encoded."""
        return self._encoded(store, name, self._firsts[name])

    def write_rest(self, store: Any, **options: Any) -> None:
        """All the metadata, and the values of all but the large variables."""
        dataset, encoding, blanks = self._rest.copy(), dict(self._encoding), []
        for name, variable in self.large.items():
            sample, blank = self._sample(store, name), dataset.variables[name]
            blanks.append(sample.values)
            blank.data = np.broadcast_to(blanks[-1], variable.shape)
            # Names of other variables, which decide what counts as a coordinate.
            links = {
                k: v for k, v in variable.encoding.items() if k in xr.conventions.CF_RELATED_DATA
            }
            blank.attrs = {k: v for k, v in sample.attrs.items() if k not in links}
            blank.encoding = sample.encoding | links
            if name in encoding:
                encoding[name] = blank.encoding
        writer = _AllBut(blanks, grows=bool(options.get("unlimited_dims")))
        dataset.dump_to_store(store, writer=writer, encoding=encoding, **options)


class _AllBut:
    """In place of xarray's `ArrayWriter`."""

    def __init__(self, blanks: list[Any], grows: bool) -> None:
        self._blanks, self._grows = blanks, grows

    def add(self, source: Any, target: Any, region: Any = None) -> None:
        if not any(np.may_share_memory(source, blank) for blank in self._blanks):
            target[region or ...] = source
        elif self._grows:  # NetCDF chooses later variables' chunks by the lengths so far
            last = tuple(slice(length - 1, length) for length in source.shape)
            target[last] = source[last]


def _named(obj: Any) -> Any:
    """With the names by which `xarray.open_dataarray` finds an array again."""
    if isinstance(obj, xr.Dataset):
        return obj
    if obj.name is not None and obj.name not in obj.coords and obj.name not in obj.dims:
        return obj.to_dataset()
    dataset = obj.to_dataset(name="__xarray_dataarray_variable__")
    return dataset if obj.name is None else dataset.assign_attrs(__xarray_dataarray_name__=obj.name)


def _whole(variable: Any) -> Any:
    """Sharded strings, whose encoding depends on all of them, take the bounded gather."""
    if (data := data_of(variable)) is None:
        return variable._data
    return data.to_numpy() if data.size <= 1 else np.asarray(automatic(explicit(data)))


def _with_encoding(variable: Any, given: Any) -> Any:
    """xarray would infer the units of times from each piece anew."""
    variable = variable.copy(deep=False)
    variable.encoding = dict(variable.encoding if given is None else given)
    if variable.dtype.kind in "mM" and "units" not in variable.encoding:
        unit = _coarsest_unit(explicit(variable.data))
        variable.encoding["units"] = unit + " since 1970-01-01" * (variable.dtype.kind == "M")
        variable.encoding.setdefault("dtype", np.dtype(np.int64))
    return variable


def _coarsest_unit(times: Any) -> str:
    """In which all of them are whole numbers. Collective."""
    kind, is_missing = times.dtype.kind, np.isnat(times)
    whole = (u for u in _UNITS if (is_missing | (times.astype(f"{kind}8[{u}]") == times)).all())
    return _UNITS[next(whole)]


def _expanded(mesh: Any, file: Any) -> str:
    return os.path.expanduser(agreed_path(HOST, mesh, file))


def to_netcdf(
    obj: Any,
    file: Any,
    mode: str,
    format: str | None,
    group: str | None,
    encoding: Any,
    unlimited_dims: Any,
) -> None:
    if mode not in ("w", "a"):
        raise ValueError(f"mode must be 'w' or 'a', not {mode!r}")
    draft = Draft(obj, encoding)
    mesh, path = draft.mesh, _expanded(draft.mesh, file)
    unlimited = draft.unlimited if unlimited_dims is None else unlimited_dims
    unlimited = [unlimited] if isinstance(unlimited, str) else list(unlimited)
    if unknown := [dim for dim in unlimited if dim not in obj.dims]:
        raise ValueError(f"unlimited_dims names dimensions that the dataset lacks: {unknown}")

    def opened() -> Any:
        is_added = mode == "a" and os.path.exists(path)
        if is_added:
            shutil.copyfile(path, scratch)
        options = {"format": format or "NETCDF4", "group": group}
        return closing(
            xr.backends.NetCDF4DataStore.open(scratch, "a" if is_added else "w", **options)
        )

    def stored_chunks(name: Hashable) -> tuple[int, ...] | None:
        return chunks_of(store.ds.variables[name])

    def put(name: Hashable, region: Region, values: Any) -> None:
        target = store.ds.variables[name]
        target.set_auto_maskandscale(False)
        target[key_of(region)] = draft.encoded(store, name, values)

    with replacing.draft_of(mesh, path) as scratch, opened_on_first_rank(mesh, opened) as store:
        on_first_rank(mesh, lambda: draft.write_rest(store, unlimited_dims=unlimited))
        for name, variable in draft.large.items():
            chunks = on_first_rank(mesh, partial(stored_chunks, name))
            stream_out(variable.data._share, partial(put, name), chunks, sequential=True)


def to_zarr(
    obj: Any,
    file: Any,
    mode: str | None,
    encoding: Any,
    consolidated: bool | None,
    zarr_format: int | None,
) -> None:
    if mode not in (None, "w", "w-"):
        raise ValueError(f"mode must be 'w' or 'w-', not {mode!r}; mpiarray.save adds to a store")
    draft = Draft(obj, encoding)
    mesh, path = draft.mesh, _expanded(draft.mesh, file)

    def opened(mode: str, **options: Any) -> Any:
        return xr.backends.ZarrStore.open_group(scratch, mode, zarr_format=zarr_format, **options)

    def prepare() -> None:
        if os.path.exists(target) and (
            mode != "w" or not (is_store(target) or not os.listdir(target))
        ):
            reason = "It is there already; mode='w' replaces a Zarr store, and nothing else"
            raise FileExistsError(errno.EEXIST, reason, path)
        if os.path.exists(target):
            replacing.require_writable(target)
        with closing(opened("w", consolidate_on_close=consolidated is not False)) as store:
            draft.write_rest(store)
        for part in Path(scratch).rglob("*"):
            replacing.sync(str(part))

    def finish() -> None:
        zarr_store.sync_metadata(scratch)
        replacing.commit(scratch, target)

    with naming(path):
        target = on_first_rank(mesh, lambda: os.path.realpath(path))
        on_first_rank(mesh, lambda: os.makedirs(os.path.dirname(target), exist_ok=True))
        with replacing.scratch_beside(mesh, target, in_turn=True) as scratch:
            on_first_rank(mesh, prepare)
            store = on_each_rank(HOST, mesh, lambda: opened("r", consolidated=False))
            for name, variable in draft.large.items():
                encode = partial(draft.encoded, store, name)
                zarr_store.write_elements(scratch, str(name), variable.data._share, encode)
            on_first_rank(mesh, finish)
