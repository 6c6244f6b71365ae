"""Views of an array in a box layout. Every element stays where it is."""

from ..layout.boxes import views
from ..layout.index import Part
from ..layout.region import Shape
from ..layout.split import Split
from ..layout.tiling import owned_by, replicated
from .share import BoxShare, Share


def indexed(share: BoxShare, key: tuple[Part, ...]) -> Share:
    box_tiling = views.sliced(share.tiling, key).box_tiling
    blocks = (share.blocks[block][local] for block, local in views.own_keys(share.tiling, key))
    if box_tiling.ndim:
        return share.viewed_as(box_tiling, blocks)
    return share.viewed_as(owned_by(box_tiling.grid, (), int(box_tiling.table.ranks[0])), blocks)


def transposed(share: BoxShare, axes: tuple[int, ...]) -> Share:
    view = views.transposed(share.tiling, axes)
    blocks = (share.blocks[block].transpose(axes) for block in view.own_origins(share.tiling))
    return share.viewed_as(view.box_tiling, blocks)


def stretched(share: BoxShare, shape: Shape) -> Share:
    view, broadcast = views.stretched(share.tiling, shape), share.device.xp.broadcast_to
    pairs = zip(view.own_origins(share.tiling), view.box_tiling.own_shapes, strict=True)
    return share.viewed_as(view.box_tiling, (broadcast(share.blocks[b], own) for b, own in pairs))


def in_any_order(share: BoxShare) -> Share:
    """All elements as a vector, each on its own rank. It may be a copy."""
    box_tiling, device = share.tiling, share.device
    split = Split.of_sizes(tuple(range(box_tiling.grid.ndim)), box_tiling.sizes_by_rank.tolist())
    tiling = replicated(box_tiling.grid, ()).with_splits([split])
    runs = (
        (block.transpose() if box_tiling.repeats else block).reshape(-1) for block in share.blocks
    )
    if box_tiling.most_parts <= 1:
        return share.viewed_as(tiling, runs)
    result, start = Share.empty(tiling, share.dtype, device), 0
    for run in runs:
        device.copy(result.block[start : start + run.size], run)
        start += run.size
    return result
