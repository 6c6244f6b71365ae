"""Where arrays that are put side by side end up."""

from collections.abc import Iterator

from ..layout.caching import cached
from ..layout.grid import group_size
from ..layout.placements import REPLICATE
from ..layout.region import Shape
from ..layout.tiling import Tiling, evenly_split, replicated, window
from .default import spread
from .engine import Candidate, Cost, Operand, cost_to_align, placement_preference, rule


@rule
def join_rule(
    parts: tuple[Operand, ...],
    offsets: tuple[Shape, ...],
    shape: Shape,
    along: tuple[int, ...],
    leaders: int,
) -> Iterator[Candidate]:
    """The placements of one of the first `leaders` parts: even along the axes that change, with
    its own bounds on the others."""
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
    """Many rows, or many copies of one, must not all end up on one rank."""
    shared = tiling.with_splits(tiling.splits, dict.fromkeys(tiling.owner_axes, REPLICATE))
    return spread(shared, tiling.owner_axes, range(tiling.ndim))


@rule
def repetition_rule(operand: Operand, copies: int, result: Tiling) -> Iterator[Candidate]:
    """Send each copy of an array to its place, or the array once to every rank."""
    tiling, itemsize = operand
    ranks = tiling.grid.size // group_size(tiling.grid, tiling.replica_axes)
    yield Candidate((tiling,), result, Cost(tiling.size * itemsize * copies, ranks))
    yield Candidate(
        (replicated(tiling.grid, tiling.shape),),
        result,
        Cost(2 * tiling.size * itemsize * ranks, ranks),
    )
