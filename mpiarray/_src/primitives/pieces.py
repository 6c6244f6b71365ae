"""Reading and writing the piece of a block that a plan selects."""

from typing import Any

import numpy as np

from ..devices import Block, Device
from ..layout.boxes.hyperslab import Gappy, Picks
from ..layout.region import Key


def read_piece(device: Device, block: Block, key: Key | Gappy) -> Block:
    """A view, unless the piece has gaps that no slice skips."""
    if not isinstance(key, Gappy):
        return block[key]
    view, indices = _as_indices(device, block, key)
    return view[indices]


def write_piece(device: Device, block: Block, key: Key | Gappy, values: Block) -> None:
    if not isinstance(key, Gappy):
        device.copy(block[key], values)
        return
    view, indices = _as_indices(device, block, key)
    view[indices] = values.astype(block.dtype, copy=False)


def _as_indices(device: Device, block: Block, key: Gappy) -> tuple[Block, tuple[Any, ...]]:
    """Index arrays stay in their place only if no slice comes between them."""
    view = block[tuple(slice(None) if isinstance(entry, Picks) else entry for entry in key.axes)]
    picked = [axis for axis, entry in enumerate(key.axes) if isinstance(entry, Picks)]
    first, last = picked[0], picked[-1]
    positions = [
        entry.positions() if isinstance(entry, Picks) else np.arange(view.shape[axis])
        for axis, entry in enumerate(key.axes[first : last + 1], first)
    ]
    return view, (*[slice(None)] * first, *map(device.from_host, np.ix_(*positions)))
