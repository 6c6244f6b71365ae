"""`Exchange`: the one executor of plans, after PETSc's `PetscSF`."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..comm.channel import Channel, Pending
from ..comm.mesh import channel_along
from ..comm.predicting import predict
from ..comm.staging import Buffer
from ..devices import Block, Device
from ..devices.base import DType, as_bytes
from ..diagnostics.recording import Load
from ..layout.grid import position_of
from ..layout.plans.forecast import bytes_by_rank
from ..layout.plans.packing import Packing, Piece, bytes_sent
from ..layout.plans.traffic import GATHERS, Routine
from ..layout.plans.transfer import Plan, digest_of_moves, reversed_plan
from .pieces import FancyPiece, copy_fancy

_BYTE = np.dtype(np.uint8)
_LOCAL = Routine.LOCAL  # looking an Enum's member up is slow

_Side = tuple[Buffer, list[Any], list[Any]]
"""What MPI is given; pieces of the blocks; and the slots that they are copied to, or from."""


class Exchange:
    """Moves pieces of `sources` into `targets`, on all ranks of a plan. Collective.

    The two may overlap. Without `targets`, the pieces stay in the buffer in which they arrive.
    Elements travel as `dtype` or, without one, as the dtype of their block. On a device without
    values nothing moves, and a dry run is told what would.

    A `persistent` exchange allocates only at its first `start`. All its pieces pass through
    buffers, since NumPy would make a temporary at each copy between two views of one block.
    """

    def __init__(
        self,
        plan: Plan,
        sources: Sequence[Block],
        targets: Sequence[Block] | None,
        dtype: DType | None,
        device: Device,
        persistent: bool = False,
    ) -> None:
        self._plan, self._sources, self._targets = plan, sources, targets
        self._dtype, self._device, self._is_persistent = dtype, device, persistent
        self._adds = False
        self._sides: tuple[_Side, _Side] | None = None
        self._pending: tuple[Channel, Pending] | None = None

    def start(self) -> None:
        """Pack and send. Until `finish`, do not write the sources, or touch the targets.

        Messages between neighbours travel meanwhile. Collectives and staged GPU buffers block here.
        """
        plan, device = self._plan, self._device
        if not device.has_values:
            self._predict()
        elif plan.routine is not _LOCAL or self._is_persistent:
            (send, pieces, slots), (receive, _, _) = self._sides or self._allocate()
            if plan.has_fancy_keys:
                copy_fancy(device, slots, pieces)
            elif slots:
                device.copy_each(slots, pieces)
            if plan.routine is not _LOCAL:
                channel = channel_along(plan.grid, plan.mesh_axes)
                pending = channel.start(
                    plan.routine, send, receive, device, digest_of_moves(plan.moves)
                )
                self._pending = channel, pending

    def finish(self) -> list[Block]:
        """Wait, and fill the targets. Without any, returns the pieces of `plan.receives`."""
        if self._pending is not None:
            self._pending[0].finish(self._pending[1])
            self._pending = None
        if self._sides is None:
            self._copy_kept()
            return []
        _, pieces, slots = self._sides[1]
        if not self._is_persistent:
            self._sides = None  # frees the send buffer, before the copies make temporaries
            if self._plan.kept and self._plan.routine not in GATHERS:
                self._copy_kept()  # only now, as it may overwrite what has just been sent
        if pieces:
            self._store(pieces, slots)
        return slots

    def run(self) -> None:
        self.start()
        self.finish()

    def reverse(self) -> "Exchange":
        """The transpose: a persistent exchange that adds each target element to its source."""
        assert self._targets is not None
        plan = reversed_plan(self._plan)
        back = Exchange(plan, self._targets, self._sources, self._dtype, self._device, True)
        back._adds = True
        return back

    def _allocate(self) -> tuple[_Side, _Side]:
        plan, sources = self._plan, self._sources
        send = self._side(plan.sends, sources, ())
        receive = self._side(plan.receives, self._targets, sources)
        if plan.kept and (self._is_persistent or plan.routine in GATHERS):
            self._pack_kept(send, receive)
        self._sides = sides = send, receive
        return sides

    def _pack_kept(self, send: _Side, receive: _Side) -> None:
        """Have `start` copy the pieces that stay on this rank, along with those that it sends."""
        plan, sources, targets = self._plan, self._sources, self._targets
        assert targets is not None
        (_, read, packed), (_, written, unpacked) = send, receive
        for held, wanted in plan.kept:
            read.append(_piece_of(sources, held))
            if plan.routine not in GATHERS:
                written.append(_piece_of(targets, wanted))
                unpacked.append(self._device.empty(held.shape, sources[held.block].dtype))
                packed.append(unpacked[-1])
            elif unpacked:  # a gather expects this rank's piece among those that it receives
                packed.append(self._own_slot(receive[0][0], wanted))
            else:
                packed.append(_piece_of(targets, wanted))

    def _own_slot(self, memory: Block, piece: Piece) -> Block:
        start, dtype = self._plan.receives.packed.start_of(piece.peer), self._dtype
        assert dtype is not None
        where = slice(start, start + math.prod(piece.shape) * piece.itemsize)
        return self._device.slot(memory, where, piece.shape, dtype)

    def _side(
        self, packing: Packing, blocks: Sequence[Block] | None, apart_from: Sequence[Block]
    ) -> _Side:
        """MPI works in the block itself if each message is one run of it, and else in a buffer."""
        device, dtype = self._device, self._dtype
        if packing.in_place is not None and blocks is not None and not self._is_persistent:
            block = blocks[packing.block]
            fits = block.dtype == dtype and block.flags.c_contiguous
            if fits and not (apart_from and device.any_overlap(blocks, apart_from)):
                return (as_bytes(block), packing.in_place), [], []
        memory, pieces, slots = device.empty((packing.buffer_size,), _BYTE), [], []
        bands = packing.bands if blocks is not None else packing.single_bands
        for (_, _, number, key, shape, _), where, count, steps, stride in bands:
            kind = self._sources[number].dtype if dtype is None else dtype
            slots.append(device.slot(memory, where, shape, kind))
            if blocks is None:
                continue
            block = blocks[number]
            pieces.append(block[key] if type(key) is tuple else FancyPiece(block, key))
            if count > 1:
                distance = sum(map(operator.mul, steps, block.strides))
                pieces[-1] = _repeated(device, pieces[-1], count, distance)
                slots[-1] = _repeated(device, slots[-1], count, stride)
        return (memory, packing.packed), pieces, slots

    def _copy_kept(self) -> None:
        device, sources, targets = self._device, self._sources, self._targets
        if targets is None or not device.has_values:
            return
        for held, wanted in self._plan.kept:
            if self._plan.has_fancy_keys:
                copy_fancy(device, [_piece_of(targets, wanted)], [_piece_of(sources, held)])
            else:
                device.copy(targets[wanted.block][wanted.key], sources[held.block][held.key])

    def _store(self, pieces: list[Any], slots: list[Block]) -> None:
        device = self._device
        if self._adds:
            for piece, slot in zip(pieces, slots, strict=True):
                device.apply(np.add, (piece, slot), (piece,), {})
        elif self._plan.has_fancy_keys:
            copy_fancy(device, pieces, slots)
        else:
            device.copy_each(pieces, slots)

    def _predict(self) -> None:
        plan = self._plan
        if plan.routine is not _LOCAL:
            own = position_of(plan.grid, plan.grid._coords, plan.mesh_axes)
            nbytes = bytes_sent(plan.sends.packed, plan.receives.packed, own)
            name = plan.routine.value
            predict(self._device, plan.grid, name, nbytes, lambda: Load(*bytes_by_rank(plan)))


def _repeated(device: Device, first: Block, count: int, stride: int) -> Block:
    """A view of so many like `first`, each `stride` bytes after the one before."""
    if first.dtype.names:  # NumPy's as_strided fails on records with gaps
        return _repeated(device, first.view(f"V{first.itemsize}"), count, stride).view(first.dtype)
    shape, strides = (count, *first.shape), (stride, *first.strides)
    return device.xp.lib.stride_tricks.as_strided(first, shape, strides)


def _piece_of(blocks: Sequence[Block], piece: Piece) -> Block | FancyPiece:
    block, key = blocks[piece.block], piece.key
    return block[key] if type(key) is tuple else FancyPiece(block, key)
