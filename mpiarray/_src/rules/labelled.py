"""Where a function of blocks runs, given labels for the axes as in `einsum`."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

from ..layout.grid import Grid
from ..layout.placements import Partial
from ..layout.tiling import Tiling, replicated
from .default import spread
from .engine import Candidate, Cost, Operand, cost_to_align, placement_preference, rule

AnyLabels = Sequence[Hashable]


@rule
def labelled_rule(
    operands: tuple[Operand, ...], inputs: tuple[str, ...], output: str, whole: str, op: str | None
) -> Iterator[Candidate]:
    """Follow one operand's sharding, as far as it splits no `whole` label.

    The labels are the axes of one big space, of which each array is a projection. Those that
    are not in `output` leave terms for `op` to combine.
    """
    lengths = {
        label: length
        for (tiling, _), labels in zip(operands, inputs, strict=True)
        for label, length in zip(labels, tiling.shape, strict=True)
    }
    space = "".join(lengths)
    arrays = [(tiling, labels) for (tiling, _), labels in zip(operands, inputs, strict=True)]
    for order, leader in enumerate(arrays):
        work = _tiled_space(leader[0].grid, lengths, [leader, *arrays], whole)
        wanted = tuple(projected(work, space, labels) for labels in inputs)
        reduced = work.mesh_axes_of([i for i, label in enumerate(space) if label not in output])
        result = projected(work, space, output)
        result = result.with_splits(result.splits, {m: Partial(op or "sum") for m in reduced})
        combining = result.size * operands[0][1] * bool(reduced)
        cost = cost_to_align(operands, wanted).plus(Cost(combining, work.grid.size * bool(reduced)))
        *balance, misplaced = placement_preference(work, operands, wanted)
        yield Candidate(wanted, result, cost, preference=(*balance, misplaced + combining, order))


def _tiled_space(
    grid: Grid, lengths: dict[str, int], arrays: Sequence[tuple[Tiling, str]], whole: str
) -> Tiling:
    space, work = "".join(lengths), replicated(grid, tuple(lengths.values()))
    for tiling, labels in arrays:
        work = following(work, space, tiling, labels, [a for a in labels if a not in whole])
    # A mesh axis that has lost its label takes another, rather than replicate the operand.
    dividing = dividing_axes(grid, [tiling for tiling, _ in arrays if tiling.grid is grid])
    others = [axis for axis, label in enumerate(space) if label not in whole]
    return spread(work, [m for m in work.replica_axes if m in dividing], others)


def projected(work: Tiling, space: AnyLabels, labels: AnyLabels) -> Tiling:
    """The tiling of an array with these labels, given that of the space of all labels."""
    return work.with_splits([work.splits[space.index(label)] for label in labels])


def following(
    tiling: Tiling, labels: AnyLabels, leader: Tiling, leading: AnyLabels, usable: AnyLabels
) -> Tiling:
    """`tiling` with the splits that `leader` has for the `usable` labels, where it has room."""
    for label in usable if leader.grid is tiling.grid else ():
        split = leader.splits[leading.index(label)]
        if label in labels and tiling.can_take(labels.index(label), split):
            tiling = tiling.with_split(labels.index(label), split)
    return tiling


def dividing_axes(grid: Grid, tilings: Iterable[Tiling]) -> set[int]:
    """The axes of `grid` along which one of `tilings` is not whole on every rank."""
    found: set[int] = set()
    for tiling in tilings:
        axes = tiling.shard_axes + tiling.owner_axes
        found.update(range(grid.ndim) if axes and tiling.grid is not grid else axes)
    return found
