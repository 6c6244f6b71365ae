"""A copy of an array on the host, of which any rank reads any region alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..array.share import Share
from ..comm.mesh import channel_along
from ..comm.window import Read
from ..devices import HOST
from ..devices.base import from_bytes
from ..layout.boxes.conversion import as_box_tiling
from ..layout.boxes.hyperslab import key_of, run
from ..layout.boxes.plan import replicas_of
from ..layout.boxes.tiling import shape_of_part
from ..layout.boxes.views import local_key, sliced
from ..layout.strides import dense_strides
from ..primitives.pieces import write_piece


class Snapshot:
    """Each rank's parts, one after the other in C order. Making and closing one is collective."""

    def __init__(self, share: Share) -> None:
        self.box_tiling, self.dtype = as_box_tiling(share.tiling), share.dtype
        grid, table = self.box_tiling.grid, self.box_tiling.table
        starts = (table.sizes().cumsum() - table.sizes()) * self.dtype.itemsize
        self.offsets = starts - starts[np.searchsorted(table.ranks, table.ranks)]
        nbytes = int(self.box_tiling.sizes_by_rank[grid._rank]) * self.dtype.itemsize
        self.window = channel_along(grid).open_window(nbytes)
        for row, block in zip(self.box_tiling.rows_of(grid._rank), share.blocks, strict=False):
            memory = self.window.memory[self.offsets[row] :][: block.nbytes]
            from_bytes(memory, block.shape, self.dtype)[...] = share.readable(block, HOST)
        self.window.publish()

    def read(self, ranges: Sequence[range]) -> NDArray[Any]:
        """The product of ascending ranges, from this rank's replica."""
        view, replicas = sliced(self.box_tiling, tuple(ranges)), replicas_of(self.box_tiling)
        result, table = np.empty(view.box_tiling.shape, self.dtype), view.box_tiling.table
        is_mine = replicas[table.ranks] == replicas[self.box_tiling.grid._rank]
        reads, scattered = [], []
        for row in np.flatnonzero(is_mine & (table.sizes() * self.dtype.itemsize > 0)).tolist():
            part = view.box_tiling.part(row)
            key: Any = key_of([run((0, n), n) for n in result.shape], part)
            into = result[key] if type(key) is tuple else None
            if into is None or not into.flags.c_contiguous:
                into = np.empty(shape_of_part(part), self.dtype)
                scattered.append((key, into))
            origin = int(view.origins[row])
            within = local_key(self.box_tiling.part(origin), part, ranges)
            reads.append(self._read_of(origin, within, into))
        self.window.read(reads)
        for key, values in scattered:
            write_piece(HOST, result, key, values)
        return result

    def _read_of(self, row: int, key: Any, into: NDArray[Any]) -> Read:
        stored = dense_strides(shape_of_part(self.box_tiling.part(row)), self.dtype.itemsize)
        axes = list(zip(key[:-1], stored, strict=True))
        offset = int(self.offsets[row]) + sum(entry.start * stride for entry, stride in axes)
        strides = tuple(entry.step * stride for entry, stride in axes)
        return Read(int(self.box_tiling.table.ranks[row]), offset, strides, into)
