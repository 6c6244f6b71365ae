"""Reduce an expression piece by piece, with the bits that NumPy gives for the stored array.

A rank may store an expression at any time, so the result must not depend on whether it has.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..devices import Block, Device
from ..devices.base import DType
from ..layout.flat import boxes_of_run
from ..layout.region import Region, Span, intersection, relative_to, shape_of
from .backends.native import objects_of
from .evaluation import evaluate, numbered, planned
from .expressions import Expression, Load, View, apply, constant, current_errors, structure
from .indices import box_of, fixed, of_box
from .lowering import Store, lower
from .memory import Memory
from .ordering import tile_size
from .passes import Routine
from .program import Buffer, Launch, Window

Piece = Sequence[Region]
"""Boxes that are stored one after the other."""

_SUMS_BUFFERS_IN_TURN = np.lib.NumpyVersion(np.__version__) < "2.3.0"
"""Later versions add all of a contiguous array pairwise."""
_SHORTEST_RUN = 128
"""NumPy halves no shorter one."""
_FEWEST_PAIRWISE = 8
_NARROWEST = 32
"""A slab along the last axis has at least so many columns."""
_BYTE = np.dtype(np.uint8)


def reduced(
    value: Expression, ufunc: np.ufunc, axes: tuple[int, ...], dtype: DType, device: Device
) -> Block | None:
    """`Device.reduce` without options. None if that needs the stored array."""
    has_order = dtype.kind in "fc" and ufunc in (np.add, np.multiply)
    if has_order and (device.is_gpu or dtype != value.dtype or dtype == np.float16):
        return None
    is_short = axes == (len(value.shape) - 1,) and value.shape[-1] < _FEWEST_PAIRWISE
    if is_short and value.shape[1:] and ufunc is np.add and dtype.kind == "f":
        return evaluate(_sum_of_components(value), device)
    fewest, most = device.piece_sizes
    if value.size <= 8 * most:  # stored, it is still in the cache
        return None
    size = tile_size(value.size, (4 * fewest, 8 * most))
    if any(n > 1 for axis, n in enumerate(value.shape) if axis not in axes):
        return _in_slabs(value, ufunc, axes, dtype, device, size)
    if has_order and ufunc is not np.add:
        return None
    total = (_sum if has_order else _in_any_order)(value, ufunc, dtype, device, size)
    return total.reshape((1,) * (len(value.shape) - len(axes)))


def _sum_of_components(value: Expression) -> Expression:
    """Over a short last axis. NumPy, which is slow at that, adds them to zero in turn."""
    (*shape, count), errors = value.shape, current_errors()
    total: Expression = constant(0, value.dtype)
    for number in range(count):
        term = View(value, (*of_box(box_of(tuple(shape))), fixed(number)), tuple(shape))
        (total,) = apply(np.add, [total, term], errors)
    return total


def _in_slabs(
    value: Expression,
    ufunc: np.ufunc,
    axes: tuple[int, ...],
    dtype: DType,
    device: Device,
    size: int,
) -> Block | None:
    """Cut along an axis that stays. No slab is one element thick, or NumPy would drop the axis."""
    shape = value.shape
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    axis = next((axis for axis in kept if shape[axis] >= 64), max(kept, key=shape.__getitem__))
    is_narrow = math.prod(shape[axis + 1 :]) < _NARROWEST and min(axes, default=axis) < axis
    thinnest = _NARROWEST if is_narrow else 2
    count = shape[axis] // max(size * shape[axis] // value.size, thinnest)
    if count < 2:
        return None
    spans = [(n * shape[axis] // count, (n + 1) * shape[axis] // count) for n in range(count)]
    boxes = [(*box_of(shape[:axis]), span, *box_of(shape[axis + 1 :])) for span in spans]
    result = device.empty(tuple(shape[axis] for axis in kept), dtype)
    slabs = _computed(value, ("slabs", axis, count), lambda: [[box] for box in boxes], device)
    for number, slab in enumerate(slabs):
        part = result[(*[slice(None)] * kept.index(axis), slice(*spans[number]))]
        slab = slab.reshape(shape_of(boxes[number]))
        device.copy(part, device.reduce(ufunc, slab, axes, dtype, {}))
    return result


def _in_any_order(
    value: Expression, ufunc: np.ufunc, dtype: DType, device: Device, size: int
) -> Block:
    runs = _equal_runs(value.size, size)
    totals = device.empty((len(runs),), dtype)
    for number, run in enumerate(_runs_of(value, runs, device)):
        device.copy(totals[number, ...], device.reduce(ufunc, run, (0,), dtype, {}))
    return device.reduce(ufunc, totals, (0,), dtype, {})


def _sum(value: Expression, add: np.ufunc, dtype: DType, device: Device, size: int) -> Block:
    if _SUMS_BUFFERS_IN_TURN:
        runs = _equal_runs(value.size, -(-size // np.getbufsize()) * np.getbufsize())
        pieces, zero = _runs_of(value, runs, device), dtype.type(0)
        return np.asarray(functools.reduce(lambda t, run: add.reduce(run, initial=t), pieces, zero))
    tree = _halves(0, value.size, max(size, _SHORTEST_RUN), 4 if dtype.kind == "c" else 8)
    totals = list(map(add.reduce, _runs_of(value, tuple(_leaves(tree)), device)))
    return np.asarray(_added(tree, iter(totals)))


def _equal_runs(length: int, size: int) -> tuple[Span, ...]:
    return tuple((start, min(start + size, length)) for start in range(0, length, size))


def _halves(start: int, stop: int, size: int, multiple: int) -> Any:
    """NumPy's pairwise order: a span of at most `size`, or a list of two such trees."""
    if stop - start <= size:
        return start, stop
    middle = start + (stop - start) // 2 // multiple * multiple
    return [_halves(start, middle, size, multiple), _halves(middle, stop, size, multiple)]


