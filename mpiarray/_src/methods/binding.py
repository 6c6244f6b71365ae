"""Giving `DistArray` the methods that `array/methods.py` declares."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from ..array.distarray import DistArray, replica
from ..array.taping import tapes
from ..automatic.calls import call
from ..diagnostics.recording import open_logs
from ..dispatch.operation import Function
from ..dropin.routes import OVERRIDES, routes_of
from ..numpy.declaring import distributed_form

Class = TypeVar("Class", bound=type)

_USUAL = frozenset({"all", "any", "copy", "flatten", "item", "max", "mean", "min", "ravel", "sum"})
"""Without arguments, they change nothing, and give nothing larger than the array."""


def extends_distarray(cls: Class) -> Class:
    """Copy the members of `cls`, which is never instantiated, to `DistArray`."""
    for name, member in vars(cls).items():
        if callable(member) or isinstance(member, property):
            if inspect.isfunction(member) and not hasattr(DistArray, member.__name__):
                member.__module__, member.__qualname__ = DistArray.__module__, f"DistArray.{name}"
            setattr(DistArray, name, member)
    return cls


def as_in_numpy(function: Function) -> Function:
    """For a method that NumPy's array has too. On an automatic array, that may run instead."""
    name = function.__name__
    theirs, is_usual = getattr(np.ndarray, name), name in _USUAL
    bare = getattr(function, "__wrapped__", function)  # without its entry point

    @functools.wraps(function)
    def run(self: DistArray, /, *args: Any, **kwargs: Any) -> Any:
        if not self._automatic:
            return function(self, *args, **kwargs) if args or kwargs or open_logs else bare(self)
        if is_usual and self._whole is not None and not (args or kwargs or tapes):
            result = theirs(self._whole)
            if type(result) is not np.ndarray:
                return result
            return replica(result, self._share.tiling.grid, None if result.base is None else self)
        return call(OVERRIDES.get(theirs) or routes_of(theirs, run), (self, *args), kwargs)

    return cast(Function, run)


def method(function: Callable[..., Any]) -> Any:
    """The method that is the public `function` with the array as its first argument."""
    run = as_in_numpy(distributed_form(function))
    signature = inspect.signature(function)
    first, *others = signature.parameters.values()
    parameters = [first.replace(name="self", annotation=first.empty), *others]
    vars(run)["__signature__"] = signature.replace(parameters=parameters)
    run.__doc__ = f"See `mpiarray.{function.__name__}`."
    return run
