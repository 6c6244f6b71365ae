"""NumPy's older functions, which draw from one hidden `Generator`."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import DTypeLike

from ...diagnostics.recording import dry_runs
from .generator import Generator, Size, default_rng

_generators: WeakKeyDictionary[Any, Generator] = WeakKeyDictionary()
"""One for the program, and one for each dry run, which must leave the program's alone."""


def _owner() -> Any:
    return dry_runs[-1] if dry_runs else Generator


def _hidden() -> Generator:
    if _owner() not in _generators:
        seed()
    return _generators[_owner()]


def seed(seed: Any = None) -> None:
    """Restart the hidden generator. Without a `seed`, this or the first draw is collective."""
    _generators[_owner()] = default_rng(seed)


def get_state() -> Any:
    """The hidden generator's ``bit_generator.state``."""
    return _hidden().bit_generator.state


def set_state(state: Any) -> None:
    """Go on from what `get_state` gave."""
    generator = default_rng(0)
    generator.bit_generator.state = state
    seed(generator)


def rand(*shape: int, **where: Any) -> Any:
    """`Generator.random`, with the lengths as arguments."""
    return _hidden().random(shape or None, **where)


def randn(*shape: int, **where: Any) -> Any:
    """`Generator.standard_normal`, with the lengths as arguments."""
    return _hidden().standard_normal(shape or None, **where)


def randint(
    low: Any, high: Any = None, size: Size = None, dtype: DTypeLike = int, **where: Any
) -> Any:
    """`Generator.integers` of the hidden generator."""
    return _hidden().integers(low, high, size, dtype, **where)


def uniform(low: Any = 0.0, high: Any = 1.0, size: Size = None, **where: Any) -> Any:
    """`Generator.uniform`, except that `low` may be above `high`."""
    return _hidden().uniform(np.minimum(low, high), np.maximum(low, high), size, **where)


def _forwarded(name: str) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        return getattr(_hidden(), name)(*args, **kwargs)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`Generator.{name}` of the hidden generator."
    return function


random = random_sample = ranf = sample = _forwarded("random")
normal, exponential = map(_forwarded, ("normal", "exponential"))
standard_normal, standard_exponential = map(_forwarded, ("standard_normal", "standard_exponential"))
binomial, gamma, poisson = map(_forwarded, ("binomial", "gamma", "poisson"))
lognormal, multivariate_normal = map(_forwarded, ("lognormal", "multivariate_normal"))
choice, permutation, shuffle = map(_forwarded, ("choice", "permutation", "shuffle"))
