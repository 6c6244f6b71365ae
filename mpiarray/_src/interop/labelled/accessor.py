"""The accessor `.mpi`."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

from ...automatic.results import explicit
from ...dispatch.arguments import checked_root
from . import writing
from .slabs import map_slabs
from .splitting import Split, Splitting, as_dataset, data_of, distributed, mesh_of, with_data

Encoding = Mapping[Hashable, Mapping[str, Any]] | None


class Accessor:
    """``obj.mpi``, for a `Dataset` or a `DataArray`. All its methods are collective."""

    def __init__(self, obj: Any) -> None:
        self._obj = obj

    def distribute(self, split: Split = None, *, device: str | None = None) -> Any:
        """The same object with automatic arrays, split as by `open_dataset`.

        Every rank must have the same object. If it was opened lazily, only what it still selects
        is read, and each element by one rank.
        """
        dataset, back = as_dataset(self._obj)
        return back(distributed(dataset, Splitting(dataset, split), device))

    def resplit(self, split: Split) -> Any:
        """The same object, split along other dimensions: one exchange for each large variable."""
        return self.distribute(split)

    def gather(self, root: int | None = None) -> Any:
        """The object with NumPy arrays on every rank; or only on `root`, and None elsewhere."""
        dataset, back = as_dataset(self._obj)
        mesh, pairs = mesh_of(dataset), dataset.variables.items()
        is_holder = root is None or mesh.rank == checked_root(root, mesh)
        wholes = {
            n: explicit(v.data).to_numpy(root=root) for n, v in pairs if data_of(v) is not None
        }
        return back(with_data(dataset, lambda n, v: wholes.get(n, v._data))) if is_holder else None

    def map_blocks(
        self,
        func: Callable[..., Any],
        args: tuple[Any, ...] = (),
        kwargs: Mapping[str, Any] | None = None,
        *,
        split: Split = None,
    ) -> Any:
        """``func(slab, *args, **kwargs)`` on each rank's slab, joined again.

        A slab is an ordinary xarray object of read-only NumPy arrays, with its part of the
        coordinates. `func` returns one that still has the split dimensions. Those are the object's
        present ones, unless `split` names others. If `func` raises on one rank, all do.
        """
        return map_slabs(self._obj, lambda slab: func(slab, *args, **(kwargs or {})), split)

    def to_netcdf(
        self,
        path: Any,
        mode: str = "w",
        format: str | None = None,
        group: str | None = None,
        *,
        encoding: Encoding = None,
        unlimited_dims: Any = None,
    ) -> None:
        """xarray's `to_netcdf`, with the file replaced in one step.

        Rank 0 receives each large variable in pieces, and encodes and writes those.
        """
        writing.to_netcdf(self._obj, path, mode, format, group, encoding, unlimited_dims)

    def to_zarr(
        self,
        store: Any,
        mode: str | None = None,
        *,
        encoding: Encoding = None,
        consolidated: bool | None = None,
        zarr_format: int | None = None,
    ) -> None:
        """xarray's `to_zarr` to a new store, or with the mode "w" in place of an old one.

        The store appears in one step. All ranks encode and write, each chunk on one of them.
        """
        writing.to_zarr(self._obj, store, mode, encoding, consolidated, zarr_format)
