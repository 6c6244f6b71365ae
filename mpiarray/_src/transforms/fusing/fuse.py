"""Call a function on tracers, and run what it did in one pass."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...array.distarray import Access, DistArray
from ...array.taping import tapes
from ...compiler.expressions import Expression
from ...devices.base import DType
from ...diagnostics.recording import is_tracing
from ...dispatch.arguments import is_distributed, is_scalar, unwrap_scalars
from ...dispatch.operation import Result
from ...layout.layout import Layout
from ...numpy.declaring import entry_point
from ...ops.arrays import move_result
from ...ops.elementwise.mapping import run_program
from ..trees import rebuilt
from . import functions  # noqa: F401
from .graph import operand, program_for, serials
from .tracer import Tracer, cast, value_of


def fuse(func: Callable[..., Result]) -> Callable[..., Result]:
    """A version of the elementwise `func` that makes one pass over memory, and no temporaries.

    It takes the arguments of `func`, and ``out=`` and ``layout=`` as a ufunc does. An output may
    overlap the inputs. Anything in `func` that is not elementwise raises `TypeError`.

    Calling it is collective. All operands that are shifted against the result share one exchange.
    """
    if not callable(func):
        raise TypeError(f"fuse takes a function, not {type(func).__name__}")

    @functools.wraps(func)
    def call(*args: Any, out: Any = None, layout: Layout | None = None, **kwargs: Any) -> Any:
        given = [*args, *kwargs.values(), *_listed(out)]
        is_fused = layout is not None or (is_distributed(given) and not is_tracing())
        if is_fused and not (tapes or _has_tracers(given)):
            return fused(func, *args, out=out, layout=layout, **kwargs)
        results = func(*args, **kwargs)  # on plain arrays, or within a function that is traced
        if layout is not None and tapes and out is None:
            return rebuilt(results, lambda result: move_result(result, None, layout))
        return results if out is None else _copied_to(out, results)

    return call


@entry_point
def fused(
    func: Callable[..., Any], /, *args: Any, out: Any, layout: Layout | None, **kwargs: Any
) -> Any:
    start = next(serials)
    returned = func(*map(_traced, args), **{name: _traced(v) for name, v in kwargs.items()})
    results = list(map(_as_result, _listed(returned)))
    outs = _outputs_for(results, out)
    dtypes = list(map(_dtype_of_output, results, outs))
    shape = _common_shape(results)
    program, inputs = program_for(list(map(cast, results, dtypes)), start)
    given = [*args, *kwargs.values()]
    filled = run_program(program, inputs, outs, dtypes, shape, given, layout)
    return filled if isinstance(returned, tuple | list) else filled[0]


def _listed(values: Any) -> Sequence[Any]:
    return values if isinstance(values, tuple | list) else (values,)


def _has_tracers(values: Sequence[Any]) -> bool:
    return any(
        isinstance(value, Tracer) or (type(value) in (list, tuple) and _has_tracers(value))
        for value in values
    )


def _traced(argument: Any) -> Any:
    """The function may do as it likes with scalars and NumPy arrays, but not change those."""
    argument = unwrap_scalars(argument)
    if type(argument) in (list, tuple):
        return type(argument)(map(_traced, argument))
    if type(argument) is np.ndarray:
        argument = argument.view()
        argument.flags.writeable = False
    if not isinstance(argument, DistArray):
        return argument
    # A scalar that is still ours has no value.
    return Tracer(operand(argument), Access.SCALAR if is_scalar(argument) else Access.READ_ONLY)


def _as_result(result: Any) -> Expression:
    if result is None or isinstance(result, dict):
        raise TypeError("a fused function must return an array, or a tuple of them")
    value = value_of(result)
    return value if isinstance(value, Expression) else cast(value, np.asarray(value).dtype)


def _outputs_for(results: Sequence[Any], out: Any) -> Sequence[Any]:
    outs = [None] * len(results) if out is None else _listed(out)
    if len(outs) != len(results) or not outs:
        raise ValueError(f"the function has {len(results)} results, and out has {len(outs)}")
    return outs


def _dtype_of_output(result: Expression, out: Any) -> DType:
    dtype = getattr(out, "dtype", result.dtype)
    if not np.can_cast(result.dtype, dtype, "same_kind"):
        raise TypeError(f"cannot cast a result from {result.dtype} to the output's {dtype}")
    return dtype


def _common_shape(results: Sequence[Expression]) -> tuple[int, ...]:
    shapes = {result.shape for result in results}
    if len(shapes) > 1:
        raise ValueError(f"the results of a fused function need one shape, not {sorted(shapes)}")
    return shapes.pop()


def _copied_to(out: Any, returned: Any) -> Any:
    results = [np.copy(result) for result in _listed(returned)]  # an output may be a later result
    for number, target in enumerate(_outputs_for(results, out)):
        if target is not None:
            np.copyto(target, results[number])
            results[number] = target
    return tuple(results) if isinstance(returned, tuple | list) else results[0]
