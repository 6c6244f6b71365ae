"""Coordinate grids, and other creators on top of `arange` and `linspace`."""

import math
from collections.abc import Sequence
from typing import Any, Generic, Literal, NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...devices import Block, Device
from ...dispatch.arguments import is_true, sample_of, scalar_values, with_axes
from ...dispatch.placing import fresh_tiling, mesh_of
from ...layout.layout import Layout, layout_of
from ...layout.region import Region, ShapeLike, as_shape
from ...ops.arrays import as_array, move_result
from ...ops.creation import fill_boxes, mesh_and_device
from ..composing import on_axis
from ..declaring import creator
from .filled import empty, full
from .ranges import arange, linspace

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

    def write(device: Device, block: Block, region: Region) -> None:
        for number, axis in enumerate(range(*region[0])):
            line = device.xp.arange(*region[axis + 1])
            device.copy(block[number], on_axis(line, axis, len(shape)))

    return fill_boxes(empty((len(shape), *shape), dtype, layout=layout, device=device), write)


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


@creator
def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    layout: Layout | None = None,
    device: str | None = None,
) -> DistArray:
    """`base` to evenly spaced powers. No communication."""
    if np.ndim(base):
        start, stop, base = np.broadcast_arrays(start, stop, base)
        base = np.expand_dims(base, axis)
    powers: Any = linspace(start, stop, num, endpoint, axis=axis, layout=layout, device=device)
    result = np.power(base, powers)
    return move_result(result.astype(dtype or result.dtype, copy=False), None, layout)


@creator
def geomspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    layout: Layout | None = None,
    device: str | None = None,
) -> DistArray:
    """A geometric progression, with exact ends. No communication."""
    start, stop = scalar_values((start, stop))
    work = np.geomspace(sample_of(start), sample_of(stop), 0).dtype
    first, last = np.broadcast_arrays(*(with_axes(end, 0).astype(work) for end in (start, stop)))
    if is_true(((first == 0) | (last == 0)).any()):
        raise ValueError("Geometric sequence cannot include zero")
    sign = np.sign(first)
    exponents = np.log10(first / sign), np.log10(last / sign)
    result: Any = logspace(*exponents, num, endpoint, axis=axis, layout=layout, device=device)
    points = np.moveaxis(result, axis, 0)
    points *= sign
    points[:1] = first
    if endpoint:
        points[1:][-1:] = last
    return move_result(result.astype(dtype or work, copy=False), None, layout)
