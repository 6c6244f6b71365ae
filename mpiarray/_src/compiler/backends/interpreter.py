"""Running a program one step after the other, on any device."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ...devices.base import Block, Device, DType, Inputs, Kernel, Outputs
from ...layout.caching import cached
from ...layout.region import Shape
from ..program import Basic, Errors, Program, Step


def check_program(program: Program, device: Device) -> None:
    """Raise if the device cannot run it."""
    dtypes = program.dtypes()
    for step in program.steps:
        for dtype in step.dtypes:
            device.check_dtype(dtype)
        if isinstance(step.function, np.ufunc):
            device.check_ufunc(step.function, [np.empty(0, dtypes[n]) for n in step.arguments], {})


class Interpreter:
    """A `Kernel` whose intermediate values share a few buffers, each of the size of the outputs.

    It serves what is not compiled, and is the measure of what is.
    """

    def __init__(self, program: Program, device: Device) -> None:
        self._device, self._code = device, _allocated(program)
        errors = next((step.errors for step in program.steps if step.errors), ())
        self._calls = [_call_of(step, device, errors) for step in program.steps]
        self._errors = dict(errors)
        self._memory: list[Block] = []
        self._scratch: dict[Shape, list[Block]] = {}

    def __call__(self, inputs: list[Any], outputs: Outputs) -> None:
        places = [*inputs, *outputs, *self._buffers(outputs[0].shape)]
        with np.errstate(**self._errors):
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
    first_buffer = len(program.inputs) + len(program.results)
    place_of = list(range(len(program.inputs)))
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
        idle += [place_of[v] for v in spent - {*program.results} if v >= len(program.inputs)]
        for dtype in step.dtypes:
            if step is program.steps[-1] and len(place_of) in program.results:
                place_of.append(len(program.inputs) + program.results.index(len(place_of)))
            else:
                place_of.append(take(dtype))
        reads = tuple(place_of[value] for value in step.arguments)
        places.append((reads, tuple(place_of[-len(step.dtypes) :])))
    return _Code(tuple(places), tuple(buffers), tuple(place_of[v] for v in program.results))


def _call_of(step: Step, device: Device, outer: Errors) -> Kernel:
    if isinstance(step.function, Basic):
        call = functools.partial(_run_basic, step.function, device)
    else:
        call = functools.partial(device.apply, step.function, options={})
    return np.errstate(**dict(step.errors))(call) if step.errors not in ((), outer) else call


def _run_basic(kind: Basic, device: Device, inputs: Inputs, outputs: Outputs) -> None:
    if kind is Basic.WHERE:
        values = device.xp.where(*map(device.from_host, inputs))
    else:
        values = device.from_host(inputs[0])
        values = values if kind is Basic.CAST else getattr(values, kind.value)
    device.copy(outputs[0], values)
