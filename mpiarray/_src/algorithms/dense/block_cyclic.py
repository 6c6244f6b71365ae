"""The matrices of one ScaLAPACK factorisation: on the host, in double precision, block-cyclic."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...array.share import Share, TiledShare
from ...comm.predicting import predict
from ...comm.scalapack.calling import ROUTINE, Matrix, ProcessGrid, Workspace, process_grid
from ...devices import HOST
from ...devices.base import DType
from ...layout.region import Shape
from ...layout.tiling import owned_by
from ...primitives.transfer import moved, transfer
from ...rules.block_cyclic import block_cyclic_tiling, block_width, grid_ranks
from .stacks import working_dtype


class Factorisation:
    """`a` is a copy of the operand, for the routines to overwrite."""

    def __init__(self, operand: TiledShare, routines: ProcessGrid | None, dtype: DType) -> None:
        self.grid, self.dtype, self._routines = operand.tiling.grid, dtype, routines
        self.device = HOST if operand.device.has_values else operand.device
        self.width = block_width(operand.tiling.shape, self.grid.size)
        self.a = self.copy_of(operand)

    def empty(self, shape: Shape) -> Share:
        tiling = block_cyclic_tiling(self.grid, shape, self.width)
        return Share.empty(tiling, self.dtype, self.device, zeroed=True)

    def copy_of(self, matrix: TiledShare) -> Share:
        transfer(matrix.on(self.device), copy := self.empty(matrix.tiling.shape))
        return copy

    def resized(self, matrix: Share, shape: Shape) -> Share:
        """A copy, cut or filled with zeros at its ends. No communication."""
        copy = self.empty(shape)
        for target, source in zip(copy.blocks, matrix.blocks, strict=True):
            if target.size and source.size:
                shared = tuple(map(slice, map(min, target.shape, source.shape)))
                target[shared] = source[shared]
        return copy

    def deliver(self, result: Share, target: TiledShare) -> None:
        if target.device is not self.device:
            result = moved(result, target.tiling).on(target.device)
        transfer(result, target)

    def deliver_whole(self, values: NDArray[Any], target: TiledShare) -> None:
        """The first rank's, so that replicas are bitwise equal."""
        tiling = owned_by(self.grid, values.shape, int(grid_ranks(self.grid)[0]))
        own = Share.empty(tiling, values.dtype, self.device)
        if own.block.size:
            own.block[...] = values
        self.deliver(own, target)

    def workspace(self, dtype: Any = None) -> Workspace:
        """Of the matrices' dtype, unless another is given."""
        own = sum(sum(block.shape) for block in self.a.blocks)
        spare = 2 * self.width * (own + 2 * self.width) + 4 * max(self.a.tiling.shape)
        return Workspace(np.dtype(dtype or self.dtype), spare)

    def call(self, real: str, complex_: str, *arguments: Any) -> int:
        """Run the routine of one of these names, and return its status. Collective."""
        if self._routines is None:
            predict(self.device, self.grid, ROUTINE, 0)
            return 0
        name = f"pz{complex_}" if self.is_complex else f"pd{real}"
        return self._routines.call(name, *map(self._as_argument, arguments))

    @property
    def is_complex(self) -> bool:
        return self.dtype.kind == "c"

    def _as_argument(self, value: Any) -> Any:
        if not isinstance(value, Share):
            return value
        return Matrix(value.only_block()[0], value.tiling.shape, self.width)


def with_indices(matrix: Share) -> Iterator[tuple[Any, Any, Any]]:
    """This rank's block, if it has values, with the numbers of its rows and of its columns."""
    tiling: Any = matrix.tiling
    for part, block in zip(tiling.own_parts, matrix.blocks, strict=False):
        if block.size:
            rows, columns = (axis.at(np.arange(axis.size)) for axis in part)
            yield block, rows[:, None], columns


@contextmanager
def factorisation(operand: TiledShare, dtype: DType | None = None) -> Iterator[Factorisation]:
    """Collective."""
    grid, has_values = operand.tiling.grid, operand.device.has_values
    with process_grid(grid) if has_values else nullcontext() as routines:
        yield Factorisation(operand, routines, working_dtype(dtype or operand.dtype))
