"""Base operations, and the one point that each of their calls passes."""

import functools
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, ParamSpec, TypeVar

from ..array.taping import tapes
from ..diagnostics.recording import call_as, open_logs
from ..layout.digests import digest_of_text
from .kernel_errors import note_kernel_error

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

Interceptor = Callable[
    [Callable[..., Any], "Operation[..., Any]", Sequence[Any], Mapping[str, Any]], Any
]
"""It gets ``(proceed, operation, args, kwargs)``, and returns the result of the call.

``proceed(args, kwargs)`` runs the operation, on these arguments or on others.
"""

interceptors: list[Interceptor] = []
"""They see each call of a base operation, except those made within one or by an interceptor."""
_running: "list[Operation[..., Any]]" = []
_NONE = slice(0)


class Operation(Generic[Parameters, Result]):
    """A function that works on the blocks of explicit arrays. All of NumPy is composed of these.

    It takes and returns `DistArray`s and plain values, never shares, and accepts every layout.
    """

    def __init__(
        self,
        function: Callable[Parameters, Result],
        name: str | None = None,
        reads: slice = slice(None),
        updates: bool = False,
        keys: slice = _NONE,
    ) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.name = name or function.__name__
        """What its MPI calls are recorded as, if the program has called it directly."""
        self.reads = reads
        """The positional arguments whose values it needs: none for a view."""
        self.updates = updates
        """Whether what it writes to keeps some of its values, or enters the new ones."""
        self.keys = keys
        """The positional arguments whose plain values decide what is sent, and must agree."""
        self.digest = digest_of_text(self.name)

    def __call__(self, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        try:
            if tapes:
                return tapes[-1](self, args, kwargs)
            if open_logs or interceptors:
                return dispatch(self, args, kwargs)
            return self.function(*args, **kwargs)
        except Exception as error:
            if self.reads != _NONE:
                note_kernel_error(error, self.name, [*args, *kwargs.values()])
            raise

    def __repr__(self) -> str:
        return f"<operation {self.name}>"


Call = tuple[Operation[..., Any], tuple[Any, ...]]


def _call_in(variables: Mapping[str, Any]) -> Call:
    args, kwargs = variables["args"], variables["kwargs"]
    return variables["self"], (*args, *kwargs.values()) if kwargs else args


readers: dict[str, Callable[[Mapping[str, Any]], Call]] = {"Operation.__call__": _call_in}
"""For each function by which an operation is called, what finds the call among its variables."""


def operation(
    name: str | None = None, reads: slice = slice(None), updates: bool = False, keys: slice = _NONE
) -> Callable[[Callable[Parameters, Result]], Operation[Parameters, Result]]:
    """Declare a base operation."""
    return lambda function: Operation(function, name, reads, updates, keys)


def is_within_operation() -> bool:
    """Whether a base operation or an interceptor has led here. Slow."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return bool(_running) or any(frame.f_code is Operation.__call__.__code__ for frame in frames)


def dispatch(operation: Operation[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Run an operation through the interceptors, and then under the recording and the checks."""
    run: Callable[..., Any] = functools.partial(call_as, operation.name, operation.function)
    if _running or not interceptors:
        return run(args, kwargs)
    for interceptor in interceptors:
        run = functools.partial(interceptor, run, operation)
    _running.append(operation)
    try:
        return run(args, kwargs)
    finally:
        _running.pop()


VIEWS = frozenset({
    "array_split", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays", "broadcast_to",
    "diag", "diagonal", "dsplit", "einsum", "expand_dims", "flip", "fliplr", "flipud", "getfield",
    "getitem", "hsplit", "imag", "ix_", "linalg_diagonal", "linalg_matrix_transpose",
    "matrix_transpose", "moveaxis", "ravel", "real", "real_if_close", "reshape", "rollaxis",
    "rot90", "sliding_window_view", "split", "squeeze", "swapaxes", "transpose", "trim_zeros",
    "unstack", "view", "vsplit",
})  # fmt: skip
"""NumPy's functions that may give a view of an operand."""
