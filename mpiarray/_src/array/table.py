"""How `DistArray`'s methods reach the operations, which are built on it."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from ..diagnostics.recording import call_as, open_logs
from ..layout.layout import Layout, has_boxes
from .share import BoxShare

Function = TypeVar("Function", bound=Callable[..., Any])

OPERATIONS: dict[str, Callable[..., Any]] = {}

VIEWS = frozenset({
    "array_split", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays", "broadcast_to",
    "diag", "diagonal", "dsplit", "einsum", "expand_dims", "flip", "fliplr", "flipud", "getfield",
    "getitem", "hsplit", "imag", "ix_", "linalg_diagonal", "linalg_matrix_transpose",
    "matrix_transpose", "moveaxis", "ravel", "real", "real_if_close", "reshape", "rollaxis",
    "rot90", "sliding_window_view", "split", "squeeze", "swapaxes", "transpose", "trim_zeros",
    "unstack", "view", "vsplit",
})  # fmt: skip
"""The operations that may give a view of an operand."""

_CONTAINERS = (list, tuple)
_PLAIN = frozenset({int, float, bool, str, slice, type(None)})


class Kinded:
    """What tells an automatic array from an explicit one. Operations meet only the latter."""

    __slots__ = ("_automatic", "_whole")
    _automatic: bool
    _whole: Any
    """The NumPy array behind a small automatic array that is replicated on the host, or None."""


def operation(function: Function) -> Function:
    """Enter `function` in the table, and put its name on the MPI calls that it makes."""
    name = function.__name__
    general = function if hasattr(function, "takes_boxes") else regularised(function)

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        if has_automatic(args) or (kwargs and has_automatic(kwargs.values())):
            return OPERATIONS["automatic_operation"](run, args, kwargs)
        if open_logs:
            return call_as(name, general, args, kwargs)
        if kwargs or (general is not function and _has_boxes(args)):
            return general(*args, **kwargs)
        return function(*args)

    OPERATIONS[name] = run
    return cast(Function, run)


def takes_automatic(function: Function) -> Function:
    """For an entry point that is no `operation`: it too gets explicit views of automatic arrays."""

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        if has_automatic(args) or has_automatic(kwargs.values()):
            return OPERATIONS["automatic_operation"](function, args, kwargs)
        return function(*args, **kwargs)

    return cast(Function, run)


def has_automatic(values: Iterable[Any]) -> bool:
    for value in values:
        kind = type(value)
        if kind in _CONTAINERS:
            if not _PLAIN.issuperset(map(type, value)) and has_automatic(value):
                return True
        elif kind not in _PLAIN and isinstance(value, Kinded) and value._automatic:
            return True
    return False


def takes_boxes(function: Function) -> Function:
    """Mark an operation that works on box layouts as they are. Any other is `regularised`."""
    function.takes_boxes = True  # type: ignore[attr-defined]
    return function


def regularised(function: Function) -> Function:
    """Let `function` meet only layouts of placements: arrays in others are moved there and back."""

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        if _has_boxes(args) or (kwargs and _has_boxes(kwargs.values())):
            return OPERATIONS["through_default_layout"](function, args, kwargs)
        return function(*args, **kwargs)

    return cast(Function, run)


def _has_boxes(values: Iterable[Any]) -> bool:
    for value in values:
        kind = type(value)
        if kind in _PLAIN:
            continue
        if kind is Layout:
            if has_boxes(value):
                return True
        elif kind in _CONTAINERS:
            if _has_boxes(value):
                return True
        elif type(getattr(value, "_share", None)) is BoxShare:
            return True
    return False


def is_boxed(value: Any) -> bool:
    return type(getattr(value, "_share", None)) is BoxShare


def hook(function: Function) -> Function:
    """Enter in the table a function that only dispatches to operations."""
    OPERATIONS[function.__name__] = function
    return function


def method(name: str) -> Callable[..., Any]:
    """A method that is the operation `name` with the array as its first argument."""

    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self._automatic:
            return OPERATIONS["automatic_method"](name, (self, *args), kwargs)
        return OPERATIONS[name](self, *args, **kwargs)

    forward.__name__, forward.__qualname__ = name, f"DistArray.{name}"
    forward.__doc__ = f"See `mpiarray.{name}`."
    return forward


def as_in_numpy(function: Function) -> Function:
    """For a method that NumPy's array has too. On an automatic array, that may run instead."""
    name = function.__name__

    @functools.wraps(function)
    def run(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self._automatic:
            return OPERATIONS["automatic_method"](name, (self, *args), kwargs)
        return function(self, *args, **kwargs)

    return cast(Function, run)
