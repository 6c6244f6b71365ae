"""Index arrays as the ranks see them, and reading through them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..array.share import Share, TiledShare
from ..comm.predicting import poll
from ..devices import Block, Device
from ..devices.base import Indices
from ..layout.grid import group_size
from ..layout.region import Shape
from ..layout.tiling import Tiling
from ..rules.elementwise import operand_tiling
from ..rules.routing import Lookup, gather_rule, index_tiling
from .blockwise import broadcast_block
from .redistribute import aligned
from .route import Delivery, Router


def check_indices(indices: Sequence[tuple[TiledShare, int, int]]) -> None:
    """Raise `IndexError` on every rank if an index is out of range for its length and axis.

    Only a sharded one needs MPI.
    """

    def check() -> None:
        for index, length, axis in indices:
            index.device.check_indices(index.block, length, axis)

    divided = [index for index, _, _ in indices if not index.tiling.is_replicated]
    if divided and divided[0].tiling.grid.size > 1:
        poll(divided[0].device, divided[0].tiling.grid, check)
    else:
        check()


def gather(
    table: TiledShare, indices: Sequence[TiledShare], shape: Shape, batch: Shape = ()
) -> TiledShare:
    """``table[indices]``, for checked indices that broadcast to `shape` and are not `Partial`."""
    return _gathered(lookup_of(table, indices, shape, batch), table, indices)


def gather_flat(table: TiledShare, positions: TiledShare, depth: int) -> TiledShare:
    """`gather` at 1-D `positions` in the C order of the first `depth` axes."""
    indices = [positions] * depth
    lookup = lookup_of(table, indices, positions.tiling.shape, ())._replace(is_flat=True)
    return _gathered(lookup, table, indices)


def _gathered(lookup: Lookup, table: TiledShare, indices: Sequence[TiledShare]) -> TiledShare:
    choice, device = gather_rule(lookup), table.device
    entries = Entries(lookup, aligned(table, choice.operands[0]), choice.result, indices)
    result = Share.empty(choice.result, table.dtype, device)
    rows, block = as_rows(result, len(lookup.shape)), entries.table.block
    if entries.need_routing:
        for router, delivery in entries.deliveries(table.dtype.itemsize):
            found = device.take(block, delivery.places)
            rows[delivery.entries] = router.from_owners(delivery, found)
    else:
        for part, places in entries.in_own_block():
            device.copy(rows[part], device.take(block, places))
    return result


def lookup_of(
    table: TiledShare, indices: Sequence[TiledShare], shape: Shape, batch: Shape
) -> Lookup:
    operands = tuple((index.tiling, index.dtype.itemsize) for index in indices)
    return Lookup(table.tiling, table.dtype.itemsize, operands, shape, batch)


class Entries:
    """This rank's entries of a lookup in C order, and their way to the table."""

    def __init__(
        self, lookup: Lookup, table: TiledShare, tiling: Tiling, indices: Sequence[TiledShare]
    ) -> None:
        self.lookup, self.table, self.tiling = lookup, table, tiling
        listed, every = index_tiling(tiling, lookup), list(indices)
        for axis in lookup.batch:
            every.insert(axis, _positions(listed, axis, table.device))
        self.indices = tuple(as_rows(expanded(i, listed, table.device), listed.ndim) for i in every)
        if lookup.is_flat:
            shape = table.tiling.shape[: lookup.depth]
            self.indices = tuple(
                _Coordinate(self.indices[0], shape[a:]) for a in range(lookup.depth)
            )
        self.row_shape = table.tiling.local_shape[lookup.depth :]
        searched = table.tiling.mesh_axes_of(lookup.searched)
        self.need_routing = group_size(table.tiling.grid, searched) > 1

    def in_own_block(self) -> Iterator[tuple[slice, Indices]]:
        """In chunks, the entries and their places, counted from the start of the rank's block."""
        device, tiling = self.table.device, self.table.tiling
        if tiling.region is None or not self.table.block.size:
            return
        for part in device.chunks((self.indices[0].size, *self.row_shape)):
            axes = zip(self.indices, tiling.shape, tiling.region, strict=False)
            yield (
                part,
                tuple(device.wrapped_indices(i[part], n) - start for i, n, (start, _) in axes),
            )

    def deliveries(self, itemsize: int, in_turn: bool = False) -> Iterator[tuple[Router, Delivery]]:
        """Collective at each step. The caller is to move `itemsize` bytes for each element."""
        if not self.tiling.size or (0 in self.row_shape and self.table.device.has_values):
            return
        router = Router(self.lookup, self.table, self.tiling, self.indices)
        if self.table.device.has_values:
            yield from ((router, delivery) for delivery in router.deliveries(in_turn))
        else:
            router.pretend(itemsize, in_turn)


class _Coordinate:
    """The indices on the first axis of `shape` that flat positions stand for, a part at a time."""

    def __init__(self, positions: Block, shape: Shape) -> None:
        self._positions, self._shape, self.size = positions, shape, positions.size

    def __getitem__(self, part: slice) -> Block:
        return self._positions[part] // math.prod(self._shape[1:]) % self._shape[0]


def expanded(share: TiledShare, tiling: Tiling, device: Device) -> TiledShare:
    """`share` broadcast to `tiling`, as a view of no more than each rank needs."""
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
