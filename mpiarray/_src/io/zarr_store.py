"""Zarr stores on a file system. Each stored object has one writer, as more would corrupt it."""

import base64
import errno
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..array.share import Share
from ..comm.local_errors import on_each_rank
from ..devices import HOST
from ..devices.base import DType
from ..layout.region import Region, key_of
from . import replacing
from .netcdf.packing import Packing
from .paths import METADATA, is_store
from .rounds import FileOrder, piece_bytes, piece_shape, tiles
from .stored import (
    DEFAULT_DATASET,
    Getter,
    Header,
    checked,
    decoding,
    no_such_dataset,
    on_first_rank,
    only_dataset,
    optional_module,
)
from .streaming import stream_out

_KIND = "a Zarr store"


class _Draft(NamedTuple):
    """A new array, in a scratch store that mirrors the real one."""

    dataset: str
    replaced: str
    """The folder, within both stores, that moves from one to the other."""


def read_header(path: str, name: str | None) -> Header:
    is_bare = os.path.isdir(path) and not is_store(path) and _arrays_below(path)
    if (root := None if is_bare else _node(path, "")) is None and not is_bare:
        raise replacing.system_error(errno.ENOENT, path)

    def listed() -> list[str]:
        return is_bare or _datasets(root, path)

    name = "" if name is None and _is_array(root) else name
    name = only_dataset(listed(), path) if name is None else name
    array = _node(path, name)
    if not _is_array(array):
        raise no_such_dataset(name, listed(), path)
    if not all(array.chunks) and array.size:
        raise ValueError(f"{path!r} has impossible chunks, {array.chunks}")
    packing = Packing.of(_attributes(array), array.dtype)
    return checked(Header(array.shape, array.dtype, None, False, array.chunks, name, packing), path)


def _arrays_below(path: str) -> list[str]:
    """In a store whose root has no metadata."""
    found = []
    for child in sorted(filter(is_store, Path(path).iterdir())):
        node = _node(path, child.name)
        inner = [f"{child.name}/{name}" for name in _datasets(node, path)]
        found += [child.name] if _is_array(node) else inner
    return found


def _attributes(array: Any) -> dict[str, Any]:
    """With the `_FillValue` that xarray has stored, in its way for each version of Zarr."""
    attributes = dict(array.attrs)
    if "_ARRAY_DIMENSIONS" in attributes and array.fill_value is not None:
        attributes.setdefault("_FillValue", array.fill_value)
    elif isinstance(fill := attributes.get("_FillValue"), str):
        with suppress(ValueError):
            attributes["_FillValue"] = np.frombuffer(base64.b64decode(fill), "<f8")
    return attributes


@contextmanager
def reading(path: str, header: Header) -> Iterator[Getter]:
    def get(key: tuple[slice, ...], values: NDArray[Any]) -> None:
        with decoding(path, _KIND):
            values[...] = array[key]

    array = _array(path, header.dataset, "r")
    yield get


def write(path: str, name: str | None, source: Share) -> None:
    """Collective."""
    mesh = source.tiling.grid
    with replacing.scratch_beside(mesh, path, in_turn=True) as scratch:
        draft = on_first_rank(mesh, lambda: _prepare(scratch, path, name, source))
        write_elements(scratch, draft.dataset, source)
        on_first_rank(mesh, lambda: _commit(scratch, path, draft))


def write_elements(
    store: str, name: str, source: Share, encode: Callable[[Any], Any] = np.asarray
) -> None:
    """Into an array that exists, and through to the disk. Collective."""
    array = on_each_rank(HOST, source.tiling.grid, lambda: _array(store, name, "r+"))
    steps = array.shards or array.chunks

    def put(region: Region, values: NDArray[Any]) -> None:
        array[key_of(region)] = encode(values).astype(array.dtype, copy=False)
        for tile in tiles(region, steps):  # only its writer can flush an object
            index = tuple(start // step for (start, _), step in zip(tile, steps, strict=True))
            replacing.sync(os.path.join(store, name, array.metadata.encode_chunk_key(index)))

    stream_out(source, put, steps or None)


def sync_metadata(store: str) -> None:
    for folder, _, files in os.walk(store):
        for name in (".", *{*METADATA, ".zattrs", ".zmetadata"}.intersection(files)):
            replacing.sync(os.path.join(folder, name))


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
    if not is_store(folder):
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
    _zarr().create_array(
        Path(scratch), name=name, shape=source.tiling.shape, dtype=dtype, zarr_format=version,
        **_options(source, dtype, old),
    )  # fmt: skip
    return _Draft(name, replaced)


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
        is_second = old.metadata.zarr_format == 2
        keys = "chunks", "shards", "filters", "compressors", "fill_value"
        kept = {key: getattr(old, key) for key in (*keys, "order" if is_second else "serializer")}
        names = getattr(old.metadata, "dimension_names", None)  # Zarr 2 has them as an attribute
        return kept | {"attributes": dict(old.attrs), "dimension_names": names}
    order = FileOrder(tuple(max(n, 1) for n in tiling.shape), max(source.dtype.itemsize, 1))
    return {"chunks": piece_shape(order, piece_bytes(order, tiling.grid.size))}


def _commit(scratch: str, path: str, draft: _Draft) -> None:
    sync_metadata(scratch)
    new, old = (str(Path(store, draft.replaced)) for store in (scratch, path))
    replacing.commit(new, os.path.realpath(old))
    if draft.replaced and _zarr().open_group(Path(path), mode="r").metadata.consolidated_metadata:
        with warnings.catch_warnings():  # that it is no standard is not news to the store's owner
            warnings.simplefilter("ignore")
            _zarr().consolidate_metadata(Path(path))
