"""What a traced function does, in the order of its source. It is the same on every rank."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...array.distarray import Access
from ...compiler.expressions import Expression, Load, View
from ...compiler.indices import Index
from ...devices.base import DType
from ...layout.region import Shape
from ...layout.strides import Strides
from ...layout.tiling import Tiling


@dataclass(eq=False)
class Variable:
    """Memory that the function uses: an argument, a captured array, a constant, or a result."""

    number: int
    tiling: Any
    dtype: DType
    device: str
    strides: Strides | None = None
    access: Access = Access.WRITABLE
    is_number: bool = False
    """Whether a replay has its value as a scalar on the host, and no block."""
    is_plain: bool = False
    """Whether it would be Python's or NumPy's own without `jit`."""
    constant: Any = None
    base: "Variable | None" = None
    """The variable whose memory it views, in a way that is not an `Index`."""
    load: Load = field(init=False)

    def __post_init__(self) -> None:
        self.load = Load(self)

    @property
    def shape(self) -> Shape:
        return self.tiling.shape

    @property
    def root(self) -> "Variable":
        return self.base or self


class Read(View):
    """A view of a variable as it is at one statement. Scheduling fills in its argument."""

    __slots__ = ("shifts", "variable")

    def __init__(self, variable: Variable, index: Index, shape: Shape, shifts: Shape = ()) -> None:
        super().__init__(variable.load, index, shape)
        self.variable, self.shifts = variable, shifts


class Assign(NamedTuple):
    """Loops, divided as `loops`, write `value` to a view of `target`; or reduce it into that."""

    target: Variable
    index: Index  # type: ignore[assignment]
    value: Expression
    loops: Tiling
    reads: Sequence[Read]
    reducer: np.ufunc | None = None


class Call(NamedTuple):
    """A function of a replay's `Frame`: an ordinary operation, or arithmetic on numbers."""

    run: Callable[[Any], None]
    reads: Sequence[Variable]
    writes: Sequence[Variable]
    """Those that it changes, which are among `reads`."""
    results: Sequence[Variable]
    name: str = ""
    """Empty for one without effects, which may therefore run before earlier statements."""


class Combine(NamedTuple):
    """The ranks' terms of a reduction become its result."""

    terms: Variable
    result: Variable


Statement = Assign | Call | Combine


def used_by(statement: Statement) -> Sequence[Variable]:
    if isinstance(statement, Assign):
        return [statement.target, *(read.variable for read in statement.reads)]
    return statement if isinstance(statement, Combine) else [*statement.reads, *statement.results]
