"""The bound form of a layout: exactly which elements each rank holds."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from .caching import Interned, cached
from .digests import digest_of_text
from .grid import Grid, coords_of, group_size, position_of, rank_step
from .placements import REPLICATE, Owner, Partial, Replicate
from .region import Region, Shape, shape_of, size_of
from .split import Sizes, Split

Kind = TypeVar("Kind")

Role = Replicate | Partial | Owner | None
"""What a mesh axis does; None if it splits an array axis."""


class Cover(NamedTuple):
    """The boxes that make up a region, and the ranks that hold them."""

    spans: NDArray[np.int64]
    """By axis, start or stop, and box."""
    ranks: NDArray[np.int64]
    """A row for each box, with a column for each copy of it."""


class Geometry(Protocol):
    """All that planning a transfer needs to know about either of its ends."""

    grid: Grid
    shape: Shape
    largest: int
    """The most elements that any rank holds."""
    replica_axes: tuple[int, ...]

    @property
    def digest(self) -> int:
        """The same on every rank."""

    def regions(self, rank: int) -> Sequence[Region]:
        """The boxes that `rank` holds."""

    def cover(self, region: Region) -> Cover:
        """The non-empty `region`, cut into the parts that different ranks hold."""


class Tiling(metaclass=Interned):
    """A split for each array axis and a role for each mesh axis. A rank holds at most one box."""

    def __init__(self, grid: Grid, splits: tuple[Split, ...], roles: tuple[Role, ...]) -> None:
        self.grid = grid
        self.splits = splits
        self.roles = roles
        self.shape: Shape = tuple(split.length for split in splits)
        self.ranges = tuple(map(range, self.shape))
        self.ndim = len(splits)
        self.size = math.prod(self.shape)
        self.largest = math.prod(split.longest for split in splits)

        self.shard_axes = self._axes_with(type(None))
        self.replica_axes = self._axes_with(Replicate)
        self.partial_axes = self._axes_with(Partial)
        self.owner_axes = self._axes_with(Owner)
        self.is_replicated = len(self.replica_axes) == grid.ndim
        self.partial_op = next((role.op for role in roles if isinstance(role, Partial)), None)

        self.region = self._region_at(grid._coords)
        """This rank's box, which may be empty. None if an `Owner` is some other rank."""
        self.local_shape = (0,) * (self.ndim or 1) if self.region is None else shape_of(self.region)
        self.local_size = math.prod(self.local_shape)
        self.holds_first_term = not any(grid._coords[axis] for axis in self.partial_axes)

    @cached_property
    def digest(self) -> int:
        splits = (split.digest for split in self.splits)
        return hash((self.grid.shape, digest_of_text(str(self.roles)), *splits))

    def _axes_with(self, kind: type) -> tuple[int, ...]:
        return tuple(axis for axis, role in enumerate(self.roles) if isinstance(role, kind))

    def _region_at(self, coords: Shape) -> Region | None:
        for role, coord in zip(self.roles, coords, strict=True):
            if isinstance(role, Owner) and role.coord != coord:
                return None
        return tuple(s.span(position_of(self.grid, coords, s.mesh_axes)) for s in self.splits)

    def regions(self, rank: int) -> Sequence[Region]:
        region = self._region_at(coords_of(self.grid, rank))
        return () if region is None else (region,)

    def cover(self, region: Region) -> Cover:
        axes = zip(self.splits, region, strict=True)
        return self.cover_of([split.overlaps(span) for split, span in axes])

    def cover_of(self, parts: Sequence[tuple[Sizes, Sizes]]) -> Cover:
        """All combinations of each split's parts, given as their positions and their spans."""
        counts = [len(positions) for positions, _ in parts]
        choices = np.indices(counts).reshape(len(counts), math.prod(counts))
        ranks, spans = (
            np.zeros(choices.shape[1], np.int64),
            [np.empty((0, 2, choices.shape[1]), int)],
        )
        for split, (positions, own), chosen in zip(self.splits, parts, choices, strict=True):
            spans.append(own[..., chosen])
            if split.mesh_axes:
                ranks += rank_step(self.grid, positions, split.mesh_axes)[chosen]
        return Cover(np.concatenate(spans), ranks[:, None] + self._copy_steps())

    def holders(self, region: Region) -> Iterator[tuple[int, Region]]:
        """Each rank that holds some of `region`, with that part."""
        if size_of(region):
            spans, ranks = self.cover(region)
            for copies, box in zip(ranks.tolist(), spans.transpose(2, 0, 1).tolist(), strict=True):
                yield from ((rank, tuple(map(tuple, box))) for rank in copies)

    def _copy_steps(self) -> Any:
        """What the mesh axes that split nothing add to a holder's rank, once for each copy."""
        owner = sum(
            rank_step(self.grid, role.coord, (axis,))
            for axis, role in enumerate(self.roles)
            if isinstance(role, Owner)
        )
        free = self.replica_axes + self.partial_axes
        return owner + rank_step(self.grid, np.arange(group_size(self.grid, free)), free)

    def with_splits(
        self, splits: Sequence[Split], roles: Mapping[int, Role] | None = None
    ) -> "Tiling":
        """Other splits on this grid. A mesh axis left idle takes its entry of `roles`, else
        keeps its role, else replicates."""
        splitting = {axis for split in splits for axis in split.mesh_axes}
        new_roles = tuple(
            None if axis in splitting else (roles or {}).get(axis, role or REPLICATE)
            for axis, role in enumerate(self.roles)
        )
        return Tiling(self.grid, tuple(splits), new_roles)

    def with_whole_axes(self, *lengths: int) -> "Tiling":
        """With more axes at the end, which are not split."""
        return self.with_splits((*self.splits, *map(Split.whole, lengths)))

    def with_split(self, axis: int, split: Split) -> "Tiling":
        return self.with_splits((*self.splits[:axis], split, *self.splits[axis + 1 :]))

    def can_take(self, axis: int, split: Split) -> bool:
        """Whether `axis` is unsplit and as long as `split`, whose mesh axes only replicate here."""
        is_open = not self.splits[axis].mesh_axes and self.shape[axis] == split.length
        return is_open and {*split.mesh_axes} <= {*self.replica_axes}

    def mesh_axes_of(self, axes: Sequence[int]) -> tuple[int, ...]:
        """The mesh axes that split these array axes."""
        return tuple(mesh_axis for axis in axes for mesh_axis in self.splits[axis].mesh_axes)


