"""What a traced function computes, and the program for it."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from ...compiler.evaluation import numbered, planned
from ...compiler.expressions import Expression, Load, structure
from ...compiler.indices import box_of
from ...compiler.lowering import Store, launch_in
from ...compiler.program import Buffer, Program

serials = itertools.count()


class Operand:
    """An array that a fused function reads. Their order decides between layouts that are tied."""

    def __init__(self, array: Any) -> None:
        self.array, self.shape, self.dtype = array, array.shape, array.dtype
        self.serial = next(serials)


def operand(array: Any) -> Expression:
    return Load(Operand(array))


def program_for(results: Sequence[Expression], since: int = 0) -> tuple[Program, list[Any]]:
    """The steps that lead to results of one shape, and their operands and numbers.

    An operand older than the serial `since` would be read again, though it may have changed.
    """
    key, loads = structure(results)
    sources = [load.source for load in loads]
    ages = [source.serial if type(source) is Operand else math.inf for source in sources]
    if min(ages) < since:
        raise TypeError("a fused function cannot use an array that it kept from another call")
    order = tuple(sorted(range(len(loads)), key=ages.__getitem__))
    program = planned((key, order), lambda: _program(results, [loads[n] for n in order]))
    return program, [getattr(sources[n], "array", sources[n]) for n in order]


def _program(results: Sequence[Expression], loads: Sequence[Load]) -> Program:
    """Its inputs are the loads, in their order."""
    shape = results[0].shape
    stores = [Store(Load(Buffer(~n, shape, r.dtype)), r) for n, r in enumerate(results)]
    launch = launch_in(stores, box_of(shape), numbered(loads))
    assert launch is not None
    program = launch.program
    numbers = [window.source.number for window in launch.inputs]
    numbers += range(len(loads), len(program.dtypes()))
    steps = (s._replace(arguments=tuple(numbers[n] for n in s.arguments)) for s in program.steps)
    return program._replace(inputs=tuple(load.dtype for load in loads), steps=tuple(steps))
