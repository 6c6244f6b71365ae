"""Which factorisations go to ScaLAPACK, and what it is never given."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from ...algorithms.dense.stacks import Output
from ...array.distarray import DistArray
from ...comm.scalapack.calling import is_available
from ...comm.scalapack.library import VARIABLE
from ...dispatch.arguments import is_true
from ...dispatch.results import as_result
from ...rules import block_cyclic, matrices
from .matrices import Stack, matrix_at

_HOW_TO_GET = (
    ". ScaLAPACK lifts this limit: install mpiarray's `scalapack` extra (`pip install mkl`), "
    f"or set {VARIABLE} to the path of your site's library"
)


def is_needed(name: str, stack: Stack, needs_only_a_triangle: bool = False) -> bool:
    """Whether the matrices are past the limit of our own methods. Raises if nothing lifts that."""
    if not (stack.tiling.size and matrices.is_too_large(stack.tiling, needs_only_a_triangle)):
        return False
    if not is_available(stack.tiling.grid, stack.share.device.has_values):
        if needs_only_a_triangle:
            name = f"unless one side is at most {matrices.MAX_SIDE}, {name}"
        raise matrices.too_large(name, stack.tiling, _HOW_TO_GET)
    return stack.tiling.grid.size > 1  # LAPACK is faster


def is_better(stack: Stack, *others: Stack) -> bool:
    """For LU and Cholesky. What ScaLAPACK cannot take goes to our own panels, as on few ranks."""
    grid, arrays = stack.tiling.grid, [each.array for each in (stack, *others)]
    return (
        grid.size >= block_cyclic.LEAST_RANKS_FOR_LU
        and all(array.size for array in arrays)
        and block_cyclic.fits_indices(grid, *(array.shape[-2:] for array in arrays))
        and is_available(grid, stack.share.device.has_values)
        and _is_finite(stack.array)
    )


def check_input(name: str, stack: Stack, outputs: Sequence[Output], UPLO: str = "") -> None:
    """With a NaN or an infinity, ScaLAPACK's iterations may never end."""
    grid, (rows, columns) = stack.tiling.grid, stack.tiling.shape[-2:]
    if not block_cyclic.fits_indices(grid, (rows, columns), *(s for s, _ in outputs if s[1:])):
        raise ValueError(
            f"{name} of a {rows} x {columns} matrix is past ScaLAPACK's 32-bit indices on "
            f"{grid.size} ranks: a rank may have {block_cyclic.MOST_ELEMENTS:,} elements of each "
            f"matrix, and a side {block_cyclic.MOST_ELEMENTS // 8:,}"
        )
    a = stack.array
    if not (_is_finite(a) or (UPLO and _is_finite(np.tril(a) if UPLO == "L" else np.triu(a)))):
        raise LinAlgError(f"{name} by ScaLAPACK needs finite values, but there is a NaN or an inf")


def _is_finite(a: Any) -> bool:
    return not is_true(~np.isfinite(a).all())


def results_of(
    routine: Callable[..., None], stack: Stack, outputs: Sequence[Output], **options: str
) -> list[DistArray]:
    """All ranks factorise one matrix of the stack after the other."""
    results = [stack.empty(*output) for output in outputs]
    for index in np.ndindex(stack.batch):
        views = (
            result.indexed((*index, *result.tiling.ranges[len(index) :])) for result in results
        )
        routine(matrix_at(stack.share, index), *views, **options)
    return list(map(as_result, results))
