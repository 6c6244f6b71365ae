"""Opening NetCDF files and Zarr stores."""

import glob
import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import xarray as xr

from ...comm.local_errors import on_each_rank
from ...comm.mesh import default_mesh
from ...devices import HOST
from ...io.netcdf.library import check_length
from ...io.paths import agreed_path, is_path, is_store
from ...io.stored import on_first_rank
from .splitting import Split, Splitting, distributed

_FOR_COMBINING = ("compat", "data_vars", "coords", "join", "fill_value", "combine_attrs")


def open_dataset(
    path: Any, split: Split = None, *, device: str | None = None, **options: Any
) -> Any:
    """Read a NetCDF file or a Zarr store into a dataset of automatic arrays. Collective.

    `split` names the dimension to divide among the ranks, or one for each axis of the mesh. By
    default it is a long one that is not time. The `options` go to `xarray.open_dataset`, which also
    decodes the values. Everything is read now; to read a part, see `distribute`.
    """
    return _read(path, lambda lazy: Splitting(lazy, split), None, device, options)


def open_mfdataset(
    paths: Any,
    split: Split = None,
    *,
    device: str | None = None,
    preprocess: Callable[[Any], Any] | None = None,
    combine: str = "by_coords",
    concat_dim: Any = None,
    **options: Any,
) -> Any:
    """Read several files, given as a list or a glob pattern, into one dataset. Collective.

    The arguments are those of `open_dataset` and of `xarray.open_mfdataset`. `preprocess` gets each
    file before its values are read. Joining them takes a second copy for a moment.
    """
    if combine not in ("by_coords", "nested") or (concat_dim is not None and combine != "nested"):
        raise ValueError("combine must be 'by_coords', or 'nested' with a concat_dim")
    pattern = os.path.expanduser(os.fsdecode(paths)) if is_path(paths) else None
    paths = (
        on_first_rank(default_mesh(), lambda: sorted(glob.glob(pattern)))
        if pattern
        else list(paths)
    )
    if not paths:
        raise FileNotFoundError(
            f"no files to open{f': nothing matches {pattern!r}' * bool(pattern)}"
        )
    joining = {"combine_attrs": "override", "data_vars": "minimal" if concat_dim is None else "all"}
    joining |= {"coords": "different", "compat": "no_conflicts", "join": "outer"}
    joining |= {name: options.pop(name) for name in _FOR_COMBINING if name in options}
    options.pop("parallel", None)
    splittings: list[Splitting] = []

    def as_the_first(lazy: Any) -> Splitting:
        if not splittings:
            splittings.append(Splitting(lazy, split))
        return splittings[0]

    def read(item: Any) -> Any:
        if isinstance(item, list):
            return list(map(read, item))
        return _read(item, as_the_first, preprocess, device, options)

    if combine == "nested":
        whole = xr.combine_nested(read(paths), concat_dim, **joining)
    else:
        whole = xr.combine_by_coords(read(paths), **joining)
    return distributed(whole, splittings[0])


def _read(
    file: Any,
    splitting: Callable[[Any], Splitting],
    preprocess: Callable[[Any], Any] | None,
    device: str | None,
    options: dict[str, Any],
) -> Any:
    if options.get("chunks") is not None:
        raise TypeError("chunks= is for Dask; here split= names the dimension to divide")
    mesh = default_mesh()
    path = agreed_path(HOST, mesh, file)

    def opened() -> Any:
        os.stat(full := os.path.abspath(os.path.expanduser(path)))  # for a clear error
        engine = {"engine": "zarr"} if is_store(full) else {}
        if os.path.isfile(full):
            check_length(full)
        lazy = files.enter_context(xr.open_dataset(full, **{"cache": False, **engine, **options}))
        return preprocess(lazy) if preprocess else lazy

    with ExitStack() as files:
        lazy = on_each_rank(HOST, mesh, opened)
        return distributed(lazy, splitting(lazy), device)
