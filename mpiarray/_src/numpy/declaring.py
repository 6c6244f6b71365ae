"""The decorators that make a function of arrays a public one."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from ..automatic.calls import on_explicit_views
from ..automatic.operands import has_automatic
from ..diagnostics.recording import call_as, dry_runs, open_logs
from ..dispatch.arguments import is_distributed, stacked, unwrap_scalars
from ..dispatch.operation import Function

IMPLEMENTATIONS: dict[Any, Callable[..., Any]] = {}
CREATORS: dict[Any, Callable[..., Any]] = {}
"""Our version of each of NumPy's functions. The creators are reached only through ``like=``."""
_SEQUENCES = {"arrays", "condlist", "keys", "multi_index", "sample", "tup"}
"""The first parameters for which a list of arrays is not one array."""


class StandIn:
    """It takes an array's place in a traced function, and answers for the creators too."""

    __slots__ = ()

    __array_function__: Callable[..., Any]

    def assign_to(self, array: Any, key: Any) -> None:
        raise TypeError("a fused function cannot write to an array that it has not made")


def entry_point(function: Function, name: str | None = None) -> Function:
    """Declare a function that programs reach. Its MPI calls are recorded under its name.

    It gets explicit views in place of automatic arrays, and its results become automatic.
    """
    name = name or function.__name__

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        if dry_runs:
            values = dry_runs[-1].arguments_for(name, [*args, *kwargs.values()])
            kwargs = dict(zip(kwargs, values[len(args) :], strict=True))
            args = tuple(values[: len(args)])
        if has_automatic(args) or (kwargs and has_automatic(kwargs.values())):
            return on_explicit_views(run, args, kwargs)
        return call_as(name, function, args, kwargs) if open_logs else function(*args, **kwargs)

    return cast(Function, run)


def takes_automatic(function: Function) -> Function:
    """`entry_point` for a function that names its collective steps itself."""

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        if has_automatic(args) or has_automatic(kwargs.values()):
            return on_explicit_views(function, args, kwargs)
        return function(*args, **kwargs)

    return cast(Function, run)


def distributed_form(public: Function) -> Function:
    """A function of `implements` without its way back to NumPy for plain arrays."""
    return vars(public).get("_distributed", public)


def implements(*numpy_functions: Any) -> Callable[[Function], Function]:
    """Declare a function that stands for these NumPy functions.

    Called without a `DistArray` or a layout, it returns NumPy's result.
    """

    def register(function: Function) -> Function:
        distributed = entry_point(function)
        takes_list = next(iter(inspect.signature(function).parameters)) in _SEQUENCES

        def stacking(*args: Any, **kwargs: Any) -> Any:
            return distributed(*map(stacked, args[:1]), *args[1:], **kwargs)

        dispatch_to(distributed if takes_list else stacking, *numpy_functions)

        @functools.wraps(function)
        def public(*args: Any, **kwargs: Any) -> Any:
            if args and type(args[0]) in (list, tuple):
                args = (
                    unwrap_scalars(args[0]) if takes_list else stacked(unwrap_scalars(args[0])),
                    *args[1:],
                )
            if _wants_distributed(args, kwargs):
                return distributed(*args, **kwargs)
            kwargs.pop("layout", None)
            return numpy_functions[0](*args, **kwargs)

        vars(public)["_distributed"] = distributed
        return cast(Function, public)

    return register


def dispatch_to(function: Callable[..., Any], *numpy_functions: Any) -> None:
    IMPLEMENTATIONS.update(dict.fromkeys(numpy_functions, function))


def operation_for(namesake: Any) -> Callable[..., Any] | None:
    """The distributed form of a NumPy function, if it has one."""
    return IMPLEMENTATIONS.get(namesake) or CREATORS.get(namesake)


def extension(function: Function) -> Function:
    """Declare a function that NumPy lacks. Without a `DistArray` it gives a NumPy array."""
    distributed = entry_point(function)

    @functools.wraps(function)
    def public(*args: Any, **kwargs: Any) -> Any:
        result = distributed(*args, **kwargs)
        if _wants_distributed(args, kwargs):
            return result
        return result.to_numpy()

    return cast(Function, public)


def creator(function: Function) -> Function:
    """Declare a function that returns a `DistArray` whatever it is given."""
    created = entry_point(function)
    namesake = getattr(np, function.__name__)
    takes_arrays = function.__name__.endswith(("_like", "meshgrid"))  # the others have like=
    (IMPLEMENTATIONS if takes_arrays else CREATORS)[namesake] = created

    @functools.wraps(created)
    def public(*args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], StandIn):
            return args[0].__array_function__(namesake, (), args, kwargs)
        return created(*args, **kwargs)

    return cast(Function, public)


def _wants_distributed(args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    return is_distributed([*args, *kwargs.values()]) or kwargs.get("layout") is not None
