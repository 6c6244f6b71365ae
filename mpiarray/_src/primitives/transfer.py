"""The transfer primitive: copy regions between tilings in at most one exchange."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar, overload

import numpy as np

from ..array.share import AnyTiling, Share, TiledShare
from ..comm.mesh import channel_along
from ..comm.staging import Parcel
from ..devices import Block, Device
from ..devices.base import DType, as_bytes, from_bytes
from ..layout.boxes.conversion import as_box_tiling
from ..layout.boxes.plan import plan_parts
from ..layout.grid import Grid, rank_map
from ..layout.plans.packing import Packing, Piece
from ..layout.plans.traffic import Routine
from ..layout.plans.transfer import Plan, plan_join, plan_transfer
from ..layout.region import Shape
from ..layout.tiling import Geometry, Tiling
from .pieces import read_piece, write_piece
from .rehearsal import rehearse

AnyShare = TypeVar("AnyShare", bound=Share)

_BYTE = np.dtype(np.uint8)
_ONE_BUFFER = (Routine.BCAST, Routine.ALLGATHERV)


class Boxes(NamedTuple):
    """This rank's regions of a geometry, and the arrays that store them."""

    geometry: Geometry
    blocks: Sequence[Block]


def transfer(source: Share, target: Share) -> None:
    """Copy `source` into `target`, casting if need be. The two may overlap in memory."""
    if type(source) is not TiledShare or type(target) is not TiledShare:
        rank_map(source.tiling.grid, target.tiling.grid)  # raises if their ranks differ
        transfer_parts(source, target, target.tiling.grid, target.device)
    elif source.tiling is target.tiling:
        target.device.copy(target.block, source.block)
    else:
        _sending(source, target.tiling).into([target.block])


def transfer_parts(source: Share, target: Share, grid: Grid, device: Device) -> None:
    """`transfer` by the tables of any two layouts, on a `grid` that includes both of theirs."""
    if source.tiling is target.tiling:
        pairs = zip(target.blocks, safe_to_read(source, target).blocks, strict=True)
        for into, block in pairs:
            device.copy(into, block)
        return
    held, wanted = (as_box_tiling(share.tiling, grid) for share in (source, target))
    plan = plan_parts(held, wanted, source.dtype.itemsize, grid._rank, Routine.ALLTOALLV)
    _Transfer(plan, source.apart_from(target).blocks, source.dtype, device).into(target.blocks)


def safe_to_read(source: AnyShare, target: Share) -> AnyShare:
    """`source` or a copy, for a loop that writes `target` block by block."""
    is_alike = source.tiling is target.tiling and source.device is target.device
    if is_alike and all(map(source.device.is_same_view, source.blocks, target.blocks)):
        return source
    return source.apart_from(target)


def transfer_boxes(source: Boxes, target: Boxes, dtype: DType, device: Device) -> None:
    plan = plan_transfer(
        source.geometry, target.geometry, dtype.itemsize, source.geometry.grid._rank
    )
    _Transfer(plan, source.blocks, dtype, device).into(target.blocks)


def join(parts: Sequence[tuple[TiledShare, Shape]], target: TiledShare) -> None:
    """Copy each part to its offset in `target`, which overlaps none of them."""
    placed = tuple((share.tiling, offset) for share, offset in parts)
    plan = plan_join(placed, target.tiling, target.dtype.itemsize, target.tiling.grid._rank)
    join_as_planned(plan, [share.block for share, _ in parts], target)


def join_as_planned(plan: Plan, blocks: Sequence[Block], target: TiledShare) -> None:
    _Transfer(plan, blocks, target.block.dtype, target.device).into([target.block])


@overload
def transferred(source: Share, tiling: Tiling) -> TiledShare: ...
@overload
def transferred(source: Share, tiling: AnyTiling) -> Share: ...
def transferred(source: Share, tiling: AnyTiling) -> Share:
    """`source` in `tiling`. If nothing has to move, it is a view."""
    if source.tiling is tiling:
        return source
    if type(source) is TiledShare and type(tiling) is Tiling:
        plan = _sending(source, tiling).plan
        if plan.routine is Routine.LOCAL and (plan.kept or not source.device.has_values):
            return source.mapped(tiling, lambda block: block[plan.kept[0][0].key])
    return moved(source, tiling)


