"""The positions of extreme values."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...array.distarray import DistArray
from ...dispatch.arguments import sample_of
from ...layout.layout import Layout
from ...ops.arrays import as_view
from ...ops.searching import find_extreme
from ..declaring import implements


@implements(np.argmin)
def argmin(
    a: Any,
    axis: int | None = None,
    out: Any = None,
    *,
    keepdims: bool = False,
    layout: Layout | None = None,
) -> DistArray:
    """The index of the first minimum, or NaN. Collective; each block's best candidate moves."""
    return _find("argmin", a, axis, out, keepdims, layout)


@implements(np.argmax)
def argmax(
    a: Any,
    axis: int | None = None,
    out: Any = None,
    *,
    keepdims: bool = False,
    layout: Layout | None = None,
) -> DistArray:
    """The index of the first maximum, or NaN. Collective; each block's best candidate moves."""
    return _find("argmax", a, axis, out, keepdims, layout)


def _find(
    name: str, a: Any, axis: int | None, out: Any, keepdims: bool, layout: Layout | None
) -> DistArray:
    a = as_view(a, out, layout=layout)
    getattr(np, name)(sample_of(a), axis)
    if hasattr(out, "dtype") and not np.can_cast(out.dtype, np.intp):
        raise TypeError(f"out cannot take indices: its dtype is {out.dtype}")
    axis = None if axis is None or not a.ndim else normalize_axis_index(axis, a.ndim)
    return find_extreme(a, name, axis, keepdims, out, layout)
