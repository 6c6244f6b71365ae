"""Find values in a sorted vector that stays sharded."""

from ..array.share import Share, TiledShare
from ..devices import Block
from ..layout.tiling import Tiling
from ..primitives.blockwise import broadcast_block
from ..primitives.lookup import lookup_of, router_for
from ..primitives.redistribute import aligned
from ..rules.routing import entries_tiling, routed_table
from .sample_sort import INDEX, keys_at


def search_sharded(table: TiledShare, values: TiledShare, side: str) -> TiledShare:
    """`searchsorted`. Each of `values`, which has at least one axis, is routed to its block."""
    device = table.device
    lookup = lookup_of(table, [values], values.tiling.shape)
    table, tiling = aligned(table, routed_table(lookup)), entries_tiling(lookup)
    sought = broadcast_block(values, tiling, device).reshape(-1)
    result = Share.empty(tiling, INDEX, device)
    router = router_for(lookup, table, tiling, [_places_in_blocks(table, sought, tiling, side)])
    found, start = result.block.reshape(-1), (table.tiling.region or [(0, 0)])[0][0]
    for delivery in router.deliveries(values.dtype.itemsize + INDEX.itemsize):
        arrived = router.to_owners(delivery, sought[delivery.entries])
        places = device.searchsorted(table.block, arrived, side) + start
        found[delivery.entries] = router.from_owners(delivery, places)
    return result


def _places_in_blocks(table: TiledShare, sought: Block, tiling: Tiling, side: str) -> TiledShare:
    """For each value, the first index of the block in which it belongs."""
    (split,), device = table.tiling.splits, table.device
    lasts = keys_at(table, split.stops[split.occupied] - 1)
    if not device.has_values:
        return Share.empty(tiling, INDEX, device)
    blocks = device.searchsorted(lasts[:-1], sought, side)
    starts = device.from_host(split.starts[split.occupied])
    return TiledShare(starts[blocks].reshape(tiling.local_shape), tiling, device)
