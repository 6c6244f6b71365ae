"""What the primitives work on."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..devices import Block, Device
from ..devices.base import DType
from ..devices.meta import Meta
from ..devices.monoids import identity
from ..layout.boxes.tiling import BoxTiling, boxes_of
from ..layout.region import Region, Shape, size_of
from ..layout.strides import Order, inverse
from ..layout.tiling import Tiling, stacked, without_partials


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
    def empty(
        tiling: Tiling | BoxTiling,
        dtype: DType,
        device: Device,
        order: Order | None = None,
        zeroed: bool = False,
    ) -> "Share":
        if not device.has_values:
            return _without_values(tiling, dtype, device)
        allocate = device.zeros if zeroed else device.empty
        if isinstance(tiling, Tiling):
            order = None if tiling.region is None else order
            return Share(_in_order(allocate, tiling.local_shape, dtype, order), tiling, device)
        if tiling.repeats:  # column by column, as ScaLAPACK takes it
            order = tuple(reversed(range(tiling.ndim)))
        blocks = [_in_order(allocate, shape, dtype, order) for shape in tiling.own_shapes]
        return BoxShare(blocks, tiling, device, dtype)

    @property
    def dtype(self) -> DType:
        return self.block.dtype

    @property
    def blocks(self) -> Sequence[Block]:
        return (self.block,)

    def boxes(self) -> list[tuple[Region, Block]]:
        """The boxes that have values here, each with its view of a block."""
        region = self.tiling.region
        return [(region, self.block)] if region is not None and self.block.size else []

    def mapped(
        self, tiling: Tiling, function: Callable[[Block], Block], dtype: DType | None = None
    ) -> "Share":
        """The view in `tiling` whose block is `function` of this one, on the ranks that hold one.

        `dtype` is what the function returns, if that is not what it takes.
        """
        if tiling.region is not None and self.device.has_values:
            return Share(function(self.block), tiling, self.device)
        dtype = self.dtype if dtype is None else dtype
        if self.device.has_values:
            return Share.empty(tiling, dtype, self.device)
        return _without_values(tiling, dtype, self.device, self.block)

    def computed(self, tiling: Tiling, function: Callable[[Block], Block]) -> "Share":
        """`mapped` for a function that gives fresh memory, which a dry run counts."""
        if self.device.has_values:
            return self.mapped(tiling, function)
        return Share.empty(tiling, self.dtype, self.device)

    def copied(self, dtype: DType) -> "Share":
        """A C-contiguous copy, cast to `dtype`."""
        result = Share.empty(self.tiling, dtype, self.device)
        self.device.copy(result.block, self.block)
        return result

    def stacked(self, mesh_axes: tuple[int, ...]) -> "Share":
        """A view in which the blocks along `mesh_axes` are the slabs of a new first axis."""
        return self.mapped(stacked(self.tiling, mesh_axes), lambda block: block[None])

    def retiled(self, tiling: Tiling) -> "Share":
        """The same block under a tiling that differs only in the roles of mesh axes."""
        return Share(self.block, tiling, self.device)

    def as_replicas(self) -> "Share":
        """Terms as if they were replicas, which exchange only with their own coordinates."""
        return self.retiled(without_partials(self.tiling))

    def fill_with_identity(self) -> None:
        """Make this rank's term of a `Partial` array one that changes nothing."""
        assert self.tiling.partial_op is not None
        neutral = identity(self.tiling.partial_op, self.dtype)
        self.device.copy(self.block, self.device.from_host(neutral))

    def apart_from(self, other: "Share") -> "Share":
        """A copy, if writing to `other` could change these values."""
        if self.device is other.device and self.device.any_overlap(self.blocks, other.blocks):
            return self.mapped_blocks(self.device.clone, self.device)
        return self

    def mapped_blocks(self, function: Callable[[Block], Block], device: Device) -> "Share":
        return Share(function(self.block), self.tiling, device)

    def on(self, device: Device) -> "Share":
        """The same values on `device`, copied only if they are not there."""
        if device is self.device:
            return self
        if not device.has_values:
            return _without_values(self.tiling, self.dtype, device, ())
        self.device.require_values()
        return self.mapped_blocks(lambda b: device.from_host(self.readable(b, device)), device)

    def readable(self, block: Block, device: Device) -> Block:
        """A block in a form that another device can read. GPUs copy from each other."""
        if self.device.is_gpu and device.is_gpu:
            self.device.synchronize()
            return block
        return self.device.to_host(block)


class BoxShare(Share):
    """The share of an array in a box layout: a block for each of the rank's parts.

    It has no `block`, and its `tiling` is a `BoxTiling`. Only the operations that are marked
    `takes_boxes` meet one.
    """

    __slots__ = ("_blocks", "_dtype")

    tiling: Any

    def __init__(
        self, blocks: Sequence[Block], box_tiling: BoxTiling, device: Device, dtype: DType
    ) -> None:
        self._blocks, self._dtype = blocks, dtype
        self.tiling, self.device = box_tiling, device

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def blocks(self) -> Sequence[Block]:
        return self._blocks

    def boxes(self) -> list[tuple[Region, Block]]:
        pairs = zip(self.tiling.own_parts, self._blocks, strict=True)
        found = ((box, block[key]) for part, block in pairs for box, key in boxes_of(part))
        return (
            [(box, block) for box, block in found if size_of(box)] if self.device.has_values else []
        )

    def viewed_as(
        self, geometry: Tiling | BoxTiling, blocks: Iterable[Block], dtype: DType | None = None
    ) -> Share:
        """The view with these blocks, which are not read if there are no values."""
        dtype = self.dtype if dtype is None else dtype
        if not self.device.has_values:
            return _without_values(geometry, dtype, self.device, self._blocks)
        if isinstance(geometry, BoxTiling):
            return BoxShare(list(blocks), geometry, self.device, dtype)
        block = next(iter(blocks), None)
        if block is None:
            return Share.empty(geometry, dtype, self.device)
        return Share(block, geometry, self.device)

    def mapped(
        self, tiling: Any, function: Callable[[Block], Block], dtype: DType | None = None
    ) -> Share:
        return self.viewed_as(tiling, map(function, self._blocks), dtype)

    def mapped_blocks(self, function: Callable[[Block], Block], device: Device) -> Share:
        return BoxShare(list(map(function, self._blocks)), self.tiling, device, self.dtype)


def _without_values(
    geometry: Tiling | BoxTiling, dtype: DType, device: Device, viewed: Any = None
) -> Share:
    assert isinstance(device, Meta)
    block = device.nothing(geometry, dtype, viewed)
    if isinstance(geometry, BoxTiling):
        return BoxShare([block], geometry, device, dtype)
    return Share(block, geometry, device)


def _in_order(
    allocate: Callable[[Shape, DType], Block], shape: Shape, dtype: DType, order: Order | None
) -> Block:
    if order is None:
        return allocate(shape, dtype)
    return allocate(tuple(shape[axis] for axis in order), dtype).transpose(inverse(order))
