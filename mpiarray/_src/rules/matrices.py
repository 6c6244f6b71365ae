"""Where matrices, and stacks of them, are factorised.

LAPACK rounds by its thread count and processor, which replicas need not share. So no tiling here
has a rank repeat another's work: each result is computed once, and then copied.
"""

import math

import numpy as np

from ..layout.caching import cached
from ..layout.grid import Grid
from ..layout.placements import Owner
from ..layout.region import Shape
from ..layout.split import Split
from ..layout.tiling import Tiling, evenly_split, replicated
from ..refusals import refusal
from .default import default_tiling, spread

MAX_SIDE = 2048
"""The longest side of a sharded matrix, or of its triangular factor, that goes to one rank."""

SMALL = 128 * 128
"""A matrix of so few elements is less than a panel, and is factorised as one."""

NARROWEST_PANEL, WIDEST_PANEL = 32, 256
FAN_IN = 4
"""How many triangles meet at a node of the QR tree."""


def is_split(tiling: Tiling) -> bool:
    """Whether the matrices themselves are sharded, and not just the stack."""
    return any(split.mesh_axes for split in tiling.splits[-2:])


def fits_single_ranks(batch: Shape, *operands: Tiling) -> bool:
    """Whether whole matrices can go to single ranks, none of which gets far more than its share."""
    return 0 in batch or all(
        not is_split(tiling)
        or math.prod(tiling.shape[-2:]) <= SMALL
        or _has_one_for_each_rank(tiling)
        for tiling in operands
    )


def _has_one_for_each_rank(tiling: Tiling) -> bool:
    count = math.prod(tiling.shape[:-2])
    return tiling.ndim > 2 and batch_tiling(tiling).largest * tiling.grid.size < 2 * count


def is_too_large(tiling: Tiling, needs_only_a_triangle: bool = False) -> bool:
    """Whether a sharded matrix, or else its triangular factor, is too large for one rank."""
    side = (min if needs_only_a_triangle else max)(tiling.shape[-2:])
    return is_split(tiling) and side > MAX_SIDE


def too_large(name: str, tiling: Tiling, other_remedy: str = "") -> ValueError:
    error = ValueError(
        f"{name} needs the whole {tiling.shape[-2]} x {tiling.shape[-1]} matrix on one rank, "
        f"and a sharded one is gathered only if no side exceeds {MAX_SIDE}. If it fits, "
        f"redistribute it to Replicate or Owner, or split a stack on its batch axes{other_remedy}"
    )
    return refusal(error)


def uses_tree(tiling: Tiling) -> bool:
    """Whether a reduced factorisation uses the QR tree."""
    short, long = sorted(tiling.shape[-2:])
    if not (is_split(tiling) and tiling.size) or short > MAX_SIDE:
        return False
    return (long >= 2 * short or long > MAX_SIDE) and not _has_one_for_each_rank(tiling)


@cached
def batch_tiling(tiling: Tiling) -> Tiling:
    """Which one rank takes each matrix: a tiling of the batch axes."""
    return _without_replicas(tiling.with_splits(tiling.splits[:-2]), tiling.ndim - 2)


def _without_replicas(tiling: Tiling, batch_ndim: int) -> Tiling:
    tiling = spread(tiling, tiling.replica_axes, range(batch_ndim))
    return tiling.with_splits(tiling.splits, dict.fromkeys(tiling.replica_axes, Owner(0)))


@cached
def over_batch(batch: Tiling, shape: Shape, core_ndim: int = 2) -> Tiling:
    """The tiling of an array whose leading axes broadcast to `batch`, and whose last are whole."""
    splits = [Split.whole(length) for length in shape]
    leading = len(shape) - core_ndim
    for axis, split in enumerate(batch.splits[batch.ndim - leading :]):
        if split.length == shape[axis]:
            splits[axis] = split
    return batch.with_splits(splits)


@cached
def result_tiling(operand: Tiling, core: Shape) -> Tiling:
    """The operand's tiling for matrices of the same shape; otherwise only its batch splits."""
    if core == operand.shape[-2:]:
        return operand
    splits = (*operand.splits[:-2], *map(Split.whole, core))
    return operand.with_splits(splits) if splits else replicated(operand.grid, ())


@cached
def factor_tiling(operand: Tiling, core: Shape) -> Tiling:
    """`result_tiling`, but a matrix that is too large for one rank is split."""
    tiling = result_tiling(operand, core)
    if tiling is operand or len(core) < 2 or max(core) <= MAX_SIDE:
        return tiling
    return spread(tiling, sorted(operand.mesh_axes_of((-2, -1))), range(tiling.ndim)[-2:])


@cached
def solution_tiling(a: Tiling, b: Tiling, batch: Shape) -> Tiling:
    """The solution follows `b`, or else `a`, if that is distributed and has the whole batch."""
    for tiling in (b, a):
        if tiling.shape[:-2] == batch and not tiling.is_replicated:
            return result_tiling(tiling, b.shape[-2:])
    shape = (*batch, *b.shape[-2:])
    return (replicated if a.is_replicated and b.is_replicated else default_tiling)(a.grid, shape)


@cached
def tall_tiling(tiling: Tiling) -> Tiling:
    """The leaves of the QR tree: blocks of whole rows, which stay in place if they are that."""
    *batch, rows, columns = tiling.splits
    if columns.mesh_axes:
        rows = evenly_split(tiling.grid, rows.length, rows.mesh_axes + columns.mesh_axes)
    tall = tiling.with_splits((*batch, rows, Split.whole(columns.length)))
    return _without_replicas(tall, len(batch))


@cached
def triangles_tiling(tall: Tiling) -> Tiling:
    """The triangular factors of the blocks, one below the other."""
    rows = tall.splits[-2]
    return tall.with_split(tall.ndim - 2, rows.resized(rows.sizes.clip(0, tall.shape[-1])))


@cached
def merged_tiling(triangles: Tiling, fan_in: int) -> Tiling:
    """One level up the QR tree: each `fan_in` occupied blocks joined on the rank of the first."""
    rows = triangles.splits[-2]
    sizes, occupied = np.zeros_like(rows.sizes), rows.occupied
    np.add.at(sizes, occupied[np.arange(len(occupied)) // fan_in * fan_in], rows.sizes[occupied])
    return triangles.with_split(triangles.ndim - 2, rows.resized(sizes))


@cached
def root_tiling(tall: Tiling) -> Tiling:
    """The rank at the root of each matrix's tree: a tiling of the batch axes."""
    return tall.with_splits(tall.splits[:-2], dict.fromkeys(tall.splits[-2].mesh_axes, Owner(0)))


def panel_width(side: int, ranks: int) -> int:
    """Columns in a panel: many for BLAS, but several panels for each rank to balance the work."""
    return max(NARROWEST_PANEL, min(WIDEST_PANEL, side // (6 * ranks)))


@cached
def cyclic_tiling(grid: Grid, shape: Shape, width: int) -> Tiling:
    """Column blocks of the sizes that a block-cyclic distribution of the panels would give."""
    rounds, left = divmod(shape[1], width * grid.size)
    sizes = rounds * width + (left - np.arange(grid.size) * width).clip(0, width)
    return replicated(grid, shape).with_split(1, Split.of_sizes(tuple(range(grid.ndim)), sizes))


@cached
def by_columns(grid: Grid, shape: Shape) -> Tiling:
    return replicated(grid, shape).with_split(1, evenly_split(grid, shape[1], range(grid.ndim)))
