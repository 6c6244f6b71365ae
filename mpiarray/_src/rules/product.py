"""A product of two arrays as the rules see it, and where its result goes."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from ..layout.caching import cached
from ..layout.grid import Grid
from ..layout.tiling import Tiling, replicated
from .default import spread
from .engine import Operand
from .labelled import dividing_axes, following

Labels = tuple[int, ...]
"""A name for each axis of an array, as in `einsum`."""

SMALL_RESULT = 2**18
"""Up to so many elements, a result that inherits no sharding is replicated."""


class Groups(NamedTuple):
    """The labels by their part in a stack of matrix products."""

    batch: Labels
    rows: Labels
    summed: Labels
    columns: Labels


class Product(NamedTuple):
    """Each label is in at least two of the three arrays, once in each, and has one length."""

    grid: Grid
    operands: tuple[Operand, ...]
    """Two, and neither is `Partial`."""
    inputs: tuple[Labels, ...]
    output: Labels
    itemsize: int
    """Of the result's terms."""

    @property
    def factors(self) -> list[tuple[Tiling, Labels]]:
        return [(t, labels) for (t, _), labels in zip(self.operands, self.inputs, strict=True)]

    @property
    def lengths(self) -> dict[int, int]:
        return {
            label: length
            for tiling, labels in self.factors
            for label, length in zip(labels, tiling.shape, strict=True)
        }

    @property
    def groups(self) -> Groups:
        return _grouped(self.inputs[0], self.inputs[1], self.output)

    def size_of(self, labels: Iterable[int]) -> int:
        lengths = self.lengths
        return math.prod(lengths[label] for label in labels)

    def whole(self, labels: Labels) -> Tiling:
        """The replicated tiling of an array with these labels."""
        return replicated(self.grid, tuple(map(self.lengths.__getitem__, labels)))

    @property
    def expands(self) -> bool:
        """Whether the result is large, and larger than the operands together."""
        given = sum(tiling.size for tiling, _ in self.operands)
        return self.size_of(self.output) > max(given, SMALL_RESULT)


@cached
def _grouped(first: Labels, second: Labels, output: Labels) -> Groups:
    return Groups(
        tuple(label for label in output if label in first and label in second),
        tuple(label for label in output if label not in second),
        tuple(label for label in first if label not in output),
        tuple(label for label in output if label not in first),
    )


@cached
def product_tiling(product: Product) -> Tiling:
    """Where the result goes unless the caller says otherwise. The rank count plays no part.

    It keeps the operands' sharding of its own labels; the first's, unless that operand is much
    the smaller. The other mesh axes that divide an operand replicate a small result and split a
    large one.
    """
    result, factors = product.whole(product.output), product.factors
    if 4 * factors[0][0].size < factors[1][0].size:
        factors.reverse()
    is_large = result.size > SMALL_RESULT
    for tiling, labels in factors:
        # The few rows of a small operand would leave a large result on a few ranks.
        least = max(result.shape) / 4 if is_large and 4 * tiling.size < result.size else 0
        usable = [label for label, n in zip(labels, tiling.shape, strict=True) if n >= least]
        result = following(result, product.output, tiling, labels, usable)
    if not is_large:
        return result
    needed = dividing_axes(product.grid, [tiling for tiling, _ in factors])
    if product.expands and not needed:
        needed = set(range(product.grid.ndim))
    return spread(result, [m for m in result.replica_axes if m in needed], range(result.ndim))
