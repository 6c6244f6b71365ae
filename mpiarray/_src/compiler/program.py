"""A loop program, which is what the back ends compile, and its launch on windows of arrays."""

import math
from collections.abc import Hashable, Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from ..devices.base import DType
from ..layout.region import Region, Shape, shape_of
from .indices import Index, compose, of_box

Errors = tuple[tuple[str, Any], ...]
"""The items of `numpy.geterr`. Empty for a step that has no floating-point errors."""


class Basic(Enum):
    """The steps that are not ufuncs."""

    CAST = "cast"
    REAL = "real"
    IMAG = "imag"
    WHERE = "where"

    __hash__ = object.__hash__  # an Enum's own is written in Python


class Step(NamedTuple):
    function: np.ufunc | Basic
    arguments: tuple[int, ...]
    """Those of a ufunc have the dtypes of its loop."""
    dtypes: tuple[DType, ...]
    """Of its results, which get the next numbers."""
    errors: Errors


class Program(NamedTuple):
    """What is done at one point of a loop nest: all inputs are read, then all outputs written.

    Values are numbered: the inputs, then the steps' results. It has no shapes and no numbers.
    """

    inputs: tuple[DType, ...]
    steps: tuple[Step, ...]
    results: tuple[int, ...]
    """Distinct results of steps, in the dtypes of the outputs."""
    reducers: tuple[np.ufunc | None, ...]
    """For each output, what combines the result with its present value. None overwrites that."""

    def dtypes(self) -> list[DType]:
        """Of all values."""
        return [*self.inputs, *(dtype for step in self.steps for dtype in step.dtypes)]


class Buffer(NamedTuple):
    """One of the numbered blocks that a pass is given. One without axes may be on the host."""

    number: int
    shape: Shape
    dtype: DType
    offset: int | None = None
    """If given, the block is bytes, and this array lies there in C order."""


class Window(NamedTuple):
    source: Any
    """A `Buffer`, by the time that a pass runs."""
    index: Index  # type: ignore[assignment]


class Launch(NamedTuple):
    program: Program
    shape: Shape
    inputs: tuple[Window, ...]
    outputs: tuple[Window, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def viewed(self, index: Index, shape: Shape) -> "Launch":
        """The same work, or some of it, in other loops."""
        inputs, outputs = (
            tuple([Window(source, compose(own, index)) for source, own in windows])
            for windows in (self.inputs, self.outputs)
        )
        return Launch(self.program, shape, inputs, outputs)

    def clipped(self, box: Region) -> "Launch":
        return self.viewed(of_box(box), shape_of(box))


def copy_launch(target: Window, source: Window, shape: Shape) -> Launch:
    dtypes = (source.source.dtype,)
    program = Program(dtypes, (Step(Basic.CAST, (0,), dtypes, ()),), (1,), (None,))
    return Launch(program, shape, (source,), (target,))


class Builder:
    """Collects a launch. Equal reads, and equal steps, become one."""

    def __init__(self) -> None:
        self._inputs: dict[Hashable, int] = {}  # until the end, their numbers are below 0
        self._steps: list[Step] = []
        self._firsts: dict[Step, int] = {}
        self._dtypes: dict[int, DType] = {}
        self._count = 0
        self._stores: list[tuple[Window, int, np.ufunc | None]] = []

    def load(self, window: Window) -> int:
        value = self._inputs.setdefault(window, ~len(self._inputs))
        self._dtypes[value] = window.source.dtype
        return value

    def apply(self, step: Step) -> int:
        """The number of its first result."""
        if step not in self._firsts:
            self._firsts[step] = self._append(step)
        return self._firsts[step]

    def store(self, window: Window, value: int, reducer: np.ufunc | None = None) -> None:
        if value < 0 or any(value == other for _, other, _ in self._stores):
            value = self._append(Step(Basic.CAST, (value,), (self._dtypes[value],), ()))
        self._stores.append((window, value, reducer))

    def include(self, launch: Launch) -> None:
        values = list(map(self.load, launch.inputs))
        for step in launch.program.steps:
            first = self.apply(step._replace(arguments=tuple(values[n] for n in step.arguments)))
            values += range(first, first + len(step.dtypes))
        program = launch.program
        for window, n, reducer in zip(
            launch.outputs, program.results, program.reducers, strict=True
        ):
            self.store(window, values[n], reducer)

    def _append(self, step: Step) -> int:
        self._steps.append(step)
        self._dtypes.update(enumerate(step.dtypes, first := self._count))
        self._count += len(step.dtypes)
        return first

    def launch(self, shape: Shape) -> Launch:
        inputs: Any = tuple(self._inputs)

        def numbered(values: tuple[int, ...]) -> tuple[int, ...]:
            return tuple([~value if value < 0 else value + len(inputs) for value in values])

        outputs, results, reducers = zip(*self._stores, strict=True)
        steps = tuple(Step(f, numbered(values), *rest) for f, values, *rest in self._steps)  # type: ignore[arg-type]
        dtypes = tuple(window.source.dtype for window in inputs)
        return Launch(Program(dtypes, steps, numbered(results), reducers), shape, inputs, outputs)


def together(launches: Sequence[Launch]) -> Launch:
    """One that does the work of several of one shape."""
    builder = Builder()
    for launch in launches:
        builder.include(launch)
    return builder.launch(launches[0].shape)
