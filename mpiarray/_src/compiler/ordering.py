"""Run the launches of a pass as if all had read before any wrote.

Large launches are cut into tiles. A tile whose memory is still to be read goes to a buffer, and is
copied once its last reader has run. A stencil in place thus holds two tiles, and no whole block.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..devices.base import DType
from ..layout.extent import Extent
from ..layout.region import Region, Shape
from ..layout.tiles import tile_boxes
from .indices import whole
from .memory import Memory, meet
from .program import Buffer, Launch, Window, copy_launch, together

_TILES, _MOST_TILES = 64, 1024
"""Each takes time to plan, but the buffers are to stay in the cache."""
_ALIGNMENT = 64
_MOST_STEPS = 600
_THIN = 4
"""Launches that wait for messages run last if they are under a quarter of the work."""

Numbers = NDArray[np.int64]


class Scratch:
    """Temporary arrays within one block of bytes."""

    def __init__(self, number: int) -> None:
        self._number, self.nbytes = number, 0
        self._idle: dict[tuple[Shape, DType], list[Window]] = defaultdict(list)

    def take(self, shape: Shape, dtype: DType) -> Window:
        if idle := self._idle[shape, dtype]:
            return idle.pop()
        buffer = Buffer(self._number, shape, dtype, self.nbytes)
        self.nbytes += -(-math.prod(shape) * dtype.itemsize // _ALIGNMENT) * _ALIGNMENT
        return Window(buffer, whole(shape))

    def give_back(self, window: Window) -> None:
        self._idle[window.source.shape, window.source.dtype].append(window)


class _Hazard(NamedTuple):
    """An output of one launch overlaps an input of another, or of the same at other points."""

    writer: int
    output: int
    reader: int
    input: int
    read: Extent


def tile_size(size: int, limits: tuple[int, int]) -> int:
    return min(max(size // _TILES, limits[0]), limits[1])


def in_phases(
    launches: Sequence[Launch],
    arriving: int | None,
    memory: Memory,
    scratch: Scratch,
    limits: tuple[int, int],
) -> tuple[list[Launch], list[Launch], list[Launch]]:
    """Copies to make first; what runs while the block `arriving` is received; and the rest."""
    launches = sorted(map(memory.arranged, launches), key=lambda launch: launch.size)
    early: list[Launch] = []
    late: list[Launch] = []
    for launch in launches:
        waits = any(window.source.number == arriving for window in launch.inputs)
        (late if waits else early).append(launch)
    if _THIN * sum(launch.size for launch in late) > sum(launch.size for launch in launches):
        return [], [], _in_tiles(_merged(launches), memory, scratch, limits)
    copies: dict[tuple[Window, Shape], Window] = {}
    for hazard in _hazards(launches, late, memory):
        inputs, shape = list(late[hazard.reader].inputs), late[hazard.reader].shape
        if (window := inputs[hazard.input]) not in copies.values():
            if (window, shape) not in copies:
                copies[window, shape] = scratch.take(shape, window.source.dtype)
            inputs[hazard.input] = copies[window, shape]
            late[hazard.reader] = late[hazard.reader]._replace(inputs=tuple(inputs))
    snapshots = [copy_launch(copy, window, shape) for (window, shape), copy in copies.items()]
    return snapshots, _in_tiles(_merged(early), memory, scratch, limits), late


def _merged(launches: Sequence[Launch]) -> list[Launch]:
    """Large ones of one shape, as for the components of a field, share loops and common steps."""
    groups: list[list[Launch]] = []
    for launch in launches:
        is_large = launches[-1].size < _THIN * launch.size
        group = next((g for g in groups if is_large and _fits_with(launch, g)), None)
        if group is None:
            groups.append(group := [])
        group.append(launch)
    return [group[0] if len(group) == 1 else together(group) for group in groups]


def _fits_with(launch: Launch, group: Sequence[Launch]) -> bool:
    steps = sum(len(other.program.steps) for other in (launch, *group))
    is_apart = all({*launch.outputs}.isdisjoint(other.outputs) for other in group)
    return launch.shape == group[0].shape and steps <= _MOST_STEPS and is_apart


def _hazards(writers: Sequence[Launch], readers: Sequence[Launch], memory: Memory) -> list[_Hazard]:
    found = []
    outputs = {window.source.number: window for launch in writers for window in launch.outputs}
    reads = {
        number: [
            (reader, place, extent)
            for reader, launch in enumerate(readers)
            for place, window in enumerate(launch.inputs)
            if (extent := memory.beside(written, window, launch.shape))
        ]
        for number, written in outputs.items()
    }
    for writer, launch in enumerate(writers):
        for output, window in enumerate(launch.outputs):
            written = memory.extent(window, launch.shape)
            for reader, place, read in reads[window.source.number]:
                is_in_place = readers[reader] is launch and read == written
                if not is_in_place and meet(written, read):
                    found.append(_Hazard(writer, output, reader, place, read))
    return found


def _in_tiles(
    launches: Sequence[Launch], memory: Memory, scratch: Scratch, limits: tuple[int, int]
) -> list[Launch]:
    """The large launches take turns, so that those on interleaved slices share the cache too."""
    hazards = _hazards(launches, launches, memory)
    largest = max((launch.size for launch in launches), default=0)
    size = max(tile_size(largest, limits), largest // _MOST_TILES)
    if not hazards and sum(launch.size > 2 * size for launch in launches) < 2:
        return list(launches)
    boxes = [list(tile_boxes(launch.shape, size)) for launch in launches]
    order = sorted(
        (tile / len(own) - (len(own) == 1), number, tile)  # thin ones span a block, and go first
        for number, own in enumerate(boxes)
        for tile in range(len(own))
    )
    times = [np.empty(len(own), np.int64) for own in boxes]
    for time, (_, number, tile) in enumerate(order):
        times[number][tile] = time
    last_reads = _last_reads(launches, hazards, boxes, times, memory)
    tiles = (
        (launches[n].clipped(boxes[n][tile]), {o: int(t[tile]) for o, t in last_reads[n].items()})
        for _, n, tile in order
    )
    return list(_with_buffers(tiles, scratch))


def _last_reads(
    launches: Sequence[Launch],
    hazards: Sequence[_Hazard],
    boxes: Sequence[list[Region]],
    times: Sequence[Numbers],
    memory: Memory,
) -> list[dict[int, Numbers]]:
    """For each launch, output and tile, the time of the last tile that may read its memory."""
    corners = [np.array(own, np.int64).reshape(len(own), -1, 2) - (0, 1) for own in boxes]
    found: list[dict[int, Numbers]] = [{} for _ in launches]
    for writer, output, reader, _, read in hazards:
        written = memory.extent(launches[writer].outputs[output], launches[writer].shape)
        tiles = _first_clear(_bounds(written, corners[writer]), _bounds(read, corners[reader]))
        last = np.append(-1, times[reader])[tiles]
        found[writer][output] = np.maximum(found[writer].get(output, -1), last)
    return found


def _bounds(extent: Extent, corners: Numbers) -> tuple[Numbers, Numbers]:
    """`Extent.bounds` of each tile, from its first and last index in each loop."""
    offsets = corners * np.array(extent.strides, np.int64)[:, None]
    lowest, highest = offsets.min(2).sum(1), offsets.max(2).sum(1)
    return extent.offset + lowest, extent.offset + highest + extent.itemsize


def _first_clear(written: tuple[Numbers, Numbers], read: tuple[Numbers, Numbers]) -> Numbers:
    """For each written tile, the one from which on all reads lie above it, or all below."""
    lowest_to_come = np.minimum.accumulate(read[0][::-1])[::-1]
    highest_to_come = np.maximum.accumulate(read[1][::-1])[::-1]
    above = np.searchsorted(lowest_to_come, written[1])
    return np.minimum(above, np.searchsorted(-highest_to_come, -written[0]))


def _with_buffers(
    tiles: Iterator[tuple[Launch, dict[int, int]]], scratch: Scratch
) -> Iterator[Launch]:
    due: dict[int, list[Launch]] = defaultdict(list)
    for time, (tile, last_reads) in enumerate(tiles):
        outputs = list(tile.outputs)
        for output, last in last_reads.items():
            if last >= time:
                outputs[output] = buffer = scratch.take(tile.shape, outputs[output].source.dtype)
                due[last].append(copy_launch(tile.outputs[output], buffer, tile.shape))
        yield tile._replace(outputs=tuple(outputs))
        for copy in due.pop(time, ()):
            yield copy
            scratch.give_back(copy.inputs[0])
