"""The bound form of a layout: exactly which elements each rank holds."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Protocol, TypeVar, cast

from .caching import Interned, cached
from .digests import digest_of_text
from .grid import Grid, coords_of, group_size, position_of, rank_step
from .placements import REPLICATE, Owner, Partial, Replicate
from .region import Region, Shape, shape_of
from .split import Split

Kind = TypeVar("Kind")

Role = Replicate | Partial | Owner | None
"""What a mesh axis does; None if it splits an array axis."""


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

    def holders(self, region: Region) -> Iterator[tuple[int, Region]]:
        """Each rank that holds some of `region`, with that part."""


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
        splits = ((split.mesh_axes, split.spans) for split in self.splits)
        return hash((self.grid.shape, digest_of_text(str(self.roles)), *splits))

    def _axes_with(self, kind: type) -> tuple[int, ...]:
        return tuple(axis for axis, role in enumerate(self.roles) if isinstance(role, kind))

    def _region_at(self, coords: Shape) -> Region | None:
        for role, coord in zip(self.roles, coords, strict=True):
            if isinstance(role, Owner) and role.coord != coord:
                return None
        return tuple(s.spans[position_of(self.grid, coords, s.mesh_axes)] for s in self.splits)

    def regions(self, rank: int) -> Sequence[Region]:
        region = self._region_at(coords_of(self.grid, rank))
        return () if region is None else (region,)

    def holders(self, region: Region) -> Iterator[tuple[int, Region]]:
        per_axis = [
            [(rank_step(self.grid, p, split.mesh_axes), part) for p, part in split.overlaps(span)]
            for split, span in zip(self.splits, region, strict=True)
        ]
        copies = self._copy_steps()
        for choice in itertools.product(*per_axis):
            rank = sum(step for step, _ in choice)
            overlap = tuple(part for _, part in choice)
            for step in copies:
                yield rank + step, overlap

    def _copy_steps(self) -> list[int]:
        """What the mesh axes that split nothing add to a holder's rank, once for each copy."""
        owner = sum(
            rank_step(self.grid, role.coord, (axis,))
            for axis, role in enumerate(self.roles)
            if isinstance(role, Owner)
        )
        free = self.replica_axes + self.partial_axes
        return [owner + rank_step(self.grid, p, free) for p in range(group_size(self.grid, free))]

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
    slabs = Split.of_sizes(mesh_axes, [1] * group_size(tiling.grid, mesh_axes))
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
