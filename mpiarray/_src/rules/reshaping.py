"""Reshaping, as merging groups of axes and unravelling them again."""

import itertools
import math

from ..layout.caching import cached
from ..layout.flat import Groups
from ..layout.region import Shape
from ..layout.split import Split
from ..layout.tiling import Tiling, evenly_split
from .default import spread

_LONG_AXIS = 1024
"""An axis this long has a part for each rank of most jobs."""


@cached
def matching_groups(old: Shape, new: Shape) -> tuple[Groups, Groups]:
    """The finest groups of equal size in two shapes whose lengths are all above 1."""
    ends = [list(itertools.accumulate(shape, int.__mul__, initial=1)) for shape in (old, new)]
    common = sorted(set(ends[0]) & set(ends[1]))

    def grouped(shape: Shape, sizes: list[int]) -> Groups:
        return tuple(shape[a:b] for a, b in itertools.pairwise(map(sizes.index, common)))

    return grouped(old, ends[0]), grouped(new, ends[1])


def axes_of(groups: Groups) -> list[range]:
    edges = itertools.accumulate(map(len, groups), initial=0)
    return list(itertools.starmap(range, itertools.pairwise(edges)))


@cached
def merged_in_place(tiling: Tiling, groups: Groups) -> Tiling | None:
    """The tiling with each group merged, if each block is one run of each group."""
    splits = []
    for axes, group in zip(axes_of(groups), groups, strict=True):
        sharded = [axis for axis in axes if tiling.splits[axis].mesh_axes]
        if not sharded:
            splits.append(Split.whole(math.prod(group)))
        elif len(sharded) > 1 or math.prod(tiling.shape[axes.start : sharded[0]]) != 1:
            return None
        else:
            lead = tiling.splits[sharded[0]]
            row = math.prod(tiling.shape[sharded[0] + 1 : axes.stop])
            splits.append(lead.resized(lead.sizes * row))
    return tiling.with_splits(splits)


@cached
def merged_evenly(tiling: Tiling, groups: Groups) -> Tiling:
    """The tiling with each group merged and split evenly. A group of one axis keeps its bounds."""
    splits = []
    for axes, group in zip(axes_of(groups), groups, strict=True):
        even = evenly_split(tiling.grid, math.prod(group), tiling.mesh_axes_of(axes))
        splits.append(tiling.splits[axes.start] if len(axes) == 1 else even)
    return tiling.with_splits(splits)


@cached
def view_tiling(tiling: Tiling, old: Groups, new: Groups) -> Tiling | None:
    """The tiling of a view, if each sharded axis is untouched or leads a merge."""
    merged = merged_in_place(tiling, old)
    if merged is None:
        return None
    pairs = list(zip(merged.splits, new, strict=True))
    if any(split.mesh_axes and len(group) > 1 for split, group in pairs):
        return None
    return merged.with_splits(
        [split if split.mesh_axes else Split.whole(n) for split, group in pairs for n in group]
    )


@cached
def copy_tiling(operand: Tiling, old: Groups, new: Groups) -> Tiling:
    """The tiling of a copy: a group keeps its mesh axes, on its first axis unless that is short."""
    merged = merged_evenly(operand, old)
    result = operand.with_splits([Split.whole(n) for group in new for n in group])
    for axes, group, split, before in zip(axes_of(new), new, merged.splits, old, strict=True):
        if group == before and len(group) == 1:
            result = result.with_split(axes.start, split)
        else:
            leads = not group or group[0] >= _LONG_AXIS or 4 * group[0] >= max(group)
            result = spread(result, split.mesh_axes, axes[:1] if leads else axes)
    return result
