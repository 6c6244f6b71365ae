"""SciPy's sparse factorizations, whose compiled `solve` converts nothing to a NumPy array."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np


class _Factors:
    """It stands for a `SuperLU`, which cannot be subclassed."""

    def __init__(self, factors: Any) -> None:
        self._factors, self.solve = factors, _converting(factors.solve)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_factors"), name)


def _converting(solve: Callable[..., Any]) -> Callable[..., Any]:
    return lambda rhs, *args, **kwargs: solve(np.asanyarray(rhs), *args, **kwargs)


def _wrapping(usual: Callable[..., Any], wrap: Callable[[Any], Any]) -> Callable[..., Any]:
    return functools.wraps(usual)(lambda *args, **kwargs: wrap(usual(*args, **kwargs)))


def accept_automatic_arrays(linalg: Any) -> None:
    linalg.splu, linalg.spilu = _wrapping(linalg.splu, _Factors), _wrapping(linalg.spilu, _Factors)
    linalg.factorized = _wrapping(linalg.factorized, _converting)
