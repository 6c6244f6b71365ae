"""A rank's part of a distributed array: what the primitives work on.

`Share` is the interface. A `TiledShare` has one block, and serves layouts of placements. A
`BoxShare` has a block for each of the rank's parts, and serves box layouts.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, cast, overload

import numpy as np

from ..devices import Block, Device
from ..devices.base import DType, Options
from ..devices.meta import Meta
from ..devices.monoids import identity
from ..diagnostics.recording import dry_runs
from ..layout.boxes import views
from ..layout.boxes.tiling import BoxTiling, boxes_of
from ..layout.index import Part, view_of
from ..layout.region import Region, Shape, size_of
from ..layout.split import Split
from ..layout.strides import Order, inverse
from ..layout.tiling import Tiling, owned_by, replicated, stacked, transposed, without_partials
from ..rules.elementwise import broadcast_tiling

AnyTiling = Tiling | BoxTiling
BlockMap = Callable[[Block], Block]


class Share:
    """This rank's blocks of an array, the tiling that they belong to, and their device.

    No method communicates. On a device without values, one zero-size block stands for all.
    """

    __slots__ = ("device", "tiling")

    tiling: AnyTiling
    device: Device

    @overload
    @staticmethod
    def empty(
        tiling: Tiling, dtype: DType, device: Device, order: Any = None, zeroed: bool = False
    ) -> "TiledShare": ...
    @overload
    @staticmethod
    def empty(
        tiling: AnyTiling, dtype: DType, device: Device, order: Any = None, zeroed: bool = False
    ) -> "Share": ...
    @staticmethod
    def empty(
        tiling: AnyTiling, dtype: DType, device: Device, order: Any = None, zeroed: bool = False
    ) -> "Share":
        if not device.has_values:
            return _without_values(tiling, dtype, device)
        allocate = device.zeros if zeroed else device.empty
        if isinstance(tiling, Tiling):
            order = None if tiling.region is None else order
            return TiledShare(_in_order(allocate, tiling.local_shape, dtype, order), tiling, device)
        if tiling.repeats:  # column by column, as ScaLAPACK takes it
            order = tuple(reversed(range(tiling.ndim)))
        blocks = [_in_order(allocate, shape, dtype, order) for shape in tiling.own_shapes]
        return BoxShare(blocks, tiling, device, dtype)

    @property
    @abstractmethod
    def dtype(self) -> DType: ...

    @property
    @abstractmethod
    def blocks(self) -> Sequence[Block]: ...

    @abstractmethod
    def boxes(self) -> list[tuple[Region, Block]]:
        """The boxes that have values here, each with its view of a block."""

    @abstractmethod
    def only_block(self) -> tuple[Block, Shape]:
        """The one array that this rank stores, and its shape. Raises if a rank has several."""

    @abstractmethod
    def only_region(self) -> Region | None:
        """Where that array is in the whole one."""

    @abstractmethod
    def mapped(self, tiling: Any, function: BlockMap, dtype: DType | None = None) -> "Share":
        """The view in `tiling` whose blocks are `function` of these, on the ranks that hold any.

        `dtype` is what the function returns, if that is not what it takes.
        """

    @abstractmethod
    def mapped_blocks(self, function: BlockMap, device: Device) -> Self:
        """The share in the same tiling whose blocks, on `device`, are `function` of these."""

    @abstractmethod
    def indexed(self, parts: tuple[Part, ...]) -> "Share":
        """The view that a basic key selects."""

    @abstractmethod
    def transposed(self, axes: tuple[int, ...]) -> "Share": ...

    @abstractmethod
    def broadcast_to(self, shape: Shape) -> "Share": ...

    @abstractmethod
    def tiling_with(self, inner: Shape) -> AnyTiling:
        """The tiling with further axes of these lengths, which are not split."""

    def apart_from(self, other: "Share") -> Self:
        """A copy, if writing to `other` could change these values."""
        if self.device is other.device and self.device.any_overlap(self.blocks, other.blocks):
            return self.mapped_blocks(self.device.clone, self.device)
        return self

    def on(self, device: Device) -> Self:
        """The same values on `device`, copied only if they are not there."""
        if device is self.device:
            return self
        if not device.has_values:
            copy = _without_values(self.tiling, self.dtype, device, ())
            if dry_runs:
                dry_runs[-1].on_copy(copy, self)
            return copy
        self.device.require_values()
        return self.mapped_blocks(lambda b: device.from_host(self.readable(b, device)), device)

    def readable(self, block: Block, device: Device) -> Block:
        """A block in a form that another device can read. GPUs copy from each other."""
        if self.device.is_gpu and device.is_gpu:
            self.device.synchronize()
            return block
        return self.device.to_host(block)


class TiledShare(Share):
    """One block, of the shape `tiling.local_shape`."""

    __slots__ = ("__weakref__", "block")

    tiling: Tiling

    def __init__(self, block: Block, tiling: Tiling, device: Device) -> None:
        self.block = block
        self.tiling = tiling
        self.device = device

    @property
    def dtype(self) -> DType:
        return self.block.dtype

    @property
    def blocks(self) -> Sequence[Block]:
        return (self.block,)

    def boxes(self) -> list[tuple[Region, Block]]:
        region = self.tiling.region
        return [(region, self.block)] if region is not None and self.block.size else []

    def only_block(self) -> tuple[Block, Shape]:
        return self.block, self.tiling.local_shape

    def only_region(self) -> Region | None:
        return self.tiling.region

    def mapped(
        self, tiling: Tiling, function: BlockMap, dtype: DType | None = None
    ) -> "TiledShare":
        if tiling.region is not None and self.device.has_values:
            return TiledShare(function(self.block), tiling, self.device)
        dtype = self.dtype if dtype is None else dtype
        if self.device.has_values:
            return Share.empty(tiling, dtype, self.device)
        return _without_values(tiling, dtype, self.device, self.block)

    def mapped_blocks(self, function: BlockMap, device: Device) -> Self:
        return cast(Self, TiledShare(function(self.block), self.tiling, device))

    def indexed(self, parts: tuple[Part, ...]) -> "TiledShare":
        tiling, key = view_of(self.tiling, parts)
        return self.mapped(tiling, lambda block: block[key])

    def transposed(self, axes: tuple[int, ...]) -> "TiledShare":
        return self.mapped(transposed(self.tiling, axes), lambda block: block.transpose(axes))

    def broadcast_to(self, shape: Shape) -> "TiledShare":
        tiling, xp = broadcast_tiling(self.tiling, shape), self.device.xp
        return self.mapped(tiling, lambda block: xp.broadcast_to(block, tiling.local_shape))

    def tiling_with(self, inner: Shape) -> Tiling:
        return self.tiling.with_whole_axes(*inner)

    def computed(self, tiling: Tiling, function: BlockMap) -> "TiledShare":
        """`mapped` for a function that gives fresh memory, which a dry run counts."""
        if self.device.has_values:
            return self.mapped(tiling, function)
        return Share.empty(tiling, self.dtype, self.device)

    def copied(self, dtype: DType) -> "TiledShare":
        """A C-contiguous copy, cast to `dtype`."""
        result = Share.empty(self.tiling, dtype, self.device)
        self.device.copy(result.block, self.block)
        return result

    def reduced(
        self, ufunc: np.ufunc, axes: tuple[int, ...], dtype: DType, options: Options
    ) -> Block:
        """`Device.reduce` of the block."""
        return self.device.reduce(ufunc, self.block, axes, dtype, options)

    def stacked(self, mesh_axes: tuple[int, ...]) -> "TiledShare":
        """A view in which the blocks along `mesh_axes` are the slabs of a new first axis."""
        return self.mapped(stacked(self.tiling, mesh_axes), lambda block: block[None])

    def retiled(self, tiling: Tiling) -> "TiledShare":
        """The same block under a tiling that differs only in the roles of mesh axes."""
        return TiledShare(self.block, tiling, self.device)

    def as_replicas(self) -> "TiledShare":
        """Terms as if they were replicas, which exchange only with their own coordinates."""
        return self.retiled(without_partials(self.tiling))

    def fill_with_identity(self) -> None:
        """Make this rank's term of a `Partial` array one that changes nothing."""
        assert self.tiling.partial_op is not None
        neutral = identity(self.tiling.partial_op, self.dtype)
        self.device.copy(self.block, self.device.from_host(neutral))


