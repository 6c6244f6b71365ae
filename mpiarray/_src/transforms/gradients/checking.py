"""A Taylor test of a gradient."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...array.distarray import DistArray
from ...numpy.random.generator import default_rng
from ..trees import leaves_of, rebuilt, with_leaves
from .transforms import Argnums, value_and_grad

_FIRST_STEP, _FACTOR, _STEPS = 0.1, 4, 11
_LOWEST_ORDER = 1.7
_NOISE = 200
"""In roundings of the function's value."""


def check_grad(fun: Callable[..., Any], *args: Any, argnums: Argnums = 0, seed: int = 0) -> None:
    """Raise `AssertionError` unless the gradient of `fun` passes a Taylor test at these arguments.

    Each array is moved by ever smaller steps h in a random direction. What the gradient does not
    explain of the change must shrink as h**2, down to rounding. `fun` gets copies of the arguments,
    and must give the same value at each call. Use double precision. Collective.
    """
    numbers = list(argnums) if isinstance(argnums, Sequence) else [argnums]
    value, gradients = value_and_grad(fun, numbers)(*rebuilt(args, _copy))
    rng = default_rng(seed)
    for number, tree in zip(numbers, gradients, strict=True):
        for place, gradient in enumerate(leaves_of(tree)):
            if gradient is not None and np.size(gradient):
                x, name = leaves_of(args[number])[place], f"array {place} of argument {number}"
                at = functools.partial(_value_at, fun, args, number, place)
                _check_order(*_remainders(at, x, value, gradient, _direction(x, rng)), name)


def _remainders(
    at: Callable[[Any], float], x: Any, value: Any, gradient: Any, direction: Any
) -> tuple[list[float], float]:
    """For each step; and how much of one may be rounding."""
    slope = float(np.sum((np.conj(gradient) * direction).real))
    steps = (_FIRST_STEP / _FACTOR**n for n in range(_STEPS))
    found = [abs(at(x + h * direction) - float(value) - h * slope) for h in steps]
    size = abs(float(value)) + float(np.sum(abs(gradient * x)))
    return found, _NOISE * size * max(float(np.finfo(np.result_type(y)).eps) for y in (x, value))


def _copy(value: Any) -> Any:
    return value.copy() if isinstance(value, DistArray | np.ndarray) else value


def _direction(x: Any, rng: Any) -> Any:
    """Of the size of `x`, and laid out like it."""
    scale = math.sqrt(float(np.mean(abs(x) ** 2))) or 1.0
    where = {"layout": x.copy().layout, "device": x.device} if type(x) is DistArray else {}
    parts = [rng.standard_normal(np.shape(x), **where) for _ in range(1 + np.iscomplexobj(x))]
    direction = scale * (parts[0] + 1j * parts[1] if parts[1:] else parts[0])
    if type(x) is DistArray:
        return direction.astype(x.dtype)
    whole = direction.to_numpy().astype(np.result_type(x))
    return whole if isinstance(x, np.ndarray) else type(x)(whole)


def _value_at(fun: Any, args: Sequence[Any], number: int, place: int, leaf: Any) -> float:
    copies = list(rebuilt(args, _copy))
    leaves = leaves_of(copies[number])
    if type(leaf) is DistArray and leaf.ndim:
        leaves[place][...] = leaf
    else:
        leaves[place] = leaf
    copies[number] = with_leaves(copies[number], leaves)
    return float(fun(*copies))


def _check_order(remainders: Sequence[float], noise: float, name: str) -> None:
    """A wrong gradient shows at the smallest steps that rounding leaves."""
    clear = [x for x in remainders if x > noise]
    orders = [math.log(a / b, _FACTOR) for a, b in itertools.pairwise(clear)][-2:]
    if not math.isfinite(noise + remainders[-1]) or sum(orders) < _LOWEST_ORDER * len(orders):
        raise AssertionError(
            f"the gradient by {name} is wrong, or the function is not smooth there. With steps "
            f"that shrink {_FACTOR} times, the remainder should shrink {_FACTOR**2} times, but is "
            + ", ".join(f"{x:.1e}" for x in remainders)
        )
