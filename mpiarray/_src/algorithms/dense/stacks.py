"""LAPACK on stacks of whole matrices, each of which is on one rank."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...array.share import Share, TiledShare
from ...comm.predicting import poll
from ...devices.base import DType
from ...devices.lapack import NEVER_FAIL, Lapack
from ...layout.region import Shape
from ...layout.tiling import Tiling
from ...primitives.transfer import transferred
from ...rules.matrices import over_batch


class Output(NamedTuple):
    """One of a function's results, for a single matrix."""

    shape: Shape
    dtype: DType


def working_dtype(*dtypes: DType) -> DType:
    """NumPy factorises in double precision, whatever it is given."""
    return np.dtype(complex if any(dtype.kind == "c" for dtype in dtypes) else float)


def map_matrices(
    name: str,
    batch: Tiling,
    operands: Sequence[TiledShare],
    outputs: Sequence[Output],
    **options: Any,
) -> list[TiledShare]:
    """Run a function of `numpy.linalg` on each matrix at its rank in `batch`, and leave the
    results there.

    If the function can fail, one more collective makes all ranks raise if one does.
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
            found = Lapack(device).call(name, *blocks, **options)
            for result, block in zip(results, as_tuple(found), strict=True):
                device.copy(result.block, block)

    if name not in NEVER_FAIL and batch.grid.size > 1:
        poll(device, batch.grid, run)
    else:
        run()
    return results


def as_tuple(found: Any) -> tuple[Any, ...]:
    return found if isinstance(found, tuple) else (found,)
