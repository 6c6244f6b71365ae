"""`custom_vjp`: a gradient that the program gives for a function of its own."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Protocol, cast

import numpy as np

from ...array.distarray import Access, DistArray
from ...array.taping import tapes
from ...automatic.results import automatic, explicit
from ...ops.views import with_access
from ..trees import leaves_like, leaves_of, rebuilt, with_leaves
from .arguments import Form, as_adjoint, as_explicit, as_operand, constant_copy, copy_of
from .steps import Step
from .tape import Tape


class CustomVjp(Protocol):
    """What `custom_vjp` returns."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """Give the function its gradient."""


def custom_vjp(fun: Callable[..., Any], nondiff_argnums: Sequence[int] = ()) -> CustomVjp:
    """`fun` with the gradient that ``.defvjp(fwd, bwd)`` then gives it, as in JAX.

    ``fwd(*args)`` returns the result and some residuals, and may use ``.local``.
    ``bwd(residuals, g)`` returns a tuple with the gradient for each argument, or None. The
    arguments listed in `nondiff_argnums` have none, and `bwd` gets them first.
    """

    @functools.wraps(fun)
    def call(*args: Any, **kwargs: Any) -> Any:
        tape = tapes[-1] if tapes else None
        if not isinstance(tape, Tape) or not any(map(tape.node_of, leaves_of([args, kwargs]))):
            return fun(*args, **kwargs)
        if "fwd" not in vars(call):
            raise TypeError(f"{call.__name__} has no gradient yet: call its defvjp(fwd, bwd)")
        bound = inspect.signature(fun).bind(*args, **kwargs)
        bound.apply_defaults()
        return _call(tape, vars(call)["fwd"], vars(call)["bwd"], bound, nondiff_argnums)

    vars(call)["defvjp"] = lambda fwd, bwd: vars(call).update(fwd=fwd, bwd=bwd)
    return cast(CustomVjp, call)


def _call(tape: Tape, fwd: Any, bwd: Any, bound: Any, nondiff: Sequence[int]) -> Any:
    fixed = [bound.args[number] for number in nondiff]
    if any(map(tape.node_of, leaves_of([fixed, bound.kwargs]))):
        raise TypeError("an argument in nondiff_argnums, or a keyword-only one, needs a gradient")
    varied = tuple(arg for number, arg in enumerate(bound.args) if number not in nondiff)
    args = rebuilt(bound.args, functools.partial(_passive, tape))
    result, residuals = fwd(*args, **bound.kwargs)
    like = next(leaf for leaf in leaves_of(varied) if tape.node_of(leaf))
    given = leaves_of(result)
    outputs: list[Any] = [None if x is None else copy_of(as_explicit(x, like)) for x in given]
    with tape.paused():
        step, operands = Step(tape), [as_operand(leaf) for leaf in leaves_of(varied)]
        forms = [None if y is None else Form(x, y) for x, y in zip(given, outputs, strict=True)]
        trees = [rebuilt(tree, _is_automatic) for tree in (result, (fixed, residuals), varied)]
        views = list(map(tape.view_of, operands))
        flow = functools.partial(_pull_back, bwd, forms, trees, views)
        step.flow_together(operands, flow, list(map(as_operand, leaves_of((fixed, residuals)))))
        step.keeps_adjoint = True  # the result may also depend on what `fwd` has captured
        tape.record(step, outputs)
    pairs = zip(given, outputs, strict=True)
    return with_leaves(result, [automatic(y) if _is_automatic(x) else y for x, y in pairs])


def _passive(tape: Tape, value: Any) -> Any:
    """Read-only, since a write would have no gradient."""
    if type(value) is DistArray and tape.follows(value):
        value = constant_copy(value, [tape])
    if type(value) is not DistArray or value._access is not Access.WRITABLE:
        return value
    view = with_access(as_operand(value), Access.READ_ONLY)
    return automatic(view) if value._automatic else view


def _is_automatic(value: Any) -> bool:
    return type(value) is DistArray and value._automatic


def _pull_back(bwd: Any, forms: Any, trees: Any, views: Any, g: Any, kept: Any) -> list[Any]:
    result, saved, varied = trees
    pairs = zip(kept, leaves_of(saved), strict=True)
    fixed, residuals = with_leaves(saved, [automatic(explicit(x)) if a else x for x, a in pairs])
    weights = [form and form.given(adjoint) for form, adjoint in zip(forms, g, strict=True)]
    found = bwd(*fixed, residuals, with_leaves(result, weights))
    if not isinstance(found, tuple | list) or len(found) != len(varied):
        raise TypeError(
            f"bwd must return a tuple with a gradient for each of {len(varied)} arguments"
        )
    return list(map(_checked, leaves_like(varied, found), views))


def _checked(gradient: Any, view: Any) -> DistArray | None:
    if gradient is None or view is None:
        return None
    if np.shape(gradient) != view.place.shape:
        shapes = np.shape(gradient), view.place.shape
        raise ValueError("bwd gives a gradient of shape {} for an argument of {}".format(*shapes))
    return copy_of(as_adjoint(gradient, view))  # the program may change its own later
