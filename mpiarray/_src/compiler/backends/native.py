"""Launches as vector code on the host.

A kernel is compiled for a program and for the spacing of its operands. Shapes, addresses and
numbers are its arguments.
"""

import functools
from array import array
from collections.abc import Sequence

from ...devices import Block
from ...layout.caching import cached
from ...layout.extent import Extent
from ..indices import Axis, fixed, permuted
from ..memory import Memory
from ..program import Launch, Program, together
from . import llvm
from .access import Spacing
from .arithmetic import CODES
from .flags import Flags
from .loops import kernel_text, segments_of
from .numpy_loops import inner_loop

_FEWEST_LOOPS = 3
"""With loops of length 1, so that one kernel serves vectors, matrices and volumes."""
SHORT = 8
"""A loop of fewer turns is not worth being the innermost."""
_MOST_UNROLLED = 256
_MOST_CALLS = 48
"""Each takes buffers on the stack."""
_THIN = 16
"""A launch of under a sixteenth of the largest, as at an edge, makes do with a slower kernel."""


@cached
def can_compile(program: Program) -> bool:
    dtypes = program.dtypes()
    if not (llvm.is_available() and all(t.char in CODES and t.isnative for t in dtypes)):
        return False
    calls = [segment.steps[0] for segment in segments_of(program) if not segment.is_inline]
    return len(calls) <= _MOST_CALLS and all(
        inner_loop(step.function, [*(dtypes[n] for n in step.arguments), *step.dtypes])
        for step in calls
    )


@functools.lru_cache(maxsize=256)
def compiled(
    program: Program, spacings: tuple[Spacing, ...], ndim: int, is_vector: bool
) -> llvm.MachineCode:
    return llvm.MachineCode(kernel_text(program, spacings, ndim, is_vector))


def objects_of(blocks: Sequence[Block]) -> bytes:
    """Where Python has them. A kernel reads each one's data pointer from there."""
    return array("Q", [*map(id, blocks)]).tobytes()


class Batch:
    """Launches that `can_compile`, which run in order within one call from Python."""

    def __init__(
        self, launches: Sequence[Launch], memory: Memory, flags: Flags, largest: int
    ) -> None:
        self._kernels: set[llvm.MachineCode] = set()
        self._tables, self._flags = array("q"), flags
        for launch in launches:
            is_thin = _THIN * launch.size < largest
            self._add(_with_long_rows(launch, memory, unrolls=not is_thin), memory, is_thin)
        self._tables.append(0)
        self._run, self._address = llvm.driver(), self._tables.buffer_info()[0]

    def __call__(self, blocks: Sequence[Block], objects: bytes) -> None:
        self._run(self._address, objects)

    def _add(self, launch: Launch, memory: Memory, is_thin: bool) -> None:
        extents, windows = _collapsed(memory.extents(launch)), launch.inputs + launch.outputs
        shape, spacings = extents[0].shape, _spacings(launch, extents)
        is_vector = not (is_thin and (launch.size < SHORT or any(map(_has_gaps, spacings))))
        if not is_vector:  # one kernel for all edges and corners
            inputs, outputs = spacings[: len(launch.inputs)], spacings[len(launch.inputs) :]
            spacings = [s if s is Spacing.SINGLE else Spacing.STRIDED for s in inputs]
            spacings += [Spacing.STRIDED if s.step else s for s in outputs]
        kernel = compiled(launch.program, tuple(spacings), len(shape), is_vector)
        self._kernels.add(kernel)
        steps = [segment.steps for segment in segments_of(launch.program)]
        own_flags = self._flags.address_for(launch.program, steps)
        self._tables.extend([kernel.address, self._flags.address, own_flags, *shape])
        for window, extent in zip(windows, extents, strict=True):
            self._tables.extend([window.source.number, extent.offset, *extent.strides])


def _has_gaps(spacing: Spacing) -> bool:
    return spacing is Spacing.STRIDED or (spacing.step or 1) > 1


def _spacings(launch: Launch, extents: Sequence[Extent]) -> list[Spacing]:
    inputs = zip(extents, launch.inputs, strict=False)
    outputs = zip(extents[len(launch.inputs) :], launch.program.reducers, strict=True)
    is_many = launch.size > 1
    return [
        *(_spacing(extent, not window.source.shape) for extent, window in inputs),
        *(_spacing(e, not any(e.strides)) if r or is_many else Spacing.DENSE for e, r in outputs),
    ]


def _spacing(extent: Extent, is_single: bool) -> Spacing:
    stride = extent.strides[-1]
    if not stride:
        return Spacing.SINGLE if is_single else Spacing.REPEATED
    step, rest = divmod(stride, extent.itemsize)
    return Spacing(step) if 0 < step <= Spacing.EVERY_FOURTH.value and not rest else Spacing.STRIDED


def _collapsed(extents: Sequence[Extent]) -> list[Extent]:
    """With loops merged where all operands allow it."""
    lengths: list[int] = []
    loops: list[list[int]] = []
    for loop, length in reversed(list(enumerate(extents[0].shape))):
        strides = [extent.strides[loop] for extent in extents]
        if loops and strides == [stride * lengths[0] for stride in loops[0]]:
            lengths[0] *= length
        elif length > 1:
            lengths.insert(0, length)
            loops.insert(0, strides)
    missing = max(_FEWEST_LOOPS - len(lengths), 0)
    shape, columns = (1,) * missing + tuple(lengths), [[0] * len(extents)] * missing + loops
    rows = zip(extents, zip(*columns, strict=True), strict=True)
    return [Extent(extent.offset, shape, strides, extent.itemsize) for extent, strides in rows]


def _with_long_rows(launch: Launch, memory: Memory, unrolls: bool) -> Launch:
    """A short last axis, as of components, is unrolled; or else a long one takes its place."""
    shape = launch.shape
    if max(shape, default=0) < SHORT or _collapsed(memory.extents(launch))[0].shape[-1] >= SHORT:
        return launch
    if unrolls and shape[-1] * len(launch.program.steps) <= _MOST_UNROLLED:
        outer = [Axis(loop, 0, 1) for loop in range(len(shape) - 1)]
        components = [launch.viewed((*outer, fixed(n)), shape[:-1]) for n in range(shape[-1])]
        if can_compile((unrolled := together(components)).program):
            return _with_long_rows(unrolled, memory, unrolls)
    longest = max(range(len(shape)), key=shape.__getitem__)
    order = [*(loop for loop in range(len(shape)) if loop != longest), longest]
    return launch.viewed(permuted(order), tuple(shape[loop] for loop in order))
