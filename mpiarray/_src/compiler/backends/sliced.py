"""Launches on views of the blocks, a piece at a time: for GPUs, and for the interpreter."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...devices import Block, Device
from ...devices.base import Kernel
from ...layout.index import as_slice
from ...layout.region import Shape
from ...layout.tiles import tiles
from ..indices import FIXED
from ..program import Basic, Launch, Program, Window
from . import cuda
from .interpreter import Interpreter

Runner = Callable[[Sequence[Block], bytes], None]
"""It takes the blocks, and `native.objects_of` them."""


class _Slicer:
    """Makes the view of a window. It has length 1 in the loops that repeat its elements."""

    def __init__(self, window: Window, shape: Shape, device: Device) -> None:
        self._buffer, index = window
        self._device = device
        entries = (
            start if loop == FIXED else as_slice(range(start, start + step * shape[loop], step))
            for loop, start, step in index
        )
        self._key = (*entries, ...)
        loops = [axis.loop for axis in index if axis.loop != FIXED]
        self._order = None if loops == sorted(loops) else tuple(np.argsort(loops).tolist())
        self.repeats = tuple(loop for loop in range(len(shape)) if loop not in loops)
        self._spread = (*(slice(None) if n in loops else None for n in range(len(shape))), ...)

    def __call__(self, blocks: Sequence[Block]) -> Any:
        number, shape, dtype, offset = self._buffer
        block = blocks[number]
        if offset is not None:
            where = slice(offset, offset + int(np.prod(shape)) * dtype.itemsize)
            block = self._device.slot(block, where, shape, dtype)
        elif not shape and self._device.is_gpu and isinstance(block, np.ndarray):
            return block[()]
        view = block[self._key]
        view = view if self._order is None else view.transpose(self._order)
        return view[self._spread] if self.repeats else view

    def within(self, view: Any, tile: tuple[slice, ...]) -> Any:
        if not view.ndim:
            return view
        if self.repeats:
            tile = tuple(slice(None) if n in self.repeats else cut for n, cut in enumerate(tile))
        return view[tile]


def copies_by_slices(launches: Sequence[Launch], device: Device) -> Runner:
    """On a GPU they take one kernel, however many they are."""
    targets = [_Slicer(launch.outputs[0], launch.shape, device) for launch in launches]
    sources = [_Slicer(launch.inputs[0], launch.shape, device) for launch in launches]

    def run(blocks: Sequence[Block], objects: bytes) -> None:
        into = [view(blocks) for view in targets]
        views = (view(blocks) for view in sources)
        pairs = zip(views, launches, strict=True)
        device.copy_each(into, [device.xp.broadcast_to(v, one.shape) for v, one in pairs])

    return run


def launches_by_slices(launches: Sequence[Launch], device: Device) -> Runner:
    sliced = [_Sliced(launch, device) for launch in launches]

    def run(blocks: Sequence[Block], objects: bytes) -> None:
        kernels: dict[Program, Kernel] = {}  # with their buffers, which are not to be kept
        for launch in sliced:
            if (kernel := kernels.get(launch.program)) is None:
                kernel = kernels[launch.program] = _kernel_for(launch.program, device)
            launch.run(kernel, blocks)

    return run


def _kernel_for(program: Program, device: Device) -> Kernel:
    step_by_step = Interpreter(program, device)
    return cuda.kernel_for(program, device, step_by_step) if device.is_gpu else step_by_step


class _Sliced:
    def __init__(self, launch: Launch, device: Device) -> None:
        self.program, self._shape, self._device = launch.program, launch.shape, device
        self._inputs = [_Slicer(window, launch.shape, device) for window in launch.inputs]
        self._outputs = [_Slicer(window, launch.shape, device) for window in launch.outputs]
        steps, self._reduces = self.program.steps, any(self.program.reducers)
        has_temporaries = steps[1:] or steps[0].function is Basic.WHERE
        is_whole = not self._reduces and (device.is_gpu or not has_temporaries)
        self._size = (
            launch.size if is_whole else device.piece_sizes[1] // (1 if device.is_gpu else 2)
        )
        self._is_whole = self._size >= launch.size

    def run(self, kernel: Kernel, blocks: Sequence[Block]) -> None:
        inputs = [view(blocks) for view in self._inputs]
        outputs = [view(blocks) for view in self._outputs]
        if self._is_whole:
            self._compute(kernel, inputs, outputs, self._shape)
            return
        pairs = list(zip(self._inputs + self._outputs, inputs + outputs, strict=True))
        for tile in tiles(self._shape, self._size):
            parts = [slicer.within(view, tile) for slicer, view in pairs]
            shape = tuple([cut.stop - cut.start for cut in tile])
            self._compute(kernel, parts[: len(inputs)], parts[len(inputs) :], shape)

    def _compute(
        self, kernel: Kernel, inputs: list[Any], outputs: list[Block], shape: Shape
    ) -> None:
        if not self._reduces:
            kernel(inputs, tuple(outputs))
            return
        device, pairs = self._device, list(zip(outputs, self.program.reducers, strict=True))
        terms = tuple(device.empty(shape, out.dtype) if reducer else out for out, reducer in pairs)
        kernel(inputs, terms)
        for (out, reducer), term, slicer in zip(pairs, terms, self._outputs, strict=True):
            if reducer:
                total = device.reduce(reducer, term, slicer.repeats, out.dtype, {"keepdims": True})
                device.apply(reducer, (out, total), (out,), {})
