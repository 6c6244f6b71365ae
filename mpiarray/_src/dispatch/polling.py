"""Polls that include the ranks outside a mesh, which could not know the answers otherwise."""

from collections.abc import Callable
from typing import Any, TypeVar

from ..comm.mesh import Mesh, default_mesh, is_connected, is_virtual, parent_of
from ..comm.opening import open_device
from ..comm.predicting import poll
from ..devices import HOST
from ..layout.grid import Grid, rank_map

Answer = TypeVar("Answer")


def can_poll(mesh: Grid) -> bool:
    """False on a virtual mesh and in a planned job, whose other ranks do not exist."""
    return is_connected(parent_of(mesh))


def poll_members(mesh: Grid, ask: Callable[[], Answer], is_meta: bool = False) -> list[Answer]:
    """The answer of each rank of `mesh`. Collective over the mesh that it was made from.

    With `is_meta`, or unless `can_poll`, nothing is sent, and all answer as this rank does.
    """
    parent, is_dry = parent_of(mesh), is_meta or not can_poll(mesh)
    device = open_device(parent, "meta" if can_poll(mesh) else None) if is_dry else HOST
    answers: list[Any] = poll(device, parent, lambda: ask() if mesh.is_member or is_dry else None)
    return [answers[rank] for rank in rank_map(mesh, parent, partly=True)]


def from_first_rank(ask: Callable[[], Any]) -> Any:
    """Rank 0's answer. Collective over the mesh that the default one was made from."""
    mesh = default_mesh()
    everyone = Mesh() if is_virtual(mesh) else parent_of(mesh)
    device = open_device(everyone, "cpu")
    return poll(device, everyone, lambda: None if everyone.rank and device.has_values else ask())[0]
