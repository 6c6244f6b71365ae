"""Coordinate grids, and other creators on top of `arange` and `linspace`."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ...array.distarray import DistArray
from ...dispatch.arguments import is_true, sample_of, scalar_values, with_axes
from ...dispatch.operands import Context
from ...dispatch.placing import mesh_of
from ...dispatch.regularising import takes_boxes
from ...layout.layout import Layout
from ...layout.region import ShapeLike, as_shape
from ...ops.arrays import move_result
from ...ops.creation import fill_blocks
from ..composing import on_axis
from ..declaring import creator
from .filled import empty, full
from .ranges import arange, linspace


@creator
@takes_boxes
def meshgrid(
    *xi: Any,
    copy: bool = True,
    sparse: bool = False,
    indexing: str = "xy",
    layout: Layout | None = None,
) -> tuple[DistArray, ...]:
    """Coordinate arrays from vectors. Collective: each rank gets the parts that it needs."""
    np.meshgrid(indexing=indexing)  # type: ignore[call-overload]
    context, axes = Context.of(xi, layout), list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    lines = [on_axis(context.array(x).ravel(), a, len(xi)) for x, a in zip(xi, axes, strict=True)]
    if sparse:
        return tuple(line.copy() if copy else line for line in lines)
    shape = np.broadcast_shapes(*(line.shape for line in lines))
    if not copy and layout is None:
        return tuple(np.broadcast_to(line, shape) for line in lines)  # type: ignore[misc]
    with context.mesh:  # type: ignore[attr-defined]
        return tuple(full(shape, line, layout=layout, device=line.device) for line in lines)


@creator
@takes_boxes
def indices(
    dimensions: ShapeLike,
    dtype: DTypeLike = int,
    sparse: bool = False,
    *,
    layout: Layout | None = None,
    device: str | None = None,
) -> Any:
    """The indices of a grid, stacked along axis 0, or as one vector each. No communication."""
    shape = as_shape(dimensions)
    if sparse:
        with mesh_of(layout):  # type: ignore[attr-defined]
            lines = (arange(length, dtype=dtype, device=device) for length in shape)
            return tuple(on_axis(line, axis, len(shape)) for axis, line in enumerate(lines))
    result = empty(
        (len(shape), *shape), dtype, layout=layout or _stack_layout(shape), device=device
    )
    where = result._share.device

    def write(block: Any, region: Any) -> None:
        for number, axis in enumerate(range(*region[0])):
            where.copy(block[number], on_axis(where.xp.arange(*region[axis + 1]), axis, len(shape)))

    return fill_blocks(result, write)


def _stack_layout(shape: tuple[int, ...]) -> Layout:
    """Unpacking the stack must give arrays in the default layout, however small they are."""
    return empty(shape, device="meta")[None].layout


class _Grid:
    """``mgrid[...]`` makes a dense grid of coordinates from slices, and ``ogrid[...]`` an open one.

    A step that is imaginary is a number of points. No communication.
    """

    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return _points(key)
        axes = [_Axis.of(entry) for entry in key]
        dtype = np.result_type(0, *(value for axis in axes for value in axis.values))
        grid = indices([axis.count for axis in axes], dtype, self._sparse)
        for number, axis in enumerate(axes):
            coordinates = grid[number]
            coordinates *= axis.step
            coordinates += axis.start
        return grid


class _Axis(NamedTuple):
    start: Any
    step: Any
    count: int  # type: ignore[assignment]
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


def _points(key: slice) -> Any:
    if not np.iscomplexobj(key.step):
        return arange(key.start or 0, key.stop, key.step)
    axis = _Axis.of(key)
    return arange(axis.count, dtype=np.result_type(*axis.values)) * axis.step + axis.start


mgrid, ogrid = _Grid(sparse=False), _Grid(sparse=True)


@creator
@takes_boxes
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
@takes_boxes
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
