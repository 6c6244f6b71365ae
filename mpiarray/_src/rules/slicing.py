"""The tiling of a broadcast view, which leaves every element where it is.

Indexing and transposing need no rule: they are pure geometry (`layout.index`).
"""

from collections.abc import Iterator

from ..layout.index import owners_of
from ..layout.region import Shape
from ..layout.split import Split
from ..layout.tiling import Role, Tiling
from .engine import Candidate, Cost, rule


@rule
def broadcast_rule(tiling: Tiling, shape: Shape) -> Iterator[Candidate]:
    """Where a sharded axis of length 1 grows, the rank that has the element owns all its copies."""
    added = len(shape) - tiling.ndim
    splits = list(map(Split.whole, shape))
    owners: dict[int, Role] = {}
    for axis, split in enumerate(tiling.splits, added):
        if split.length == shape[axis]:
            splits[axis] = split
        else:
            owners.update(owners_of(tiling, split, 0))
    yield Candidate((tiling,), tiling.with_splits(splits, owners), Cost())
