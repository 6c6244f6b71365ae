"""Arithmetic and geometric progressions."""

import functools
import math
import operator
from typing import Any, Literal, overload

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike, NDArray

from ...array.distarray import DistArray
from ...array.taping import is_taped
from ...comm.opening import open_device
from ...devices import Block, Device
from ...devices.base import DType
from ...dispatch.arguments import (
    dtype_sample,
    is_replicated,
    is_true,
    sample_of,
    scalar_values,
    stacked,
    with_axes,
)
from ...dispatch.placing import fresh_tiling, tiling_of
from ...layout.layout import Layout, layout_of
from ...layout.region import Region
from ...ops.arrays import as_array, move_result
from ...ops.creation import allocate, fill_boxes, mesh_and_device
from ..declaring import creator


@creator
def arange(
    start: Any = None,
    stop: Any = None,
    step: Any = None,
    dtype: DTypeLike | None = None,
    *,
    layout: Layout | None = None,
    device: str | None = None,
) -> DistArray:
    """Evenly spaced values, bit for bit those of NumPy. No communication."""
    start, stop, step = scalar_values((start, stop, 1 if step is None else step))
    if stop is None:
        start, stop = None, start
    if stop is None:
        raise TypeError("arange() requires stop to be specified.")
    if any(np.asarray(v).dtype.kind in "mM" for v in (start, stop, step, np.empty(0, dtype))):
        start, stop, step, dtype = _as_ticks(start, stop, step, dtype)
        head, length = _head_and_length(start, stop, step, np.dtype(np.int64))
    else:
        start = 0 if start is None else start
        samples = (np.arange(bound, bound, step, dtype=dtype) for bound in (start, stop))
        dtype = np.result_type(*samples) if dtype is None else next(samples).dtype
        head, length = _head_and_length(start, stop, step, dtype)
    array = allocate(tiling_of((length,), layout), dtype, device)
    return fill_boxes(array, functools.partial(_write_range, head))


def _as_ticks(start: Any, stop: Any, step: Any, dtype: Any) -> tuple[int, int, int, DType]:
    """A range of dates or durations as integers, and the dtype that counts in those."""
    if start is not None and np.asarray(start).dtype.kind == "i" and np.dtype(dtype).kind == "M":
        start = np.array(start, dtype)[()]  # so many ticks since 1970
    if start is None:
        start = np.arange(0, step=step, dtype=dtype or np.asarray(stop).dtype).dtype.type(0)
    probe = np.arange(start, start, step, dtype=dtype)
    if probe.dtype.kind == "M" and np.asarray(stop).dtype.kind in "mi":
        stop = np.datetime64(start) + stop
    stop_probe = np.arange(stop, stop, step, dtype=dtype or probe.dtype.kind + "8")
    dtype = np.result_type(probe, stop_probe)
    first, last = (int(np.array(bound, dtype).astype(np.int64)) for bound in (start, stop))
    tick = dtype.str.replace("M8", "m8")
    return first, last, int(np.array(step, tick).astype(np.int64)), dtype


def _head_and_length(start: Any, stop: Any, step: Any, dtype: DType) -> tuple[NDArray[Any], int]:
    """NumPy casts the first two values to `dtype`, and continues with their difference."""
    ratio = (stop - start) / step
    steps = min(ratio.real, ratio.imag) if isinstance(ratio, complex) else float(ratio)
    if not math.isfinite(steps):
        raise ValueError(f"arange: cannot compute the length from {start} to {stop} by {step}")
    underflowed = ratio == 0 and stop != start and math.copysign(1, steps) > 0
    length = 1 if underflowed else max(math.ceil(steps), 0)
    if dtype.kind == "b" and length > 2:
        raise TypeError("arange() is only supported for booleans when the result has length <= 2")
    head = np.zeros(2, dtype)
    for index in range(min(length, 2)):
        head[index] = start + step if index else start
    return head, length


def _write_range(head: NDArray[Any], device: Device, block: Block, region: Region) -> None:
    ((start, stop),) = region
    if stop > 2:
        work = head.astype(np.float32 if head.dtype == np.float16 else head.dtype.type)
        values = device.xp.arange(start, stop).astype(work.dtype, copy=False)
        values *= (work[1:] - work[:1])[0]
        values += work[0]
        device.copy(block, values)
    device.copy(block[: max(2 - start, 0)], device.from_host(head[start:stop]))


