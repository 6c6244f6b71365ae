"""A Cartesian arrangement of ranks, without MPI behind it."""

import math
import operator
from collections.abc import Iterable, Sequence

from .caching import cached
from .region import Shape


class Grid:
    """Ranks numbered in C order over named axes, seen from one of them. Compared by identity."""

    def __init__(
        self,
        shape: Shape,
        names: Sequence[str] | None = None,
        rank: int = 0,
        processes: Sequence[int] | None = None,
    ) -> None:
        self.shape = shape
        self.names = axis_names(names, len(shape))
        self.ndim = len(shape)
        self.size = math.prod(shape)
        self.rank = rank
        self.coords = coords_of(self, rank)
        # An identity for each rank that holds across grids.
        self._processes = range(self.size) if processes is None else processes

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.shape}, names={self.names})"


def axis_names(names: Sequence[str] | None, ndim: int) -> tuple[str, ...]:
    if names is None:
        return tuple("xyz"[axis] if axis < 3 else f"axis{axis}" for axis in range(ndim))
    names = (names,) if isinstance(names, str) else tuple(names)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"mesh axis names must be strings, not {names}")
    if len(names) != ndim or len(set(names)) != ndim:
        raise ValueError(f"a mesh with {ndim} axes needs {ndim} distinct names, not {names}")
    return names


def find_axis(grid: Grid, axis: str | int) -> int:
    """The number of the mesh axis with this name or number."""
    if isinstance(axis, str):
        if axis in grid.names:
            return grid.names.index(axis)
    elif -grid.ndim <= operator.index(axis) < grid.ndim:
        return operator.index(axis) % grid.ndim
    raise ValueError(f"{grid} has no axis {axis!r}")


def coords_of(grid: Grid, rank: int) -> Shape:
    coords = []
    for length in reversed(grid.shape):
        rank, coord = divmod(rank, length)
        coords.append(coord)
    return tuple(reversed(coords))


def group_size(grid: Grid, mesh_axes: Iterable[int]) -> int:
    """How many ranks differ only along `mesh_axes`."""
    return math.prod(grid.shape[axis] for axis in mesh_axes)


def position_of(grid: Grid, coords: Shape, mesh_axes: Iterable[int]) -> int:
    """A rank's number among those that differ only along `mesh_axes`, outermost axis first."""
    position = 0
    for axis in mesh_axes:
        position = position * grid.shape[axis] + coords[axis]
    return position


def rank_step(grid: Grid, position: int, mesh_axes: Sequence[int]) -> int:
    """What being at `position` along `mesh_axes` adds to a rank's number."""
    step = 0
    for axis in reversed(mesh_axes):
        position, coord = divmod(position, grid.shape[axis])
        step += coord * math.prod(grid.shape[axis + 1 :])
    return step


@cached
def rank_map(source: Grid, target: Grid) -> Sequence[int]:
    """For each rank of `source`, the same process's rank in `target`."""
    if source is target:
        return range(source.size)
    ranks = {process: rank for rank, process in enumerate(target._processes)}
    if ranks.keys() != set(source._processes):
        raise ValueError(f"arrays cannot move between {source} and {target}: their ranks differ")
    return tuple(ranks[process] for process in source._processes)


@cached
def includes(grid: Grid, part: Grid) -> bool:
    return set(part._processes) <= set(grid._processes)
