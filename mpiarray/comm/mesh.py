"""`Mesh`: a grid of ranks with a Cartesian communicator behind it."""

import itertools
import math
import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

from ..layout.grid import Grid, axis_names, find_axis
from ..layout.region import Shape, ShapeLike, as_integers
from .channel import Channel
from .runtime import MPI, check_launcher, is_running


class _Definition(NamedTuple):
    shape: Shape
    names: tuple[str, ...]
    periodic: tuple[bool, ...]


class Mesh(Grid):
    """The ranks of `comm` (by default all) arranged along named axes.

    A length of -1 in `shape` is chosen by MPI; without a shape the mesh is 1-D. Ranks keep their
    numbers. The first call is collective over `comm`; equal arguments then return the same mesh.
    It lives until `free`, until `comm` is freed, or until exit.

    Inside ``with mesh:`` it is the mesh of arrays created without a layout.
    """

    periodic: tuple[bool, ...]
    _comm: MPI.Cartcomm
    _channel: Channel | None
    _family: "dict[tuple[int, ...], Mesh]"
    """The full mesh and all its sub-meshes through this rank, by the axes that they span."""
    _axes: tuple[int, ...]

    def __new__(
        cls,
        shape: ShapeLike | None = None,
        names: Sequence[str] | None = None,
        periodic: bool | Sequence[bool] = False,
        comm: MPI.Intracomm | None = None,
    ) -> "Mesh":
        parent = _checked_parent(comm)
        dims = _fitted_shape(shape, parent.size)
        definition = _Definition(dims, axis_names(names, len(dims)), _periods(periodic, len(dims)))
        meshes = _meshes_of(parent)
        if definition not in meshes or meshes[definition]._channel is None:
            meshes[definition] = _build(parent, definition)
        return meshes[definition]

    def __init__(
        self,
        shape: ShapeLike | None = None,
        names: Sequence[str] | None = None,
        periodic: bool | Sequence[bool] = False,
        comm: MPI.Intracomm | None = None,
    ) -> None:
        """`__new__` has found or built the mesh."""

    @property
    def comm(self) -> MPI.Cartcomm:
        """For your own MPI calls; mpiarray talks on a duplicate."""
        self._check_alive()
        return self._comm

    def __getitem__(self, axes: str | int | tuple[str | int, ...]) -> "Mesh":
        """The sub-mesh along these axes through this rank. Not collective."""
        found = [find_axis(self, axis) for axis in (axes if isinstance(axes, tuple) else (axes,))]
        if not found or found != sorted(set(found)):
            raise ValueError(f"name some axes of {self}, each once and in order, not {axes!r}")
        return self._family[tuple(self._axes[axis] for axis in found)]

    __iter__ = None  # __getitem__ does not make it a sequence

    def __enter__(self) -> Self:
        self._check_alive()
        _defaults.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _defaults.pop()

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> Any:
        raise TypeError("a Mesh cannot be pickled: it holds MPI communicators")

    def free(self) -> None:
        """Release the communicators of this mesh and its sub-meshes. Collective."""
        if len(self._axes) < max(map(len, self._family)):
            raise ValueError(f"{self} is a sub-mesh, and is freed with the mesh that it is part of")
        for mesh in self._family.values():
            channel, mesh._channel = mesh._channel, None
            if channel is not None and is_running():
                channel.free()
                if mesh._comm != MPI.COMM_NULL:
                    mesh._comm.Free()

    def _check_alive(self) -> None:
        if self._channel is None:
            raise ValueError(f"{self} has been freed")


_defaults: list[Mesh] = []
_keyvals: list[int] = []


def default_mesh() -> Mesh:
    return _defaults[-1] if _defaults else Mesh()


def channel_along(grid: Grid, mesh_axes: Iterable[int] | None = None) -> Channel:
    """The channel to the ranks that differ only along `mesh_axes`; by default to all."""
    assert isinstance(grid, Mesh)
    axes = grid._axes if mesh_axes is None else tuple([grid._axes[axis] for axis in mesh_axes])
    channel = grid._family[axes]._channel
    if channel is None:
        raise ValueError(f"{grid} has been freed")
    return channel


