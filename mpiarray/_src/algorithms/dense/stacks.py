"""What all factorisations share: their operands, and running LAPACK on whole matrices."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...array.distarray import DistArray
from ...array.share import Share, TiledShare
from ...comm.predicting import poll
from ...devices import Device
from ...devices.base import DType
from ...devices.lapack import Lapack
from ...dispatch.operands import Context, model_tiling
from ...dispatch.results import as_result
from ...layout.layout import Layout
from ...layout.region import Shape
from ...layout.tiling import Tiling
from ...primitives.transfer import moved, transferred
from ...rules.matrices import batch_tiling, over_batch, result_tiling

Kernel = Callable[..., Any]
"""Takes a `Lapack` and stacks of whole matrices, and returns a block or a tuple of them."""


class Output(NamedTuple):
    core: Shape
    """The shape of one matrix's result."""
    dtype: DType


def operand(value: Any, layout: Layout | None = None) -> DistArray:
    return Context.of((value,), layout).array(value)


def sample(a: DistArray) -> NDArray[Any]:
    """A stand-in of ones that is square, tall, wide or empty as `a` is, for asking NumPy."""
    shape = [min(length, 1) for length in a.shape]
    if a.ndim > 1:
        rows, columns = a.shape[-2:]
        shape[-2:] = min(rows, 1 + (rows > columns)), min(columns, 1 + (columns > rows))
    return np.ones(shape, a.dtype)


def working_dtype(*dtypes: DType) -> DType:
    """NumPy factorises in double precision, whatever it is given."""
    return np.dtype(complex if any(dtype.kind == "c" for dtype in dtypes) else float)


def adjoint(a: DistArray) -> DistArray:
    return a.conj().mT


def identity(tiling: Tiling, dtype: DType, device: Device) -> TiledShare:
    share = Share.empty(tiling, dtype, device)
    if tiling.region is not None and share.block.size:
        rows, columns = (device.xp.arange(*span) for span in tiling.region[-2:])
        device.copy(share.block, rows[:, None] == columns)
    return share


def locally(
    kernel: Kernel,
    batch: Tiling,
    operands: Sequence[TiledShare],
    outputs: Sequence[Output],
    can_fail: bool = True,
) -> list[TiledShare]:
    """Bring each matrix to its rank in `batch`, and leave the results there.

    If the kernel `can_fail`, the ranks compare notes, so that all raise if one does.
    """
    device, dtype = operands[0].device, working_dtype(*(share.dtype for share in operands))
    operands = [transferred(share, over_batch(batch, share.tiling.shape)) for share in operands]
    results = [
        Share.empty(over_batch(batch, batch.shape + core, len(core)), result_dtype, device)
        for core, result_dtype in outputs
    ]

    def run() -> None:
        if device.has_values and batch.local_size:
            blocks = (share.block.astype(dtype, copy=False) for share in operands)
            found = kernel(Lapack(device), *blocks)
            for result, block in zip(results, as_tuple(found), strict=True):
                device.copy(result.block, block)

    if can_fail and batch.grid.size > 1:
        poll(device, batch.grid, run)
    else:
        run()
    return results


def as_tuple(found: Any) -> tuple[Any, ...]:
    return found if isinstance(found, tuple) else (found,)


def each_matrix(
    kernel: Kernel, a: DistArray, outputs: Sequence[Output], can_fail: bool = True
) -> list[DistArray]:
    """The results of `kernel` for the matrices of `a`, each of which goes to one rank."""
    results = locally(kernel, batch_tiling(a._share.tiling), [a._share], outputs, can_fail)
    return [placed(share, a) for share in results]


def placed(result: TiledShare, a: DistArray, dtype: DType | None = None) -> DistArray:
    """A fresh result that comes from `a`, where such a one belongs."""
    if dtype is not None and dtype != result.dtype:
        result = DistArray(result).astype(dtype)._share
    tiling = result_tiling(model_tiling(a), result.tiling.shape[a.ndim - 2 :])
    return as_result(moved(result, tiling))
