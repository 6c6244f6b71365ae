"""Zarr stores on a file system. Each stored object has one writer, as more would corrupt it."""

import errno
import os
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ..array.share import Share
from ..comm.local_errors import on_each_rank
from ..devices import HOST
from ..devices.base import DType
from ..layout.region import Region, Shape, key_of
from . import replacing
from .rounds import FileOrder, piece_bytes, piece_shape, tiles
from .stored import (
    DEFAULT_DATASET,
    Header,
    checked,
    decoding,
    no_such_dataset,
    on_first_rank,
    only_dataset,
    optional_module,
)
from .streaming import stream_in, stream_out

_KIND = "a Zarr store"


class _Draft(NamedTuple):
    """A new array, in a scratch store that mirrors the real one."""

    dataset: str
    objects: Shape | None
    """The shape of a stored object: a shard, or else a chunk."""
    replaced: str
    """The folder, within both stores, that moves from one to the other."""


def read_header(path: str, name: str | None) -> Header:
    root = _node(path, "")
    if root is None:
        raise replacing.system_error(errno.ENOENT, path)
    if name is None:
        name = "" if _is_array(root) else only_dataset(_datasets(root, path), path)
    array = _node(path, name)
    if not _is_array(array):
        raise no_such_dataset(name, _datasets(root, path), path)
    if not all(array.chunks) and array.size:
        raise ValueError(f"{path!r} has impossible chunks, {array.chunks}")
    return checked(Header(array.shape, array.dtype, None, False, array.chunks, name), path)


def read(path: str, header: Header, target: Share) -> None:
    """Each chunk is decoded once. Collective."""
    array = on_each_rank(HOST, target.tiling.grid, lambda: _array(path, header.dataset, "r"))

    def get(region: Region, values: NDArray[Any]) -> None:
        with decoding(path, _KIND):
            values[...] = array[key_of(region)]

    stream_in(target, header.dtype, get, header.chunks)


def write(path: str, name: str | None, source: Share) -> None:
    """Collective."""
    mesh = source.tiling.grid

    def put(region: Region, values: NDArray[Any]) -> None:
        array[key_of(region)] = values.astype(array.dtype, copy=False)
        steps = draft.objects or ()
        for tile in tiles(region, steps):  # only its writer can flush an object
            index = tuple(start // step for (start, _), step in zip(tile, steps, strict=True))
            key = array.metadata.encode_chunk_key(index)
            replacing.sync(os.path.join(scratch, draft.dataset, key))

    with replacing.scratch_beside(mesh, path, in_turn=True) as scratch:
        draft = on_first_rank(mesh, lambda: _prepare(scratch, path, name, source))
        array = on_each_rank(HOST, mesh, lambda: _array(scratch, draft.dataset, "r+"))
        stream_out(source, put, draft.objects)
        on_first_rank(mesh, lambda: _commit(scratch, path, draft))


def _zarr() -> Any:
    return optional_module("zarr")


def _is_array(node: Any) -> bool:
    return isinstance(node, _zarr().Array)


def _array(path: str, name: str, mode: str) -> Any:
    # Zarr would leave out a chunk that compares equal to the fill value, as -0j does to 0.
    with _zarr().config.set({"array.write_empty_chunks": True}):
        return _zarr().open_array(Path(path, name), mode=mode)  # a string could be taken for a URL


def _node(path: str, name: str) -> Any:
    """An array, a group, or None. Consolidated metadata may be stale, and is ignored."""
    zarr, folder = _zarr(), Path(path, name)
    replacing.recover(str(folder))
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return None
    if not any((folder / file).is_file() for file in ("zarr.json", ".zarray", ".zgroup")):
        raise ValueError(f"{str(folder)!r} is not {_KIND}: it has no Zarr metadata")
    with decoding(path, _KIND):
        return zarr.open(folder, mode="r", use_consolidated=False)


def _datasets(root: Any, path: str) -> list[str]:
    if _is_array(root):
        return []
    with decoding(path, _KIND):
        return [name for name, node in root.members(max_depth=None) if _is_array(node)]


def _prepare(scratch: str, path: str, name: str | None, source: Share) -> _Draft:
    root = _node(path, "")
    if name is None and root is not None and not _is_array(root):
        names = _datasets(root, path)
        name = only_dataset(names, path) if names else DEFAULT_DATASET
    name = name or ""
    replaced, old = _place_for(path, name)
    os.mkdir(scratch, 0o700 if os.path.exists(path) else 0o777)  # as in `replacing.create`
    version = 3 if root is None else root.metadata.zarr_format
    # Zarr 3 would label big-endian fields as little-endian, without swapping them.
    dtype = source.dtype.newbyteorder("=") if version == 3 else source.dtype
    try:
        _zarr().create_array({}, shape=(1,), dtype=dtype, zarr_format=version)
    except (TypeError, ValueError):
        raise TypeError(f"Zarr has no type for {dtype}; save it as .npy") from None
    array = _zarr().create_array(
        Path(scratch), name=name, shape=source.tiling.shape, dtype=dtype, zarr_format=version,
        **_options(source, dtype, old),
    )  # fmt: skip
    return _Draft(name, array.shards or array.chunks or None, replaced)


def _place_for(path: str, name: str) -> tuple[str, Any]:
    """The outermost folder that is new on the way to `name`, and the array that is there now."""
    parts = name.split("/") if name else []
    for depth in range(len(parts) + 1):
        node = _node(path, place := "/".join(parts[:depth]))
        if node is None:
            return place, None
        if _is_array(node) and place != name:
            raise ValueError(f"{str(Path(path, place))!r} is an array, and cannot hold {name!r}")
    if not _is_array(node):
        raise ValueError(f"{name!r} in {path!r} is a group, which a dataset may not replace")
    replacing.require_writable(os.path.join(path, name))
    return name, node


def _options(source: Share, dtype: DType, old: Any) -> dict[str, Any]:
    tiling = source.tiling
    if old is not None and (old.shape, old.dtype) == (tiling.shape, dtype):
        kept = {key: getattr(old, key) for key in ("chunks", "shards", "compressors", "fill_value")}
        names = getattr(old.metadata, "dimension_names", None)  # Zarr 2 has them as an attribute
        return kept | {"attributes": dict(old.attrs), "dimension_names": names}
    order = FileOrder(tuple(max(n, 1) for n in tiling.shape), max(source.dtype.itemsize, 1))
    return {"chunks": piece_shape(order, piece_bytes(order, tiling.grid.size))}


def _commit(scratch: str, path: str, draft: _Draft) -> None:
    for folder, _, files in os.walk(scratch):
        for name in (".", *{"zarr.json", ".zarray", ".zgroup", ".zattrs"}.intersection(files)):
            replacing.sync(os.path.join(folder, name))
    new, old = (str(Path(store, draft.replaced)) for store in (scratch, path))
    replacing.commit(new, os.path.realpath(old))
    if draft.replaced and _zarr().open_group(Path(path), mode="r").metadata.consolidated_metadata:
        with warnings.catch_warnings():  # that it is no standard is not news to the store's owner
            warnings.simplefilter("ignore")
            _zarr().consolidate_metadata(Path(path))
