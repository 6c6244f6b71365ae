"""Index arrays as the ranks see them, and reading through them."""

import math
from collections.abc import Sequence

import numpy as np

from ..array.share import Share, TiledShare
from ..devices import Block, Device
from ..layout.region import Shape
from ..layout.tiling import Tiling
from ..rules.elementwise import operand_tiling
from ..rules.routing import Lookup, gather_rule, index_tiling
from .blockwise import broadcast_block
from .redistribute import aligned
from .route import Router


def lookup_of(
    table: TiledShare, indices: Sequence[TiledShare], shape: Shape, batch: Shape = ()
) -> Lookup:
    """For checked `indices` on the table's first axes. They broadcast to `shape`."""
    operands = tuple([(index.tiling, index.block.itemsize) for index in indices])
    return Lookup(table.tiling, table.block.itemsize, operands, shape, batch)


def gather_rows(lookup: Lookup, table: TiledShare, indices: Sequence[TiledShare]) -> TiledShare:
    """``table[indices]``. The indices are not `Partial`."""
    choice, device = gather_rule(lookup), table.device
    router = router_for(lookup, aligned(table, choice.operands[0]), choice.result, indices)
    result = Share.empty(choice.result, table.dtype, device)
    rows, block = as_rows(result, len(lookup.shape)), router.table.block
    if router.group.size > 1:
        for delivery in router.deliveries(lookup.itemsize):
            found = device.take(block, delivery.places)
            rows[delivery.entries] = router.from_owners(delivery, found)
    else:
        for part, places in router.in_own_block():
            device.copy(rows[part], device.take(block, places))
    return result


def router_for(
    lookup: Lookup, table: TiledShare, entries: Tiling, indices: Sequence[TiledShare]
) -> Router:
    """Bring each rank the indices of its own `entries`. Collective."""
    listed, every, device = index_tiling(entries, lookup), list(indices), table.device
    for axis in lookup.batch:
        every.insert(axis, _positions(listed, axis, device))
    vectors = [as_rows(expanded(index, listed, device), listed.ndim) for index in every]
    if lookup.is_flat:
        shape = table.tiling.shape[: lookup.depth]
        vectors = [_Coordinate(vectors[0], shape[axis:]) for axis in range(lookup.depth)]
    return Router(lookup, table, entries, tuple(vectors))


class _Coordinate:
    """The indices on the first axis of `shape` that flat positions stand for, a part at a time."""

    def __init__(self, positions: Block, shape: Shape) -> None:
        self._positions, self._shape, self.size = positions, shape, positions.size

    def __getitem__(self, part: slice) -> Block:
        return self._positions[part] // math.prod(self._shape[1:]) % self._shape[0]


def expanded(share: TiledShare, tiling: Tiling, device: Device) -> TiledShare:
    """`share` broadcast to `tiling`, as a view of no more than each rank needs."""
    if share.tiling is tiling and share.device is device:
        return share
    block = broadcast_block(share, tiling, device)
    if not block.size:
        return Share.empty(tiling, block.dtype, device)
    return TiledShare(device.xp.broadcast_to(block, tiling.local_shape), tiling, device)


def as_rows(share: TiledShare, count: int) -> Block:
    """The block with its first `count` axes as one."""
    shape = share.block.shape
    return share.block.reshape((math.prod(shape[:count]), *shape[count:]))


def _positions(listed: Tiling, axis: int, device: Device) -> TiledShare:
    tiling = operand_tiling(listed, (listed.shape[axis], *(1,) * (listed.ndim - axis - 1)))
    positions = Share.empty(tiling, np.dtype(np.intp), device)
    if positions.block.size and tiling.region is not None:
        device.copy(positions.block.reshape(-1), device.xp.arange(*tiling.region[0]))
    return positions
