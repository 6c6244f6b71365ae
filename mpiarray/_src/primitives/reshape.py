"""Transfers between arrays of different shapes, whose elements correspond in C order."""

from ..array.share import Share, TiledShare
from ..devices import Block
from ..layout.flat import Groups, Unravelled
from ..layout.plans.transfer import plan_transfer
from ..layout.region import shape_of
from ..layout.tiling import Geometry, Tiling
from ..rules.reshaping import merged_evenly, merged_in_place
from .exchange import Exchange
from .transfer import transfer


def reshape_into(
    source: TiledShare, old: Groups, target: TiledShare, new: Groups, *, stretched: bool = False
) -> None:
    """Fill the C-contiguous `target`. Neither array is `Partial`.

    That takes one exchange, or two if both are sharded past the first axis of a group.
    A `stretched` source is a broadcast view, which must not be merged where it lies.
    """
    held, wanted = merged_in_place(source.tiling, old), merged_in_place(target.tiling, new)
    if wanted is None:
        _copy(merged(source, old), new, target, None)
    elif held is wanted:
        transfer(source, _in_place(target, source.tiling))
    elif held is None or stretched:
        _copy(source, None, _in_place(target, wanted), old)
    else:
        transfer(_in_place(source, held), _in_place(target, wanted))


def merged(source: TiledShare, groups: Groups) -> TiledShare:
    """Each group of axes as one, for reading. The blocks stay where they are if they can."""
    tiling = merged_in_place(source.tiling, groups)
    if tiling is not None:
        return _in_place(source, tiling)
    result = Share.empty(merged_evenly(source.tiling, groups), source.dtype, source.device)
    _copy(source, None, result, groups)
    return result


def merged_first(source: TiledShare, count: int) -> TiledShare:
    """`merged` for the first `count` axes."""
    shape = source.tiling.shape
    return merged(source, (shape[:count], *((length,) for length in shape[count:])))


def flattened(source: TiledShare) -> TiledShare:
    return merged_first(source, source.tiling.ndim)


def _in_place(share: TiledShare, tiling: Tiling) -> TiledShare:
    return share.mapped(tiling, lambda block: block.reshape(tiling.local_shape))


def _copy(source: TiledShare, old: Groups | None, target: TiledShare, new: Groups | None) -> None:
    """A transfer in which either end may have its axes unravelled into the given groups."""
    (held, sources), (wanted, targets) = _boxes(source, old), _boxes(target, new)
    plan = plan_transfer(held, wanted, source.dtype.itemsize, held.grid._rank)
    Exchange(plan, sources, targets, source.dtype, source.device).run()


def _boxes(share: TiledShare, groups: Groups | None) -> tuple[Geometry, list[Block]]:
    if groups is None:
        return share.tiling, [share.block]
    geometry = Unravelled(share.tiling, groups)
    parts = geometry.parts(geometry.grid._rank) if share.block.size else ()
    # Dividing an axis never copies, so these are views.
    return geometry, [share.block[key].reshape(shape_of(box)) for box, key in parts]
