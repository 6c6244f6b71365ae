"""From what users pass to what the primitives take."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar, cast

from ..array.deferred import before_write
from ..array.distarray import Access, DistArray
from ..array.share import AnyTiling, Share, TiledShare
from ..comm.mesh import default_mesh
from ..comm.opening import open_device
from ..devices import HOST, Device
from ..devices.base import host_array
from ..devices.selection import is_gpu_array
from ..layout.grid import Grid, includes, rank_map
from ..layout.layout import Layout, checked_layout
from ..layout.tiling import replicated, without_partials
from ..primitives.redistribute import aligned
from ..primitives.transfer import moved
from ..rules.default import default_tiling
from ..rules.engine import Operand
from .arguments import SCALARS, arrays_among, check_writable, is_stretched, lists_arrays, stacked
from .mirrors import note_write
from .placing import fresh_tiling

SomeShare = TypeVar("SomeShare", bound=Share)


class Context(NamedTuple):
    """The mesh and the device on which an operation meets its plain operands."""

    mesh: Grid
    device: Device

    @staticmethod
    def of(values: Iterable[Any], layout: Layout | None = None) -> "Context":
        arrays = [array._share for array in arrays_among(values)]
        if not arrays:
            mesh = default_mesh() if layout is None else checked_layout(layout).mesh
            return Context(mesh, open_device(mesh, None))
        first = arrays[0]
        for share in arrays:
            # Outside a mesh, a device's stand-in meets the scalars of a larger one.
            if share.device is not first.device and share.device.name != first.device.name:
                raise mixed_devices(first.device.name, share.device.name)
            if not first.tiling.ndim and _is_known_on(first, share.tiling.grid):
                first = share
        return Context(first.tiling.grid, first.device)

    def share(self, value: Any) -> Share:
        """Any array as a share. A plain one counts as replicated, and stays where it is."""
        if is_gpu_array(value):
            if not self.device.name.startswith("cuda"):
                raise mixed_devices(self.device.name, "cuda")
            self.device.check_dtype(value.dtype)
            return TiledShare(
                self.device.from_host(value), replicated(self.mesh, value.shape), self.device
            )
        value = stacked(value)
        if not isinstance(value, DistArray):
            array = host_array(value)
            HOST.check_dtype(array.dtype)
            return TiledShare(array, replicated(self.mesh, array.shape), HOST)
        share = value._share
        if share.tiling.grid is self.mesh:
            return share
        if value._access is Access.SCALAR and _is_known_on(share, self.mesh):
            return tiled(share).retiled(replicated(self.mesh, ())).on(self.device)
        rank_map(share.tiling.grid, self.mesh)  # raises if their ranks differ
        return share

    def tiled(self, value: Any) -> TiledShare:
        """`share`, as one block."""
        return tiled(self.share(value))

    def operand(self, value: Any) -> Any:
        """A share, or a scalar as it is: Python's numbers take the dtype of the arrays."""
        if isinstance(value, SCALARS):
            return value
        if isinstance(value, DistArray) or is_gpu_array(value) or lists_arrays(value):
            return self.share(value)
        array = host_array(value)
        return self.share(array) if array.ndim else array

    def values(self, value: Any) -> TiledShare:
        """Any array as one block on this device, with its terms combined if it is `Partial`."""
        return reduce_partials(self.tiled(value)).on(self.device)


def _is_known_on(share: Share, mesh: Grid) -> bool:
    """Whether all ranks of `mesh` have the same values, as they have of a larger mesh's scalar."""
    return share.tiling.is_replicated and includes(share.tiling.grid, mesh)


def mixed_devices(first: str, second: str) -> ValueError:
    return ValueError(
        f"the operands are on different devices, {first!r} and {second!r}; "
        "move one with to_device() or asarray(..., device=...)"
    )


def tiled(share: Share) -> TiledShare:
    """The share itself; or, of a box layout, a copy in the default layout. Collective."""
    if isinstance(share, TiledShare):
        return share
    return moved(share, default_tiling(share.tiling.grid, share.tiling.shape))


def reduce_partials(share: SomeShare) -> SomeShare:
    """The share with its terms combined, if it is `Partial`. Collective."""
    if isinstance(share, TiledShare) and share.tiling.partial_op:
        return cast(SomeShare, aligned(share, without_partials(share.tiling)))
    return share


def writable_share(array: DistArray, role: str, sparing: TiledShare | None = None) -> Share:
    """The share of an array that is about to be written. Every write begins here.

    `sparing` is a deferred block that the write itself consumes.
    """
    check_writable(array, role)
    if (storage := array._storage) is not None:
        storage.writes += 1
        if storage.is_read_late:
            before_write(storage, sparing)
        if storage.mirror is not None:
            note_write(array)
    return array._share


def signature_of(shares: Iterable[TiledShare]) -> tuple[Operand, ...]:
    """The operands as the sharding rules see them."""
    return tuple([(share.tiling, share.dtype.itemsize) for share in shares])


def model_tiling(array: DistArray) -> AnyTiling:
    """The tiling for a fresh array like this one."""
    return fresh_tiling(array.mesh, array.shape) if is_stretched(array) else array._share.tiling
