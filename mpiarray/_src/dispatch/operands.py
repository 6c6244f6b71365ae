"""From what users pass to what the primitives take."""

import functools
import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..array.distarray import Access, DistArray
from ..array.share import Share, TiledShare
from ..array.table import OPERATIONS
from ..comm.mesh import default_mesh
from ..comm.opening import open_device
from ..devices import HOST, Device
from ..devices.base import host_array
from ..devices.selection import is_gpu_array
from ..diagnostics.recording import dry_runs
from ..layout.grid import Grid, includes, rank_map
from ..layout.layout import Layout, checked_layout
from ..layout.tiling import Tiling, replicated, without_partials
from ..primitives.redistribute import aligned
from ..rules.engine import Operand
from .placing import fresh_tiling

SCALARS = (int, float, complex, str, bytes, np.generic)
_NUMBERS = frozenset({int, float, bool})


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
            return TiledShare(share.block, replicated(self.mesh, ()), share.device).on(self.device)
        rank_map(share.tiling.grid, self.mesh)  # raises if their ranks differ
        return share

    def operand(self, value: Any) -> Any:
        """A share, or a scalar as it is: Python's numbers take the dtype of the arrays."""
        if isinstance(value, SCALARS):
            return value
        if isinstance(value, DistArray) or is_gpu_array(value) or _lists_arrays(value):
            return self.share(value)
        array = host_array(value)
        return self.share(array) if array.ndim else array

    def sample(self, value: Any) -> Any:
        """A scalar, or an empty array of the same dtype, for asking NumPy about a call."""
        return value if isinstance(value, SCALARS) else np.empty(0, self.share(value).dtype)

    def values(self, value: Any) -> Share:
        """Any array on this device, with its terms combined if it is `Partial`."""
        return reduce_partials(self.share(value)).on(self.device)

    def view(self, value: Any) -> DistArray:
        """Any array as a `DistArray` on this device; itself if it is one."""
        return (
            value if isinstance(value, DistArray) else DistArray(self.share(value).on(self.device))
        )

    def fresh_copy(self, value: Any) -> DistArray:
        return self.view(value)[...].copy()

    def array(self, value: Any) -> DistArray:
        """`values` as a `DistArray`, for operations composed of others."""
        if isinstance(value, DistArray) and not value._share.tiling.partial_op:
            return value
        return DistArray(self.values(value))


def arrays_among(values: Iterable[Any]) -> list[DistArray]:
    """Also those in lists, but not their scalars, which are as good as plain ones."""
    found = []
    for value in values:
        if isinstance(value, DistArray):
            found.append(value)
        elif type(value) in (list, tuple) and not _NUMBERS.issuperset(map(type, value)):
            found += filter(_is_no_known_scalar, arrays_among(value))
    return found


def _is_no_known_scalar(array: DistArray) -> bool:
    return array._access is not Access.SCALAR or not array._share.device.has_values


def stacked(value: Any) -> Any:
    """A list that has a `DistArray` in it as one array; anything else as it is."""
    return OPERATIONS["asarray"](value) if _lists_arrays(value) else value


def _lists_arrays(value: Any) -> bool:
    return type(value) in (list, tuple) and bool(arrays_among([value]))


def _is_known_on(share: Share, mesh: Grid) -> bool:
    """Whether all ranks of `mesh` have the same values, as they have of a larger mesh's scalar."""
    return share.tiling.is_replicated and includes(share.tiling.grid, mesh)


def mixed_devices(first: str, second: str) -> ValueError:
    return ValueError(
        f"the operands are on different devices, {first!r} and {second!r}; "
        "move one with to_device() or asarray(..., device=...)"
    )


def plain_array(value: Any) -> Any:
    """A CuPy array as it is, and anything else as a NumPy array."""
    return value if is_gpu_array(value) else host_array(value)


def with_axes(array: Any, ndim: int) -> Any:
    """A view with leading axes of length 1, up to `ndim` in all."""
    array = array if hasattr(array, "ndim") else np.asarray(array)
    return array[(None,) * (ndim - array.ndim) + (...,)]


def reduce_partials(share: Share) -> Share:
    return aligned(share, without_partials(share.tiling))


def writable_share(array: DistArray, role: str) -> Share:
    if dry_runs and array._share.device.has_values:
        raise TypeError("a dry run cannot change real data; pass every DistArray as an argument")
    if array._access is Access.SCALAR:
        raise TypeError(f"{role} is a scalar, which cannot be changed")
    if array._access is Access.READ_ONLY:
        raise ValueError(f"{role} is read-only")
    return array._share


def placeholder_like(array: Any) -> NDArray[Any]:
    """A stand-in with the same shape and dtype, and no memory to speak of."""
    return np.broadcast_to(np.zeros((), array.dtype), array.shape)


def tiny_like(share: Share) -> NDArray[Any]:
    """A stand-in with at most one element.

    Given to NumPy on every rank, it yields the result's dtype, or the error, before anything is
    sent or written.
    """
    return np.zeros([min(length, 1) for length in share.tiling.shape], share.dtype)


def checked_root(root: int, mesh: Grid) -> int:
    if not 0 <= operator.index(root) < mesh.size:
        raise ValueError(f"root {root} is out of range for a mesh of {mesh.size} ranks")
    return operator.index(root)


def as_mask(where: Any) -> Any:
    """NumPy reads a list given as `where=` as booleans, but is strict about an array's dtype."""
    return where if hasattr(where, "dtype") else np.array(where, bool)


def truth_of(array: Any) -> Any:
    """Whether each element is not zero. A record is not if some field is not."""
    if not array.dtype.names:
        return array.astype(bool, copy=False)
    fields = (truth_of(array[name]) for name in array.dtype.names)
    return functools.reduce(
        np.logical_or, (f.any(tuple(range(array.ndim, f.ndim))) for f in fields)
    )


def signature_of(shares: Iterable[Share]) -> tuple[Operand, ...]:
    """The operands as the sharding rules see them."""
    return tuple([(share.tiling, share.dtype.itemsize) for share in shares])


def is_stretched(array: Any) -> bool:
    """Whether `array` is a broadcast view, whose layout would be a poor one for a real array."""
    if type(array) is not DistArray or array._strides is None or 0 not in array._strides:
        return False
    return any(not step and n > 1 for step, n in zip(array._strides, array.shape, strict=True))


def unstretched(array: Any) -> Any:
    """A broadcast view with each element once, so that no more has to move; else `array`."""
    if not is_stretched(array):
        return array
    return array[tuple(slice(None if step else 1) for step in array._strides)]


def model_tiling(array: DistArray) -> Tiling:
    """The tiling for a fresh array like this one."""
    return fresh_tiling(array.mesh, array.shape) if is_stretched(array) else array._share.tiling
