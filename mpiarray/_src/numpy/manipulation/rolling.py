"""`roll`."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...array.distarray import INTEGERS, DistArray
from ...dispatch.arguments import gather_parameter
from ...layout.caching import cached
from ...layout.layout import Layout
from ...layout.region import Shape
from ...ops import joining
from ...ops.arrays import as_scratch, as_view
from ..declaring import implements


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None, *, layout: Layout | None = None) -> DistArray:
    """Shift elements around the axes. Collective: one `Alltoallv` of those that change rank."""
    if type(a) is not DistArray:
        a = as_view(a, layout=layout)
    if _are_integers(shift) and _are_integers(axis):
        return joining.roll(a, _cached_shifts(a.shape, shift, axis), layout)
    shape = (a.size,) if axis is None else a.shape
    shifts = _shifts(shape, gather_parameter(shift), 0 if axis is None else axis)
    return as_scratch(joining.roll(a, shifts if shape == a.shape else shifts[0], layout))


def _shifts(shape: Shape, shift: Any, axis: Any) -> Shape:
    """For each axis, a shift from 0 to below its length."""
    pairs = np.broadcast(shift, normalize_axis_tuple(axis, len(shape), allow_duplicate=True))
    if pairs.ndim > 1:
        raise ValueError("'shift' and 'axis' should be scalars or 1D sequences")
    shifts = [0] * len(shape)
    for amount, number in pairs:
        shifts[number] += int(amount)
    return tuple(amount % (length or 1) for amount, length in zip(shifts, shape, strict=True))


_cached_shifts = cached(_shifts)


def _are_integers(value: Any) -> bool:
    if type(value) is tuple:
        return INTEGERS.issuperset(map(type, value))
    return type(value) in INTEGERS
