"""The operands of one statement as expressions, and its result as a variable."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....array.distarray import DistArray
from ....compiler import expressions
from ....compiler.expressions import Expression, current_errors, stretched
from ....compiler.indices import Index, whole
from ....devices.base import DType
from ....devices.selection import is_gpu_array
from ....dispatch.operation import operation
from ....layout.region import Shape
from ....layout.tiling import Tiling, replicated
from ....ops.elementwise.deferring import is_numeric
from ....primitives.blockwise import is_near
from ....primitives.transfer import moved
from ....rules.elementwise import operand_tiling
from ..statements import Assign, Read, Variable
from . import numbers
from .calls import note_call
from .trace import Trace, as_constant

BOOL = np.dtype(bool)
_WIDEST_STEP = 8
"""A border has the elements that a slice skips, too."""


def can_loop_over(trace: Trace, like: Any, operands: Sequence[Any]) -> bool:
    """Whether loops in the tiling of the stand-in `like` can take these arrays and scalars."""
    if type(like) is not DistArray or like._share.device.has_values:
        return False
    if trace[like].variable.is_number if like in trace else not like.ndim:
        return False
    return bool(like.size) and all(_is_usable(trace, x, like) for x in (like, *operands))


def _is_usable(trace: Trace, value: Any, like: DistArray) -> bool:
    if value is not like and numbers.is_number(trace, value):
        return type(value) is not DistArray or is_numeric(value.dtype)
    if type(value) is not DistArray:
        is_on_gpu = is_gpu_array(value) and like.device.startswith("cuda")
        is_array = type(value) is np.ndarray or is_on_gpu
        return is_array and is_numeric(value.dtype)
    tiling = value._share.tiling
    is_plain = type(tiling) is Tiling and not tiling.partial_op and is_numeric(value.dtype)
    return is_plain and tiling.grid is like.mesh and value.device == like.device


@operation("redistribute")
def _moved(array: DistArray, tiling: Tiling) -> DistArray:
    return DistArray(moved(array._share, tiling))


class Operands:
    """For a statement whose loops are divided as the stand-in `like` is."""

    def __init__(self, trace: Trace, like: DistArray) -> None:
        self._trace, self._like, self.errors = trace, like, current_errors()
        self.loops: Any = like._share.tiling
        self._reads: list[Read] = []
        self._is_plain: list[bool] = []

    def typed(self, value: Any, dtype: DType) -> Expression:
        """An array or a scalar in this dtype."""
        trace = self._trace
        if not numbers.is_number(trace, value):
            return expressions.cast(self.array(value), dtype, self.errors)
        if type(number := numbers.as_operand(trace, value)) is not Variable:
            return expressions.constant(number, dtype)
        self._is_plain.append(number.is_plain)
        return self._read(numbers.for_kernels(trace, number, dtype), (), ())

    def array(self, value: Any, is_in_place: bool = False, shifts: Shape = ()) -> Expression:
        """One that is far from the loops is moved first, unless it is to be read `in place`."""
        trace = self._trace
        if type(value) is not DistArray:
            tiling, device = replicated(self.loops.grid, value.shape), self._like.device
            constant = trace.variable(tiling, value.dtype, device, constant=as_constant(value))
            return self._read(constant, whole(value.shape), value.shape)
        self._is_plain.append(trace[value].variable.is_plain)
        if not (is_in_place or self._is_near(value)):
            wanted = operand_tiling(self.loops, value.shape)
            copy = _moved.function(value, wanted)
            note_call(trace, _moved, ([value, wanted], {}), [value], [], copy)
            value = copy
        variable, index, _ = trace[value]
        return self._read(variable, index, value.shape, shifts)

    def _is_near(self, array: DistArray) -> bool:
        tiling: Any = array._share.tiling
        if tiling.is_replicated or tiling is operand_tiling(self.loops, array.shape):
            return True
        steps = (abs(axis.step) for axis in self._trace[array].index)
        return is_near(tiling, self.loops) and max(steps, default=0) <= _WIDEST_STEP

    def _read(self, variable: Variable, index: Index, shape: Shape, shifts: Shape = ()) -> Read:
        self._reads.append(Read(variable, index, shape, shifts))
        return self._reads[-1]

    @property
    def are_plain(self) -> bool:
        return bool(self._is_plain) and all(self._is_plain)

    def assign(self, array: DistArray, value: Expression) -> DistArray:
        """Note the statement. `array` is a stand-in of the loops' shape, and may be a fresh one."""
        trace = self._trace
        if array not in trace:
            trace.declare(array, is_plain=self.are_plain)
        variable, index, _ = trace[array]
        value = stretched(expressions.cast(value, array.dtype, self.errors), array.shape)
        loops: Any = array._share.tiling
        trace.statements.append(Assign(variable, index, value, loops, self._reads))
        return array

    def reduce(self, terms: Variable, index: Index, value: Expression, reducer: np.ufunc) -> None:
        value = stretched(value, self.loops.shape)
        self._trace.statements.append(Assign(terms, index, value, self.loops, self._reads, reducer))
