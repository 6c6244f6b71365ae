"""A rank's rows of a sparse matrix, stored for products as in PETSc's `MPIAIJ`."""

import copy
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ...array.share import Share, TiledShare
from ...comm.predicting import predict
from ...devices import Block, Device
from ...devices.base import DType
from ...layout.plans.traffic import Routine
from ...layout.plans.transfer import Plan, plan_rows
from ...layout.split import Split
from ...layout.tiling import Tiling
from ...primitives.exchange import Exchange
from ...primitives.redistribute import aligned
from .rows import (
    Csr,
    Requests,
    assembled,
    checksum,
    compressed,
    csr,
    fetched_rows,
    from_entries,
    own_span,
    row_numbers,
    with_columns,
)


class SparseShare:
    """Making one is collective. It is never changed.

    `rows` tiles a product, and `columns` the vector that it is of. `inner` has the entries in the
    columns that this rank holds of that. `outer` has the others, in only the rows and the columns
    that have any: those columns' elements are the *ghosts*.
    """

    def __init__(self, block: Csr, rows: Tiling, columns: Tiling, device: Device) -> None:
        self.rows, self.columns, self.device = rows, columns, device
        self.shape, self.dtype = (rows.size, columns.size), block.dtype
        block.sum_duplicates()
        start, stop = own_span(columns)
        is_inner = (start <= block.indices) & (block.indices < stop)
        inner, outer = _chosen(block, is_inner), _chosen(block, ~is_inner)
        self._outer_rows = np.flatnonzero(np.diff(outer.indptr))
        self._ghosts, outer = compressed(outer[self._outer_rows])
        inner = with_columns(inner, inner.indices - start, stop - start)
        self.inner, self._outer = map(device.sparse_from_host, (inner, outer))

        requests = Requests(columns, self._ghosts)
        self._messages = requests.served, requests.made
        self._packed, self._touched = map(device.from_host, (requests.places, self._outer_rows))
        self._plans: dict[int, Plan] = {}
        summaries = requests.channel.poll(lambda: (block.nnz, checksum(outer)))
        self.nnz = sum(count for count, _ in summaries)
        self.digest = hash(tuple(summaries))
        """The same on every rank."""

    def block(self) -> Csr:
        """This rank's rows, as a fresh array on the host."""
        inner, outer = map(self.device.sparse_to_host, (self.inner, self._outer))
        data = np.concatenate([inner.data, outer.data])
        row = np.concatenate([row_numbers(inner), self._outer_rows[row_numbers(outer)]])
        numbers = inner.indices.astype(np.int64) + own_span(self.columns)[0]
        column = np.concatenate([numbers, self._ghosts[outer.indices]])
        return from_entries((self.rows.local_size, self.shape[1]), data, row, column)

    def block_in(self, rows: Tiling) -> Csr:
        """The rows that this rank has in another tiling. Collective, if that differs."""
        if rows is self.rows:
            return self.block()
        return fetched_rows(self.block(), self.rows, np.arange(*own_span(rows)))

    def mapped(self, function: Callable[[Any], Any]) -> "SparseShare":
        """With other values in the same places. No communication."""
        result = copy.copy(self)
        vars(result).pop("transposed", None)
        result.inner, result._outer = function(self.inner), function(self._outer)
        result.dtype = result.inner.dtype
        return result

    @cached_property
    def transposed(self) -> "SparseShare":
        """Collective the first time."""
        block = self.block()
        column = row_numbers(block) + own_span(self.rows)[0]
        block = assembled(self.columns, self.shape[0], block.data, block.indices, column)
        return SparseShare(block, self.columns, self.rows, self.device)

    def times(self, other: "SparseShare") -> "SparseShare":
        """Collective. SciPy's workspace is as long as a row, so empty columns are left out."""
        needed, left = compressed(self.block())
        used, right = compressed(fetched_rows(other.block(), other.rows, needed))
        product = left @ right
        block = with_columns(product, used[product.indices], other.shape[1])
        return SparseShare(block, self.rows, other.columns, self.device)

    def multiply(self, x: Share, dtype: DType) -> TiledShare:
        """The product with a vector or a matrix. Ghosts travel while `inner` is multiplied."""
        device, rest = x.device, tuple(map(Split.whole, x.tiling.shape[1:]))
        held, tiling = (t.with_splits((*t.splits, *rest)) for t in (self.columns, self.rows))
        own, grid = aligned(x, held).block.astype(dtype, copy=False), tiling.grid
        plan = self._plan(math.prod(tiling.shape[1:]) * dtype.itemsize)
        if not (device.has_values and tiling.size):
            if grid.size > 1 and tiling.size:
                predict(device, grid, plan.routine.value, plan.sends.packed.nbytes)
            return Share.empty(tiling, dtype, device)
        ghosts = device.empty((len(self._ghosts), *own.shape[1:]), dtype)
        packed = device.owned(device.take(own, (self._packed,)))
        exchange = Exchange(plan, (packed,), (ghosts,), dtype, device)
        exchange.start()
        result = _product(self.inner, own, device)
        exchange.finish()
        if ghosts.size:
            result[self._touched] += _product(self._outer, ghosts, device)
        return TiledShare(result, tiling, device)

    def _plan(self, row_bytes: int) -> Plan:
        if row_bytes not in self._plans:
            grid = self.rows.grid
            routine = Routine.NEIGHBOURS if grid.size > 1 else Routine.LOCAL
            plan = plan_rows(grid, *self._messages, row_bytes)
            self._plans[row_bytes] = plan._replace(routine=routine)
        return self._plans[row_bytes]


def _chosen(block: Csr, is_kept: Any) -> Csr:
    starts = np.append(0, is_kept.cumsum())[block.indptr]
    return csr((block.data[is_kept], block.indices[is_kept], starts), shape=block.shape)


def _product(matrix: Csr, x: Block, device: Device) -> Block:
    if not (matrix.nnz and x.size):
        return device.zeros((matrix.shape[0], *x.shape[1:]), x.dtype)
    return device.owned((matrix @ x).reshape(-1, *x.shape[1:]))
