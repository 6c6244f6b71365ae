"""Grids of coordinates and indices."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Generic, Literal, NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...comm.opening import open_device
from ...devices import HOST, Block, Device
from ...devices.base import DType
from ...dispatch.arguments import scalar_values, unwrap_scalars
from ...dispatch.callbacks import call_alone
from ...dispatch.placing import fresh_tiling, mesh_of, tiling_of
from ...layout.boxes.tiling import BoxTiling
from ...layout.layout import Layout, layout_of
from ...layout.region import Region, ShapeLike, as_shape, shape_of, size_of
from ...layout.tiling import Tiling
from ...ops.arrays import as_array
from ...ops.creation import agreed_dtype, allocate, fill_boxes, mesh_and_device
from ...ops.custom import common_dtype
from ..composing import on_axis
from ..declaring import creator
from .filled import empty, full
from .ranges import arange

Coordinates = TypeVar("Coordinates")


@creator
def meshgrid(
    *xi: Any,
    copy: bool = True,
    sparse: bool = False,
    indexing: str = "xy",
    layout: Layout | None = None,
) -> tuple[DistArray, ...]:
    """Coordinate arrays from vectors. Collective: each rank gets the parts that it needs."""
    np.meshgrid(indexing=indexing)  # type: ignore[call-overload]
    (mesh, _), axes = mesh_and_device(xi, layout), list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    vectors = (as_array(x, *xi, layout=layout).ravel() for x in xi)
    lines = [on_axis(vector, axis, len(xi)) for vector, axis in zip(vectors, axes, strict=True)]
    if sparse:
        return tuple(line.copy() if copy else line for line in lines)
    shape = np.broadcast_shapes(*(line.shape for line in lines))
    if not copy and layout is None:
        return tuple(np.broadcast_to(line, shape) for line in lines)  # type: ignore[misc]
    layout = layout or layout_of(fresh_tiling(mesh, shape))
    return tuple(full(shape, line, layout=layout, device=line.device) for line in lines)


@overload
def indices(
    dimensions: ShapeLike, dtype: DTypeLike = int, sparse: Literal[False] = False,
    *, layout: Layout | None = None, device: str | None = None,
) -> DistArray: ...  # fmt: skip
@overload
def indices(
    dimensions: ShapeLike, dtype: DTypeLike = int, sparse: bool = ...,
    *, layout: Layout | None = None, device: str | None = None,
) -> tuple[DistArray, ...]: ...  # fmt: skip
@creator
def indices(
    dimensions: ShapeLike,
    dtype: DTypeLike = int,
    sparse: bool = False,
    *,
    layout: Layout | None = None,
    device: str | None = None,
) -> DistArray | tuple[DistArray, ...]:
    """The indices of a grid, stacked along axis 0, or as one vector each. No communication."""
    shape = as_shape(dimensions)
    if sparse:
        with mesh_of(layout):
            lines = (arange(length, dtype=dtype, device=device) for length in shape)
            return tuple(on_axis(line, axis, len(shape)) for axis, line in enumerate(lines))
    # Unpacking the stack must give arrays in the default layout, however small they are.
    layout = layout or empty(shape, device="meta")[None].layout
    stack = empty((len(shape), *shape), dtype, layout=layout, device=device)
    return fill_boxes(stack, _write_indices)


def _write_indices(device: Device, block: Block, region: Region) -> None:
    """A region of `indices`."""
    for number, axis in enumerate(range(*region[0])):
        line = device.xp.arange(*region[axis + 1])
        device.copy(block[number], line.reshape((-1,) + (1,) * (len(region) - axis - 2)))


@creator
def fromfunction(
    function: Callable[..., Any],
    shape: ShapeLike,
    *,
    dtype: DTypeLike = float,
    layout: Layout | None = None,
    device: str | None = None,
    **kwargs: Any,
) -> DistArray:
    """Evaluate an elementwise `function` of the global indices; each rank does its own boxes.

    Collective, but only the result's dtype is exchanged.
    """
    tiling = tiling_of(as_shape(shape), layout)
    where = open_device(tiling.grid, device)
    where.check_dtype(np.dtype(dtype))
    values: dict[Region, Block] = {}

    def evaluate() -> DType | None:
        device = where if where.has_values else HOST
        for region in _regions_to_evaluate(tiling, where):
            grids = device.empty((len(region), *shape_of(region)), np.dtype(dtype))
            _write_indices(device, grids, ((0, len(region)), *region))
            result = call_alone(function, *grids, **kwargs)
            values[region] = _checked_result(device, result, region)
        return common_dtype([block.dtype for block in values.values()]) if values else None

    result = allocate(tiling, agreed_dtype(where, tiling.grid, evaluate), device)
    return fill_boxes(result, lambda _, block, region: where.copy(block, values[region]), False)


def _regions_to_evaluate(tiling: Tiling | BoxTiling, device: Device) -> list[Region]:
    """Many functions refuse empty input. Without values, one element shows the dtype."""
    if not (device.has_values and tiling.size):
        return [tuple((0, min(length, 1)) for length in tiling.shape)]
    return [region for region in tiling.regions(tiling.grid.rank or 0) if size_of(region)]


def _checked_result(device: Device, result: Any, region: Region) -> Block:
    block = device.from_host(unwrap_scalars(result))
    if block.shape not in ((), shape_of(region)):
        raise ValueError(
            f"the function must work element by element, but for indices of shape "
            f"{shape_of(region)} it returned shape {block.shape}"
        )
    return block


class _Grid(Generic[Coordinates]):
    """``mgrid[...]`` makes a dense grid of coordinates from slices, and ``ogrid[...]`` an open one.

    A step that is imaginary is a number of points. No communication.
    """

    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    @overload
    def __getitem__(self, key: slice) -> DistArray: ...
    @overload
    def __getitem__(self, key: Sequence[slice]) -> Coordinates: ...
    def __getitem__(self, key: slice | Sequence[slice]) -> Any:
        if isinstance(key, slice):
            return _points(key)
        axes = [_Axis.of(entry) for entry in key]
        dtype = np.result_type(0, *(value for axis in axes for value in axis.values))
        grid = indices([axis.length for axis in axes], dtype, self._sparse)
        for number, axis in enumerate(axes):
            coordinates = grid[number]
            coordinates *= axis.step
            coordinates += axis.start
        return grid


class _Axis(NamedTuple):
    start: Any
    step: Any
    length: int
    values: Sequence[Any]
    """Those that decide the dtype."""

    @staticmethod
    def of(key: slice) -> "_Axis":
        start, stop, step = scalar_values(
            (key.start or 0, key.stop, 1 if key.step is None else key.step)
        )
        if not np.iscomplexobj(step):
            return _Axis(start, step, math.ceil((stop - start) / step), (start, stop, step))
        count = int(abs(step))
        return _Axis(start, (stop - start) / max(count - 1, 1), count, (start, stop, abs(step)))


def _points(key: slice) -> DistArray:
    if not np.iscomplexobj(key.step):
        return arange(key.start or 0, key.stop, key.step)
    axis = _Axis.of(key)
    return arange(axis.length, dtype=np.result_type(*axis.values)) * axis.step + axis.start


mgrid: _Grid[DistArray] = _Grid(sparse=False)
ogrid: _Grid[tuple[DistArray, ...]] = _Grid(sparse=True)
