"""What the primitives work on."""

from collections.abc import Callable

from ..devices import Block, Device
from ..devices.base import DType
from ..devices.monoids import identity
from ..layout.tiling import Tiling, settled, stacked


class Share:
    """This rank's block of a distributed array, and what the block is a part of.

    The block has the shape `tiling.local_shape`, unless the device has no values.
    """

    __slots__ = ("block", "device", "tiling")

    def __init__(self, block: Block, tiling: Tiling, device: Device) -> None:
        self.block = block
        self.tiling = tiling
        self.device = device

    @staticmethod
    def empty(tiling: Tiling, dtype: DType, device: Device) -> "Share":
        return Share(device.empty(tiling.local_shape, dtype), tiling, device)

    @property
    def dtype(self) -> DType:
        return self.block.dtype

    def mapped(
        self, tiling: Tiling, function: Callable[[Block], Block], dtype: DType | None = None
    ) -> "Share":
        """The array in `tiling` whose block is `function` of this one, on the ranks that hold one.

        `dtype` is what the function returns, if that is not what it takes.
        """
        if tiling.region is None or not self.device.has_values:
            return Share.empty(tiling, self.dtype if dtype is None else dtype, self.device)
        return Share(function(self.block), tiling, self.device)

    def stacked(self, mesh_axes: tuple[int, ...]) -> "Share":
        """A view in which the blocks along `mesh_axes` are the slabs of a new first axis."""
        return self.mapped(stacked(self.tiling, mesh_axes), lambda block: block[None])

    def retiled(self, tiling: Tiling) -> "Share":
        """The same block under a tiling that differs only in the roles of mesh axes."""
        return Share(self.block, tiling, self.device)

    def as_replicas(self) -> "Share":
        """Terms as if they were replicas, which exchange only with their own coordinates."""
        return self.retiled(settled(self.tiling))

    def fill_with_identity(self) -> None:
        """Make this rank's term of a `Partial` array one that changes nothing."""
        assert self.tiling.partial_op is not None
        neutral = identity(self.tiling.partial_op, self.dtype)
        self.device.copy(self.block, self.device.from_host(neutral))

    def apart_from(self, other: "Share") -> "Share":
        """A copy, if writing to `other` could change this block."""
        if self.device is other.device and self.device.may_overlap(self.block, other.block):
            return Share(self.device.clone(self.block), self.tiling, self.device)
        return self

    def on(self, device: Device) -> "Share":
        """The same values on `device`, copied only if they are not there."""
        if device is self.device:
            return self
        return Share(device.from_host(self.block_for(device)), self.tiling, device)

    def block_for(self, device: Device) -> Block:
        """The block in a form that another device can read. GPUs copy from each other."""
        if self.device.is_gpu and device.is_gpu:
            self.device.synchronize()
            return self.block
        return self.device.to_host(self.block)
