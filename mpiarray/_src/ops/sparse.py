"""The operations between a sparse matrix and dense arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..algorithms.sparse.share import SparseShare
from ..array.distarray import DistArray
from ..array.share import Share, TiledShare
from ..devices import HOST
from ..dispatch.operands import Context, mixed_devices
from ..dispatch.operation import operation
from ..layout.tiling import Tiling
from ..primitives.redistribute import aligned


def _operand(matrix: SparseShare, x: Any) -> Share:
    share = Context(matrix.rows.grid, matrix.device).share(x)
    if not isinstance(x, DistArray):
        return share.on(matrix.device)
    if share.device.has_values and share.device.name != matrix.device.name:
        raise mixed_devices(matrix.device.name, share.device.name)
    return share


@operation("matmul", keys=slice(2, 3))
def sparse_product(matrix: SparseShare, x: Any, digest: int) -> DistArray:
    """With a vector or a matrix. `digest` is the sparse matrix's, for the guard."""
    share = _operand(matrix, x)
    dtype = np.result_type(matrix.dtype, share.dtype)
    dtype = np.dtype(np.float32) if dtype == np.float16 else dtype
    matrix.device.check_sparse_dtype(dtype)
    return DistArray(matrix.multiply(share, dtype))


@operation()
def map_rows(matrix: SparseShare, x: Any, function: Callable[[Any], Any]) -> DistArray:
    """A linear `function`, on the host, of the part of a vector that goes with this rank's rows."""
    share = aligned(_operand(matrix, x), matrix.rows)
    dtype = np.result_type(matrix.dtype, share.dtype, np.float32)
    if not (share.device.has_values and share.block.size):
        return DistArray(Share.empty(matrix.rows, dtype, share.device))
    values = function(share.on(HOST).block).astype(dtype, copy=False)
    return DistArray(TiledShare(values, matrix.rows, HOST).on(share.device))


@operation("csr_array")
def host_block(x: DistArray, tiling: Tiling) -> Any:
    """This rank's block of `x` in `tiling`, on the host and for reading."""
    x._share.device.require_values()
    return aligned(x._share, tiling).on(HOST).block
