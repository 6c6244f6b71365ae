"""Moving the entries and the rows of a sparse matrix between ranks.

A *block* here is SciPy's CSR array of one rank's rows, with the whole matrix's column numbers.
"""

import importlib
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...comm.mesh import channel_along
from ...devices import HOST
from ...layout.grid import Grid
from ...layout.region import Shape
from ...layout.split import Split
from ...layout.tiling import Tiling, evenly_split, replicated
from ...primitives.swap import runs, swap_rows

Csr = Any
Vector = NDArray[Any]


def csr(*arguments: Any, **options: Any) -> Csr:
    """SciPy's `csr_array`, imported late: that takes longer than all of mpiarray."""
    return importlib.import_module("scipy.sparse").csr_array(*arguments, **options)


def vector_tiling(grid: Grid, length: int, sizes: list[int] | None = None) -> Tiling:
    """Over all ranks in their order, evenly unless `sizes` are given."""
    axes = tuple(range(grid.ndim))
    split = evenly_split(grid, length, axes) if sizes is None else Split.of_sizes(axes, sizes)
    return replicated(grid, (length,)).with_split(0, split)


def own_span(tiling: Tiling) -> tuple[int, int]:
    assert tiling.region is not None
    return tiling.region[0]


def row_numbers(block: Csr) -> Vector:
    """Of each entry, within the block."""
    return np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))


def with_columns(block: Csr, numbers: Vector, count: int) -> Csr:
    """The same entries with other column `numbers`, in the narrowest indices that will do."""
    index = np.int32 if max(count, len(numbers), block.shape[0]) < 2**31 else np.int64
    arrays = block.data, numbers.astype(index, copy=False), block.indptr.astype(index, copy=False)
    return csr(arrays, shape=(block.shape[0], count))


def compressed(block: Csr) -> tuple[Vector, Csr]:
    """The columns that have entries, and the block of only those."""
    used, numbers = np.unique(block.indices, return_inverse=True)
    return used.astype(np.int64), with_columns(block, numbers, len(used))


def checksum(block: Csr) -> int:
    """Of where the entries are."""
    return zlib.crc32(block.indices.tobytes(), zlib.crc32(block.indptr.tobytes()))


class Requests:
    """Ascending indices that this rank wants, told to the ranks that hold them. Collective."""

    def __init__(self, tiling: Tiling, wanted: Vector) -> None:
        self.channel = channel_along(tiling.grid)
        counts = np.diff(wanted.searchsorted(tiling.splits[0].edges)).tolist()
        self.made, self.served = runs(counts), runs(self.channel.swap_counts(counts))
        self.places = self.to_holders(wanted) - own_span(tiling)[0]
        """What the other ranks want of this one's block, in their order."""

    def to_holders(self, values: Vector) -> Vector:
        """One for each wanted index."""
        return swap_rows(self.channel, HOST, values, self.made, self.served)


def assembled(rows: Tiling, columns: int, data: Vector, row: Vector, column: Vector) -> Csr:
    """The block, from entries that any rank may have. Duplicates are summed. Collective."""
    order = np.argsort(row, kind="stable")
    requests = Requests(rows, row[order].astype(np.int64, copy=False))
    data, column = (requests.to_holders(x[order]) for x in (data, column.astype(np.int64)))
    return from_entries((rows.local_size, columns), data, requests.places, column)


def from_entries(shape: Shape, data: Vector, row: Vector, column: Vector) -> Csr:
    return csr((data, (row, column)), shape=shape, dtype=data.dtype)


def fetched_rows(block: Csr, rows: Tiling, wanted: Vector) -> Csr:
    """The rows with these ascending numbers, from whichever ranks hold them. Collective."""
    requests = Requests(rows, wanted)
    answer, channel = block[requests.places], requests.channel
    lengths = np.diff(answer.indptr).astype(np.int64)
    lengths = swap_rows(channel, HOST, lengths, requests.served, requests.made)
    starts = np.append(0, lengths.cumsum())
    sends, receives = (
        runs(np.diff(edges[np.append(0, messages[:, 2].cumsum())]).tolist())
        for edges, messages in ((answer.indptr, requests.served), (starts, requests.made))
    )
    data, numbers = (
        swap_rows(channel, HOST, values, sends, receives)
        for values in (answer.data, answer.indices.astype(np.int64))
    )
    return csr((data, numbers, starts), shape=(len(wanted), block.shape[1]))


def paired_rows(first: Csr, second: Csr) -> Csr:
    """The Kronecker product of each row of `first` with the same row of `second`."""
    widths = np.diff(second.indptr).astype(np.int64)
    lengths = np.diff(first.indptr) * widths
    starts, row = np.append(0, lengths.cumsum()), np.repeat(np.arange(len(lengths)), lengths)
    left, right = np.divmod(np.arange(starts[-1]) - starts[row], widths[row])
    left, right = left + first.indptr[row], right + second.indptr[row]
    numbers = first.indices[left].astype(np.int64) * second.shape[1] + second.indices[right]
    shape = len(lengths), first.shape[1] * second.shape[1]
    return csr((first.data[left] * second.data[right], numbers, starts), shape=shape)
