"""Pieces of a block that no slice selects, as between two block-cyclic layouts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..devices import Block, Device
from ..layout.boxes.hyperslab import FancyKey, Picks
from ..layout.region import Key


class FancyPiece(NamedTuple):
    """Stands for ``block[key]``, which cannot be a view."""

    block: Block
    key: Any


def copy_fancy(device: Device, targets: Sequence[Block], sources: Sequence[Block]) -> None:
    """`Device.copy_each`, where any of the blocks may be `FancyPiece`."""
    for target, source in zip(targets, sources, strict=True):
        if isinstance(source, FancyPiece):
            view, indices = _as_indices(device, *source)
            source = view[indices]
        block, key = target if isinstance(target, FancyPiece) else (target, (...,))
        write_piece(device, block, key, source)


def write_piece(device: Device, block: Block, key: Key | FancyKey, values: Block) -> None:
    if not isinstance(key, FancyKey):
        device.copy(block[key], values)
        return
    view, indices = _as_indices(device, block, key)
    view[indices] = values.astype(block.dtype, copy=False)


def _as_indices(device: Device, block: Block, key: FancyKey) -> tuple[Block, tuple[Any, ...]]:
    """Index arrays stay in their place only if no slice comes between them."""
    view = block[tuple(slice(None) if isinstance(entry, Picks) else entry for entry in key.axes)]
    picked = [axis for axis, entry in enumerate(key.axes) if isinstance(entry, Picks)]
    first, last = picked[0], picked[-1]
    positions = [
        entry.positions() if isinstance(entry, Picks) else np.arange(view.shape[axis])
        for axis, entry in enumerate(key.axes[first : last + 1], first)
    ]
    return view, (*[slice(None)] * first, *map(device.from_host, np.ix_(*positions)))
