"""Trace one call: give the function stand-ins, and take back what it did if that fails."""

import traceback
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ....array.distarray import Access, DistArray
from ....automatic.gathering import note
from ....comm.mesh import default_mesh
from ....devices.base import NoValuesError
from ....diagnostics.recording import Untraceable, dry_runs
from ....diagnostics.source import Line, is_users
from ....layout.grid import same_members
from ....layout.tiling import replicated
from ..captures import Captures
from ..compiled import Compiled
from ..signatures import Static, is_input, rebuilt
from ..statements import Variable
from .intercepting import tracing
from .randomness import refusing_draws
from .snapshots import Snapshot
from .trace import Trace, stand_in, stand_in_for

_LOOKS = frozenset({
    "__array__", "__bool__", "__complex__", "__float__", "__format__", "__hash__", "__index__",
    "__int__", "__round__", "__trunc__", "blocks", "local", "tobytes", "tolist",
})  # fmt: skip
"""By these the program itself asks for values."""


class Call(NamedTuple):
    func: Callable[..., Any]
    name: str
    arguments: tuple[Sequence[Any], dict[str, Any]]
    inputs: list[Any]
    """What is traced among the arguments, and then the captured arrays."""


def trace_call(call: Call, captures: Captures) -> tuple[Compiled, tuple[int, ...]] | str:
    """The trace, and the inputs whose values are frozen in it; or else why there is none."""
    snapshot, trace = Snapshot(captures), Trace()
    try:
        with refusing_draws(), tracing(trace):
            compiled, variables = _run(trace, call)
        if snapshot.has_other_arrays():
            raise Untraceable("keeps an array other than by returning it, or changes a small one")
    except BaseException as error:
        snapshot.restore()
        if not isinstance(error, Untraceable | NoValuesError):
            raise
        return _reason(error, call)
    return compiled, tuple(n for n, variable in enumerate(variables) if variable in trace.frozen)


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
        return stand_ins[-1]

    args, kwargs = given = rebuilt((list(call.arguments[0]), call.arguments[1]), convert)
    captured = call.inputs[len(stand_ins) :]
    variables = [trace[array].variable for array in stand_ins] + list(map(trace.capture, captured))
    before = rebuilt(given, id)
    returned = call.func(*args, **kwargs)
    if rebuilt(given, id) != before:
        raise Untraceable("changes a list or a dict among its arguments")
    _check_ranks(trace.variables)
    return Compiled(trace, call.name, variables, [*stand_ins, *captured], returned), variables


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
    return array


def _check_ranks(variables: Sequence[Variable]) -> None:
    """In one replay, a rank has the values of all variables or of none."""
    places = list({(variable.tiling.grid, variable.device == "meta") for variable in variables})
    if not all(
        same_members(places[0][0], mesh) and places[0][1] == is_meta for mesh, is_meta in places
    ):
        raise Untraceable("uses meshes of different ranks, or meta arrays beside real ones")


def _reason(error: BaseException, call: Call) -> str:
    """Why a function runs as it is, which the user is told. Raises if it has asked for values."""
    line, names = None, []
    for frame, number in traceback.walk_tb(error.__traceback__):
        names.append(frame.f_code.co_name)
        if is_users(frame):
            line, names = Line(frame.f_code.co_filename, number), []
    is_gather = {"item", "to_numpy"}.intersection(names) and "by_numpy" not in names
    if line and (is_gather or _LOOKS.intersection(names[:1])):
        raise TypeError(
            f"{call.name} runs under jit, where arrays and floats have no values, at {line}\n"
            "To choose use np.where, and in place of math use NumPy. Else return the value and use "
            "it outside, or list the argument that it comes from in static_argnames."
        ) from None
    reason = str(error) if isinstance(error, Untraceable) else "makes a call that depends on values"
    reason += f", at {line}" if line else ""
    if not dry_runs:
        mesh = next((x.mesh for x in call.inputs if type(x) is DistArray), default_mesh())
        note(mesh.rank, f"runs {call.name} without jit, since it {reason}")
    return reason
