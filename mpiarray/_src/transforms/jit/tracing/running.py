"""Trace one call: give the function stand-ins, and take back what it did if that fails."""

import contextlib
import functools
import gc
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ....array.distarray import Access, DistArray
from ....comm.mesh import default_mesh
from ....devices.base import NoValuesError
from ....diagnostics.recording import Untraceable
from ....diagnostics.source import Line, is_installed, is_users
from ....layout.grid import same_members
from ....layout.tiling import replicated
from ...captures.captures import Captures
from ...captures.randomness import undoing_draws
from ...captures.snapshots import Snapshot, is_compared
from ...trees import rebuilt
from ..compiled import Compiled
from ..signatures import Static, is_input
from ..statements import Variable, used_by
from .intercepting import tracing
from .trace import ALLOCATIONS, Trace, stand_in, stand_in_for

_LOOKS = frozenset({
    "__array__", "__bool__", "__complex__", "__float__", "__format__", "__hash__", "__index__",
    "__int__", "__round__", "__trunc__", "blocks", "local", "tobytes", "tolist",
})  # fmt: skip
"""By these the program itself asks for values."""
_REFUSALS = Untraceable, NoValuesError
_CACHE = type(functools.cache(id))


class Call(NamedTuple):
    func: Callable[..., Any]
    name: str
    arguments: tuple[Sequence[Any], dict[str, Any]]
    static: list[Any]
    inputs: list[Any]
    """What is traced among the arguments, and then the captured arrays."""
    objects: Sequence[Any]
    """The containers and other objects among the captures and the static arguments."""


Outcome = tuple[Compiled, tuple[int, ...]]
"""The trace, and the inputs whose values are frozen in it."""


def trace_call(call: Call, captures: Captures) -> Outcome | str:
    """Or else why there is no trace. A function that fails on a float's stand-in gets its value."""
    trace = Trace(frozenset())
    try:
        return _attempt(trace, call, captures)
    except (Exception, Untraceable) as error:
        failure = error
    while trace.suspect:
        trace = Trace(trace.freezing | {trace.suspect})
        try:
            return _attempt(trace, call, captures)
        except (Exception, Untraceable) as error:
            is_telling = isinstance(error, _REFUSALS) and ALLOCATIONS not in trace.freezing
            failure = error if is_telling else failure
    if not isinstance(failure, _REFUSALS):
        raise failure
    return _reason(failure, call)


def _attempt(trace: Trace, call: Call, captures: Captures) -> Outcome:
    snapshot = Snapshot(captures, call.static)
    objects = [value for _, value in snapshot.objects]
    caches = [(x, x.cache_info().misses) for x in objects if type(x) is _CACHE]
    try:
        with undoing_draws(objects) as draws, _unwritable(objects), tracing(trace):
            compiled, variables = _run(trace, call)
        _check_effects(trace, snapshot, draws)
    except BaseException:
        snapshot.restore()
        for cache, misses in caches:  # which may hold stand-ins
            if cache.cache_info().misses != misses:
                cache.cache_clear()
        raise
    return compiled, tuple(n for n, variable in enumerate(variables) if variable in trace.frozen)


@contextlib.contextmanager
def _unwritable(objects: Sequence[Any]) -> Iterator[None]:
    """A write to a large NumPy array would happen once, and a snapshot is too costly to show it."""
    arrays = [x for x in objects if type(x) is np.ndarray and not is_compared(x)]
    arrays = [array for array in arrays if array.flags.writeable]
    for array in arrays:
        array.flags.writeable = False
    try:
        yield
    except ValueError as error:
        if arrays and "read-only" in str(error):
            raise Untraceable("writes to a NumPy array that is not an argument") from None
        raise
    finally:
        for array in sorted(arrays, key=lambda array: array.base is not None):
            array.flags.writeable = True


