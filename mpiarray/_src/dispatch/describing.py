"""A call as text that is the same on two ranks if their calls are. Bulk goes in as a digest."""

import functools
import hashlib
import os
import weakref
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..algorithms.halo import PaddedShare
from ..array.distarray import Access, DistArray
from ..array.share import Share
from ..devices.selection import as_block, is_gpu_array, load_device
from ..layout.boxes.tiling import BoxTiling
from ..layout.caching import cached
from ..layout.grid import Grid, includes
from ..layout.layout import Layout, describe
from ..layout.tiling import Tiling

_LITERAL = (int, float, complex, str, bytes, range, type(None), type(...), np.generic, np.dtype)
_LONGEST_LITERAL = 80
_MOST_ITEMS = 8
_CHUNK = 2**16

_keys: dict[int, str] = {}
"""By the `id` of a view, how it was indexed: ``x[:, 0]`` and ``x[:, 1]`` have one layout."""


def note_view(view: DistArray, base: DistArray, key: Any) -> None:
    entries = key if type(key) is tuple else (key,)
    words = (_key_entry(entry) for entry in entries)
    _keys[id(view)] = _bounded(f"{_keys.get(id(base), '')}[{', '.join(words)}]")
    weakref.finalize(view, _keys.pop, id(view), None).atexit = False


def _key_entry(entry: Any) -> str:
    if isinstance(entry, slice):
        bounds = (entry.start, entry.stop, *[entry.step] * (entry.step is not None))
        return ":".join("" if bound is None else _key_entry(bound) for bound in bounds)
    return "..." if entry is ... else str(entry) if isinstance(entry, _LITERAL) else "?"


class Describer:
    """For the ranks of `scope`. Without `values`, what arrays hold does not count."""

    def __init__(self, scope: Grid, values: bool = True) -> None:
        self._scope, self._values = scope, values

    def __call__(self, value: Any) -> str:
        if isinstance(value, DistArray):
            return self._distributed(value)
        if isinstance(value, _LITERAL):
            return _bounded(repr(value))
        if isinstance(value, np.ndarray) or is_gpu_array(value):
            content = f" #{self._content(value)}" if self._values else ""
            return f"<plain {value.dtype} {value.shape}{content}>"
        if isinstance(value, list | tuple):
            return _listed(map(self, value), "[]" if isinstance(value, list) else "()")
        if isinstance(value, slice):
            return "slice" + self((value.start, value.stop, value.step))
        if isinstance(value, Mapping):
            return _listed(sorted(f"{self(k)}: {self(v)}" for k, v in value.items()), "{}")
        if isinstance(value, set | frozenset):
            return _listed(sorted(map(self, value)), "{}")
        return self._other(value)

    def _other(self, value: Any) -> str:
        if isinstance(value, Layout):
            return _layout(value)
        if isinstance(value, Grid):
            return _mesh(value)
        if isinstance(value, Share):
            return self(DistArray(value))
        if isinstance(value, PaddedShare):
            return f"<halo #{_digest(_geometry(value.ghosts.images))} of {self(value.interior)}>"
        if isinstance(value, os.PathLike):
            return self(os.fspath(value))
        if hasattr(type(value), "bit_generator"):
            return f"<generator in state #{_digest(self(value.bit_generator.state))}>"
        # Any other object's repr may hold an address, and reading it may use it up.
        return getattr(value, "__name__", None) or f"<{type(value).__name__}>"

    def _distributed(self, array: DistArray) -> str:
        is_known = array.has_values and includes(array.mesh, self._scope)
        if array._access is Access.SCALAR and is_known:
            return f"<scalar {array._value()[()]!r}>"
        key = f", view {_keys[id(array)]}" if id(array) in _keys else ""
        tiling = array._share.tiling
        is_compared = self._values and is_known and tiling.is_replicated
        content = f", values #{self._content(_replica(array))}" if is_compared else ""
        return f"<{array.dtype} {_geometry(tiling)}, {array.device}{key}{content}>"

    def _content(self, array: Any) -> str:
        """In pieces, so that no copy of a large array is made, and without any padding bytes."""
        if array.dtype.names:
            return _digest(*(self._content(array[name]) for name in array.dtype.names))
        digest = hashlib.blake2b(digest_size=4)
        flat: Any = array.reshape(-1) if is_gpu_array(array) else np.asarray(array).flat
        for start in range(0, array.size, _CHUNK):
            piece = on_host(flat[start : start + _CHUNK])
            has_slack = piece.dtype.char in "gGOT"
            digest.update(self(piece.tolist()).encode() if has_slack else piece.tobytes())
        return digest.hexdigest()


def _replica(array: DistArray) -> Any:
    """This rank's copy, without the repeats of a broadcast view, which may be vast."""
    return array.local[(*(slice(None if stride else 1) for stride in array.strides), ...)]


def on_host(array: Any) -> Any:
    if not is_gpu_array(array):
        return array
    block, gpu = as_block(array)
    return load_device(f"cuda:{gpu}").to_host(block)


def _digest(*parts: str | bytes) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=4).hexdigest()


def _bounded(text: str) -> str:
    return text if len(text) <= _LONGEST_LITERAL else f"{text[:60]}... #{_digest(text)}"


def _listed(texts: Iterable[str], brackets: str) -> str:
    items = list(texts)
    if len(items) > _MOST_ITEMS:
        items = [*items[:3], f"... {len(items):,} items #{_digest(*items)}"]
    return brackets[0] + ", ".join(items) + brackets[1]


@cached
def _mesh(grid: Grid) -> str:
    order = list(grid._processes)
    members = "" if order == list(range(grid.size)) else f" of ranks #{_digest(str(order))}"
    return f"mesh {dict(zip(grid.names, grid.shape, strict=True))}{members}"


@functools.lru_cache(maxsize=64)
def _geometry(geometry: Tiling | BoxTiling) -> str:
    if isinstance(geometry, BoxTiling):
        table = geometry.table
        columns = (table.ranks, table.starts, table.widths)
        bounds = _digest(str(table.periods), *(column.tobytes() for column in columns))
    else:
        bounds = _digest(str([split.digest for split in geometry.splits]))
    text = describe(geometry)
    exact = "" if text.endswith("]") else f" #{bounds}"
    return f"{geometry.shape} as {_bounded(text)}{exact} on {_mesh(geometry.grid)}"


def _layout(layout: Layout) -> str:
    if layout._tiling is not None:
        return f"<layout {_geometry(layout._tiling)}>"
    nesting = f" nested {layout._nesting}" if layout._nesting else ""
    rule = _bounded(str(layout._recipe or list(layout._placements)))
    return f"<layout {rule}{nesting} on {_mesh(layout.mesh)}>"
