"""A program as one CUDA kernel. NumPy chooses each step's loop, and `cupy.fuse` writes the code."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..layout.caching import cached
from .base import Block, DType
from .cuda_ufuncs import converted, is_integer_power, kind_of, loop_for, scalar_for
from .program import Basic, Program, Step


class _Typed(NamedTuple):
    function: Callable[..., Any]
    loop: tuple[DType, ...]
    """The dtypes that its arguments are cast to."""


class Fused(NamedTuple):
    kernel: Callable[..., None]
    dtypes: tuple[DType | None, ...]
    """For each input that is a scalar, the dtype in which its one reader takes it."""


def run_fused(xp: Any, program: Program, inputs: Sequence[Any], outputs: Sequence[Block]) -> bool:
    """False, with nothing done, if exponents need a check, or a number does not fit its dtype."""
    are_scalars = tuple(not isinstance(value, xp.ndarray) for value in inputs)
    fused = fused_kernel(xp, program, tuple(map(kind_of, inputs)), are_scalars)
    if fused is None:
        return False
    pairs = zip(inputs, fused.dtypes, strict=True)
    arguments = [value if dtype is None else scalar_for(value, dtype) for value, dtype in pairs]
    if any(t is not None and t != x.dtype for x, t in zip(arguments, fused.dtypes, strict=True)):
        return False
    fused.kernel(*arguments, *outputs)
    return True


@cached
def fused_kernel(
    xp: Any, program: Program, kinds: tuple[Any, ...], are_scalars: tuple[bool, ...]
) -> Fused | None:
    """Scalars are arguments, so a new value needs no new kernel."""
    known = [*kinds, *(dtype for step in program.steps for dtype in step.dtypes)]
    typed = [_typed(xp, step, [known[value] for value in step.arguments]) for step in program.steps]
    steps = list(zip(program.steps, filter(None, typed), strict=False))
    if len(steps) < len(typed):
        return None

    def mpiarray_fused(*arguments: Any) -> None:
        values, outputs = [*arguments[: len(kinds)]], arguments[len(kinds) :]
        for step, (function, loop) in steps:
            pairs = zip(step.arguments, loop, strict=True)
            found = function(*(converted(xp, values[value], dtype) for value, dtype in pairs))
            results = zip(found if step.dtypes[1:] else (found,), step.dtypes, strict=True)
            # A cast or a component may be an input's memory, which an output may overwrite.
            copies = isinstance(step.function, Basic)
            values += [result.astype(dtype, copy=copies) for result, dtype in results]
        for output, value in zip(outputs, program.results, strict=True):
            xp.copyto(output, values[value])

    read_as = {v: dtype for s, t in steps for v, dtype in zip(s.arguments, t.loop, strict=True)}
    dtypes = (read_as[value] if is_scalar else None for value, is_scalar in enumerate(are_scalars))
    return Fused(xp.fuse(mpiarray_fused), tuple(dtypes))


def _typed(xp: Any, step: Step, kinds: Sequence[Any]) -> _Typed | None:
    if step.function is Basic.CAST:
        return _Typed(lambda value: value, step.dtypes)
    if step.function is Basic.WHERE:
        return _Typed(xp.where, (np.dtype(bool), *step.dtypes * 2))
    if isinstance(step.function, Basic):
        return _Typed(getattr(xp, step.function.value), tuple(kinds))
    function, loop = loop_for(xp, step.function, kinds, dict(step.options))
    return None if is_integer_power(step.function, loop) else _Typed(function, loop[: len(kinds)])
