"""Carry an array between its layout and the pieces in which it is stored, a round at a time.

A rank that has no piece in a round calls `idle` in place of `read` or `write`, so those may be
collective. An error in them is raised on all ranks; one in the exchange between them is local.
Without values, none of them is needed, and the rounds are only predicted.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..array.distarray import DistArray
from ..array.share import Share
from ..comm.local_errors import failing_locally
from ..comm.predicting import poll
from ..devices import HOST, Block
from ..devices.base import DType
from ..layout.region import Region, Shape, key_of, key_within
from ..layout.tiling import Tiling
from ..primitives.redistribute import aligned, copy_into, write_partial
from .rounds import FileOrder, is_in_place, own_pieces, rounds

PieceIO = Callable[[Region, NDArray[Any]], object]
"""It gets a part of the array, and C-contiguous host memory for it."""


def _nothing(*piece: object) -> None:
    pass


def stream_out(
    source: Share,
    write: PieceIO = _nothing,
    chunks: Shape | None = None,
    sequential: bool = False,
    idle: Callable[[], None] = _nothing,
) -> None:
    """Give each element to `write` once, on one rank. Collective."""
    tiling = source.tiling
    order = FileOrder(tiling.shape, source.dtype.itemsize, chunks, sequential)

    def put(region: Region | None, block: Block) -> None:
        _access(write, idle, region, lambda: _on_host(block, source))

    if not (tiling.size and order.itemsize):
        return
    if isinstance(tiling, Tiling) and is_in_place(tiling, order):
        for region in own_pieces(tiling, order):
            _on_all_ranks(source, put, region, _part_of(source, region))
        return
    for window, holders, own in rounds(tiling.grid, order):
        with failing_locally():
            blocks = aligned(_window_of(source, window), holders).blocks
        _on_all_ranks(source, put, own, blocks[0] if blocks else None)
        del blocks  # before the next round allocates


def stream_in(
    target: Share,
    stored: DType,
    read: PieceIO = _nothing,
    chunks: Shape | None = None,
    sequential: bool = False,
    idle: Callable[[], None] = _nothing,
) -> None:
    """Let `read` fill each element once, on one rank, in the dtype `stored`. Collective."""
    tiling, device = target.tiling, target.device
    order = FileOrder(tiling.shape, stored.itemsize, chunks, sequential)

    def get(region: Region | None, block: Block) -> None:
        values = _access(read, idle, region, lambda: _room_for(block, stored, target))
        if values is not None and values is not block:
            device.load(block, values)

    if not (tiling.size and order.itemsize):
        return
    if tiling.partial_op:
        write_partial(
            target, lambda first: stream_in(first, stored, read, chunks, sequential, idle)
        )
    elif isinstance(tiling, Tiling) and is_in_place(tiling, order):
        for region in own_pieces(tiling, order):
            _on_all_ranks(target, get, region, _part_of(target, region))
    else:
        for window, holders, own in rounds(tiling.grid, order):
            with failing_locally():
                pieces = Share.empty(holders, target.dtype, device)
            _on_all_ranks(target, get, own, pieces.blocks[0] if pieces.blocks else None)
            with failing_locally():
                copy_into(pieces, _window_of(target, window))
            del pieces


def _access(
    access: PieceIO, idle: Callable[[], None], region: Region | None, memory: Callable[[], Block]
) -> NDArray[Any] | None:
    """A rank that lacks the memory for its piece is idle too, and then raises."""
    values = None
    try:
        values = None if region is None else memory()
    finally:
        if region is None or values is None:
            idle()
        else:
            access(region, values)
    return values


def _on_all_ranks(
    share: Share, act: Callable[..., None], region: Region | None, block: Block
) -> None:
    region = region if share.device.has_values else None
    poll(share.device, share.tiling.grid, partial(act, region, block))


def _part_of(share: Share, region: Region | None) -> Block:
    held = share.only_region()
    if region is None or held is None or not share.device.has_values:
        return None
    return share.blocks[0][key_within(region, held)]


def _window_of(share: Share, window: Region) -> Share:
    return DistArray(share)[(*key_of(window), ...)]._share


def _on_host(block: Block, share: Share) -> NDArray[Any]:
    return np.asarray(share.readable(block, HOST), order="C")


def _room_for(block: Block, stored: DType, share: Share) -> NDArray[Any]:
    is_usable = not share.device.is_gpu and block.flags.c_contiguous and block.dtype == stored
    return block if is_usable else HOST.empty(block.shape, stored)
