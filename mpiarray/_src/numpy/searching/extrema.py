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
from ..variants import variant


def _position(
    name: str,
    a: Any,
    axis: int | None = None,
    out: Any = None,
    *,
    keepdims: bool = False,
    layout: Layout | None = None,
) -> DistArray:
    """The index of the first {}, or NaN. Collective; each block's best candidate moves."""
    a = a if type(a) is DistArray else as_view(a, out, layout=layout)
    getattr(np, name)(sample_of(a), axis)
    if hasattr(out, "dtype") and not np.can_cast(out.dtype, np.intp):
        raise TypeError(f"out cannot take indices: its dtype is {out.dtype}")
    axis = None if axis is None or not a.ndim else normalize_axis_index(axis, a.ndim)
    return find_extreme(a, name, axis, keepdims, out, layout)


argmin = variant(_position, "argmin", "minimum", implements(np.argmin))
argmax = variant(_position, "argmax", "maximum", implements(np.argmax))
