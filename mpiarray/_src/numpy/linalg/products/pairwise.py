"""Operands with a label for each axis, as in `einsum`."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....array.distarray import DistArray
from ....devices import HOST
from ....dispatch.arguments import any_array, without_boxes
from ....layout.caching import cached
from ....layout.region import Shape

Labels = tuple[int, ...]
Lengths = Mapping[int, int]
Operand = DistArray | NDArray[Any]


def as_operand(value: Any) -> Operand:
    """A plain array stays plain, so that a device need not get all of it."""
    array = any_array(value)
    HOST.check_dtype(array.dtype)
    return array


def tiny_like(array: Any) -> Any:
    """A stand-in with at most one element, for asking NumPy; anything but an array as it is."""
    if hasattr(array, "shape") and hasattr(array, "dtype"):
        return np.zeros([min(length, 1) for length in array.shape], array.dtype)
    return array


@cached
def lengths_of(
    shapes: tuple[Shape, ...], inputs: tuple[Labels, ...], exact: Labels = ()
) -> Lengths:
    """The length of each label. Axes of length 1 broadcast, unless their label is in `exact`."""
    lengths: dict[int, int] = {}
    for shape, labels in zip(shapes, inputs, strict=True):
        for label, length in zip(labels, shape, strict=True):
            known = lengths.setdefault(label, length)
            if known != length and (label in exact or 1 not in (known, length)):
                listed = " and ".join(map(str, shapes))
                raise ValueError(f"shapes {listed} are not aligned: {known} != {length}")
            lengths[label] = length if known == 1 else known
    return lengths


def tiled_once(arrays: Sequence[Any]) -> list[Any]:
    """`without_boxes` of each `DistArray`, once however often it occurs."""
    distinct = {id(array): array for array in arrays if isinstance(array, DistArray)}
    tiled = {key: without_boxes(array) for key, array in distinct.items()}
    return [tiled.get(id(array), array) for array in arrays]


def unbroadcast(array: Any, labels: Labels, lengths: Lengths) -> tuple[Operand, Labels]:
    """A view without the axes along which the array would be broadcast, and its labels."""
    if array.shape == tuple(map(lengths.get, labels)):
        return array, labels
    kept = [n == lengths[label] for label, n in zip(labels, array.shape, strict=True)]
    key = (*(slice(None) if keep else 0 for keep in kept), ...)
    return without_boxes(array)[key], tuple(compress(labels, kept))


def in_order(result: DistArray, order: str | None, out: Any) -> DistArray:
    """Products are computed in C order, and copied if Fortran's is asked for."""
    return result.copy("F") if out is None and order in ("F", "f") and result.ndim > 1 else result
