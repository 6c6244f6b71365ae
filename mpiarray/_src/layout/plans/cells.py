"""Cut a block into cells in which each operand is a single array."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from ..region import Key, Region, Shape, intersection, key_within
from ..tiling import Tiling
from .transfer import Move, Plan, plan_shifts


class Cell(NamedTuple):
    """A box in which each operand comes from one array. A key of None selects a whole array."""

    key: Key | None
    """The cell within the result's block."""
    reads: tuple[tuple[int, Key | None], ...]
    """For each operand, which source has the cell, and where. The sources are the operands,
    followed by the received pieces."""


class Cutting(NamedTuple):
    """A block's cells, and the exchange that brings the pieces which they read."""

    plan: Plan
    inner: tuple[Cell, ...]
    """At most one, which needs nothing from other ranks."""
    edges: tuple[Cell, ...]


class _Operand(NamedTuple):
    """An operand of global `shape`, and the region that each of its sources stores."""

    shape: Shape
    sources: dict[int, Region]


def cut_into_cells(result: Tiling, operands: tuple[Move | None, ...]) -> Cutting:
    """The cells of this rank's block. An operand is None for a scalar, or at most shifted."""
    plan = plan_shifts(result.grid, {n: move for n, move in enumerate(operands) if move})
    stored = [_held(number, move) for number, move in enumerate(operands)]
    for number, (piece, _) in enumerate(plan.receives.slots, len(operands)):
        stored[piece.block].sources[number] = piece.region
    cells = _cells(result, stored) if result.local_size else ()
    inner = tuple(cell for cell in cells if max(at for at, _ in cell.reads) < len(operands))
    return Cutting(plan, inner, tuple(cell for cell in cells if cell not in inner))


def _held(number: int, move: Move | None) -> _Operand:
    shape, region = ((), ()) if move is None else (move[0].shape, move[0].region)
    return _Operand(shape, {} if region is None else {number: region})


def _cells(result: Tiling, operands: Sequence[_Operand]) -> tuple[Cell, ...]:
    block = result.region
    assert block is not None
    cuts = [set(span) for span in block]
    for shape, sources in operands:
        for axis in range(-len(shape), 0):
            if shape[axis] == result.shape[axis]:
                edges = (edge for region in sources.values() for edge in region[axis])
                cuts[axis].update(e for e in edges if block[axis][0] < e < block[axis][1])
    cells = itertools.product(*(itertools.pairwise(sorted(edges)) for edges in cuts))
    return tuple(
        Cell(_key(cell, block), tuple(_locate(cell, operand) for operand in operands))
        for cell in cells
    )


def _locate(cell: Region, operand: _Operand) -> tuple[int, Key | None]:
    spans = zip(cell[len(cell) - len(operand.shape) :], operand.shape, strict=True)
    needed = tuple((0, 1) if length == 1 else span for span, length in spans)
    return next(
        (number, _key(needed, region))
        for number, region in operand.sources.items()
        if intersection(needed, region) is not None
    )


def _key(region: Region, block: Region) -> Key | None:
    return None if region == block else key_within(region, block)
