"""A program as a nest of loops in LLVM's intermediate representation.

The innermost loop goes in strips that stay in the first-level cache. For each strip the kernel runs
its *segments* in turn: steps that are compiled inline, or one call of NumPy's own loop.

A kernel takes a table of integers and the addresses of the blocks' Python objects, and returns the
next table. The table has the kernel's address, where its flags go, the lengths of the loops, and
for each input and output its block's number, its offset, and its strides.
"""

import contextlib
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from ...devices.base import DType
from ...layout.caching import cached
from ..program import Program, Step
from .access import Row, Spacing
from .arithmetic import Lanes, Value, is_inline, real_of
from .ir import Code
from .numpy_loops import OBJECT_HEAD, inner_loop
from .totals import Total

_STRIP = 512
_VECTOR_BYTES = 64
_GAP = 64
"""NumPy takes arrays that touch for overlapping ones, and then leaves its vector loops."""
_UNCHANGING = Spacing.REPEATED, Spacing.SINGLE


class Segment(NamedTuple):
    first: int
    """The number of its first result."""
    steps: list[Step]
    is_inline: bool


@cached
def segments_of(program: Program) -> list[Segment]:
    """The steps of one have the same `errstate`. The last is inline, and writes the outputs."""
    dtypes, count, segments = program.dtypes(), len(program.inputs), list[Segment]()
    for step in program.steps:
        inline = is_inline(step, [dtypes[value] for value in step.arguments])
        states = {s.errors for s in (*(segments[-1].steps if segments else ()), step)} - {()}
        if not (segments and inline and segments[-1].is_inline and len(states) < 2):
            if not (inline or (segments and segments[-1].is_inline)):
                segments.append(Segment(count, [], True))  # it may have to copy inputs
            segments.append(Segment(count, [], inline))
        segments[-1].steps.append(step)
        count += len(step.dtypes)
    return segments if segments[-1].is_inline else [*segments, Segment(count, [], True)]


def kernel_text(program: Program, spacings: Sequence[Spacing], ndim: int, is_vector: bool) -> str:
    """The function `kernel`. It needs `note`, which moves the processor's flags to two places."""
    code = _Kernel(program, spacings, ndim, is_vector).code
    head = "define ptr @kernel(ptr %table, ptr %blocks) strictfp {"
    return "\n".join([*code.declarations, head, *code.lines, "}"])


