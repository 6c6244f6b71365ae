"""How `DistArray`'s methods reach the operations, which are built on it."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from ..comm.recording import call_as, open_logs

Function = TypeVar("Function", bound=Callable[..., Any])

OPERATIONS: dict[str, Callable[..., Any]] = {}


def operation(function: Function) -> Function:
    """Enter `function` in the table, and put its name on the MPI calls that it makes."""
    name = function.__name__

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        if open_logs:
            return call_as(name, function, args, kwargs)
        return function(*args, **kwargs)

    OPERATIONS[name] = run
    return cast(Function, run)


def hook(function: Function) -> Function:
    """Enter in the table a function that only dispatches to operations."""
    OPERATIONS[function.__name__] = function
    return function


def method(name: str) -> Callable[..., Any]:
    """A method that is the operation `name` with the array as its first argument."""

    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        return OPERATIONS[name](self, *args, **kwargs)

    forward.__name__, forward.__qualname__ = name, f"DistArray.{name}"
    forward.__doc__ = f"See `mpiarray.{name}`."
    return forward
