"""A sparse matrix's share, from each of the things that users give for it."""

import zlib
from typing import Any

import numpy as np

from ..algorithms.sparse.rows import (
    Csr,
    assembled,
    checksum,
    csr,
    from_entries,
    own_span,
    vector_tiling,
)
from ..algorithms.sparse.share import SparseShare
from ..array.distarray import DistArray
from ..comm.mesh import Mesh, channel_along, default_mesh
from ..comm.opening import open_device
from ..devices import Device
from ..layout.region import Shape, as_shape
from ..layout.tiling import Tiling, window
from ..ops.sparse import host_block
from ..settings import CHECK


class Assembly:
    """The mesh and the device of a new matrix: those asked for, or else its operands'."""

    def __init__(self, operands: Any, mesh: Mesh | None = None, device: str | None = None) -> None:
        placed = [x for x in operands if hasattr(x, "mesh")]
        self.mesh: Any = mesh or (placed[0].mesh if placed else default_mesh())
        self.device: Device = open_device(
            self.mesh, device or (placed[0].device if placed else None)
        )
        self.device.require_values()

    def rows(self, count: int) -> Tiling:
        return vector_tiling(self.mesh, count)

    def finished(self, block: Csr, rows: Tiling, dtype: Any = None) -> SparseShare:
        """The vectors that a square matrix takes are split as those that it gives."""
        columns = rows if block.shape[1] == rows.size else self.rows(block.shape[1])
        self.device.check_sparse_dtype(dtype := np.dtype(block.dtype if dtype is None else dtype))
        return SparseShare(block.astype(dtype, copy=False), rows, columns, self.device)

    def of_whole(self, whole: Csr, dtype: Any) -> SparseShare:
        """From a matrix that every rank has."""
        self.check_agreement(whole)
        rows = self.rows(checked_shape(whole.shape)[0])
        return self.finished(whole[slice(*own_span(rows))].copy(), rows, dtype)

    def of_dense(self, dense: DistArray, dtype: Any) -> SparseShare:
        count, length = checked_shape(dense.shape)
        rows = self.rows(count)
        block = host_block(dense, rows.with_whole_axes(length))
        return self.finished(csr(block, dtype=dtype), rows)

    def of_entries(self, data: Any, row: Any, column: Any, shape: Any, dtype: Any) -> SparseShare:
        """From three vectors, of which some are distributed."""
        vectors = [x if isinstance(x, DistArray) else np.asarray(x) for x in (data, row, column)]
        if len({x.shape for x in vectors}) > 1 or vectors[0].ndim != 1:
            raise ValueError("data, row and col must be vectors of one length")
        if any(x.dtype.kind not in "iu" for x in vectors[1:]):
            raise TypeError("row and col must be integers")
        data, row, column = (self.part_of(x, self.rows(len(x))) for x in vectors)
        count, length = self._shape_for(row, column, shape)
        self.device.check_sparse_dtype(dtype := np.dtype(data.dtype if dtype is None else dtype))
        rows = self.rows(count)
        return self.finished(assembled(rows, length, data.astype(dtype), row, column), rows)

    def of_own_rows(self, given: Any) -> SparseShare:
        blocks = []

        def describe() -> tuple[Shape, Any]:
            blocks.append(csr(given, copy=True))
            blocks[0].check_format()
            return checked_shape(blocks[0].shape), blocks[0].dtype

        shapes, dtypes = zip(*channel_along(self.mesh).poll(describe), strict=True)
        counts, lengths = zip(*shapes, strict=True)
        if len(set(lengths)) > 1:
            raise ValueError(
                "each rank's rows need all the matrix's columns, but the ranks gave "
                f"{min(lengths)} to {max(lengths)}"
            )
        rows = vector_tiling(self.mesh, sum(counts), list(counts))
        return self.finished(blocks[0], rows, np.result_type(*set(dtypes)))

    def of_diagonals(self, diagonals: Any, offsets: Any, shape: Shape, dtype: Any) -> SparseShare:
        """Each is a vector that has one element, or at least as many as its place."""
        self.device.check_sparse_dtype(dtype := np.dtype(dtype))
        rows, entries = self.rows(shape[0]), [(np.empty(0, dtype), np.arange(0), np.arange(0))]
        check_values(self.mesh, *diagonals, offsets, shape)
        for values, offset in zip(diagonals, offsets, strict=True):
            first = max(-offset, 0)
            length = min(shape[0] - first, shape[1] - max(offset, 0))
            if length < 0:
                raise ValueError(f"offset {offset} is out of bounds for the shape {shape}")
            if len(values) != 1 and len(values) < length:
                raise ValueError(
                    f"a diagonal of length {len(values)} at offset {offset} does not fit {shape}"
                )
            tiling = window(rows, (first,), (length,))
            values = np.broadcast_to(values, length) if len(values) == 1 else values[:length]
            data = self.part_of(values, tiling).astype(dtype)
            row = first + own_span(tiling)[0] + np.flatnonzero(data)
            entries.append((data[data != 0], row - own_span(rows)[0], row + offset))
        data, row, column = map(np.concatenate, zip(*entries, strict=True))
        return self.finished(from_entries((rows.local_size, shape[1]), data, row, column), rows)

    def part_of(self, vector: Any, tiling: Tiling) -> Any:
        if isinstance(vector, DistArray):
            return host_block(vector, tiling)
        return vector[slice(*own_span(tiling))]

    def _shape_for(self, row: Any, column: Any, shape: Any) -> Shape:
        def extremes() -> list[tuple[int, int]]:
            return [(int(x.min()), int(x.max())) if x.size else (0, -1) for x in (row, column)]

        found = np.array(channel_along(self.mesh).poll(extremes), object)
        least, needed = found[..., 0].min(), tuple(found[..., 1].max(0) + 1)
        if least < 0:
            raise ValueError(f"negative index found: {least}")
        if shape is None and not all(needed):
            raise ValueError("cannot infer the shape from no entries; give shape=")
        shape = checked_shape(needed if shape is None else shape)
        if needed[0] > shape[0] or needed[1] > shape[1]:
            raise ValueError(f"the indices need a shape of at least {needed}, not {shape}")
        return shape

    def check_agreement(self, whole: Csr) -> Csr:
        """Of a matrix that every rank is to have. Its values count under `MPIARRAY_CHECK`."""
        own = whole.shape, whole.dtype, whole.nnz, checksum(whole)
        first, *others = channel_along(self.mesh).poll(lambda: own)
        for rank, other in enumerate(others, 1):
            if other != first:
                raise ValueError(
                    "every rank must give the same matrix, but rank 0 has (shape, dtype, entries, "
                    f"checksum) {first} and rank {rank} {other}. Seed a random one; for each "
                    "rank's own rows, use from_local"
                )
        check_values(self.mesh, whole.data)
        return whole


def check_values(mesh: Mesh, *values: Any) -> None:
    """Under `MPIARRAY_CHECK`, that the plain ones among them are the same on every rank."""
    if CHECK:
        plain = [np.asarray(x) for x in values if not isinstance(x, DistArray)]
        own = [zlib.crc32(x.astype(complex).tobytes()) for x in plain]
        if any(other != own for other in channel_along(mesh).poll(lambda: own)):
            raise ValueError("the ranks have given different numbers for one sparse matrix")


def checked_shape(shape: Any) -> Shape:
    if len(shape := as_shape(shape)) != 2:
        raise ValueError(f"a sparse array needs two axes, not the shape {shape}")
    return shape


def as_scipy(value: Any, shape: Any = None, dtype: Any = None) -> Csr:
    """Anything that SciPy's `csr_array` takes."""
    whole = csr(value, shape=shape, dtype=dtype)
    checked_shape(whole.shape)
    return whole