@overload
def linspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, retstep: Literal[False] = False,
    dtype: DTypeLike | None = None, axis: int = 0,
    *, layout: Layout | None = None, device: str | None = None,
) -> DistArray: ...  # fmt: skip
@overload
def linspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, retstep: bool = ...,
    dtype: DTypeLike | None = None, axis: int = 0,
    *, layout: Layout | None = None, device: str | None = None,
) -> tuple[DistArray, Any]: ...  # fmt: skip
@creator
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    layout: Layout | None = None,
    device: str | None = None,
) -> DistArray | tuple[DistArray, Any]:
    """`num` evenly spaced values, bit for bit those of NumPy.

    No communication, unless an end is a sharded array.
    """
    num, (start, stop) = operator.index(num), map(_plain_if_replicated, (start, stop))
    if isinstance(start, DistArray) or isinstance(stop, DistArray):
        values, step = _linspace_of_arrays(start, stop, num, endpoint, dtype, axis)
        values = values if device is None else values.to_device(device)
        values = values if layout is None else values.redistribute(layout)
        return (values, step) if retstep else values
    work = np.linspace(start, stop, min(num, 0)).dtype
    start, stop = np.broadcast_arrays(np.asarray(start, work), np.asarray(stop, work))
    axis = normalize_axis_index(axis, start.ndim + 1)
    intervals, delta = num - 1 if endpoint else num, stop - start
    step = delta / intervals if intervals > 0 else np.nan
    has_step = intervals > 0 and np.all(step != 0)
    shape = (*start.shape[:axis], num, *start.shape[axis:])
    array = allocate(tiling_of(shape, layout), work if dtype is None else np.dtype(dtype), device)
    open_device(array.mesh, device).check_dtype(work)

    def write(device: Device, block: Block, region: Region) -> None:
        key: Any = (None, *(slice(*span) for span in region[:axis] + region[axis + 1 :]))

        def own(values: Any) -> Block:
            return device.from_host(np.asarray(values)[key])

        index = device.xp.arange(*region[axis]).astype(work).reshape((-1,) + (1,) * start.ndim)
        if has_step:
            values = index * own(step) + own(start)
        else:  # a step that underflows must be applied in two parts
            values = index / max(intervals, 1) * own(delta) + own(start)
        if endpoint and region[axis][1] == num > 1:
            device.copy(values[-1:], own(stop))
        values = device.xp.floor(values) if array.dtype.kind in "iu" else values
        device.copy(device.xp.moveaxis(block, axis, 0), values)

    fill_boxes(array, write)
    return (array, step) if retstep else array


def _plain_if_replicated(end: Any) -> Any:
    end = stacked(end)
    return (
        np.asarray(end)
        if isinstance(end, DistArray) and is_replicated(end) and not is_taped(end)
        else end
    )


def _linspace_of_arrays(
    start: Any, stop: Any, num: int, endpoint: bool, dtype: Any, axis: int
) -> tuple[Any, Any]:
    """`linspace` as elementwise work, and its step."""
    mesh, device = mesh_and_device((start, stop))
    work = np.linspace(dtype_sample(start), dtype_sample(stop), min(num, 0)).dtype
    start, stop = (as_array(end, start, stop).astype(work) for end in (start, stop))
    intervals, delta = num - 1 if endpoint else num, stop - start
    step: Any = delta / intervals if intervals > 0 else np.nan
    index = arange(num, dtype=work, device=device, layout=layout_of(fresh_tiling(mesh, (num,))))
    index = index[(slice(None), *[None] * delta.ndim)]
    if intervals > 0 and not is_true((step == 0).any()):
        values = index * step + start
    else:  # a step that underflows must be applied in two parts
        values = index / max(intervals, 1) * delta + start
    if endpoint and num > 1:
        values[-1, ...] = stop
    values = np.floor(values) if dtype is not None and np.dtype(dtype).kind in "iu" else values
    return np.moveaxis(values, 0, axis).astype(work if dtype is None else dtype, copy=False), step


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