class _Kernel:
    def __init__(
        self, program: Program, spacings: Sequence[Spacing], ndim: int, is_vector: bool
    ) -> None:
        self.code = code = Code()
        self._program, self._dtypes = program, program.dtypes()
        self._segments = segments_of(program)
        widest = max(real_of(dtype).itemsize for dtype in self._dtypes)
        self._widths = [min(_VECTOR_BYTES // widest, 16), 1] if is_vector else [1]
        self._words = itertools.count(1)
        self._flags = [self._word("ptr") for _ in range(2)]
        shape = [self._word() for _ in range(ndim)]
        dtypes = [*program.inputs, *(self._dtypes[value] for value in program.results)]
        self._operands = list(map(self._operand, spacings, dtypes, [ndim] * len(dtypes)))
        outputs = zip(program.reducers, spacings[len(program.inputs) :], strict=True)
        self._totals = {
            number: Total(code, reducer, self._dtypes[program.results[number]])
            for number, (reducer, spacing) in enumerate(outputs)
            if reducer and spacing in _UNCHANGING
        }
        self._buffers: dict[int, Row] = {}
        self._nest(shape)
        self._note(len(self._segments) - 1)
        code.do(f"ret ptr {code.at('%table', 8 * next(self._words))}")

    def _word(self, kind: str = "i64") -> str:
        return self.code.load(kind, "%table", 8 * next(self._words))

    def _operand(self, spacing: Spacing, dtype: DType, ndim: int) -> tuple[Row, list[str]]:
        """Its first row, and its strides in the outer loops."""
        code = self.code
        block = code.load("ptr", code.at("%blocks", self._word(), 8))
        pointer = code.at(code.load("ptr", block, OBJECT_HEAD), self._word())  # `PyArray_DATA`
        *outer, inner = (self._word() for _ in range(ndim))
        stride = spacing.step * dtype.itemsize if spacing.step else inner
        return Row(pointer, stride, spacing, dtype), [] if spacing is Spacing.SINGLE else outer

    def _nest(self, shape: Sequence[str]) -> None:
        code, rows = self.code, [row for row, _ in self._operands]
        with contextlib.ExitStack() as outer:
            for loop, length in enumerate(shape[:-1]):
                index, _ = outer.enter_context(code.loop(0, length))
                rows = [
                    row._replace(pointer=code.at(row.pointer, index, steps[loop])) if steps else row
                    for row, (_, steps) in zip(rows, self._operands, strict=True)
                ]
            with code.loop(0, shape[-1], _STRIP) as (start, _):
                left = code.value(f"sub i64 {shape[-1]}, {start}")
                count = code.call("i64", "llvm.smin.i64", ("i64", left), ("i64", str(_STRIP)))
                strips = [r._replace(pointer=code.at(r.pointer, start, r.stride)) for r in rows]
                self._strip(strips, count)
            self._flush(rows, Spacing.REPEATED)
        self._flush([row for row, _ in self._operands], Spacing.SINGLE)

    def _flush(self, rows: Sequence[Row], spacing: Spacing) -> None:
        for number, total in self._totals.items():
            if (row := rows[len(self._program.inputs) + number]).spacing is spacing:
                total.flush(row)

    def _strip(self, rows: Sequence[Row], count: str) -> None:
        inputs, outputs = rows[: len(self._program.inputs)], rows[len(self._program.inputs) :]
        for number, segment in enumerate(self._segments):
            is_last = segment is self._segments[-1]
            if segment.is_inline:
                self._inline(number, inputs, outputs if is_last else [], count)
            else:
                self._call(segment, inputs, count)
            if self._segments[1:] and (segment.steps or is_last):  # NumPy's loops clear the flags
                self._note(number)

    def _note(self, segment: int) -> None:
        own = self.code.at(self._flags[1], 4 * segment)
        self.code.do(f"call void @note(ptr {self._flags[0]}, ptr {own}) strictfp")

    def _buffer(self, value: int) -> Row:
        """Where a strip of a value waits for later segments."""
        if value not in self._buffers:
            dtype = self._dtypes[value]
            memory = self.code.stack(_STRIP * dtype.itemsize + _GAP)
            self._buffers[value] = Row(memory, dtype.itemsize, Spacing.DENSE, dtype)
        return self._buffers[value]

    def _call(self, segment: Segment, inputs: Sequence[Row], count: str) -> None:
        """NumPy's loops treat a number otherwise than an array, so one is passed as it is."""
        code, (step,) = self.code, segment.steps
        values = [*step.arguments, *range(segment.first, segment.first + len(step.dtypes))]
        rows = [inputs[v] if _is_number(inputs, v) else self._buffer(v) for v in values]
        pointers, strides, length = (code.stack(8 * n) for n in (len(rows), len(rows), 1))
        code.store("i64", count, length)
        for number, row in enumerate(rows):
            code.store("ptr", row.pointer, pointers, 8 * number)
            code.store("i64", row.stride, strides, 8 * number)
        addresses = inner_loop(step.function, [row.dtype for row in rows])
        assert addresses is not None
        function, data = (f"inttoptr (i64 {address} to ptr)" for address in addresses)
        arguments = f"ptr {pointers}, ptr {length}, ptr {strides}, ptr {data}"
        code.do(f"call void {function}({arguments}) strictfp")

    def _kept(self, number: int, inputs: Sequence[Row]) -> list[int]:
        """What an inline segment puts in buffers: its own values, and the next call's inputs."""
        segment, *later = self._segments[number:]
        if not later:
            return []
        read = {value for other in later for step in other.steps for value in step.arguments}
        own = (read | {*self._program.results}) & {*range(segment.first, later[0].first)}
        passed = () if later[0].is_inline else later[0].steps[0].arguments
        return sorted(own | {v for v in passed if v < len(inputs) and not _is_number(inputs, v)})

    def _inline(
        self, number: int, inputs: Sequence[Row], outputs: Sequence[Row], count: str
    ) -> None:
        """In vectors, and what is left element by element."""
        code, kept, start = self.code, self._kept(number, inputs), "0"
        if not (kept or outputs):
            return
        totals = self._totals if outputs else {}
        sums = {
            n: Lanes(code, self._widths[0]).constant(t.identity, t.dtype) for n, t in totals.items()
        }
        for width in self._widths:
            lanes, stop = Lanes(code, width), code.value(f"and i64 {count}, {-width}")
            needed = self._needed(self._segments[number], kept, bool(outputs))
            known = {v: inputs[v].load(lanes, "0") for v in needed if _is_unchanging(inputs, v)}
            carried = [(lanes.type(totals[n].dtype), part) for n in sums for part in sums[n]]
            with code.loop(start, stop, width, carried) as (position, parts):
                for value in needed - known.keys():
                    row = inputs[value] if value < len(inputs) else self._buffer(value)
                    known[value] = row.load(lanes, position)
                self._compute(self._segments[number], lanes, known)
                for value in kept:
                    self._buffer(value).store(lanes, position, known[value])
                sums = self._write(outputs, lanes, position, known, _regrouped(parts, sums))
                parts[:] = [part for value in sums.values() for part in value]
            sums = {n: totals[n].of_lanes(lanes, v) for n, v in _regrouped(parts, sums).items()}
            start = stop
        for output, total in sums.items():
            totals[output].add(total)

    def _needed(self, segment: Segment, kept: Sequence[int], is_last: bool) -> set[int]:
        """The values from before a segment that it uses."""
        used = [*kept, *(value for step in segment.steps for value in step.arguments)]
        return {v for v in (*used, *(self._program.results * is_last)) if v < segment.first}

    def _compute(self, segment: Segment, lanes: Lanes, known: dict[int, Value]) -> None:
        for value, step in enumerate(segment.steps, segment.first):
            dtypes = [self._dtypes[argument] for argument in step.arguments]
            known[value] = lanes.step(step, [known[n] for n in step.arguments], dtypes)

    def _write(
        self,
        outputs: Sequence[Row],
        lanes: Lanes,
        position: str,
        known: dict[int, Value],
        sums: dict[int, Value],
    ) -> dict[int, Value]:
        """Returns the next `sums`."""
        for number, row in enumerate(outputs):
            value, reducer = known[self._program.results[number]], self._program.reducers[number]
            if number in sums:
                sums[number] = self._totals[number].combine(lanes, sums[number], value)
                continue
            if reducer:
                value = lanes.apply(reducer.__name__, [row.load(lanes, position), value], row.dtype)
            row.store(lanes, position, value)
        return sums


def _is_number(inputs: Sequence[Row], value: int) -> bool:
    return value < len(inputs) and inputs[value].spacing is Spacing.SINGLE


def _is_unchanging(inputs: Sequence[Row], value: int) -> bool:
    return value < len(inputs) and inputs[value].spacing in _UNCHANGING


def _regrouped(parts: Sequence[str], like: dict[int, Value]) -> dict[int, Value]:
    remaining = iter(parts)
    return {number: tuple(next(remaining) for _ in value) for number, value in like.items()}
