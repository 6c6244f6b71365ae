"""Run a loop program on shares in one pass, also where its outputs overlap its inputs."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from ..array.share import Share, TiledShare
from ..compiler.evaluation import planned
from ..compiler.indices import broadcast
from ..compiler.passes import Pass
from ..compiler.program import Buffer, Launch, Program, Window
from ..devices import Block
from .blockwise import blockwise

Cell = tuple[list[Any], tuple[Block, ...]]
"""The inputs and the outputs of a kernel."""


def sweep(program: Program, inputs: Sequence[Any], outputs: Sequence[Share]) -> None:
    """`blockwise` for a program. Its numbers are 0-d arrays on the host."""
    cells: list[Cell] = []
    blockwise(lambda *cell: cells.append(cell), inputs, outputs, protect=False)
    is_in_parts = not isinstance(outputs[0], TiledShare)  # their operands overlap no other part
    for group in ([cell] for cell in cells) if is_in_parts else filter(None, [cells]):
        blocks = [block for read, written in group for block in (*read, *written)]
        key = program, *[block.shape for block in blocks]
        planned(key, functools.partial(_pass, program, blocks)).run(blocks, outputs[0].device)


def _pass(program: Program, blocks: Sequence[Block]) -> Pass:
    count, launches, read, written = len(program.inputs), [], list[int](), list[int]()
    for start in range(0, len(blocks), width := count + len(program.results)):
        numbers, shape = range(start, start + width), blocks[start + count].shape
        buffers = (Buffer(n, blocks[n].shape, blocks[n].dtype) for n in numbers)
        windows = tuple(Window(buffer, broadcast(buffer.shape, len(shape))) for buffer in buffers)
        launches.append(Launch(program, shape, windows[:count], windows[count:]))
        read += numbers[:count]
        written += numbers[count:]
    return Pass(launches, list(itertools.product(written, read)))
