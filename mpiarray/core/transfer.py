"""The transfer primitive: copy an array between two tilings in at most one exchange."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..comm.mesh import channel_along
from ..comm.staging import Parcel
from ..devices import Block, Device
from ..devices.base import DType, as_bytes, from_bytes
from ..layout.packing import Packing, Piece
from ..layout.plan import Plan, plan_transfer
from ..layout.region import Region
from ..layout.tiling import Geometry, Tiling
from ..layout.traffic import Routine
from .share import Share

_BYTE = np.dtype(np.uint8)
_ONE_BUFFER = (Routine.BCAST, Routine.ALLGATHERV)


def transfer(source: Share, target: Share) -> None:
    """Copy `source` into `target`, casting if need be. The two may overlap in memory."""
    if source.tiling is target.tiling:
        target.device.copy(target.block, source.block)
    else:
        transfer_to_blocks(source, target.tiling, [target.block])


def transfer_to_blocks(source: Share, target: Geometry, blocks: Sequence[Block]) -> None:
    """Copy `source` into `blocks`, which store this rank's regions of `target`."""
    plan, device = _plan(source, target), source.device
    if plan.routine is Routine.LOCAL:
        _copy_kept(plan, source, blocks)
        return
    in_place = _receives_in_place(plan.receives, source, blocks)
    receive = _parcel_in(blocks[0], plan.receives) if in_place else _parcel(device, plan.receives)
    if plan.routine in _ONE_BUFFER:
        _contribute(plan, source, blocks, None if in_place else receive)
    _exchange(plan, source, receive)
    if plan.routine not in _ONE_BUFFER:
        _copy_kept(plan, source, blocks)
    if not in_place:
        for piece, received in _slots(receive, plan.receives, source.dtype):
            device.copy(blocks[piece.block][piece.key], received)


def transferred(source: Share, tiling: Tiling) -> Share:
    """`source` in `tiling`, for reading: a view if nothing has to move."""
    if source.tiling is tiling:
        return source
    plan = _plan(source, tiling)
    if plan.routine is Routine.LOCAL and plan.kept:
        return Share(source.block[plan.kept[0][0].key], tiling, source.device)
    return moved(source, tiling)


def moved(source: Share, tiling: Tiling) -> Share:
    """`source` itself if it is in `tiling`, else a C-contiguous copy that is."""
    if source.tiling is tiling:
        return source
    target = Share.empty(tiling, source.dtype, source.device)
    transfer(source, target)
    return target


def patches(source: Share, tiling: Tiling) -> list[tuple[Region, Block]]:
    """This rank's block of `source` in `tiling`, in pieces. What it has already is not copied."""
    plan = _plan(source, tiling)
    assert plan.routine not in _ONE_BUFFER
    found = [(piece.region, source.block[piece.key]) for piece, _ in plan.kept]
    if plan.routine is not Routine.LOCAL:
        receive = _parcel(source.device, plan.receives)
        _exchange(plan, source, receive)
        found += [(p.region, block) for p, block in _slots(receive, plan.receives, source.dtype)]
    return found


def _plan(source: Share, target: Geometry) -> Plan:
    return plan_transfer(source.tiling, target, source.dtype.itemsize, source.tiling.grid.rank)


def _exchange(plan: Plan, source: Share, receive: Parcel) -> None:
    channel = channel_along(source.tiling.grid, plan.mesh_axes)
    if plan.sends.in_place is not None and source.block.flags.c_contiguous:
        send = _parcel_in(source.block, plan.sends)
    else:
        send = _parcel(source.device, plan.sends)
        for piece, slot in _slots(send, plan.sends, source.dtype):
            source.device.copy(slot, source.block[piece.key])
    channel.exchange(plan.routine, send, receive, source.device)


def _copy_kept(plan: Plan, source: Share, blocks: Sequence[Block]) -> None:
    for held, wanted in plan.kept:
        source.device.copy(blocks[wanted.block][wanted.key], source.block[held.key])


def _contribute(plan: Plan, source: Share, blocks: Sequence[Block], packed: Parcel | None) -> None:
    """Put this rank's own piece where a gather in place expects it."""
    if packed is None:
        _copy_kept(plan, source, blocks)
        return
    for held, wanted in plan.kept:
        where = next(where for piece, where in plan.receives.slots if piece is wanted)
        slot = from_bytes(packed.buffer[where], held.shape, source.dtype)
        source.device.copy(slot, source.block[held.key])


def _receives_in_place(receives: Packing, source: Share, blocks: Sequence[Block]) -> bool:
    return (
        receives.in_place is not None
        and blocks[0].dtype == source.dtype
        and blocks[0].flags.c_contiguous
        and not source.device.may_overlap(blocks[0], source.block)
    )


def _parcel(device: Device, packing: Packing) -> Parcel:
    return Parcel(device.empty((packing.buffer_size,), _BYTE), packing.packed)


def _parcel_in(block: Block, packing: Packing) -> Parcel:
    assert packing.in_place is not None
    return Parcel(as_bytes(block), packing.in_place)


def _slots(parcel: Parcel, packing: Packing, dtype: DType) -> Iterator[tuple[Piece, Block]]:
    for piece, where in packing.slots:
        yield piece, from_bytes(parcel.buffer[where], piece.shape, dtype)