class BoxShare(Share):
    """A block for each of `tiling.own_parts`. In a view, every element stays on its rank."""

    __slots__ = ("_blocks", "_dtype")

    tiling: BoxTiling

    def __init__(
        self, blocks: Sequence[Block], tiling: BoxTiling, device: Device, dtype: DType
    ) -> None:
        self._blocks, self._dtype = blocks, dtype
        self.tiling, self.device = tiling, device

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def blocks(self) -> Sequence[Block]:
        return self._blocks

    def boxes(self) -> list[tuple[Region, Block]]:
        if not self.device.has_values:
            return []
        pairs = zip(self.tiling.own_parts, self._blocks, strict=True)
        found = ((box, block[key]) for part, block in pairs for box, key in boxes_of(part))
        return [(box, block) for box, block in found if size_of(box)]

    def only_block(self) -> tuple[Block, Shape]:
        self._require_one_part()
        if self.tiling.own_shapes:
            return self._blocks[0], self.tiling.own_shapes[0]
        return self.device.empty((0,) * self.tiling.ndim, self.dtype), (0,) * self.tiling.ndim

    def only_region(self) -> Region | None:
        self._require_one_part()
        if self.tiling.repeats:
            raise ValueError("no slices select a rank's part of a block-cyclic array; use .blocks")
        return next((tuple(slab.span for slab in part) for part in self.tiling.own_parts), None)

    def _require_one_part(self) -> None:
        if self.tiling.most_parts > 1:
            raise ValueError(
                f"some rank holds {self.tiling.most_parts} boxes of this array, so it has no one "
                "local block; use .blocks"
            )

    def mapped(self, tiling: Any, function: BlockMap, dtype: DType | None = None) -> Share:
        return self.viewed_as(tiling, map(function, self._blocks), dtype)

    def mapped_blocks(self, function: BlockMap, device: Device) -> Self:
        return type(self)(list(map(function, self._blocks)), self.tiling, device, self.dtype)

    def indexed(self, parts: tuple[Part, ...]) -> Share:
        tiling = views.sliced(self.tiling, parts).box_tiling
        blocks = (self._blocks[number][key] for number, key in views.own_keys(self.tiling, parts))
        if tiling.ndim:
            return self.viewed_as(tiling, blocks)
        return self.viewed_as(owned_by(tiling.grid, (), int(tiling.table.ranks[0])), blocks)

    def transposed(self, axes: tuple[int, ...]) -> Share:
        view = views.transposed(self.tiling, axes)
        blocks = (self._blocks[number].transpose(axes) for number in view.own_origins(self.tiling))
        return self.viewed_as(view.box_tiling, blocks)

    def broadcast_to(self, shape: Shape) -> Share:
        view, broadcast = views.stretched(self.tiling, shape), self.device.xp.broadcast_to
        pairs = zip(view.own_origins(self.tiling), view.box_tiling.own_shapes, strict=True)
        return self.viewed_as(view.box_tiling, (broadcast(self._blocks[n], s) for n, s in pairs))

    def tiling_with(self, inner: Shape) -> BoxTiling:
        return views.with_whole_axes(self.tiling, inner)

    def in_any_order(self) -> TiledShare:
        """All elements as a vector, each on its own rank. It may be a copy."""
        grid, device = self.tiling.grid, self.device
        split = Split.of_sizes(tuple(range(grid.ndim)), self.tiling.sizes_by_rank)
        tiling = replicated(grid, ()).with_splits([split])
        runs = ((block.T if self.tiling.repeats else block).reshape(-1) for block in self._blocks)
        if self.tiling.most_parts <= 1:
            return self.viewed_as(tiling, runs)
        result, start = Share.empty(tiling, self.dtype, device), 0
        for run in runs:
            device.copy(result.block[start : start + run.size], run)
            start += run.size
        return result

    def viewed_as(
        self, tiling: AnyTiling, blocks: Iterable[Block], dtype: DType | None = None
    ) -> Any:
        """The view with these blocks, which are not read if there are no values."""
        dtype = self.dtype if dtype is None else dtype
        if not self.device.has_values:
            return _without_values(tiling, dtype, self.device, self._blocks)
        if isinstance(tiling, BoxTiling):
            return BoxShare(list(blocks), tiling, self.device, dtype)
        block = next(iter(blocks), None)
        if block is None:
            return Share.empty(tiling, dtype, self.device)
        return TiledShare(block, tiling, self.device)


def _without_values(tiling: AnyTiling, dtype: DType, device: Device, viewed: Any = None) -> Any:
    assert isinstance(device, Meta)
    block = device.placeholder(tiling, dtype, viewed)
    if isinstance(tiling, BoxTiling):
        return BoxShare([block], tiling, device, dtype)
    return TiledShare(block, tiling, device)


def _in_order(
    allocate: Callable[[Shape, DType], Block], shape: Shape, dtype: DType, order: Order | None
) -> Block:
    if order is None:
        return allocate(shape, dtype)
    return allocate(tuple(shape[axis] for axis in order), dtype).transpose(inverse(order))
