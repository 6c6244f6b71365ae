"""`Mesh`: a grid of ranks with a Cartesian communicator behind it."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple, Self
from weakref import WeakValueDictionary

from ..devices.base import NoValuesError
from ..layout.caching import cached
from ..layout.grid import Grid, find_axis, includes, position_of, ranks_along, square_shape
from ..layout.region import ShapeLike, as_integers
from .channel import Channel
from .communicators import checked_parent, connect, meshes_of
from .definition import Definition, define
from .guards.agreement import Checker
from .guards.checked import CheckedChannel
from .guards.ledger import world_ranks
from .runtime import MPI, is_running


class Mesh(Grid):
    """The ranks of `comm` (by default all) arranged along named axes.

    A length of -1 in `shape` is chosen by MPI; without a shape the mesh is 1-D. Ranks keep their
    numbers, unless `ranks` lists those that take part, in their new order. On the others,
    `is_member` is false, `rank` and `coords` are None, and arrays hold metadata only.

    The first call is collective over `comm`; equal arguments then return the same mesh. It lives
    until `free`, until `comm` is freed, or until exit.

    Inside ``with mesh:`` it is the mesh of arrays created without a layout. ``mesh["y"]`` is the
    sub-mesh along that axis through this rank.
    """

    periodic: tuple[bool, ...]
    """Whether each axis wraps round, in `comm` and for a `Halo`."""
    _comm: MPI.Cartcomm | None
    """None outside the mesh, and where no MPI is behind it."""
    _channel: Channel | None
    _is_freed: bool
    _family: "dict[tuple[int, ...], Mesh]"
    """The full mesh and all its sub-meshes through this rank, by the axes that they span."""
    _axes: tuple[int, ...]
    _parent: "Mesh"
    """All the ranks that know this mesh, members or not."""

    def __new__(
        cls,
        shape: ShapeLike | None = None,
        names: Sequence[str] | None = None,
        periodic: bool | Sequence[bool] = False,
        comm: MPI.Intracomm | None = None,
        *,
        ranks: Iterable[int] | None = None,
        rank_names: Iterable[str] | None = None,
    ) -> "Mesh":
        parent = checked_parent(comm)
        if _simulated and parent != MPI.COMM_WORLD:
            raise NoValuesError("a dry run cannot tell which ranks your communicator would have")
        job = _simulated[-1] if _simulated else _Job(parent.size, parent.rank, meshes_of(parent))
        return _mesh_for(parent, job, define(job.size, shape, names, periodic, ranks, rank_names))

    def __init__(
        self,
        shape: ShapeLike | None = None,
        names: Sequence[str] | None = None,
        periodic: bool | Sequence[bool] = False,
        comm: MPI.Intracomm | None = None,
        *,
        ranks: Iterable[int] | None = None,
        rank_names: Iterable[str] | None = None,
    ) -> None:
        """`__new__` has found or built the mesh."""

    @staticmethod
    def virtual(
        shape: ShapeLike,
        names: Sequence[str] | None = None,
        periodic: bool | Sequence[bool] = False,
        *,
        rank: int = 0,
        rank_names: Iterable[str] | None = None,
    ) -> "Mesh":
        """A mesh of any size with no MPI behind it, seen from `rank`. Not collective.

        Its arrays are on ``device="meta"``.
        """
        dims = as_integers(shape)
        if min(dims, default=0) < 1:
            raise ValueError(f"a virtual mesh's shape needs positive lengths: {dims}")
        size = math.prod(dims)
        if not 0 <= rank < size:
            raise ValueError(f"rank {rank} is out of range for a mesh of {size} ranks")
        key = define(size, dims, names, periodic, None, rank_names), rank
        mesh = _virtual.get(key)
        if mesh is None or mesh._is_freed:
            mesh = _virtual[key] = _family_of(key[0], rank, range(-size, 0))
        return mesh

    @property
    def comm(self) -> MPI.Cartcomm:
        """For your own MPI calls; mpiarray talks on a duplicate. `COMM_NULL` on a non-member."""
        self._check_alive()
        if self._comm is not None:
            return self._comm
        if self.is_member:
            raise NoValuesError(f"{self} is virtual, and has no communicator")
        return MPI.Cartcomm(MPI.COMM_NULL)

    def __getitem__(self, axes: str | int | tuple[str | int, ...]) -> "Mesh":
        """The sub-mesh along these axes through this rank. Not collective."""
        found = [find_axis(self, axis) for axis in (axes if isinstance(axes, tuple) else (axes,))]
        if not found or found != sorted(set(found)):
            raise ValueError(f"name some axes of {self}, each once and in order, not {axes!r}")
        return self._family[tuple(self._axes[axis] for axis in found)]

    __iter__ = None  # __getitem__ does not make it a sequence

    def __enter__(self) -> Self:
        self._check_alive()
        entered_meshes.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        entered_meshes.pop()

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> Any:
        raise TypeError("a Mesh cannot be pickled: it holds MPI communicators")

    def __repr__(self) -> str:
        described = super().__repr__()
        if self._parent is self:
            return described.replace("(", ".virtual(", 1) if is_virtual(self) else described
        ranks = [str(self._parent._processes.index(p)) for p in self._processes[:6]]
        return f"{described[:-1]}, ranks=[{', '.join(ranks + ['...'] * (self.size > 6))}])"

    def free(self) -> None:
        """Release the communicators of this mesh and its sub-meshes. Collective."""
        if self is not whole_of(self):
            raise ValueError(f"{self} is a sub-mesh, and is freed with the mesh that it is part of")
        for mesh in self._family.values():
            channel, mesh._channel, mesh._is_freed = mesh._channel, None, True
            if channel is not None and is_running():
                channel.free()
                if mesh._comm:
                    mesh._comm.Free()

    def _check_alive(self) -> None:
        if self._is_freed:
            raise ValueError(f"{self} has been freed")


class _Job(NamedTuple):
    """The ranks that meshes are made of, and the meshes made so far."""

    size: int
    rank: int
    meshes: dict[Definition, Mesh]


_world: Mesh | None = None
_self: Mesh | None = None
_alone: list[bool] = []
entered_meshes: list[Mesh] = []
_simulated: list[_Job] = []
_virtual: WeakValueDictionary[tuple[Definition, int], Mesh] = WeakValueDictionary()


def default_mesh() -> Mesh:
    global _world
    if entered_meshes or _simulated:
        return entered_meshes[-1] if entered_meshes else Mesh()
    if _world is None or _world._is_freed:  # finding it again costs more than a small array
        _world = Mesh()
    return _world


def folded(grid: Grid, ndim: int) -> Mesh | None:
    """A mesh of the same ranks with `ndim` axes, if `grid` is the line of all ranks."""
    if grid.ndim > 1 or not grid.is_member:
        return None
    if is_virtual(grid):
        return Mesh.virtual(MPI.Compute_dims(grid.size, ndim), rank=grid._rank)
    everyone = _simulated[-1].size if _simulated else MPI.COMM_WORLD.size
    return Mesh((-1,) * ndim) if list(grid._processes) == list(range(everyone)) else None


def squared(line: Grid, is_used: bool) -> Mesh:
    """The ranks of a 1-D mesh on two axes. Collective if it `is_used` for more than a dry run."""
    assert isinstance(line, Mesh)
    if is_used:
        return Mesh(square_shape(line.size), comm=line.comm)
    return _unconnected(line)


@cached
def _unconnected(line: Grid) -> Mesh:
    definition = define(line.size, square_shape(line.size), None, False, None, None)
    return _family_of(definition, line.rank, line._processes)


@contextmanager
def simulated_job(size: int, rank: int) -> Iterator[None]:
    """Make meshes as this rank of a job of this size would, without MPI behind them."""
    _simulated.append(_Job(size, rank, {}))
    try:
        yield
    finally:
        _simulated.pop()


def _own_mesh() -> Mesh:
    """Found once, so that a forked process need not call MPI."""
    global _self
    if _self is None or _self._is_freed:
        _self = Mesh(comm=MPI.COMM_SELF)
    return _self


@contextmanager
def alone() -> Iterator[None]:
    """For code that one rank runs by itself: new arrays are its own, and others out of reach."""
    _alone.append(True)
    try:
        with nullcontext() if _simulated else _own_mesh():
            yield
    finally:
        _alone.pop()


def is_alone() -> bool:
    return bool(_alone)


def is_virtual(grid: Grid) -> bool:
    """Whether it is from `Mesh.virtual`, whose processes have negative numbers."""
    return grid._processes[0] < 0


def is_connected(grid: Grid) -> bool:
    """Whether this process is in the mesh, and the other ranks exist."""
    return isinstance(grid, Mesh) and grid._comm is not None


def whole_of(mesh: Mesh) -> Mesh:
    """The mesh of which this one spans some axes."""
    return mesh._family[max(mesh._family, key=len)]


def parent_of(grid: Grid) -> Mesh:
    assert isinstance(grid, Mesh)
    return grid._parent


def common_parent(first: Grid, second: Grid) -> Mesh | None:
    """A mesh that includes both, and whose ranks all know both."""
    smaller, larger = sorted(map(parent_of, (first, second)), key=lambda mesh: mesh.size)
    is_shared = includes(larger, smaller) and includes(smaller, first) and includes(smaller, second)
    return smaller if is_shared else None


def channel_along(grid: Grid, mesh_axes: Sequence[int] | None = None) -> Channel:
    """The channel to the ranks that differ only along `mesh_axes`; by default to all."""
    assert isinstance(grid, Mesh)
    if mesh_axes is None or len(mesh_axes) == grid.ndim:
        channel = grid._channel
    else:
        channel = grid._family[tuple([grid._axes[axis] for axis in mesh_axes])]._channel
    if channel is None:
        grid._check_alive()
        raise NoValuesError(f"this needs data from other ranks, and none is reached by {grid}")
    if _alone and channel.size > 1:
        raise out_of_reach()
    return channel


def out_of_reach() -> TypeError:
    return TypeError(
        "a function that runs on one rank's elements cannot use an array that is spread over "
        "others; pass that as an operand, or use its to_numpy()"
    )


def checker_of(grid: Grid) -> Checker | None:
    """The checker of the mesh's ranks; None if checking is off, or this rank runs `alone`."""
    channel = grid._channel if isinstance(grid, Mesh) and not _alone else None
    return channel.checker if isinstance(channel, CheckedChannel) else None


