"""Where an elementwise operation runs."""

import numpy as np

from ..layout.caching import cached
from ..layout.placements import Owner
from ..layout.region import Shape
from ..layout.split import Split
from ..layout.tiling import Tiling, replicated, settled
from ..layout.traffic import elements_moved, is_shift
from .default import default_tiling

Operand = tuple[Tiling, int]
"""An array's tiling and item size."""

_COPIES_PER_MESSAGE = 4
"""Sending a byte is taken to cost as much as copying it this many times."""


@cached
def operand_tiling(result: Tiling, shape: Shape) -> Tiling:
    """Where an operand of this shape must be for each rank to compute its block of `result`."""
    splits = result.splits[result.ndim - len(shape) :]
    return settled(result).with_splits(
        [s if s.length == n else Split.whole(n) for s, n in zip(splits, shape, strict=True)]
    )


@cached
def result_tiling(operands: tuple[Operand, ...]) -> Tiling:
    """That of a full-shape operand: sharded before replicated, then the cheapest to align to."""
    grid = operands[0][0].grid
    shape = np.broadcast_shapes(*(tiling.shape for tiling, _ in operands))
    if not shape:
        return replicated(grid, shape)
    candidates = [settled(tiling) for tiling, _ in operands if tiling.shape == shape]
    if not candidates:
        return default_tiling(grid, shape)

    def preference(tiling: Tiling) -> tuple[float, ...]:
        # Of tied shifts, the most even is a stencil's centre, where its other terms are too.
        family = next(i for i, other in enumerate(candidates) if is_shift(tiling, other))
        unevenness = sum(split.longest - min(split.sizes) for split in tiling.splits)
        sharded = len(tiling.shard_axes) / tiling.grid.ndim
        copied = len(tiling.replica_axes) / tiling.grid.ndim
        # Between placements, the choice must not depend on the rank count; between bounds it may.
        misplaced = _bytes_in_other_placements(operands, tiling)
        return -sharded, copied, misplaced, family, _bytes_to_align(operands, tiling), unevenness

    return min(candidates, key=preference)


@cached
def working_tiling(operands: tuple[Operand, ...], target: Tiling, itemsize: int) -> Tiling:
    """Compute in `target`, unless moving the result there is cheaper than moving the operands."""
    shape = np.broadcast_shapes(target.shape, *(tiling.shape for tiling, _ in operands))
    if shape != target.shape:
        raise ValueError(
            f"non-broadcastable output operand with shape {target.shape} "
            f"doesn't match the broadcast shape {shape}"
        )
    target = settled(target)

    def cost(tiling: Tiling) -> int:
        extra_pass = 0 if tiling is target else target.size // _COPIES_PER_MESSAGE
        delivery = (elements_moved(tiling, target) + extra_pass) * itemsize
        return _bytes_to_align(operands, tiling) + delivery

    # Working on replicas of a sharded result would cost each rank the whole array.
    others = [settled(tiling) for tiling, _ in operands if tiling.shape == shape]
    return min([target, *(t for t in others if t.largest <= 2 * target.largest)], key=cost)


def _bytes_in_other_placements(operands: tuple[Operand, ...], result: Tiling) -> int:
    return sum(
        tiling.size * itemsize
        for tiling, itemsize in operands
        if not _is_placed_for(settled(tiling), operand_tiling(result, tiling.shape))
    )


def _is_placed_for(held: Tiling, wanted: Tiling) -> bool:
    """Whether each mesh axis that divides the array divides the same array axis in `wanted`."""
    pairs = zip(held.splits, wanted.splits, strict=True)
    return held.is_replicated or (
        held.grid is wanted.grid
        and all(b.mesh_axes[: len(a.mesh_axes)] == a.mesh_axes for a, b in pairs)
        and all(
            type(a) is type(b)
            for a, b in zip(held.roles, wanted.roles, strict=True)
            if isinstance(a, Owner)
        )
    )


def _bytes_to_align(operands: tuple[Operand, ...], result: Tiling) -> int:
    return sum(
        elements_moved(settled(tiling), operand_tiling(result, tiling.shape)) * itemsize
        for tiling, itemsize in operands
    )
