"""Run a kernel in cache-sized pieces, also where its outputs overlap its inputs.

A piece whose memory is still to be read goes to a buffer, and is written once its last reader
has run. A stencil in place thus holds two pieces at a time, and no copy of the block.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..array.share import Share
from ..devices import Block, Device
from ..devices.base import Kernel
from .blockwise import blockwise
from .tiles import tiles

Task = tuple[list[Any], tuple[Block, ...]]
"""The arguments of a kernel."""
Write = tuple[Block, Block]
"""A piece of an output, and the buffer that has its values."""
Numbers = NDArray[np.int64]

_PIECES = 32
"""Large pieces spread Python's cost, but the buffers are to stay a small part of the block."""


def sweep(kernel: Kernel, inputs: Sequence[Any], outputs: Sequence[Share]) -> None:
    """`blockwise` for a kernel that reads before it writes. Its arrays all have one shape."""
    device = outputs[0].device
    tasks: list[Task] = []
    blockwise(lambda *task: tasks.append(task), inputs, outputs, protect=False)
    tasks.sort(key=lambda task: task[1][0].size)
    overlaps = len(tasks) > 1 and device.any_overlap(
        [block for task in tasks for block in _read_elsewhere(task, device)],
        [block for _, outputs in tasks for block in outputs],
    )
    at_the_end: list[Write] = []
    for task in tasks:  # the thin ones at a block's edges come first, and wait for the largest
        waits = overlaps and task is not tasks[-1]
        at_the_end += _Pieces(task, device).run(kernel, waits)
    _write(at_the_end, device)


def _is_block(value: Any) -> bool:
    return hasattr(value, "strides") and not isinstance(value, np.generic)


def _read_elsewhere(task: Task, device: Device) -> list[Block]:
    """The input blocks, except those that are the same view as an output."""
    inputs, outputs = task
    blocks = filter(_is_block, inputs)
    return [b for b in blocks if not any(device.is_same_view(b, output) for output in outputs)]


def _write(writes: Iterable[Write], device: Device) -> None:
    for piece, buffer in writes:
        device.copy(piece, buffer)


class _Pieces:
    """A task, with its axes in the order of the output's memory, and cut up."""

    def __init__(self, task: Task, device: Device) -> None:
        inputs, outputs = task
        shape, strides = outputs[0].shape, outputs[0].strides
        order = sorted(range(len(shape)), key=lambda axis: -abs(strides[axis]))

        def arranged(block: Block) -> Block:
            block = block if block.shape == shape else device.xp.broadcast_to(block, shape)
            return block.transpose(order)

        self.device = device
        self.are_blocks = list(map(_is_block, inputs))
        self.inputs = [arranged(value) if _is_block(value) else value for value in inputs]
        self.outputs = list(map(arranged, outputs))
        fewest, most = device.piece_sizes
        size = min(max(math.prod(shape) // _PIECES, fewest), most)
        self.keys: list[Any] = list(tiles(self.outputs[0].shape, size)) if shape else [...]

    def run(self, kernel: Kernel, waits: bool) -> list[Write]:
        """Run the kernel on each piece. If it `waits`, return the writes instead of making them."""
        device, count = self.device, len(self.keys)
        times = [[count + 1] * count if waits else self._write_times(out) for out in self.outputs]
        due: dict[int, list[Write]] = defaultdict(list)
        operands = list(zip(self.inputs, self.are_blocks, strict=True))
        for number, key in enumerate(self.keys):
            pieces = [output[key] for output in self.outputs]
            for at, piece in enumerate(pieces):
                if times[at][number] > number:
                    pieces[at] = device.empty(piece.shape, piece.dtype)
                    due[times[at][number]].append((piece, pieces[at]))
            kernel([value[key] if is_block else value for value, is_block in operands], (*pieces,))
            _write(due.pop(number + 1, ()), device)
        return due[count + 1]

    def _write_times(self, output: Block) -> list[int]:
        """For each piece of `output`, how many pieces must have run before it is written."""
        device = self.device
        readers = [
            block
            for block in itertools.compress(self.inputs, self.are_blocks)
            if device.may_overlap(block, output) and not device.is_same_view(block, output)
        ]
        if not readers or len(self.keys) == 1:
            return [int(bool(readers))] * len(self.keys)
        corners = np.array([[(cut.start, cut.stop - 1) for cut in key] for key in self.keys])
        written, *read = (_extents(block, corners, device) for block in (output, *readers))
        return np.max([_first_clear(written, extents) for extents in read], axis=0).tolist()


def _extents(block: Block, corners: Numbers, device: Device) -> tuple[Numbers, Numbers]:
    """`Device.extent` of each piece, from its first and last index on each axis."""
    offsets, address = corners * np.array(block.strides)[:, None], device.address(block)
    return address + offsets.min(2).sum(1), address + offsets.max(2).sum(1) + block.itemsize


def _first_clear(written: tuple[Numbers, Numbers], read: tuple[Numbers, Numbers]) -> Numbers:
    """For each written extent, the piece from which on all reads lie above it, or all below."""
    lowest_to_come = np.minimum.accumulate(read[0][::-1])[::-1]
    highest_to_come = np.maximum.accumulate(read[1][::-1])[::-1]
    above = np.searchsorted(lowest_to_come, written[1])
    return np.minimum(above, np.searchsorted(-highest_to_come, -written[0]))
