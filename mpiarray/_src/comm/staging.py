"""Carry GPU buffers through pinned host memory, for an MPI that cannot take them."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..devices import Block
from ..devices.base import as_bytes, from_bytes
from ..devices.cuda import Cuda
from ..layout.plans.packing import Messages

Buffer = tuple[Block, Messages]
"""Flat memory, and where in it each peer's message is."""


@contextmanager
def staged_buffers(
    gpu: Cuda, send: Buffer, receive: Buffer, rank: int
) -> Iterator[tuple[Buffer, Buffer]]:
    """Host copies of the buffers. Only the messages cross, not the rest of a block they lie in."""
    (outgoing, sends), (incoming, receives) = send, receive
    sent, received = sends.compacted, receives.compacted
    host_out = gpu.staging_buffer("send", sent.nbytes)
    host_in = gpu.staging_buffer("receive", received.nbytes)
    for on_gpu, on_host in sent.runs:
        gpu.start_download(host_out[on_host], outgoing[on_gpu])
    own = receives.bytes_of(rank)  # what this rank adds to a gather in place
    if own is not None:
        gpu.start_download(host_in[received.messages.bytes_of(rank)], incoming[own])
    gpu.synchronize()
    yield (host_out, sent.messages), (host_in, received.messages)
    for on_gpu, on_host in received.runs:
        if on_gpu != own:
            gpu.start_upload(incoming[on_gpu], host_in[on_host])
    gpu.synchronize()  # the next exchange reuses the pinned memory


@contextmanager
def staged_block(gpu: Cuda, block: Block) -> Iterator[Block]:
    """A host copy of a contiguous block, copied back at the end."""
    host = gpu.staging_buffer("receive", block.nbytes)
    gpu.start_download(host, as_bytes(block))
    gpu.synchronize()
    yield from_bytes(host, block.shape, block.dtype)
    gpu.start_upload(as_bytes(block), host)
    gpu.synchronize()
