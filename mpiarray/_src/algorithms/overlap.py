"""Copying between two arrays wherever NumPy's would share memory."""

import math
from typing import Any

import numpy as np

from ..array.distarray import DistArray
from ..layout.extent import Extent


def copy_overlap(source: DistArray, held: Extent, target: DistArray, wanted: Extent) -> None:
    """Give each element of `target` the value that `source` has at its address, if any.

    Collective. No two elements of `source` have the same address.
    """
    unit = math.gcd(
        held.itemsize, wanted.itemsize, held.offset - wanted.offset, *held.strides, *wanted.strides
    )
    if source.dtype != target.dtype or unit != held.itemsize:
        source, held = _in_units(source, held, math.gcd(unit, 8))
        target, wanted = _in_units(target, wanted, math.gcd(unit, 8))
    source, held = _ascending(source, held)
    target, wanted = _ascending(target, wanted)
    (_copy_run if held.is_contiguous and wanted.is_contiguous else _look_up)(
        source, held, target, wanted
    )


def _in_units(array: DistArray, extent: Extent, unit: int) -> tuple[DistArray, Extent]:
    """A view with each element as a row of unsigned integers."""
    view = array[..., None].view(f"u{unit}")
    return view, Extent(extent.offset, view.shape, (*extent.strides, unit), unit)


def _ascending(array: DistArray, extent: Extent) -> tuple[DistArray, Extent]:
    """A view whose addresses rise in C order."""
    order = sorted(range(array.ndim), key=lambda axis: -abs(extent.strides[axis]))
    key = [slice(None, None, -1 if stride < 0 else 1) for stride in extent.strides]
    view, strides = array[(*key, ...)].transpose(order), [abs(extent.strides[a]) for a in order]
    return view, Extent(extent.bounds[0], view.shape, tuple(strides), extent.itemsize)


def _copy_run(source: DistArray, held: Extent, target: DistArray, wanted: Extent) -> None:
    """The usual case: both are one run of memory, so reshaping is enough."""
    if held.bounds == wanted.bounds:
        target[...] = source.reshape(target.shape)
        return
    shift = (held.offset - wanted.offset) // held.itemsize
    start, stop = max(shift, 0), min(shift + source.size, target.size)
    flat = target.reshape(-1)
    flat[start:stop] = source.reshape(-1)[start - shift : stop - shift]
    if flat._storage is not target._storage:
        target[...] = flat.reshape(target.shape)


def _look_up(source: DistArray, held: Extent, target: Any, wanted: Extent) -> None:
    rest: Any = np.full_like(target, wanted.offset - held.offset, np.intp)
    for axis, (length, stride) in enumerate(zip(wanted.shape, wanted.strides, strict=True)):
        steps = np.arange(length, like=target) * stride
        rest += steps[(slice(None), *[None] * (target.ndim - axis - 1))]
    indices = []
    for length, stride in zip(held.shape, held.strides, strict=True):
        indices.append(np.clip(rest // stride, 0, length - 1) if length > 1 else 0)
        rest -= indices[-1] * stride
    np.copyto(target, source[tuple(indices)], where=rest == 0)
