"""What one mesh axis does with an array."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass

from .region import as_integers

PARTIAL_OPS = ("sum", "prod", "min", "max")


@dataclass(frozen=True, repr=False)
class Shard:
    """Split array axis `axis` into `sizes`, or without them as `numpy.array_split` does."""

    axis: int
    """The array axis."""
    sizes: Sequence[int] | None = None
    """The length of the block at each coordinate of the mesh axis."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "axis", operator.index(self.axis))
        if self.sizes is not None:
            sizes = as_integers(self.sizes)
            if any(size < 0 for size in sizes):
                raise ValueError(f"Shard sizes cannot be negative: {sizes}")
            object.__setattr__(self, "sizes", sizes)

    def __repr__(self) -> str:
        sizes = "" if self.sizes is None else f", sizes={self.sizes}"
        return f"Shard({self.axis}{sizes})"


@dataclass(frozen=True)
class Replicate:
    """Every coordinate holds the same values."""


@dataclass(frozen=True, repr=False)
class Partial:
    """Every coordinate holds a term; the array's value is the terms combined by `op`."""

    op: str = "sum"
    """One of "sum", "prod", "min" and "max"."""

    def __post_init__(self) -> None:
        if self.op not in PARTIAL_OPS:
            raise ValueError(f"Partial takes one of {PARTIAL_OPS}, not {self.op!r}")

    def __repr__(self) -> str:
        return f"Partial({self.op!r})"


@dataclass(frozen=True, repr=False)
class Owner:
    """Only coordinate `coord` holds anything."""

    coord: int
    """The position along the mesh axis."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "coord", operator.index(self.coord))

    def __repr__(self) -> str:
        return f"Owner({self.coord})"


Placement = Shard | Replicate | Partial | Owner
REPLICATE = Replicate()
