"""Carry GPU buffers through pinned host memory, for an MPI that cannot take them.

Messages pass in batches through a few slots of one size. One batch is copied while another travels.
"""

import functools
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..devices import Block
from ..devices.base import as_bytes
from ..devices.cuda import Cuda
from ..layout.plans.packing import Messages
from .runtime import MPI

SLOT_BYTES = 2**22
"""A power of two, as CuPy rounds pinned memory up to one. So much takes far longer than a call."""

Buffer = tuple[Block, Messages]
"""Flat memory, and where in it each peer's message is."""
Requests = list[MPI.Request]


class _Part(NamedTuple):
    """A message or, of a long one, a slot's worth."""

    peer: int
    on_gpu: slice
    in_slot: slice


Batch = list[_Part]


class _Slot:
    def __init__(self, gpu: Cuda, nbytes: int) -> None:
        self._gpu, self.memory = gpu, gpu.empty_pinned((nbytes,), np.dtype(np.uint8))
        self._copied: Any = None

    def download(self, flat: Block, parts: Batch) -> None:
        self.wait()
        for _, on_gpu, in_slot in _runs(parts):
            self._gpu.start_download(self.memory[in_slot], flat[on_gpu])
        self._copied = self._gpu.event() if parts else None

    def upload(self, flat: Block, parts: Batch) -> None:
        for _, on_gpu, in_slot in _runs(parts):
            self._gpu.start_upload(flat[on_gpu], self.memory[in_slot])
        self._copied = self._gpu.event()

    def wait(self) -> None:
        """Until MPI may use it."""
        if self._copied is not None and not self._copied.done:
            self._copied.synchronize()
        self._copied = None


@functools.cache
def _slots(gpu: Cuda, thread: int, nbytes: int) -> list[_Slot]:
    return [_Slot(gpu, nbytes) for _ in range(4)]


def _slots_for(gpu: Cuda) -> list[_Slot]:
    """Threads may work on meshes of their own, at the same time."""
    return _slots(gpu, threading.get_ident(), SLOT_BYTES)


def exchange(gpu: Cuda, comm: MPI.Intracomm, send: Buffer, receive: Buffer, tag: int) -> None:
    """Send and receive in pairs. Both ends of each take their peers by distance round the ring.

    So the first unfinished part of all is in the current batch at both ends, and nothing can stall.
    """
    slots, rank, size = _slots_for(gpu), comm.rank, comm.size
    sends = _batches(sorted(send[1].each, key=lambda message: (message[0] - rank) % size))
    receives = _batches(sorted(receive[1].each, key=lambda message: (rank - message[0]) % size))

    def post(start: Callable[..., MPI.Request], slot: _Slot, batch: Batch) -> Requests:
        slot.wait()
        return [start((slot.memory[part.in_slot], MPI.BYTE), part.peer, tag) for part in batch]

    def sending() -> Iterator[Requests]:
        requests: Requests = []
        for batch, slot in zip(sends, itertools.cycle(slots[:2])):
            slot.download(send[0], batch)
            yield requests
            requests = post(comm.Isend, slot, batch)
        yield requests

    def receiving() -> Iterator[Requests]:
        for batch, slot in zip(receives, itertools.cycle(slots[2:])):
            yield post(comm.Irecv, slot, batch)
            slot.upload(receive[0], batch)

    _run_together(receiving(), sending())


def _run_together(*sides: Iterator[Requests]) -> None:
    """Each side goes on once the requests that it has yielded are complete."""
    awaited: dict[Iterator[Requests], Requests] = {side: [] for side in sides}
    while awaited:
        for side in list(awaited):
            while side in awaited and not any(awaited[side]):
                if (requests := next(side, None)) is None:
                    del awaited[side]
                else:
                    awaited[side] = requests
        MPI.Request.Waitsome([request for each in awaited.values() for request in each if request])


def gather(gpu: Cuda, comm: MPI.Intracomm, receive: Buffer) -> None:
    """Give all ranks the message that each has in its own place. A broadcast has only one."""

    def call(memory: Block, batch: Batch) -> None:
        if len(batch) == 1:
            comm.Bcast((memory[batch[0].in_slot], MPI.BYTE), batch[0].peer)
            return
        counts, offsets = [0] * comm.size, [0] * comm.size
        for peer, _, in_slot in batch:
            counts[peer], offsets[peer] = in_slot.stop - in_slot.start, in_slot.start
        comm.Allgatherv(MPI.IN_PLACE, [memory, (counts, offsets), MPI.BYTE])

    _in_rounds(gpu, receive[0], _batches(sorted(receive[1].each)), comm.rank, call)


def sum_in_place(gpu: Cuda, comm: MPI.Intracomm, block: Block) -> None:
    def call(memory: Block, batch: Batch) -> None:
        comm.Allreduce(MPI.IN_PLACE, memory[batch[0].in_slot].view(block.dtype))

    _in_rounds(gpu, as_bytes(block), _batches([(0, slice(0, block.nbytes), 0)]), None, call)


def _in_rounds(
    gpu: Cuda, flat: Block, batches: list[Batch], own: int | None, call: Callable[..., None]
) -> None:
    """A collective for each batch. The parts of the rank `own` go in, and the others come out.

    Without one, all parts do both.
    """
    rounds = list(zip(batches, itertools.cycle(_slots_for(gpu))))
    for number, (batch, slot) in enumerate(rounds):
        for ahead, its_slot in rounds[number + bool(number) : number + 2]:
            its_slot.download(flat, [part for part in ahead if own in (part.peer, None)])
        slot.wait()
        call(slot.memory, batch)
        slot.upload(flat, [part for part in batch if part.peer != own])


def _batches(messages: Iterable[tuple[int, slice, int]]) -> list[Batch]:
    """A message is cut at whole slots from its start, so that both its ends cut it alike."""
    batches: list[Batch] = []
    filled = SLOT_BYTES
    for peer, where, _ in messages:
        for start in range(where.start, where.stop, SLOT_BYTES):
            nbytes = min(where.stop - start, SLOT_BYTES)
            if filled + nbytes > SLOT_BYTES:
                batches.append([])
                filled = 0
            batches[-1].append(
                _Part(peer, slice(start, start + nbytes), slice(filled, filled + nbytes))
            )
            filled += nbytes
    return batches


def _runs(parts: Sequence[_Part]) -> Batch:
    """Parts that are neighbours in both memories take one copy."""
    runs = list(parts[:1])
    for part in parts[1:]:
        peer, on_gpu, in_slot = runs[-1]
        if (on_gpu.stop, in_slot.stop) == (part.on_gpu.start, part.in_slot.start):
            on_gpu, in_slot = (
                slice(on_gpu.start, part.on_gpu.stop),
                slice(in_slot.start, part.in_slot.stop),
            )
            runs[-1] = _Part(peer, on_gpu, in_slot)
        else:
            runs.append(part)
    return runs
