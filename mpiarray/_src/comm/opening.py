"""Open a device on a whole mesh, so that its ranks agree on whether and how it works."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from ..devices import HOST, Device
from ..devices.cuda import Cuda
from ..devices.meta import META, stand_in
from ..devices.selection import device_name, load_device
from ..diagnostics.formatting import some_ranks
from ..diagnostics.recording import dry_runs, is_tracing
from ..diagnostics.source import warn
from ..layout.grid import Grid
from .cuda_awareness import OVERRIDE, Verdict, agreed, local_verdict
from .mesh import channel_along, channels_within, is_connected, is_virtual
from .runtime import MPI, node_name

_notified = False


class Place(NamedTuple):
    """A rank's GPU, and those that it can see, by their addresses on the PCI bus."""

    node: str
    own: str
    visible: list[str]


def open_device(mesh: Grid, name: str | None) -> Device:
    """The device with this name, or the default one.

    Its first use on a mesh is collective: if any rank lacks it, all raise. A rank outside the
    mesh gets a stand-in.
    """
    if dry_runs and dry_runs[-1].device is not None:
        return dry_runs[-1].device
    if is_virtual(mesh) and name not in (None, "meta"):
        raise ValueError(f"{mesh} has no memory: its arrays need device='meta', not {name!r}")
    name = device_name(name)
    if name == "meta" or is_virtual(mesh):
        return META
    if not is_connected(mesh) or is_tracing():
        return stand_in(name)
    if name == "cpu":
        return HOST
    if name not in channel_along(mesh).devices:
        _agree_on(mesh, name)
    return load_device(name)


def cuda_awareness(mesh: Grid) -> Verdict:
    """Collective."""
    return agreed(channel_along(mesh).poll(local_verdict, is_set_up=True))


@contextmanager
def staging_forced(mesh: Grid) -> Iterator[None]:
    """Stage GPU buffers even if MPI could take them, to compare the two."""
    before = {channel: channel.takes_gpu_buffers for channel in channels_within(mesh)}
    for channel in before:
        channel.takes_gpu_buffers = False
    try:
        yield
    finally:
        for channel, setting in before.items():
            channel.takes_gpu_buffers = setting


def _agree_on(mesh: Grid, name: str) -> None:
    channel = channel_along(mesh)
    rank_on_node = channel.rank_on_node()
    places = channel.poll(lambda: _place_of(load_device(name, rank_on_node)), is_set_up=True)
    if name == "cuda" and mesh.rank == 0 and mesh.size == MPI.COMM_WORLD.size:
        _warn_of_sharing(places)
    verdict = cuda_awareness(mesh)
    for part in channels_within(mesh):
        part.devices.add(name)
        part.takes_gpu_buffers = verdict.aware
    if name != "pinned" and not verdict.aware and mesh.size > 1 and mesh.rank == 0:
        _notify_once(verdict.reason)


def _place_of(device: Device) -> Place | None:
    return Place(node_name(), *device.addresses()) if isinstance(device, Cuda) else None


def _warn_of_sharing(places: Sequence[Any]) -> None:
    """If ranks share a GPU while they can see one that no rank uses."""
    users = defaultdict(list)
    for rank, place in enumerate(places):
        users[place.node, place.own].append(rank)
    for (node, own), ranks in users.items():
        idle = {gpu for gpu in places[ranks[0]].visible if (node, gpu) not in users}
        if len(ranks) > 1 and idle:
            warn(
                f"{some_ranks(ranks)} share the GPU at {own} on {node}, while the one at "
                f"{min(idle)} is idle. Check the launcher's variable for the rank on the node, and "
                "which GPU the first array of `from_local` was on"
            )
            return


def _notify_once(reason: str) -> None:
    global _notified
    if not _notified and reason != f"{OVERRIDE}=0":
        _notified = True
        print(
            f"mpiarray: GPU buffers go through host memory, because MPI is not known to be "
            f"CUDA-aware ({reason}). {OVERRIDE}=1 overrides this; 0 silences it.",
            file=sys.stderr,
            flush=True,
        )