@overload
def moved(source: Share, tiling: Tiling) -> TiledShare: ...
@overload
def moved(source: Share, tiling: AnyTiling) -> Share: ...
def moved(source: Share, tiling: AnyTiling) -> Share:
    """`source` itself if it is in `tiling`, else a C-contiguous copy that is."""
    if source.tiling is tiling:
        return source
    target = Share.empty(tiling, source.dtype, source.device)
    transfer(source, target)
    return target


def exchange_pieces(
    plan: Plan, held: Sequence[Block], device: Device, meanwhile: Callable[[], None]
) -> list[Block]:
    """Carry out a plan of shifts, and leave the pieces in the buffer in which they arrive."""
    if plan.routine is Routine.LOCAL:
        meanwhile()
        return []
    send, receive = _buffer_for(plan.sends, device), _buffer_for(plan.receives, device)
    for (_, _, number, key, shape), where in plan.sends.slots:
        block = held[number]
        from_bytes(send.buffer[where], shape, block.dtype)[...] = block[key]
    channel = channel_along(plan.grid, plan.mesh_axes)
    channel.exchange_during(meanwhile, plan.routine, send, receive, device)
    return [
        from_bytes(receive.buffer[where], piece.shape, held[piece.block].dtype)
        for piece, where in plan.receives.slots
    ]


def _sending(source: TiledShare, target: Tiling) -> "_Transfer":
    plan = plan_transfer(source.tiling, target, source.dtype.itemsize, source.tiling.grid._rank)
    return _Transfer(plan, (source.block,), source.dtype, source.device)


class _Transfer(NamedTuple):
    plan: Plan
    held: Sequence[Block]
    dtype: DType
    """In which the elements travel."""
    device: Device

    def into(self, blocks: Sequence[Block]) -> None:
        plan = self.plan
        if not self.device.has_values:
            rehearse(plan, self.device)
        elif plan.routine is Routine.LOCAL:
            self._copy_kept(blocks)
        elif self._fits_in_place(plan.receives, blocks) and not self._overlaps(blocks):
            self._exchange(_parcel_in(blocks, plan.receives), blocks, in_place=True)
        else:
            receive = _buffer_for(plan.receives, self.device)
            self._exchange(receive, blocks, in_place=False)
            for piece, received in self._slots(receive, plan.receives):
                write_piece(self.device, blocks[piece.block], piece.key, received)

    def _exchange(self, receive: Parcel, blocks: Sequence[Block], in_place: bool) -> None:
        if self.plan.routine not in _ONE_BUFFER:
            self._call_mpi(receive)
            self._copy_kept(blocks)  # last, as it may overwrite what has just been sent
            return
        if in_place:
            self._copy_kept(blocks)
        else:  # a gather in place expects this rank's piece among the others
            for held, wanted in self.plan.kept:
                slot = next(s for p, s in self._slots(receive, self.plan.receives) if p is wanted)
                self.device.copy(slot, self._read(held))
        self._call_mpi(receive)

    def _call_mpi(self, receive: Parcel) -> None:
        plan = self.plan
        channel = channel_along(plan.grid, plan.mesh_axes)
        if self._fits_in_place(plan.sends, self.held):
            send = _parcel_in(self.held, plan.sends)
        else:
            send = _buffer_for(plan.sends, self.device)
            for piece, slot in self._slots(send, plan.sends):
                self.device.copy(slot, self._read(piece))
        channel.exchange(plan.routine, send, receive, self.device)

    def _copy_kept(self, blocks: Sequence[Block]) -> None:
        for held, wanted in self.plan.kept:
            write_piece(self.device, blocks[wanted.block], wanted.key, self._read(held))

    def _read(self, piece: Piece) -> Block:
        return read_piece(self.device, self.held[piece.block], piece.key)

    def _fits_in_place(self, packing: Packing, blocks: Sequence[Block]) -> bool:
        if packing.in_place is None:
            return False
        block = blocks[packing.block]
        return block.dtype == self.dtype and block.flags.c_contiguous

    def _overlaps(self, blocks: Sequence[Block]) -> bool:
        return self.device.any_overlap(blocks, self.held)

    def _slots(self, parcel: Parcel, packing: Packing) -> Iterator[tuple[Piece, Block]]:
        for piece, where in packing.slots:
            yield piece, from_bytes(parcel.buffer[where], piece.shape, self.dtype)


def _buffer_for(packing: Packing, device: Device) -> Parcel:
    return Parcel(device.empty((packing.buffer_size,), _BYTE), packing.packed)


def _parcel_in(blocks: Sequence[Block], packing: Packing) -> Parcel:
    assert packing.in_place is not None
    return Parcel(as_bytes(blocks[packing.block]), packing.in_place)
