"""How to cut a product into panels, so that what a rank holds on top of its shares is bounded."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..layout.caching import cached
from ..layout.grid import coords_of, rank_step
from ..layout.placements import Owner
from ..layout.plans.traffic import elements_moved
from ..layout.split import Split
from ..layout.tiling import Tiling
from .product import Labels, Product

PANEL_ELEMENTS = 2**19
"""A panel may have this many elements, or half of a rank's share if that is more."""
_SLACK = 1.25
"""An array that moves whole into blocks about as large as its own needs no panels."""


class Loop(NamedTuple):
    """A loop over the panels of one label."""

    label: int
    length: int
    width: int

    @property
    def iterations(self) -> int:
        return -(-self.length // self.width)


class LoopNest(NamedTuple):
    loops: tuple[Loop, ...]
    """Outermost first. Those over summed labels come last, so a panel is reduced only once."""
    is_bounded: bool

    def fetches(self, labels: Labels) -> tuple[int, int]:
        """For an array with these labels: the number of fetches, in all and of each element."""
        loops = list(self.loops)
        while loops and loops[-1].label not in labels:
            loops.pop()
        repeats = math.prod(loop.iterations for loop in loops if loop.label not in labels)
        return math.prod(loop.iterations for loop in loops), repeats


@cached
def panels_for(
    product: Product, wanted: tuple[Tiling, ...], terms: Tiling, target: Tiling
) -> LoopNest:
    """The loops over panels. They cut only labels that no mesh axis splits, so no rank idles."""
    held = [*(tiling for tiling, _ in product.operands), target]
    arrays = list(zip((*wanted, terms), (*product.inputs, product.output), strict=True))
    shares = sum(stored.largest for stored in held[:-1])
    budget = max(PANEL_ELEMENTS, shares // 2, target.largest // 2)
    is_extra = [*map(elements_moved, held, wanted), terms is not target]
    sizes = [
        tiling.largest if extra and tiling.largest > _SLACK * stored.largest else 0
        for (tiling, _), stored, extra in zip(arrays, held, is_extra, strict=True)
    ]
    divided = {label for array in arrays for label in _split_labels(*array)}
    free = {label: n for label, n in product.lengths.items() if n > 1 and label not in divided}
    loops = []
    while max(sizes) > budget:
        excess = [labels for (_, labels), n in zip(arrays, sizes, strict=True) if n > budget]
        useful = [label for label in free if any(label in labels for labels in excess)]
        if not useful:
            break
        label = max(useful, key=lambda label: _merit(label, product, target, excess))
        cut = [i for i, (_, labels) in enumerate(arrays) if label in labels]
        loops.append(loop := _loop(label, free.pop(label), max(sizes[i] for i in cut), budget))
        for i in cut:
            sizes[i] = sizes[i] // loop.length * loop.width
    loops.sort(key=lambda loop: loop.label not in product.output)
    return LoopNest(tuple(loops), max(sizes) <= 2 * budget)


def _split_labels(tiling: Tiling, labels: Labels) -> list[int]:
    return [label for label, s in zip(labels, tiling.splits, strict=True) if s.parts > 1]


def _merit(
    label: int, product: Product, target: Tiling, excess: Sequence[Labels]
) -> tuple[int, ...]:
    """A sort key for which label to cut. In order of weight, the best one

    - shrinks all arrays that are too large, and leaves wide panels
    - is summed, since BLAS would otherwise pack the other operand anew for each panel
    - gives every rank a part of each panel
    """
    length = product.lengths[label]
    return (
        sum(label in labels for labels in excess),
        4 * length >= max(product.lengths[other] for labels in excess for other in labels),
        label not in product.output,
        label not in _split_labels(target, product.output),
        length,
    )


def _loop(label: int, length: int, size: int, budget: int) -> Loop:
    """Panels of even width that bring an array of `size` within `budget`, if any do."""
    widest = Loop(label, length, max(length * budget // size, 1))
    return widest._replace(width=-(-length // widest.iterations))


@cached
def with_owners(panel: Tiling) -> Tiling:
    """`Owner` for each split that has one occupied block, so that the panel goes by `Bcast`."""
    splits, owners = list(panel.splits), {}
    for axis, split in enumerate(panel.splits):
        if split.occupancy == 1:
            rank = rank_step(panel.grid, split.holder(0), split.mesh_axes)
            owners.update({m: Owner(coords_of(panel.grid, rank)[m]) for m in split.mesh_axes})
            splits[axis] = Split.whole(split.length)
    return panel.with_splits(splits, owners)
