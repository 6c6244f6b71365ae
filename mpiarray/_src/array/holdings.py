"""What a rank holds, as users ask for it."""

from ..devices import Block
from ..layout.region import Region, Shape, size_of
from .share import BoxShare, Share


def only_block(share: Share) -> tuple[Block, Shape]:
    """The one array that this rank stores, and its shape, which a stand-in does not have."""
    if not isinstance(share, BoxShare):
        return share.block, share.tiling.local_shape
    box_tiling = _with_one_part_each(share).tiling
    if box_tiling.own_shapes:
        return share.blocks[0], box_tiling.own_shapes[0]
    return share.device.empty((0,) * box_tiling.ndim, share.dtype), (0,) * box_tiling.ndim


def only_region(share: Share) -> Region:
    region = None
    if not isinstance(share, BoxShare):
        region = share.tiling.region
    elif _with_one_part_each(share).tiling.repeats:
        raise ValueError("no slices select a rank's part of a block-cyclic array; use .blocks")
    elif share.tiling.own_parts:
        region = tuple(hyperslab.span for hyperslab in share.tiling.own_parts[0])
    if region is None or not share.tiling.grid.is_member:
        return ((0, 0),) * share.tiling.ndim
    return region


def own_boxes(share: Share) -> list[tuple[Region, Block]]:
    """`Share.boxes`; without values, each with None."""
    grid = share.tiling.grid
    if share.device.has_values or not grid.is_member:
        return share.boxes()
    return [(region, None) for region in share.tiling.regions(grid._rank) if size_of(region)]


def _with_one_part_each(share: BoxShare) -> BoxShare:
    if share.tiling.most_parts > 1:
        raise ValueError(
            f"some rank holds {share.tiling.most_parts} boxes of this array, so it has no one "
            "local block; use .blocks"
        )
    return share
