"""For each base operation, how the adjoint of its result flows back to its operands.

A rule gets a `Step` and the operation's arguments. It is written in NumPy's terms on whole arrays,
so it holds for every layout and rank count. It may return a function to call in place of the
operation. An active operand that it does not mention is an error, unless the results are integers.
"""

import functools
from collections.abc import Callable
from typing import Any

from ....dispatch.operation import Operation
from ....ops.elementwise.ufuncs import UfuncOperation
from . import fourier, indexing, linalg, moving, products, reductions, ufuncs

_CHAPTERS = fourier, indexing, linalg, moving, products, reductions, ufuncs
RULES: dict[Any, Callable[..., Any]] = {k: rule for m in _CHAPTERS for k, rule in m.RULES.items()}


def rule_for(operation: Operation[..., Any]) -> Callable[..., Any] | None:
    if isinstance(operation, UfuncOperation):
        return functools.partial(ufuncs.ufunc_rule, operation)
    return RULES.get(operation)
