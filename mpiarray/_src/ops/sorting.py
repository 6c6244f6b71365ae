"""Sorting along an axis."""

from ..algorithms.sample_sort import sample_sort, sort_blocks, sort_few_lines
from ..algorithms.slicing import swapped
from ..array.distarray import DistArray
from ..dispatch.operands import reduce_partials, tiled
from ..dispatch.operation import operation
from ..layout.layout import layout_of
from ..layout.tiling import Tiling
from ..primitives.transfer import moved, transferred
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
    columns = sort_few_lines(swapped(share, axis, -1), kind, with_order)
    return [DistArray(swapped(column, axis, -1).copied(column.dtype)) for column in columns]


def evened_like(model: DistArray, result: DistArray, axis: int) -> DistArray:
    """`result` with the placements of `model`, which has no boxes, and even along `axis`."""
    assert isinstance(model._share.tiling, Tiling)
    tiling = evened_along(model._share.tiling, axis)
    return result if result._share.tiling is tiling else result.redistribute(layout_of(tiling))