def _check_effects(trace: Trace, snapshot: Snapshot, draws: Sequence[Any]) -> None:
    if draws:
        raise Untraceable("draws random numbers")
    if name := snapshot.changed_name():
        raise Untraceable(f"changes {name}")
    if trace.handed_out:
        gc.collect()
    if trace.handed_out:
        raise Untraceable("keeps an array, or returns one within an object that is no dataclass")


def _run(trace: Trace, call: Call) -> tuple[Compiled, list[Variable]]:
    like = next((value for value in call.inputs if type(value) is DistArray), None)
    stand_ins: list[DistArray] = []
    known: dict[int, DistArray] = {}

    def convert(value: Any) -> Any:
        if not is_input(value):
            return value.value if type(value) is Static else value
        stand_ins.append(known[id(value)] if id(value) in known else _stand_in(trace, value, like))
        if type(value) is DistArray:
            known[id(value)] = stand_ins[-1]
        return trace.hand_out(stand_ins[-1])

    args, kwargs = given = rebuilt((list(call.arguments[0]), call.arguments[1]), convert)
    captured = call.inputs[len(stand_ins) :]
    variables = [trace[array].variable for array in stand_ins] + list(map(trace.capture, captured))
    before = rebuilt(given, id)
    returned = call.func(*args, **kwargs)
    if trace.refusal:  # which the function has caught
        raise trace.refusal
    if rebuilt(given, id) != before:
        raise Untraceable("changes a list or a dict among its arguments")
    _check_ranks([*variables, *(v for statement in trace.statements for v in used_by(statement))])
    arrays = [*stand_ins, *captured]
    return Compiled(trace, call.name, variables, arrays, call.objects, returned), variables


def _stand_in(trace: Trace, value: Any, like: DistArray | None) -> DistArray:
    """What is no `DistArray` counts as replicated, beside the array `like`."""
    mesh, device = (default_mesh(), None) if like is None else (like.mesh, like.device)
    if type(value) is DistArray:
        array = stand_in_for(value)
        array._automatic = value._automatic
        trace.declare(array, is_number=value._access is Access.SCALAR)
    elif isinstance(value, float | complex | np.generic):
        array = trace.number(value, mesh, device, is_plain=True)
        trace.origins[trace[array].variable] = frozenset([trace[array].variable])
    else:
        access = Access.WRITABLE if getattr(value.flags, "writeable", True) else Access.READ_ONLY
        array = stand_in(replicated(mesh, value.shape), value.dtype, device, None, access)
        trace.declare(array, is_number=False, is_plain=True)
        array._shared_storage().stands_for = type(value)
    return array


def _check_ranks(variables: Sequence[Variable]) -> None:
    """In one replay, a rank has the values of all variables or of none."""
    places = list({(variable.tiling.grid, variable.device == "meta") for variable in variables})
    if not all(
        same_members(places[0][0], mesh) and places[0][1] == is_meta for mesh, is_meta in places
    ):
        raise Untraceable("uses meshes of different ranks, or meta arrays beside real ones")


def _reason(error: BaseException, call: Call) -> str:
    """Why a function runs as it is. Raises if it has asked for values."""
    line, names, is_direct = None, list[str](), True
    for frame, number in traceback.walk_tb(error.__traceback__):
        names += [frame.f_code.co_name] * ("_without_gradient" not in frame.f_code.co_qualname)
        if is_users(frame):
            is_direct = line is None or not is_installed(frame.f_code.co_filename)
            line, names = Line(frame.f_code.co_filename, number) if is_direct else line, []
    is_gather = {"item", "to_numpy"}.intersection(names) and "by_numpy" not in names
    if line and is_direct and (is_gather or _LOOKS.intersection(names[:1])):
        raise TypeError(
            f"{call.name} runs under jit, where arrays and floats have no values, at {line}\n"
            "Use NumPy on them: np.where for if, np.maximum for max, np.sin for math.sin. Or "
            "return the value, or list the argument that it comes from in static_argnames."
        ) from None
    reason = str(error) if isinstance(error, Untraceable) else "makes a call that depends on values"
    return f"{reason}, at {line}" if line else reason
