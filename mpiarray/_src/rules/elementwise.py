"""Where an elementwise operation runs, and where broadcasting leaves its operands."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ..layout.boxes.tiling import BoxTiling
from ..layout.caching import cached
from ..layout.index import owners_of
from ..layout.plans.traffic import elements_moved, is_shift
from ..layout.region import Shape
from ..layout.split import Split
from ..layout.tiling import Role, Tiling, replicated, without_partials
from .default import default_tiling
from .engine import Candidate, Cost, Operand, cost_to_align, placement_preference, rule

_COPIES_PER_MESSAGE = 4
"""Sending a byte is taken to cost as much as copying it this many times."""


@cached
def operand_tiling(result: Tiling, shape: Shape) -> Tiling:
    """Where an operand of this shape must be for each rank to compute its block of `result`."""
    splits = result.splits[result.ndim - len(shape) :]
    return without_partials(result).with_splits(
        [s if s.length == n else Split.whole(n) for s, n in zip(splits, shape, strict=True)]
    )


@rule
def elementwise_rule(operands: tuple[Operand, ...], least: Shape = ()) -> Iterator[Candidate]:
    """Compute in the tiling of an operand that has the result's shape.

    That shape is the broadcast of the operands' shapes and `least`.
    """
    grid = operands[0][0].grid
    shape = np.broadcast_shapes(least, *(tiling.shape for tiling, _ in operands))
    tilings = [without_partials(tiling) for tiling, _ in operands if tiling.shape == shape]
    if not shape:
        tilings = [replicated(grid, shape)]
    # Of tied shifts, the most even is a stencil's centre, where its other terms are too.
    for tiling in sorted(tilings, key=_unevenness) or [default_tiling(grid, shape)]:
        candidate = _computed_in(tiling, operands)
        family = next((i for i, other in enumerate(tilings) if is_shift(tiling, other)), 0)
        preference = placement_preference(tiling, operands, candidate.operands)
        yield candidate._replace(preference=(*preference, family))


@rule
def output_rule(
    operands: tuple[Operand, ...], least: Shape, target: Tiling, itemsize: int
) -> Iterator[Candidate]:
    """Compute in `target`, or where an operand is and move the result."""
    shape = check_output_shape(operands, least, target.shape)
    target = without_partials(target)
    yield _computed_in(target, operands)
    extra_pass = Cost(target.size * itemsize // _COPIES_PER_MESSAGE)
    for tiling, _ in operands:
        # Working on replicas of a sharded result would cost each rank the whole array.
        if tiling.shape == shape and tiling.largest <= 2 * target.largest:
            candidate = _computed_in(without_partials(tiling), operands)
            delivery = cost_to_align([(tiling, itemsize)], [target]).plus(extra_pass)
            yield candidate._replace(cost=candidate.cost.plus(delivery))


def check_output_shape(operands: tuple[Operand, ...], least: Shape, output: Shape) -> Shape:
    shape = np.broadcast_shapes(output, least, *(tiling.shape for tiling, _ in operands))
    if shape != output:
        raise ValueError(
            f"non-broadcastable output operand with shape {output} "
            f"doesn't match the broadcast shape {shape}"
        )
    return shape


def _computed_in(result: Tiling, operands: tuple[Operand, ...]) -> Candidate:
    wanted = tuple(operand_tiling(result, tiling.shape) for tiling, _ in operands)
    cost = cost_to_align(operands, wanted)
    pairs = [(held, tiling) for (held, _), tiling in zip(operands, wanted, strict=True)]
    shifts = sum(is_shift(*pair) and elements_moved(*pair) > 0 for pair in pairs)
    saved = max(shifts - 1, 0) * result.grid.size  # they share one exchange
    return Candidate(wanted, result, cost.plus(Cost(0, -saved)))


def _unevenness(tiling: Tiling) -> int:
    return sum(split.longest - split.shortest for split in tiling.splits)


@cached
def leading_boxes(
    operands: tuple[tuple[Tiling | BoxTiling, int], ...], shape: Shape
) -> BoxTiling | None:
    """The box tiling that an elementwise result takes, or None if it takes a `Tiling`.

    Of the divided operands with the result's shape, the layout with the most bytes wins.
    """
    weights: Counter[Tiling | BoxTiling] = Counter()
    for tiling, itemsize in operands:
        if tiling.shape == shape and (isinstance(tiling, BoxTiling) or tiling.shard_axes):
            weights[without_partials(tiling)] += itemsize
    leader = max(weights, key=weights.__getitem__, default=None)
    return leader if isinstance(leader, BoxTiling) else None


@cached
def broadcast_tiling(tiling: Tiling, shape: Shape) -> Tiling:
    """The tiling of a broadcast view, which leaves every element where it is.

    Where a sharded axis of length 1 grows, the rank that has the element owns all its copies.
    """
    splits = list(map(Split.whole, shape))
    owners: dict[int, Role] = {}
    for axis, split in enumerate(tiling.splits, len(shape) - tiling.ndim):
        if split.length == shape[axis]:
            splits[axis] = split
        else:
            owners.update(owners_of(tiling, split, 0))
    return tiling.with_splits(splits, owners)
