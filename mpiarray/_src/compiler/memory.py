"""Where the windows of a pass lie in memory."""

from collections.abc import Mapping
from typing import NamedTuple

from ..layout.extent import Extent, overlap
from ..layout.region import Shape
from ..layout.strides import Strides, dense_strides
from .indices import FIXED, permuted
from .program import Launch, Window


class Memory(NamedTuple):
    strides: tuple[Strides, ...]
    """Of each block."""
    distances: Mapping[tuple[int, int], int]
    """For a written block and another that may overlap it, the bytes from the one to the other."""

    def extent(self, window: Window, shape: Shape) -> Extent:
        """Counted from the first element of its block, with a stride for each loop."""
        buffer, index = window
        itemsize, offset, steps = buffer.dtype.itemsize, buffer.offset, [0] * len(shape)
        if offset is None:
            offset, strides = 0, self.strides[buffer.number]
        else:
            strides = dense_strides(buffer.shape, itemsize)
        for (loop, start, step), stride in zip(index, strides, strict=True):
            offset += start * stride
            if loop != FIXED and shape[loop] > 1:
                steps[loop] += step * stride
        return Extent(offset, shape, tuple(steps), itemsize)

    def extents(self, launch: Launch) -> list[Extent]:
        return [self.extent(window, launch.shape) for window in launch.inputs + launch.outputs]

    def beside(self, written: Window, read: Window, shape: Shape) -> Extent | None:
        """The extent of `read`, counted from the block of `written`. None if the two are apart."""
        pair = written.source.number, read.source.number
        distance = 0 if pair[0] == pair[1] else self.distances.get(pair)
        if distance is None:
            return None
        extent = self.extent(read, shape)
        return extent._replace(offset=extent.offset + distance)

    def arranged(self, launch: Launch) -> Launch:
        """With its loops in the order of memory, and without those of length 1."""
        extents = self.extents(launch)

        def reach(loop: int) -> tuple[int, int]:
            # The short axis of all pairs of vectors is the one that no operand repeats.
            steps = [abs(extent.strides[loop]) // max(extent.itemsize, 1) for extent in extents]
            return -max(steps), -sum(steps)

        loops = range(len(launch.shape))
        order = sorted(loops, key=lambda loop: (launch.shape[loop] != 1, reach(loop)))
        ones = launch.shape.count(1)
        index = (
            a._replace(loop=max(a.loop - ones, FIXED), step=int(a.loop >= ones))
            for a in permuted(order)
        )
        return launch.viewed(tuple(index), tuple(launch.shape[loop] for loop in order[ones:]))


def meet(first: Extent, second: Extent) -> bool:
    (start, stop), (other_start, other_stop) = first.bounds, second.bounds
    return start < other_stop and other_start < stop and overlap(first, second)