def channels_within(grid: Grid) -> list[Channel]:
    """The channels of a mesh and of its sub-meshes."""
    assert isinstance(grid, Mesh)
    return [channel_along(part) for axes, part in grid._family.items() if {*axes} <= {*grid._axes}]


def _mesh_for(parent: MPI.Intracomm, job: _Job, definition: Definition) -> Mesh:
    if definition not in job.meshes or job.meshes[definition]._is_freed:
        for freed in [known for known, mesh in job.meshes.items() if mesh._is_freed]:
            del job.meshes[freed]
        job.meshes[definition] = _build(parent, job, definition)
    return job.meshes[definition]


def _build(parent: MPI.Intracomm, job: _Job, definition: Definition) -> Mesh:
    members = definition.ranks or range(job.size)
    everyone = range(job.size) if _simulated else world_ranks(parent)
    rank = members.index(job.rank) if job.rank in members else None
    mesh = _family_of(definition, rank, [everyone[member] for member in members])
    if not _simulated:
        for axes, (comm, channel) in connect(parent, definition, rank, mesh._family).items():
            part = channel.grid = mesh._family[axes]
            part._comm, part._channel = comm, channel
    if mesh.size < job.size:  # arrays cross on a mesh of its own, which no user can free early
        line = Definition((job.size,), ("parent",), (False,), None, ())
        mesh._parent = _mesh_for(parent, job, line)
    return mesh


def _family_of(definition: Definition, rank: int | None, processes: Sequence[int]) -> Mesh:
    """Make every sub-mesh now, so that no later use of one is a hidden collective."""
    whole, every = Grid(definition.shape, rank=rank), tuple(range(len(definition.shape)))
    family: dict[tuple[int, ...], Mesh] = {}
    for count in range(1, len(every) + 1):
        for axes in itertools.combinations(every, count):
            mesh = family[axes] = object.__new__(Mesh)
            shape, names, periodic = (_chosen(values, axes) for values in definition[:3])
            ranks = range(whole.size) if axes == every else ranks_along(whole, axes)
            own = None if whole.coords is None else position_of(whole, whole.coords, axes)
            rank_names = _chosen(definition.rank_names, ranks) if definition.rank_names else None
            Grid.__init__(mesh, shape, names, own, _chosen(processes, ranks), rank_names)
            mesh.periodic, mesh._family, mesh._axes, mesh._parent = periodic, family, axes, mesh
            mesh._comm, mesh._channel, mesh._is_freed = None, None, False
    return family[every]


def _chosen(values: Sequence[Any], indices: Iterable[int]) -> tuple[Any, ...]:
    return tuple(values[index] for index in indices)