@cached
def replicated(grid: Grid, shape: Shape) -> Tiling:
    return Tiling(grid, tuple(map(Split.whole, shape)), (REPLICATE,) * grid.ndim)


@cached
def owned_by(grid: Grid, shape: Shape, rank: int) -> Tiling:
    return Tiling(grid, tuple(map(Split.whole, shape)), tuple(map(Owner, coords_of(grid, rank))))


@cached
def with_partials_as(tiling: Tiling, role: Role) -> Tiling:
    return tiling.with_splits(tiling.splits, dict.fromkeys(tiling.partial_axes, role))


def without_partials(tiling: Kind) -> Kind:
    """Where the combined value of a `Partial` array lives. A box tiling is never `Partial`."""
    if isinstance(tiling, Tiling) and tiling.partial_op:
        return cast(Kind, with_partials_as(tiling, REPLICATE))
    return tiling


@cached
def stacked(tiling: Tiling, mesh_axes: tuple[int, ...]) -> Tiling:
    """The blocks along `mesh_axes`, seen as the slabs of an array with a new first axis."""
    slabs = Split.of_sizes(mesh_axes, np.ones(group_size(tiling.grid, mesh_axes), np.int64))
    return tiling.with_splits((slabs, *tiling.splits))


@cached
def transposed(tiling: Tiling, axes: tuple[int, ...]) -> Tiling:
    return tiling.with_splits([tiling.splits[axis] for axis in axes])


@cached
def window(tiling: Tiling, offset: Shape, shape: Shape) -> Tiling:
    """The tiling of the box of this shape at `offset`."""
    axes = zip(tiling.splits, offset, shape, strict=True)
    return tiling.with_splits([split.sliced(range(start, start + n)) for split, start, n in axes])


def evenly_split(grid: Grid, length: int, mesh_axes: Sequence[int]) -> Split:
    split = Split.whole(length)
    for axis in mesh_axes:
        split = split.nested(axis, grid.shape[axis])
    return split


@cached
def balanced(tiling: Tiling) -> Tiling:
    """The same placements with even blocks in rank order."""
    splits = [evenly_split(tiling.grid, split.length, split.mesh_axes) for split in tiling.splits]
    return tiling.with_splits(splits)
