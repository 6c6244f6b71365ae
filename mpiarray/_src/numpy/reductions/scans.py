"""Running sums, products and the like."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from ...array.share import Share, TiledShare
from ...devices.base import DType
from ...devices.monoids import is_associative
from ...dispatch.arguments import unsupported
from ...dispatch.operands import Context, tiny_like
from ...dispatch.results import finish_result
from ...layout.grid import position_of
from ...layout.layout import Layout
from ...ops.arrays import move_result
from ...primitives.combine import combined_before
from ...primitives.reshape import flattened
from ...rules.reduction import terms_tiling
from ..composing import composed
from ..declaring import implements
from ..manipulation.axes import along
from .by_ufunc import accumulator


def scan(ufunc: np.ufunc, share: TiledShare, axis: int, dtype: DType) -> TiledShare:
    """`ufunc.accumulate` into fresh memory. Only each block's last slice moves."""
    device, split = share.device, share.tiling.splits[axis]
    device.check_dtype(dtype)
    if split.mesh_axes and not is_associative(ufunc, dtype):
        raise unsupported(f"numpy.{ufunc.__name__} along a sharded axis, which is not associative,")
    result = Share.empty(share.tiling, dtype, device)
    if share.block.size:
        device.accumulate(ufunc, share.block, axis, result.block)
    if split.mesh_axes:
        _include_earlier_blocks(ufunc, result, axis)
    return result


def _include_earlier_blocks(ufunc: np.ufunc, running: TiledShare, axis: int) -> None:
    device, split, grid = running.device, running.tiling.splits[axis], running.tiling.grid
    tiling = terms_tiling(running.tiling, (axis,), True, "sum")
    lasts = Share.empty(tiling, running.dtype, device, zeroed=True)
    if running.block.size:
        device.copy(lasts.block, running.block[along(axis, slice(-1, None))])
    earlier = combined_before(ufunc, lasts, split)
    if running.block.size and position_of(grid, grid._coords, split.mesh_axes) != split.occupied[0]:
        device.apply(ufunc, (earlier.block, running.block), (running.block,), {})


def _running(namesake: Any, ufunc: np.ufunc, summary: str) -> Any:
    def function(
        a: Any,
        axis: int | None = None,
        dtype: DTypeLike | None = None,
        out: Any = None,
        *,
        layout: Layout | None = None,
    ) -> Any:
        share = Context.of((a, out), layout).values(a)
        found = namesake(tiny_like(share), axis, accumulator(share.dtype, dtype, out)).dtype
        if axis is None or not share.tiling.ndim:
            share, axis = flattened(share), 0
        axis = normalize_axis_index(axis, share.tiling.ndim)
        return finish_result(scan(ufunc, share, axis, found), found, out, layout)

    function.__name__ = function.__qualname__ = namesake.__name__
    function.__doc__ = f"""The running {summary} along `axis`. Collective; only blocks' totals move.

    Without an axis, an array sharded on a later axis than the first is flattened in one exchange.
    """
    return implements(namesake)(function)


cumsum, cumprod = _running(np.cumsum, np.add, "sum"), _running(np.cumprod, np.multiply, "product")


def _cumulative(name: str, running: Any, initial: int) -> Any:
    def function(
        x: Any,
        /,
        *,
        axis: int | None = None,
        dtype: DTypeLike | None = None,
        out: Any = None,
        include_initial: bool = False,
    ) -> Any:
        if axis is None and x.ndim > 1:
            raise ValueError("For arrays which have more than one dimension `axis` is required.")
        result = running(x, axis, dtype)
        if include_initial:
            widths = [(0, 0)] * result.ndim
            widths[axis or 0] = (1, 0)
            result = np.pad(result, widths, constant_values=initial)
        return move_result(result, out, None)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`{running.__name__}`, which can also start with {initial}. Collective."
    return composed(getattr(np, name, None))(function)  # NumPy has it from 2.1


cumulative_sum = _cumulative("cumulative_sum", cumsum, 0)
cumulative_prod = _cumulative("cumulative_prod", cumprod, 1)
