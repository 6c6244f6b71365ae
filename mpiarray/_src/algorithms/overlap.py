"""Copying between two arrays wherever NumPy's would share memory."""

import math
from typing import Any, cast

import numpy as np

from ..array.distarray import DistArray
from ..layout.extent import Extent

_FEW = 16
"""An element that is sent by its index costs about so many that are sent as a run."""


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
    if wanted.is_contiguous and wanted.covers(held) and _FEW * source.size < target.size:
        target[_indices_in(wanted, _addresses(source, held))[0]] = source
    elif wanted.is_contiguous and held.is_contiguous:
        _copy_run(source, held, target, wanted)
    else:
        indices, is_found = _indices_in(held, _addresses(target, wanted))
        np.copyto(cast(Any, target), source[indices], where=is_found)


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


def _addresses(array: Any, extent: Extent) -> Any:
    """Of each element, in the layout of `array`."""
    addresses = np.full_like(array, extent.offset, np.intp)
    for axis, (length, stride) in enumerate(zip(extent.shape, extent.strides, strict=True)):
        steps = np.arange(length, like=array) * stride
        addresses += steps[(slice(None), *[None] * (array.ndim - axis - 1))]
    return addresses


def _indices_in(extent: Extent, addresses: Any) -> tuple[tuple[Any, ...], Any]:
    """The indices of an element for each address, and whether that element is at it."""
    rest, indices = addresses - extent.offset, []
    for length, stride in zip(extent.shape, extent.strides, strict=True):
        indices.append(np.clip(rest // stride, 0, length - 1) if length > 1 else 0)
        rest = rest - indices[-1] * stride
    return tuple(indices), rest == 0
