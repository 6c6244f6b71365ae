"""The MPI objects behind meshes: how they are made, and what frees them."""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

from ..devices.selection import rank_in_job_on_node
from ..settings import CHECK
from .channel import Channel
from .definition import Definition
from .guards.checked import CheckedChannel, checking_mesh
from .guards.supervision import supervisor
from .runtime import MPI, check_launcher, is_running
from .threads import limit_exactly

Axes = tuple[int, ...]
Links = dict[Axes, tuple[MPI.Cartcomm, Channel]]

_is_job_set_up = False
_keyvals: list[int] = []


def checked_parent(comm: object) -> MPI.Intracomm:
    if not is_running():
        raise RuntimeError("MPI is not initialised, or has been finalised")
    if comm is None:
        return MPI.COMM_WORLD
    if comm == MPI.COMM_NULL:
        raise ValueError("comm is COMM_NULL: it has been freed, or this rank is not part of it")
    if not isinstance(comm, MPI.Intracomm):
        raise TypeError(f"comm must be an mpi4py intracommunicator, not {comm!r}")
    return comm


def connect(
    parent: MPI.Intracomm, definition: Definition, rank: int | None, spans: Iterable[Axes]
) -> Links:
    """Communicators along each of `spans`; none on a rank outside. Collective over `parent`."""
    check_launcher(MPI.COMM_WORLD.size, os.environ)
    supervisor.start()
    is_checked = CHECK and parent.size > 1
    with (
        checking_mesh(parent, definition) if is_checked else nullcontext(),
        supervisor.making_mesh(parent, definition),
    ):
        _set_up_job(parent)
        full = _cartesian(parent, definition, rank)
        return {} if full is None else {axes: _link(full, axes) for axes in spans}


def _set_up_job(parent: MPI.Intracomm) -> None:
    """Set-up that needs all ranks is done with the first mesh: importing must not be collective."""
    global _is_job_set_up
    if not _is_job_set_up and parent.size == MPI.COMM_WORLD.size:
        _is_job_set_up = True
        node = parent.Split_type(MPI.COMM_TYPE_SHARED, MPI.COMM_WORLD.rank)
        limit_exactly(node)
        rank_in_job_on_node.append(node.rank)
        node.Free()


def _cartesian(
    parent: MPI.Intracomm, definition: Definition, rank: int | None
) -> MPI.Cartcomm | None:
    if definition.ranks is None:
        return parent.Create_cart(definition.shape, definition.periodic, reorder=False)
    members: Any = parent.Split(MPI.UNDEFINED if rank is None else 0, rank or 0)
    if rank is None:
        return None
    full = members.Create_cart(definition.shape, definition.periodic, reorder=False)
    members.Free()
    return full


def _link(full: MPI.Cartcomm, axes: Axes) -> tuple[MPI.Cartcomm, Channel]:
    kept = [axis in axes for axis in range(full.ndim)]
    comm = full if all(kept) else full.Sub(kept)
    return comm, (CheckedChannel if CHECK and comm.size > 1 else Channel)(comm)


def meshes_of(parent: MPI.Intracomm) -> dict[Definition, Any]:
    """The cache is an attribute of the communicator, so that MPI tells us when that is freed."""
    if not _keyvals:
        _keyvals.append(MPI.Comm.Create_keyval(delete_fn=_free_meshes))
    meshes: Any = parent.Get_attr(_keyvals[0])
    if meshes is None:
        meshes = {}
        parent.Set_attr(_keyvals[0], meshes)
    return meshes


def _free_meshes(parent: MPI.Comm, keyval: int, meshes: dict[Definition, Any]) -> None:
    if parent not in (MPI.COMM_WORLD, MPI.COMM_SELF):  # those go only in MPI_Finalize
        for mesh in meshes.values():
            mesh.free()
