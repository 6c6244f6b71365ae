"""Carry an array between its layout and the pieces in which it is stored, a round at a time.

`read` and `write` are called on every rank in every round, with None where it has no piece. An
error in either is raised on all ranks; one in the exchange between them is local.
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
from ..layout.region import Region, key_of, key_within
from ..layout.tiling import Tiling
from ..primitives.redistribute import aligned, copy_into, write_partial
from .rounds import FileOrder, is_in_place, own_pieces, rounds

Piece = tuple[Region, NDArray[Any]]
"""A part of the array, and C-contiguous host memory for it."""
Access = Callable[[Piece | None], None]


def stream_out(
    source: Share, chunks: tuple[int, ...] | None, write: Access, sequential: bool = False
) -> None:
    """Give each element to `write` once, on one rank. Collective."""
    tiling = source.tiling
    order = FileOrder(tiling.shape, source.dtype.itemsize, chunks, sequential)

    def put(region: Region | None, block: Block) -> None:
        piece = None
        try:
            piece = None if region is None else (region, _on_host(block, source))
        finally:
            write(piece)  # which may be collective

    if not (tiling.size and order.itemsize):
        return
    if isinstance(tiling, Tiling) and is_in_place(tiling, order):
        for region in own_pieces(tiling, order):
            _together(source, put, region, _part_of(source, region))
        return
    for window, holders, own in rounds(tiling.grid, order):
        with failing_locally():
            blocks = aligned(_window_of(source, window), holders).blocks
        _together(source, put, own, blocks[0] if blocks else None)
        del blocks  # before the next round allocates


def stream_in(
    target: Share,
    chunks: tuple[int, ...] | None,
    stored: DType,
    read: Access,
    sequential: bool = False,
) -> None:
    """Let `read` fill each element once, on one rank, in the dtype `stored`. Collective."""
    tiling, device = target.tiling, target.device
    order = FileOrder(tiling.shape, stored.itemsize, chunks, sequential)

    def get(region: Region | None, block: Block) -> None:
        piece = None
        try:
            piece = None if region is None else (region, _room_for(block, stored, target))
        finally:
            read(piece)  # which may be collective
        if piece is not None and piece[1] is not block:
            device.load(block, piece[1])

    if not (tiling.size and order.itemsize):
        return
    if tiling.partial_op:
        write_partial(target, lambda first: stream_in(first, chunks, stored, read, sequential))
    elif isinstance(tiling, Tiling) and is_in_place(tiling, order):
        for region in own_pieces(tiling, order):
            _together(target, get, region, _part_of(target, region))
    else:
        for window, holders, own in rounds(tiling.grid, order):
            with failing_locally():
                pieces = Share.empty(holders, target.dtype, device)
            _together(target, get, own, pieces.blocks[0] if pieces.blocks else None)
            with failing_locally():
                copy_into(pieces, _window_of(target, window))
            del pieces


def no_access(piece: Piece | None) -> None:
    """For arrays without values, whose rounds are only rehearsed."""


def _together(share: Share, act: Callable[..., None], region: Region | None, block: Block) -> None:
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