def _leaves(tree: Any) -> list[Span]:
    return [tree] if type(tree) is tuple else _leaves(tree[0]) + _leaves(tree[1])


def _added(tree: Any, totals: Iterator[Any]) -> Any:
    if type(tree) is tuple:
        return next(totals)
    return _added(tree[0], totals) + _added(tree[1], totals)


def _runs_of(value: Expression, runs: tuple[Span, ...], device: Device) -> Iterator[Block]:
    """These runs of its elements in C order."""

    def pieces() -> list[Piece]:
        return [[box for box, _ in boxes_of_run(run, value.shape)] for run in runs]

    return _computed(value, runs, pieces, device)


def _computed(value: Expression, name: Any, pieces: Any, device: Device) -> Iterator[Block]:
    """Each of `pieces()` in turn, as a vector in one buffer. `name` stands for them."""
    key, loads = structure([value])
    blocks = [load.source for load in loads]
    strides = tuple([block.strides for block in blocks])
    routine, sizes = planned(
        (key, name, strides, device), lambda: _routine(value, loads, pieces(), strides, device)
    )
    blocks.append(device.empty((max(sizes) * value.dtype.itemsize,), _BYTE))
    vector, objects = blocks[-1].view(value.dtype), objects_of(blocks)
    for runners, size in zip(routine.begin(), sizes, strict=True):
        for run in runners:
            run(blocks, objects)
        yield vector[:size]
    routine.flags.report()


def _routine(
    value: Expression, loads: Sequence[Load], pieces: Sequence[Piece], strides: Any, device: Device
) -> tuple[Routine, list[int]]:
    memory, into = Memory(strides, {}), Load(Buffer(len(loads), value.shape, value.dtype, 0))
    cells = list(lower([Store(into, value)], box_of(value.shape), numbered(loads)))
    phases, sizes = [], []
    for piece in pieces:
        launches, size = [], 0
        for box in piece:
            shape = shape_of(box)
            buffer = Buffer(len(loads), shape, value.dtype, size * value.dtype.itemsize)
            size += math.prod(shape)
            for cell, launch in cells:
                if (both := intersection(box, cell)) is not None:
                    launches.append(_redirected(launch, cell, both, box, buffer))
        phases.append(list(map(memory.arranged, launches)))
        sizes.append(size)
    return Routine(phases, memory, device, eager=False), sizes


def _redirected(launch: Launch, cell: Region, part: Region, box: Region, buffer: Buffer) -> Launch:
    """A part of a cell's launch, which writes to the buffer that holds `box`."""
    output = Window(buffer, of_box(relative_to(part, box)))
    return launch.clipped(relative_to(part, cell))._replace(outputs=(output,))
