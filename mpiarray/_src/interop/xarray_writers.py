"""xarray's own writers would empty the file on every rank, and then fail on a sharded array.

So once xarray is imported, they hand such an object to ours, or refuse it first.
"""

import functools
import importlib
import inspect
from collections.abc import Callable, Iterable
from typing import Any

from ..array.distarray import DistArray
from ..comm.lockstep import in_lockstep
from ..comm.mesh import alone
from ..dispatch.arguments import is_replicated
from ..import_hooks import after_import
from ..io.paths import is_path


def install() -> None:
    after_import("xarray", _guard_writers)


def _guard_writers(xarray: Any) -> None:
    for name in ("to_netcdf", "to_zarr"):
        for kind in (xarray.Dataset, xarray.DataArray):
            setattr(kind, name, _redirected(getattr(kind, name)))
        if hasattr(xarray, "DataTree"):
            writer = _refusing(getattr(xarray.DataTree, name), lambda tree: tree.subtree)
            setattr(xarray.DataTree, name, writer)
    xarray.save_mfdataset = _refusing(xarray.save_mfdataset, lambda datasets: datasets)


def _arrays_in(obj: Any) -> list[DistArray]:
    variables = obj.variables.values() if hasattr(type(obj), "variables") else ()
    if hasattr(type(obj), "variable"):
        variables = obj.variable, *obj.coords.variables.values()
    arrays = (getattr(variable, "_data", None) for variable in variables)
    return [x for x in arrays if isinstance(x, DistArray)]


def _has_shards(obj: Any) -> bool:
    return not all(map(is_replicated, _arrays_in(obj)))


def _redirected(theirs: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(theirs)
    def write(obj: Any, *args: Any, **kwargs: Any) -> Any:
        if not _arrays_in(obj):
            return theirs(obj, *args, **kwargs)
        accessor = importlib.import_module("mpiarray.xarray").Accessor(obj)
        ours, signature = getattr(accessor, theirs.__name__), inspect.signature(theirs)
        _, *given = signature.bind(obj, *args, **kwargs).arguments.items()
        options = {n: v for n, v in given if v is not signature.parameters[n].default}
        if options.get("engine") == "netcdf4":
            del options["engine"]
        unknown = [name for name in options if name not in inspect.signature(ours).parameters]
        is_possible = not unknown and is_path(options.get("path", options.get("store")))
        is_netcdf = theirs.__name__ == "to_netcdf"
        is_possible_once = is_possible and (is_netcdf or options.get("mode", "w") in ("w", "w-"))
        if not _has_shards(obj) and not (in_lockstep() and is_possible_once):
            plain = accessor.gather()  # which sends nothing: this rank may be the only caller
            if not (is_netcdf and is_possible):
                return theirs(plain, *args, **kwargs)
            with alone():  # in one step, as the others may be writing the same file
                return type(accessor)(plain).to_netcdf(**options)
        if not is_possible:
            reason = f"takes no {unknown[0]}=" if unknown else "needs a path"
            raise TypeError(f"{theirs.__name__} of a sharded array {reason}; nothing was written")
        return ours(**options)

    return write


def _refusing(theirs: Callable[..., Any], parts: Callable[[Any], Iterable[Any]]) -> Any:
    @functools.wraps(theirs)
    def write(*args: Any, **kwargs: Any) -> Any:
        if any(map(_arrays_in, parts(args[0] if args else kwargs.get("datasets", ())))):
            raise TypeError(
                f"{theirs.__qualname__} cannot write distributed arrays; write each dataset with "
                "its own to_netcdf or to_zarr"
            )
        return theirs(*args, **kwargs)

    return write