def channels_within(grid: Grid) -> list[Channel]:
    """The channels of a mesh and of its sub-meshes."""
    assert isinstance(grid, Mesh)
    return [channel_along(part) for axes, part in grid._family.items() if {*axes} <= {*grid._axes}]


def _build(parent: MPI.Intracomm, definition: _Definition) -> Mesh:
    """Make every sub-mesh now, so that no later use of one is a hidden collective."""
    check_launcher(MPI.COMM_WORLD.size, os.environ)
    full = parent.Create_cart(definition.shape, definition.periodic, reorder=False)
    every = tuple(range(full.ndim))
    family: dict[tuple[int, ...], Mesh] = {}
    for count in range(1, len(every) + 1):
        for axes in itertools.combinations(every, count):
            comm = full if axes == every else full.Sub([axis in axes for axis in every])
            mesh = family[axes] = object.__new__(Mesh)
            names = [definition.names[axis] for axis in axes]
            Grid.__init__(mesh, tuple(comm.dims), names, comm.rank, _world_ranks(comm))
            mesh.periodic = tuple(definition.periodic[axis] for axis in axes)
            mesh._comm, mesh._channel, mesh._family, mesh._axes = comm, Channel(comm), family, axes
    return family[every]


def _world_ranks(comm: MPI.Intracomm) -> tuple[int, ...]:
    group, world = comm.Get_group(), MPI.COMM_WORLD.Get_group()
    ranks = tuple(group.Translate_ranks(None, world))
    group.Free()
    world.Free()
    return ranks


def _meshes_of(parent: MPI.Intracomm) -> dict[_Definition, Mesh]:
    """The cache is an attribute of the communicator, so that MPI tells us when that is freed."""
    if not _keyvals:
        _keyvals.append(MPI.Comm.Create_keyval(delete_fn=_free_meshes))
    meshes: Any = parent.Get_attr(_keyvals[0])
    if meshes is None:
        meshes = {}
        parent.Set_attr(_keyvals[0], meshes)
    return meshes


def _free_meshes(parent: MPI.Comm, keyval: int, meshes: dict[_Definition, Mesh]) -> None:
    if parent not in (MPI.COMM_WORLD, MPI.COMM_SELF):  # those go only in MPI_Finalize
        for mesh in meshes.values():
            mesh.free()


def _checked_parent(comm: object) -> MPI.Intracomm:
    if not is_running():
        raise RuntimeError("MPI is not initialised, or has been finalised")
    if comm is None:
        return MPI.COMM_WORLD
    if comm == MPI.COMM_NULL:
        raise ValueError("comm is COMM_NULL: it has been freed, or this rank is not part of it")
    if not isinstance(comm, MPI.Intracomm):
        raise TypeError(f"comm must be an mpi4py intracommunicator, not {comm!r}")
    return comm


def _fitted_shape(shape: ShapeLike | None, size: int) -> Shape:
    dims = (-1,) if shape is None else as_integers(shape)
    if not dims or any(length < 1 and length != -1 for length in dims):
        raise ValueError(f"a mesh's shape needs positive lengths, or -1 to choose one: {dims}")
    fixed = math.prod(length for length in dims if length != -1)
    if size % fixed if -1 in dims else size != fixed:
        raise ValueError(f"a mesh of shape {dims} does not fit {size} ranks")
    return tuple(MPI.Compute_dims(size, [max(length, 0) for length in dims]))


def _periods(periodic: bool | Sequence[bool], ndim: int) -> tuple[bool, ...]:
    periods = tuple(map(bool, periodic if isinstance(periodic, Iterable) else [periodic] * ndim))
    if len(periods) != ndim:
        raise ValueError(f"periodic needs one entry for each of {ndim} mesh axes: {periodic}")
    return periods
