"""LAPACK on stacks of whole matrices, each of which is on one rank."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...array.share import Share, TiledShare
from ...comm.predicting import poll
from ...devices.base import DType
from ...devices.lapack import Lapack
from ...layout.region import Shape
from ...layout.tiling import Tiling
from ...primitives.transfer import transferred
from ...rules.matrices import over_batch

Kernel = Callable[..., Any]
"""Takes a `Lapack` and stacks of whole matrices, and returns a block or a tuple of them."""


class Output(NamedTuple):
    core: Shape
    """The shape of one matrix's result."""
    dtype: DType


def working_dtype(*dtypes: DType) -> DType:
    """NumPy factorises in double precision, whatever it is given."""
    return np.dtype(complex if any(dtype.kind == "c" for dtype in dtypes) else float)


def map_matrices(
    kernel: Kernel,
    batch: Tiling,
    operands: Sequence[TiledShare],
    outputs: Sequence[Output],
    can_fail: bool = True,
) -> list[TiledShare]:
    """Run `kernel` on each matrix at its rank in `batch`, and leave the results there.

    If the kernel `can_fail`, one more collective makes all ranks raise if one does.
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
