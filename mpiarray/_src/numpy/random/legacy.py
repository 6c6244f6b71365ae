"""NumPy's older functions, which draw from one hidden `Generator`."""

from collections.abc import Callable, Mapping
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import DTypeLike

from ...diagnostics.recording import dry_runs
from .generator import Generator, Sample, Size, default_rng

P = ParamSpec("P")
Result = TypeVar("Result")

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


def get_state() -> Mapping[str, Any]:
    """The hidden generator's ``bit_generator.state``."""
    return _hidden().bit_generator.state


def set_state(state: Any) -> None:
    """Go on from what `get_state` gave."""
    generator = default_rng(0)
    generator.bit_generator.state = state
    seed(generator)


def rand(*shape: int, **where: Any) -> Sample:
    """`Generator.random`, with the lengths as arguments."""
    return _hidden().random(shape or None, **where)


def randn(*shape: int, **where: Any) -> Sample:
    """`Generator.standard_normal`, with the lengths as arguments."""
    return _hidden().standard_normal(shape or None, **where)


def randint(
    low: Any, high: Any = None, size: Size = None, dtype: DTypeLike = int, **where: Any
) -> Sample:
    """`Generator.integers` of the hidden generator."""
    return _hidden().integers(low, high, size, dtype, **where)


def uniform(low: Any = 0.0, high: Any = 1.0, size: Size = None, **where: Any) -> Sample:
    """`Generator.uniform`, except that `low` may be above `high`."""
    return _hidden().uniform(np.minimum(low, high), np.maximum(low, high), size, **where)


def _forwarded(method: Callable[Concatenate[Generator, P], Result]) -> Callable[P, Result]:
    def function(*args: P.args, **kwargs: P.kwargs) -> Result:
        return method(_hidden(), *args, **kwargs)

    function.__name__ = function.__qualname__ = method.__name__
    function.__doc__ = f"`Generator.{method.__name__}` of the hidden generator."
    return function


random = random_sample = ranf = sample = _forwarded(Generator.random)
binomial = _forwarded(Generator.binomial)
choice = _forwarded(Generator.choice)
exponential = _forwarded(Generator.exponential)
gamma = _forwarded(Generator.gamma)
lognormal = _forwarded(Generator.lognormal)
multivariate_normal = _forwarded(Generator.multivariate_normal)
normal = _forwarded(Generator.normal)
permutation = _forwarded(Generator.permutation)
poisson = _forwarded(Generator.poisson)
shuffle = _forwarded(Generator.shuffle)
standard_exponential = _forwarded(Generator.standard_exponential)
standard_normal = _forwarded(Generator.standard_normal)
