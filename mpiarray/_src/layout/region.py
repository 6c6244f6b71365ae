"""Shapes, and rectangular regions of an array."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, SupportsIndex

Shape = tuple[int, ...]
ShapeLike = SupportsIndex | Iterable[SupportsIndex]
Span = tuple[int, int]
"""``(start, stop)`` along one axis."""
Region = tuple[Span, ...]
Key = tuple[slice | int | EllipsisType | None, ...]


@dataclass(frozen=True)
class Box:
    """A block of an array: where it starts, how large it is, and the mesh rank that holds it.

    The rank may be given by its name in `Mesh(rank_names=...)`.
    """

    offset: Shape
    """The index of its first element in the whole array."""
    shape: Shape
    """Its length along each axis."""
    rank: int | str
    """The mesh rank that holds it."""


def as_integers(values: ShapeLike) -> Shape:
    """One integer or several, as a tuple."""
    if isinstance(values, Iterable) and getattr(values, "ndim", None) != 0:
        return tuple(map(operator.index, values))
    return (operator.index(values),)  # type: ignore[arg-type]


def as_shape(shape: ShapeLike) -> Shape:
    lengths = as_integers(shape)
    if any(length < 0 for length in lengths):
        raise ValueError(f"negative dimensions are not allowed: shape {lengths}")
    return lengths


def shape_of(region: Region) -> Shape:
    return tuple(stop - start for start, stop in region)


def box_at(region: Region, rank: int) -> Box:
    return Box(tuple(start for start, _ in region), shape_of(region), rank)


def size_of(region: Region) -> int:
    return math.prod(shape_of(region))


def intersection(first: Region, second: Region) -> Region | None:
    spans = tuple((max(a[0], b[0]), min(a[1], b[1])) for a, b in zip(first, second, strict=True))
    return spans if all(start < stop for start, stop in spans) else None


def hull(first: Region, second: Region) -> Region:
    return tuple((min(a[0], b[0]), max(a[1], b[1])) for a, b in zip(first, second, strict=True))


def relative_to(region: Region, block: Region) -> Region:
    """Counted from the corner of `block`."""
    pairs = zip(region, block, strict=True)
    return tuple((start - origin, stop - origin) for (start, stop), (origin, _) in pairs)


def key_of(region: Region) -> tuple[slice, ...]:
    return tuple(slice(*span) for span in region)


def key_within(region: Region, block: Region) -> Key:
    """The index that selects `region` from the array that stores `block`.

    It ends in an ellipsis so that a 0-d block gives a view and not a scalar.
    """
    pairs = zip(region, block, strict=True)
    return (*(slice(start - origin, stop - origin) for (start, stop), (origin, _) in pairs), ...)


def flat_hull(region: Region, block: Region) -> Span:
    """The shortest run of `block`'s elements, in C order, that covers the non-empty `region`."""
    first = last = 0
    for (start, stop), (origin, end) in zip(region, block, strict=True):
        first = first * (end - origin) + start - origin
        last = last * (end - origin) + stop - 1 - origin
    return first, last + 1


def ravelled(indices: Sequence[Any], shape: Shape) -> Any:
    """The C-order positions of indices on the leading axes, be they integers or arrays."""
    flat = indices[0]
    for index, length in zip(indices[1:], shape[1:], strict=False):
        flat = flat * length + index
    return flat


def unravelled(flat: Any, shape: Shape, divide: Callable[..., Any] = divmod) -> list[Any]:
    """Flat positions that are in range and not negative, as one index for each axis."""
    indices = []
    for length in reversed(shape[1:]):
        flat, index = divide(flat, max(length, 1))
        indices.append(index)
    return [flat, *reversed(indices)]
