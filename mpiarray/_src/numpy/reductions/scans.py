"""Running sums and products."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...dispatch.arguments import sample_of
from ...layout.layout import Layout
from ...ops.arrays import as_view, move_result
from ...ops.reductions import scan
from ..declaring import implements
from ..manipulation.padding import pad
from ..variants import variant
from .by_ufunc import accumulator


def _running(
    name: str,
    a: Any,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    *,
    layout: Layout | None = None,
) -> DistArray:
    """The running {} along `axis`. Collective; only blocks' totals move.

    Without an axis, an array sharded on a later axis than the first is flattened in one exchange.
    """
    a = as_view(a, out, layout=layout)
    found = getattr(np, name)(sample_of(a), axis, accumulator(a.dtype, dtype, out)).dtype
    axis = None if axis is None or not a.ndim else normalize_axis_index(axis, a.ndim)
    ufunc = np.add if name == "cumsum" else np.multiply
    return move_result(scan(a, ufunc, axis, found), out, layout)


def _cumulative(
    name: str,
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    include_initial: bool = False,
) -> DistArray:
    """`{}`, which can also start with the empty result. Collective."""
    if axis is None and x.ndim > 1:
        raise ValueError("For arrays which have more than one dimension `axis` is required.")
    running, initial = (cumsum, 0) if name == "cumulative_sum" else (cumprod, 1)
    result = running(x, axis, dtype)
    if include_initial:
        result = pad(result, {axis or 0: (1, 0)}, constant_values=initial)
    return move_result(result, out, None)


cumsum = variant(_running, "cumsum", "sum", implements(np.cumsum))
cumprod = variant(_running, "cumprod", "product", implements(np.cumprod))
cumulative_sum = variant(_cumulative, "cumulative_sum", "cumsum")
cumulative_prod = variant(_cumulative, "cumulative_prod", "cumprod")
