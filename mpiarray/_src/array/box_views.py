"""Views of an array in a box layout. Every element stays where it is."""

from ..layout.boxes import views
from ..layout.index import Part
from ..layout.region import Shape
from ..layout.split import Split
from ..layout.tiling import owned_by, replicated
from .share import BoxShare, Share


def indexed(share: BoxShare, key: tuple[Part, ...]) -> Share:
    mosaic = views.sliced(share.tiling, key).mosaic
    blocks = (share.blocks[block][local] for block, local in views.own_keys(share.tiling, key))
    if mosaic.ndim:
        return share.viewed_as(mosaic, blocks)
    return share.viewed_as(owned_by(mosaic.grid, (), int(mosaic.table.ranks[0])), blocks)


def transposed(share: BoxShare, axes: tuple[int, ...]) -> Share:
    view = views.transposed(share.tiling, axes)
    blocks = (share.blocks[block].transpose(axes) for block in view.own_origins(share.tiling))
    return share.viewed_as(view.mosaic, blocks)


def stretched(share: BoxShare, shape: Shape) -> Share:
    view, broadcast = views.stretched(share.tiling, shape), share.device.xp.broadcast_to
    pairs = zip(view.own_origins(share.tiling), view.mosaic.own_shapes, strict=True)
    return share.viewed_as(view.mosaic, (broadcast(share.blocks[b], own) for b, own in pairs))


def in_any_order(share: BoxShare) -> Share:
    """All elements as a vector, each on its own rank. It may be a copy."""
    mosaic, device = share.tiling, share.device
    split = Split.of_sizes(tuple(range(mosaic.grid.ndim)), mosaic.sizes_by_rank.tolist())
    tiling = replicated(mosaic.grid, ()).with_splits([split])
    runs = ((block.transpose() if mosaic.repeats else block).reshape(-1) for block in share.blocks)
    if mosaic.most_parts <= 1:
        return share.viewed_as(tiling, runs)
    result, start = Share.empty(tiling, share.dtype, device), 0
    for run in runs:
        device.copy(result.block[start : start + run.size], run)
        start += run.size
    return result
