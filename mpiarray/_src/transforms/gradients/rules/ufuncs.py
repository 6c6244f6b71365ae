"""Elementwise operations."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ....array.distarray import DistArray
from ....dispatch.arguments import as_mask
from ....layout.caching import cached
from ....ops.elementwise.mapping import select_elements
from ....ops.elementwise.recipe import as_input
from ....ops.elementwise.ufuncs import UfuncOperation
from ..places import extent_of
from ..steps import RESULT, Step
from .derivatives import HOLOMORPHIC, OF_SCIPY, OTHERS, SMOOTH_RESULT

_NUMBERS = int, float, complex
_OPERATORS = {
    np.absolute,
    np.add,
    np.divide,
    np.multiply,
    np.negative,
    np.positive,
    np.power,
    np.subtract,
}
"""Of Python's numbers, they give one of Python's numbers."""


def conjugated(value: Any) -> Any:
    is_complex = value.dtype.kind == "c" if hasattr(value, "dtype") else type(value) is complex
    return value.conjugate() if is_complex else value


def ufunc_rule(operation: UfuncOperation, step: Step, *given: Any, **options: Any) -> Any:
    ufunc, mask, outs = operation.ufunc, options.get("where", True), options.get("out", ())
    mask = mask if mask is True else as_mask(mask)
    values = [as_input(step.number_of(value)) for value in given]
    named = {**dict(zip("xy", values, strict=False)), "r": RESULT}
    step.keeps_adjoint = _adds_in_place(ufunc, given, outs)
    for number, derivative in enumerate(_derivatives(ufunc, given)):
        if derivative is None or (step.keeps_adjoint and not number):
            step.ignores(given[number])
        else:
            flow = functools.partial(_flow, ufunc, derivative)
            step.flows(given[number], flow, mask, *(named[name] for name in _needs(derivative)))
    for number, out in enumerate(outs if mask is not True and not step.keeps_adjoint else ()):
        step.flows(out, functools.partial(_beside_mask, number), mask)
    if all(type(value) in _NUMBERS for value in values) and ufunc in _OPERATORS and not options:
        with np.errstate(all="ignore"):
            step.number = ufunc(*values).item()
    if any(type(x) is DistArray and x.ndim for x in (*values, *outs)):
        return lambda: operation(*values, **options)
    return None


def _derivatives(ufunc: np.ufunc, inputs: Any) -> tuple[Callable[..., Any] | None, ...]:
    if ufunc is np.sign and not np.iscomplexobj(inputs[0]):
        return (None,)
    is_scipys = getattr(sys.modules.get("scipy.special"), ufunc.__name__, None) is ufunc
    return (
        HOLOMORPHIC.get(ufunc)
        or OTHERS.get(ufunc)
        or OF_SCIPY.get(is_scipys and ufunc.__name__, ())
    )


def _adds_in_place(ufunc: np.ufunc, inputs: Any, outs: Any) -> bool:
    if ufunc not in (np.add, np.subtract) or not outs:
        return False
    first, (out,) = inputs[0], outs
    is_same = type(first) is type(out) is DistArray and first._storage is out._shared_storage()
    return is_same and first.dtype == out.dtype and extent_of(first) == extent_of(out)


@cached
def _needs(derivative: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(derivative).parameters)[1:]


def _flow(ufunc: np.ufunc, derivative: Callable[..., Any], g: Any, mask: Any, *values: Any) -> Any:
    if (g := g[SMOOTH_RESULT[ufunc]] if ufunc.nout > 1 else g) is None:
        return None
    found = derivative(g, *(values if ufunc in OTHERS else map(conjugated, values)))
    return found if mask is True else np.where(mask, found, 0)


def _beside_mask(number: int, g: Any, mask: Any) -> Any:
    g = g[number] if type(g) is list else g
    return None if g is None else np.where(mask, 0, g)


def _select(step: Step, dtype: Any, condition: Any, first: Any, second: Any, **_: Any) -> None:
    step.ignores(condition)
    step.flows(first, lambda g, condition: np.where(condition, g, 0), condition)
    step.flows(second, lambda g, condition: np.where(condition, 0, g), condition)


RULES: dict[Any, Any] = {select_elements: _select}
