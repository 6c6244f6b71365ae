"""Basic indexing: parse a key once, then derive the view's tiling and local key."""

import operator
from typing import Any, NamedTuple

import numpy as np

from .caching import cached
from .placements import Owner
from .region import Key, Shape, Span
from .split import Split, indices_within
from .strides import Strides, dense_strides
from .tiling import Role, Tiling

Part = int | range | None
"""An element of one axis, the indices kept of it, or a new axis."""

_NO_INTEGERS = frozenset({slice, str, np.str_, list, type(None), type(...)})


class View(NamedTuple):
    tiling: Tiling
    key: Key
    """Selects the view's block from the parent's, on the ranks that hold one."""


def selects_element(key: Any, ndim: int) -> bool:
    """Whether NumPy would make a scalar of what a basic key selects."""
    entries = key if isinstance(key, tuple) else (key,)
    return len(entries) == ndim and _NO_INTEGERS.isdisjoint(map(type, entries))


def names_fields(key: Any) -> bool:
    return isinstance(key, str) or (type(key) is list and set(map(type, key)) == {str})


def parse_key(key: Any, shape: Shape) -> tuple[Part, ...]:
    """The parts of `key`, covering every axis."""
    given = key if isinstance(key, tuple) else (key,)
    entries = [e if e is None or e is ... or type(e) is slice else _integer(e) for e in given]
    parts: list[Part] = []
    axis = 0
    for entry in expand_ellipsis(entries, len(shape), len(entries) - entries.count(None)):
        if entry is None:
            parts.append(None)
            continue
        length = shape[axis]
        if type(entry) is slice:
            parts.append(range(length)[entry])
        elif -length <= entry < length:
            parts.append(entry % length)
        else:
            raise IndexError(f"index {entry} is out of bounds for axis {axis} with size {length}")
        axis += 1
    return tuple(parts)


def _integer(entry: Any) -> int:
    try:
        return operator.index(entry)
    except TypeError:
        raise IndexError(
            f"only integers, slices, ellipsis, None and integer or boolean arrays are valid "
            f"indices, not {entry!r}"
        ) from None


def expand_ellipsis(entries: list[Any], ndim: int, indexed: int) -> list[Any]:
    """Put slices for the axes that the entries leave out. `indexed` counts an ellipsis as one."""
    ellipses = [at for at, entry in enumerate(entries) if entry is ...]
    if len(ellipses) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    indexed -= len(ellipses)
    if indexed > ndim:
        raise IndexError(
            f"too many indices for array: array is {ndim}-dimensional, but {indexed} were indexed"
        )
    at = ellipses[0] if ellipses else len(entries)
    return entries[:at] + [slice(None)] * (ndim - indexed) + entries[at + 1 :]


@cached
def view_of(tiling: Tiling, parts: tuple[Part, ...]) -> View:
    """A slice only changes the bounds; an integer on a sharded axis leaves an `Owner`."""
    splits: list[Split] = []
    owners: dict[int, Role] = {}
    axes = iter(tiling.splits)
    for part in parts:
        if part is None:
            splits.append(Split.whole(1))
        elif isinstance(part, range):
            splits.append(next(axes).sliced(part))
        else:
            owners.update(owners_of(tiling, next(axes), part))
    return View(tiling.with_splits(splits, owners), _local_key(tiling, parts))


@cached
def view_strides(strides: Strides, parts: tuple[Part, ...]) -> tuple[Strides, int]:
    """The view's strides, and the bytes from its parent's first element to its own."""
    kept, offset, axes = [], 0, iter(strides)
    for part in parts:
        stride = 0 if part is None else next(axes)
        if isinstance(part, int):
            offset += stride * part
        else:
            kept.append(stride * part.step if part and len(part) > 1 else stride)
            offset += stride * part.start if part else 0
    return tuple(kept), offset


@cached
def sliced_view(
    tiling: Tiling, strides: Strides | None, itemsize: int, *kept: range
) -> tuple[Tiling, Key, Strides, int]:
    """`view_of` and `view_strides` for slices of the first axes. No strides stand for C order."""
    parts = kept + tiling.ranges[len(kept) :]
    strides = strides or dense_strides(tiling.shape, itemsize)
    return *view_of(tiling, parts), *view_strides(strides, parts)


@cached
def element_tiling(tiling: Tiling, *holders: int) -> Tiling:
    """Of any one element of the block at these positions of the splits."""
    owners: dict[int, Role] = {}
    for split, holder in zip(tiling.splits, holders, strict=True):
        owners |= owners_of(tiling, split, split.span(holder)[0])
    return tiling.with_splits((), owners)


def owners_of(tiling: Tiling, split: Split, index: int) -> dict[int, Role]:
    """The roles that the mesh axes of `split` take when only `index` is left of it."""
    lengths = [tiling.grid.shape[axis] for axis in split.mesh_axes]
    coords = np.unravel_index(split.holder(index), lengths) if lengths else ()
    return {axis: Owner(int(coord)) for axis, coord in zip(split.mesh_axes, coords, strict=True)}


def _local_key(tiling: Tiling, parts: tuple[Part, ...]) -> Key:
    if tiling.region is None:
        return ()
    spans = iter(tiling.region)
    return (*(None if part is None else _local_entry(part, next(spans)) for part in parts), ...)


def _local_entry(part: int | range, span: Span) -> int | slice:
    origin = span[0]
    if isinstance(part, int):
        return part - origin
    held = indices_within(part, span)
    return as_slice(range(held.start - origin, held.stop - origin, held.step))


def as_slice(indices: range) -> slice:
    """The slice that selects these indices, none of which is negative."""
    if not indices:
        return slice(0, 0)
    return slice(indices.start, None if indices.stop < 0 else indices.stop, indices.step)
