"""Where arrays that are put side by side end up."""

from collections.abc import Iterator

from ..layout.caching import cached
from ..layout.placements import REPLICATE
from ..layout.plans.traffic import elements_moved
from ..layout.region import Shape
from ..layout.tiling import Tiling, balanced, evenly_split, replicated, window
from .default import spread
from .engine import Candidate, Cost, Operand, cost_to_align, placement_preference, rule

_TOLERABLE_PARTS = 4
"""A sender may hold this many times a block of the result before it is rebalanced first."""


@rule
def join_rule(
    parts: tuple[Operand, ...],
    offsets: tuple[Shape, ...],
    shape: Shape,
    along: tuple[int, ...],
    leaders: int,
) -> Iterator[Candidate]:
    """The result takes the placements of one of the first `leaders` parts.

    It is split evenly on the axes `along`, and keeps that part's bounds on the others.
    """
    models = [tiling for tiling, _ in parts[:leaders]]
    results = dict.fromkeys(_stretched(tiling, shape, along) for tiling in models)
    for order, result in enumerate(results):
        wanted = tuple(window(result, o, t.shape) for (t, _), o in zip(parts, offsets, strict=True))
        preference = (*placement_preference(result, parts, wanted), order)
        yield Candidate(wanted, result, cost_to_align(parts, wanted), preference=preference)


def _stretched(model: Tiling, shape: Shape, along: tuple[int, ...]) -> Tiling:
    splits = [
        evenly_split(model.grid, shape[axis], split.mesh_axes) if axis in along else split
        for axis, split in enumerate(model.splits)
    ]
    return without_owners(model.with_splits(splits))


@cached
def without_owners(tiling: Tiling) -> Tiling:
    """Each `Owner` axis made to split, so that a joined or repeated array is not on one rank."""
    shared = tiling.with_splits(tiling.splits, dict.fromkeys(tiling.owner_axes, REPLICATE))
    return spread(shared, tiling.owner_axes, range(tiling.ndim))


@rule
def repetition_rule(
    operand: Operand, repeats: Shape, interleaved: bool, result: Tiling
) -> Iterator[Candidate]:
    """Send the copies of an array from where it is, from even blocks, or make them on arrival.

    The copies of an element are `interleaved` for `repeat`, and an array apart for `tile`.
    """
    tiling, itemsize = operand
    for source in (tiling, balanced(without_owners(tiling))):
        axes = zip(source.splits, repeats, strict=True)
        grown = source.with_splits([s.resized(s.sizes * count) for s, count in axes])
        moved = elements_moved(grown, result) if interleaved else result.size
        # A sender needs memory for all copies of its block.
        excess = max(grown.largest - _TOLERABLE_PARTS * result.largest, 0) * result.grid.size
        sending = Cost((moved + excess) * itemsize, result.grid.size * bool(moved))
        yield Candidate((source,), result, cost_to_align([operand], [source]).plus(sending))
        if not excess:
            break
    if _TOLERABLE_PARTS * tiling.size <= result.largest:
        whole = replicated(tiling.grid, tiling.shape)
        yield Candidate((whole,), result, cost_to_align([operand], [whole]).for_replicas())
