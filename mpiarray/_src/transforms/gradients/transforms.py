"""`grad`, `value_and_grad`, `vjp` and `stop_gradient`."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from ...array.distarray import Access, DistArray
from ...array.taping import is_taped, tapes
from ...automatic.results import automatic, explicit
from ..trees import leaves_like, leaves_of, rebuilt
from .adjoints import Adjoints
from .arguments import ArgumentTape, as_adjoint, as_operand, constant_copy, gradient, up_to_date
from .tape import Tape

Tree = TypeVar("Tree")
Argnums = int | Sequence[int]


def grad(
    fun: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """The gradient of `fun`, which returns a real scalar, by the arguments with these numbers.

    Each is an array, a float, or a tuple, list or dict of those, and so is its gradient. With
    `has_aux`, `fun` returns a pair, and the result is ``(gradient, second item)``.

    Calling it is collective. `fun` may write to arrays, and they end as it has left them.
    """
    both = value_and_grad(fun, argnums, has_aux)

    @functools.wraps(fun)
    def gradient_of(*args: Any, **kwargs: Any) -> Any:
        value, found = both(*args, **kwargs)
        return (found, value[1]) if has_aux else found

    return gradient_of


def value_and_grad(
    fun: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """As `grad`, but it gives ``(value, gradient)``, or ``((value, aux), gradient)``."""
    if not callable(fun):
        raise TypeError(f"a gradient is taken of a function, not of {type(fun).__name__}")
    is_single = not isinstance(argnums, Sequence)
    numbers = [operator.index(n) for n in ([argnums] if is_single else argnums)]  # type: ignore[arg-type, union-attr]

    @functools.wraps(fun)
    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        places = _positions(numbers, len(args))

        def of_chosen(*chosen: Any) -> Any:
            replaced = dict(zip(places, chosen, strict=True))
            return fun(*(replaced.get(n, arg) for n, arg in enumerate(args)), **kwargs)

        run = _Pullback(of_chosen, [args[n] for n in places], [args, kwargs], has_aux, False)
        value, aux = run.take_results()
        found = run(_unit_for(value))
        return (value, aux) if has_aux else value, found[0] if is_single else found

    return both


def vjp(fun: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """``(fun(*primals), pullback)``, followed by the second item that `fun` returns if `has_aux`.

    The pullback takes a weight for each element of the result, and gives a tuple with the gradient
    of the weighted sum by each of `primals`. It may be called any number of times. Collective.
    """
    pullback = _Pullback(fun, primals, primals, has_aux, True)
    value, aux = pullback.take_results()
    return (value, pullback, aux) if has_aux else (value, pullback)


def stop_gradient(x: Tree) -> Tree:
    """The same values as constants, which may be plotted, saved or made floats. No communication.

    Within a function that is being differentiated it copies the arrays; elsewhere it returns `x`.
    """
    return rebuilt(x, _constant) if tapes else x


def _constant(value: Any) -> Any:
    return constant_copy(value, tapes[:]) if type(value) is DistArray and is_taped(value) else value


def _positions(numbers: Sequence[int], count: int) -> list[int]:
    if not all(-count <= number < count for number in numbers):
        raise TypeError(
            f"argnums has {list(numbers)}, but the call has {count} positional arguments"
        )
    positions = [number % count for number in numbers]
    if len(set(positions)) < len(positions):
        raise ValueError(f"argnums names an argument twice: {list(numbers)}")
    return positions


def _unit_for(value: Any) -> float:
    dtype = np.dtype(getattr(value, "dtype", type(value) if np.isscalar(value) else object))
    if dtype.kind != "f" or np.ndim(value):
        is_array = hasattr(value, "dtype")
        found = f"{dtype} of shape {value.shape}" if is_array else type(value).__name__
        raise TypeError(f"a gradient is taken of a real scalar, but the result is {found}; see vjp")
    return 1.0


class _Pullback:
    """Making it runs the function. `context` has all arguments, whose arrays place the others."""

    def __init__(
        self, fun: Callable[..., Any], primals: Any, context: Any, has_aux: bool, is_kept: bool
    ) -> None:
        like = next((x for x in leaves_of(context) if type(x) is DistArray), None)
        given = [leaf for leaf in leaves_of(primals) if leaf is not None]
        tape = ArgumentTape(given, like)
        try:
            with tape:
                handed = iter([argument.handed_in() for argument in tape.arguments])
                result = fun(*rebuilt(primals, lambda x: x if x is None else next(handed)))
                value, aux = _split(result) if has_aux else (result, None)
                value = rebuilt(value, up_to_date)
        finally:
            tape.finish()
        self._inputs = [(argument.form, argument.view) for argument in tape.arguments]
        self._primals = rebuilt(tuple(primals), lambda x: x is not None or None)
        self._outputs = [(tape.view_of(as_operand(x)), np.shape(x)) for x in leaves_of(value)]
        self._structure = rebuilt(value, lambda _: None)
        self._results = rebuilt((value, aux), functools.partial(_released, tape, like is None))
        self._record = tape.close(is_kept)

    def take_results(self) -> Any:
        """So that the pullback does not keep them alive."""
        results, self._results = self._results, None
        return results

    def __call__(self, cotangent: Any) -> tuple[Any, ...]:
        adjoints = Adjoints()
        for (view, shape), weight in zip(
            self._outputs, leaves_like(self._structure, cotangent), strict=True
        ):
            if weight is not None and np.shape(weight) != shape:
                raise ValueError(
                    f"a weight has shape {np.shape(weight)}, but its result has {shape}"
                )
            if view is not None and weight is not None:
                adjoints.add(view, as_adjoint(weight, view))
        self._record.reverse(adjoints)
        found = (gradient(adjoints, form, view) for form, view in self._inputs)
        return rebuilt(self._primals, lambda is_given: is_given and next(found))


def _split(result: Any) -> tuple[Any, Any]:
    if not (isinstance(result, tuple | list) and len(result) == 2):
        raise TypeError("with has_aux the function must return a pair, (value, aux)")
    return result[0], result[1]


def _released(tape: Tape, is_plain: bool, value: Any) -> Any:
    """As the function would have given it without a tape."""
    if not tape.node_of(value) or is_taped(value):
        return value
    if (number := tape.number_of(value)) is not None:
        return number
    is_number = is_plain and value._access is Access.SCALAR
    return automatic(explicit(value)) if value._automatic or is_number else value
