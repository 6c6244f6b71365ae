"""Reductions along the innermost loop of compiled code."""

import numpy as np

from ...devices.base import DType
from ...devices.monoids import OPS, identity
from .access import Row, Spacing
from .arithmetic import Lanes, Value
from .ir import Code

_LEVELS = 64


class Total:
    """Combines the totals of strips pairwise, which keeps a sum as accurate as NumPy's.

    Level k holds the total of 2^k strips if bit k of their count is set, and else the identity.
    """

    def __init__(self, code: Code, reducer: np.ufunc, dtype: DType) -> None:
        self._code, self._single, self.dtype = code, Lanes(code, 1), dtype
        self._name, self.identity = reducer.__name__, identity(OPS[reducer], dtype)
        memory = code.stack(_LEVELS * dtype.itemsize)
        self._levels = Row(memory, dtype.itemsize, Spacing.DENSE, dtype)
        self._count = code.stack(8)
        code.store("i64", 0, self._count)
        with code.loop(0, str(_LEVELS)) as (level, _):
            self._clear(level)

    def combine(self, lanes: Lanes, first: Value, second: Value) -> Value:
        return lanes.apply(self._name, [first, second], self.dtype)

    def of_lanes(self, lanes: Lanes, value: Value) -> Value:
        parts = [lanes.lane(value, self.dtype, lane) for lane in range(lanes.width)]
        while parts[1:]:
            parts = [
                self.combine(self._single, *parts[at : at + 2]) for at in range(0, len(parts), 2)
            ]
        return parts[0]

    def add(self, strip: Value) -> None:
        code = self._code
        count = code.value(f"add i64 {code.load('i64', self._count)}, 1")
        code.store("i64", count, self._count)
        level = code.call("i64", "llvm.cttz.i64", ("i64", count), ("i1", "0"))
        self._levels.store(self._single, level, self._drained(strip, level))

    def flush(self, output: Row) -> None:
        """Combine all strips so far with the output's element, and begin anew."""
        code, single = self._code, self._single
        count = code.load("i64", self._count)
        zeros = code.call("i64", "llvm.ctlz.i64", ("i64", count), ("i1", "0"))
        levels = code.value(f"sub i64 64, {zeros}")
        total = self._drained(single.constant(self.identity, self.dtype), levels)
        output.store(single, "0", self.combine(single, output.load(single, "0"), total))
        code.store("i64", 0, self._count)

    def _drained(self, total: Value, levels: str) -> Value:
        single = self._single
        carried = [(single.type(self.dtype), part) for part in total]
        with self._code.loop(0, levels, 1, carried) as (level, parts):
            parts[:] = self.combine(single, self._levels.load(single, level), tuple(parts))
            self._clear(level)
        return tuple(parts)

    def _clear(self, level: str) -> None:
        self._levels.store(self._single, level, self._single.constant(self.identity, self.dtype))
