"""A Cartesian arrangement of ranks, without MPI behind it."""

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex

import numpy as np

from .caching import cached, charge
from .region import Shape, unravelled


class Grid:
    """Ranks numbered in C order over named axes, seen from one of them. Compared by identity."""

    def __init__(
        self,
        shape: Shape,
        names: Sequence[str] | None = None,
        rank: int | None = 0,
        processes: Sequence[int] | None = None,
        rank_names: tuple[str, ...] | None = None,
    ) -> None:
        self.shape = shape
        """The number of ranks along each axis."""
        self.names = axis_names(names, len(shape))
        """The name of each axis; by default "x", "y" and "z"."""
        self.ndim = len(shape)
        """The number of axes."""
        self.size = math.prod(shape)
        """The number of ranks."""
        self.rank_names = rank_names
        """The name of each rank, or None."""
        self.is_member = rank is not None
        """Whether this process is one of the ranks."""
        # A process outside the grid goes through rank 0's motions, without values.
        self._rank = rank or 0
        self._coords = coords_of(self, self._rank)
        self.rank = rank
        """This process's number among the ranks, or None if it is not a member."""
        self.coords = self._coords if self.is_member else None
        """This rank's position along each axis, or None if it is not a member."""
        # An identity for each rank that holds across grids.
        self._processes = range(self.size) if processes is None else processes

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.shape}, names={self.names})"


def axis_names(names: Sequence[str] | None, ndim: int) -> tuple[str, ...]:
    if names is None:
        return tuple("xyz"[axis] if axis < 3 else f"axis{axis}" for axis in range(ndim))
    return checked_names(names, ndim, "names")


def checked_names(given: Iterable[str], count: int, kind: str) -> tuple[str, ...]:
    """One for each of a mesh's `count` axes, or ranks."""
    names = (given,) if isinstance(given, str) else tuple(given)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"a mesh's {kind} must be strings, not {names}")
    if len(names) != count or len(set(names)) != count:
        raise ValueError(f"this mesh needs {count} distinct {kind}, not {names}")
    return names


def find_axis(grid: Grid, axis: str | int) -> int:
    """The number of the mesh axis with this name or number."""
    if isinstance(axis, str):
        if axis in grid.names:
            return grid.names.index(axis)
    elif -grid.ndim <= operator.index(axis) < grid.ndim:
        return operator.index(axis) % grid.ndim
    raise ValueError(f"{grid} has no axis {axis!r}")


def find_rank(grid: Grid, rank: object, where: object) -> int:
    """The number of the rank with this name or number, which was given in `where`."""
    if isinstance(rank, str):
        if rank in _ranks_by_name(grid):
            return _ranks_by_name(grid)[rank]
    elif isinstance(rank, SupportsIndex) and 0 <= operator.index(rank) < grid.size:
        return operator.index(rank)
    named = ", and their names" if grid.rank_names else ""
    raise ValueError(f"unknown rank {rank!r} in {where}: {grid} has 0 to {grid.size - 1}{named}")


@cached
def _ranks_by_name(grid: Grid) -> dict[str, int]:
    return {name: rank for rank, name in enumerate(grid.rank_names or ())}


def coords_of(grid: Grid, rank: int) -> Shape:
    return tuple(unravelled(rank, grid.shape))


def group_size(grid: Grid, mesh_axes: Iterable[int]) -> int:
    """How many ranks differ only along `mesh_axes`."""
    return math.prod(grid.shape[axis] for axis in mesh_axes)


def position_of(grid: Grid, coords: Shape, mesh_axes: Iterable[int]) -> int:
    """A rank's number among those that differ only along `mesh_axes`, outermost axis first."""
    position = 0
    for axis in mesh_axes:
        position = position * grid.shape[axis] + coords[axis]
    return position


def rank_step(grid: Grid, position: Any, mesh_axes: Sequence[int]) -> Any:
    """What being at `position`, or at each of many, along `mesh_axes` adds to a rank's number."""
    step = 0
    for axis in reversed(mesh_axes):
        position, coord = divmod(position, grid.shape[axis])
        step += coord * math.prod(grid.shape[axis + 1 :])
    return step


@cached
def rank_map(source: Grid, target: Grid, partly: bool = False) -> Sequence[int]:
    """For each rank of `source`, its number in `target`. If `partly`, that may have more ranks."""
    if source is target:
        return range(source.size)
    if not (includes(target, source) if partly else same_members(source, target)):
        raise ValueError(
            f"arrays cannot move between {source} and {target} here: their ranks differ. Only "
            "redistribute and copyto cross, and only between meshes with a common parent"
        )
    charge(40 * source.size)
    ranks = {process: rank for rank, process in enumerate(target._processes)}
    return tuple(ranks[process] for process in source._processes)


def renumbered(source: Grid, target: Grid, ranks: Any) -> Any:
    """`rank_map` of an array of ranks."""
    return ranks if source is target else _rank_table(source, target)[ranks]


@cached
def _rank_table(source: Grid, target: Grid) -> Any:
    return np.array(rank_map(source, target))


@cached
def includes(grid: Grid, part: Grid) -> bool:
    return set(part._processes) <= set(grid._processes)


def same_members(first: Grid, second: Grid) -> bool:
    return first is second or (first.size == second.size and includes(first, second))


def ranks_along(grid: Grid, mesh_axes: Sequence[int]) -> list[int]:
    """The ranks that differ from this one only along `mesh_axes`."""
    first = grid._rank - rank_step(grid, position_of(grid, grid._coords, mesh_axes), mesh_axes)
    return [first + rank_step(grid, p, mesh_axes) for p in range(group_size(grid, mesh_axes))]


def square_shape(size: int) -> tuple[int, int]:
    """The two factors of `size` that are nearest to each other."""
    rows = next(rows for rows in range(math.isqrt(size), 0, -1) if size % rows == 0)
    return rows, size // rows
