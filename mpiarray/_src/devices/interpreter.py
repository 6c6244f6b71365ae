"""Running a program one step after the other, on any device."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ..layout.caching import cached
from ..layout.region import Shape
from .base import Block, Device, DType, Inputs, Kernel, Outputs
from .program import Basic, Program, Step


def interpreted(program: Program, inputs: Inputs, device: Device) -> Kernel:
    """`Device.compile` without a compiler."""
    samples = [np.empty(0, v.dtype) if hasattr(v, "dtype") else v for v in inputs]
    for step in program.steps:
        for dtype in step.dtypes:
            device.check_dtype(dtype)
            samples.append(np.empty(0, dtype))
        if isinstance(step.function, np.ufunc):
            arguments = [samples[value] for value in step.arguments]
            device.check_ufunc(step.function, arguments, dict(step.options))
    return _Interpreter(program, device)


class _Interpreter:
    """A kernel whose intermediate values share a few buffers, each of the size of the outputs."""

    def __init__(self, program: Program, device: Device) -> None:
        self._device, self._code = device, _allocated(program)
        self._calls = [_call_of(step, device) for step in program.steps]
        self._memory: list[Block] = []
        self._scratch: dict[Shape, list[Block]] = {}

    def __call__(self, inputs: list[Any], outputs: Outputs) -> None:
        places = [*inputs, *outputs, *self._buffers(outputs[0].shape)]
        for call, (reads, writes) in zip(self._calls, self._code.places, strict=True):
            call([places[at] for at in reads], tuple([places[at] for at in writes]))
        for output, at in zip(outputs, self._code.results, strict=True):
            if places[at] is not output:
                self._device.copy(output, places[at])

    def _buffers(self, shape: Shape) -> list[Block]:
        if shape not in self._scratch:
            size = math.prod(shape)
            if not self._memory or self._memory[0].size < size:
                self._memory = [self._device.empty((size,), dtype) for dtype in self._code.buffers]
                self._scratch.clear()
            self._scratch[shape] = [memory[:size].reshape(shape) for memory in self._memory]
        return self._scratch[shape]


class _Code(NamedTuple):
    """A place is an input, an output or a buffer, numbered in this order."""

    places: tuple[tuple[tuple[int, ...], tuple[int, ...]], ...]
    """Those that each step reads and writes."""
    buffers: tuple[DType, ...]
    results: tuple[int, ...]


@cached
def _allocated(program: Program) -> _Code:
    """Only the last step writes to an output, since that may be an input too."""
    last_use = {value: n for n, step in enumerate(program.steps) for value in step.arguments}
    first_buffer = program.input_count + len(program.results)
    place_of = list(range(program.input_count))
    buffers: list[DType] = []
    idle: list[int] = []
    places = []

    def take(dtype: DType) -> int:
        at = next((at for at in reversed(idle) if buffers[at - first_buffer] == dtype), None)
        if at is None:
            buffers.append(dtype)
            return first_buffer + len(buffers) - 1
        idle.remove(at)
        return at

    for number, step in enumerate(program.steps):
        spent = {value for value in step.arguments if last_use[value] == number}
        idle += [place_of[v] for v in spent - {*program.results} if v >= program.input_count]
        for dtype in step.dtypes:
            if step is program.steps[-1] and len(place_of) in program.results:
                place_of.append(program.input_count + program.results.index(len(place_of)))
            else:
                place_of.append(take(dtype))
        reads = tuple(place_of[value] for value in step.arguments)
        places.append((reads, tuple(place_of[-len(step.dtypes) :])))
    return _Code(tuple(places), tuple(buffers), tuple(place_of[v] for v in program.results))


def _call_of(step: Step, device: Device) -> Kernel:
    if isinstance(step.function, Basic):
        call = functools.partial(_run_basic, step.function, device)
    else:
        call = functools.partial(device.apply, step.function, options=dict(step.options))
    return np.errstate(**dict(step.errors))(call) if step.errors else call


def _run_basic(kind: Basic, device: Device, inputs: Inputs, outputs: Outputs) -> None:
    if kind is Basic.WHERE:
        values = device.xp.where(*map(device.from_host, inputs))
    else:
        values = device.from_host(inputs[0])
        values = values if kind is Basic.CAST else getattr(values, kind.value)
    device.copy(outputs[0], values)
