"""Sorting along an axis."""

import numpy as np

from ..algorithms.sample_sort import INDEX, sample_sort, sort_blocks
from ..array.distarray import DistArray
from ..array.share import Share
from ..dispatch.operands import reduce_partials, tiled
from ..dispatch.operation import operation
from ..layout.layout import layout_of
from ..layout.tiling import Tiling
from ..primitives.transfer import moved, transfer, transferred
from ..rules.lines import evened_along, with_whole_lines


@operation()
def sorted_lines(a: DistArray, axis: int, kind: str | None, with_order: bool) -> list[DistArray]:
    """Each line sorted and, if `with_order`, its old indices; in whatever layout is at hand."""
    share = reduce_partials(tiled(a._share))
    whole = with_whole_lines(share.tiling, axis) if a.size else share.tiling
    if whole is not None:
        lines = (transferred if with_order else moved)(share, whole)
        return list(map(DistArray, sort_blocks(lines, axis, kind, with_order, lines is not share)))
    if a.ndim == 1:
        return list(map(DistArray, sample_sort(share, kind, with_order)))
    tiling = evened_along(share.tiling, axis)
    dtypes = [a.dtype, *[INDEX] * with_order]
    results = [Share.empty(tiling, dtype, share.device) for dtype in dtypes]
    for index in np.ndindex(*a.shape[:axis], *a.shape[axis + 1 :]):  # fewer than there are ranks
        key = (*index[:axis], range(a.shape[axis]), *index[axis:])
        columns = sample_sort(share.indexed(key), kind, with_order)
        for line, result in zip(columns, results, strict=True):
            transfer(line, result.indexed(key))
    return list(map(DistArray, results))


def evened_like(model: DistArray, result: DistArray, axis: int) -> DistArray:
    """`result` with the placements of `model`, which has no boxes, and even along `axis`."""
    assert isinstance(model._share.tiling, Tiling)
    tiling = evened_along(model._share.tiling, axis)
    return result if result._share.tiling is tiling else result.redistribute(layout_of(tiling))
