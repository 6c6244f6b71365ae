"""Carry GPU buffers through pinned host memory, for an MPI that cannot take them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..devices import Block
from ..devices.base import as_bytes, from_bytes
from ..devices.cuda import Cuda
from ..layout.plans.packing import Messages


class Parcel(NamedTuple):
    """A flat buffer of bytes, and where in it each peer's message is."""

    buffer: Block
    messages: Messages


@contextmanager
def staged_parcels(
    gpu: Cuda, send: Parcel, receive: Parcel, rank: int
) -> Iterator[tuple[Parcel, Parcel]]:
    """Host twins of the parcels. Only the messages cross, not the rest of a block they lie in."""
    host_send, host_receive = _twin(gpu, "send", send), _twin(gpu, "receive", receive)
    for on_gpu, on_host in send.messages.compacted.runs:
        gpu.start_download(host_send.buffer[on_host], send.buffer[on_gpu])
    own = receive.messages.bytes_of(rank)  # what this rank adds to a gather in place
    if own is not None:
        gpu.start_download(
            host_receive.buffer[host_receive.messages.bytes_of(rank)], receive.buffer[own]
        )
    gpu.synchronize()
    yield host_send, host_receive
    for on_gpu, on_host in receive.messages.compacted.runs:
        if on_gpu != own:
            gpu.start_upload(receive.buffer[on_gpu], host_receive.buffer[on_host])
    gpu.synchronize()  # the next exchange reuses the pinned memory


@contextmanager
def staged_block(gpu: Cuda, block: Block) -> Iterator[Block]:
    """A host twin of a contiguous block, copied back at the end."""
    host = gpu.staging_buffer("receive", block.nbytes)
    gpu.start_download(host, as_bytes(block))
    gpu.synchronize()
    yield from_bytes(host, block.shape, block.dtype)
    gpu.start_upload(as_bytes(block), host)
    gpu.synchronize()


def _twin(gpu: Cuda, purpose: str, parcel: Parcel) -> Parcel:
    compacted = parcel.messages.compacted
    return Parcel(gpu.staging_buffer(purpose, compacted.nbytes), compacted.messages)
