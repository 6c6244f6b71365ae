"""Views of a share along single axes. No communication."""

from ..array.share import TiledShare


def sliced(share: TiledShare, axis: int, start: int, stop: int | None = None) -> TiledShare:
    ranges = list(share.tiling.ranges)
    ranges[axis] = ranges[axis][start:stop]
    return share if ranges[axis] == share.tiling.ranges[axis] else share.indexed(tuple(ranges))


def swapped(share: TiledShare, first: int, second: int) -> TiledShare:
    axes = list(range(share.tiling.ndim))
    axes[first], axes[second] = axes[second], axes[first]
    return share.transposed(tuple(axes))
