"""`map_overlap`."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from ..array.distarray import DistArray
from ..dispatch.arguments import without_boxes
from ..layout.layout import Layout
from ..numpy.creation.conversion import asarray
from ..numpy.creation.filled import empty_like
from ..numpy.declaring import entry_point
from ..numpy.manipulation.padding import pad
from ..ops.arrays import as_array
from ..ops.windows import map_with_halos

_MODES = {"periodic": "wrap", "reflect": "symmetric", "nearest": "edge"}


@entry_point
def map_overlap(
    func: Callable[..., Any],
    *arrays: Any,
    depth: Any,
    boundary: Any = "none",
    dtype: DTypeLike | None = None,
    layout: Layout | None = None,
    **kwargs: Any,
) -> DistArray:
    """``func(*blocks, **kwargs)`` on each rank's blocks, with `depth` more cells on every side.

    `func` returns an array of that shape, from which the halo is cut off. The arrays broadcast, and
    the result has the layout of the first. `depth` and `boundary` hold for all axes, or are a tuple
    or a dict by axis; a depth in a dict may be ``(before, after)``. Past the array's edge there is
    nothing ("none"), its other end ("periodic"), its mirror image with the edge cell ("reflect"),
    the edge cell ("nearest"), or a number. That is as in Dask.

    Collective. The halo may be deeper than a neighbour's block. If `func` raises, all ranks do.
    """
    if not arrays:
        raise TypeError("map_overlap needs at least one array")
    given = [without_boxes(as_array(x, *arrays, layout=layout)) for x in arrays]
    given = list(np.broadcast_arrays(*given)) if len({x.shape for x in given}) > 1 else given
    widths = tuple(map(_width, _by_axis(depth, given[0].ndim, 0, "depth")))
    padded, inside = given, []
    for axis, mode in enumerate(_by_axis(boundary, len(widths), "none", "boundary")):
        before, after = (0, 0) if mode is None or mode == "none" else widths[axis]
        if before or after:
            borders = [widths[axis] if other == axis else (0, 0) for other in range(len(widths))]
            padded = [pad(x, borders, **_padding(mode)) for x in padded]
        inside.append(slice(before, before + given[0].shape[axis]))
    result = map_with_halos(functools.partial(func, **kwargs), padded, widths, dtype)
    if padded is given:
        return result if layout is None else asarray(result, layout=layout)
    fitted = empty_like(given[0], result.dtype, layout=layout)
    fitted[...] = result[tuple(inside)]
    return fitted


def _by_axis(setting: Any, ndim: int, default: Any, name: str) -> Sequence[Any]:
    if isinstance(setting, Mapping):
        given = {normalize_axis_index(axis, ndim): value for axis, value in setting.items()}
        return [given.get(axis, default) for axis in range(ndim)]
    if not isinstance(setting, tuple | list):
        return [setting] * ndim
    if len(setting) != ndim:
        raise ValueError(f"{name} has {len(setting)} entries, but the arrays have {ndim} axes")
    return setting


def _width(depth: Any) -> tuple[int, int]:
    before, after = map(
        operator.index, depth if isinstance(depth, tuple | list) else (depth, depth)
    )
    if min(before, after) < 0:
        raise ValueError(f"depth must not be negative, but is {depth}")
    return before, after


def _padding(boundary: Any) -> dict[str, Any]:
    if not isinstance(boundary, str):
        return {"constant_values": boundary}
    if boundary not in _MODES:
        raise ValueError(
            f"boundary must be a number, 'none', or one of {list(_MODES)}, not {boundary!r}"
        )
    return {"mode": _MODES[boundary]}
