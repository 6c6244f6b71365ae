"""`jit`, and how a call finds the trace for its arguments."""

import functools
import inspect
import math
import operator
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ...array.distarray import Access, DistArray
from ...array.share import Share
from ...automatic.gathering import note
from ...comm.mesh import default_mesh, is_alone
from ...comm.opening import open_device
from ...devices.base import NoValuesError
from ...diagnostics.recording import Schedule, Untraceable, dry_runs, is_tracing
from ...diagnostics.source import Line, is_users
from ...dispatch.operation import Function
from ...layout.grid import same_members
from ...layout.tiling import replicated
from . import signatures
from .captures import Captures, Snapshot
from .compiled import Compiled
from .randomness import refusing_draws
from .rules import rule_for
from .statements import Variable
from .tracing import Trace

_MOST_TRACES = 32
_LOOKS = frozenset({
    "__array__", "__bool__", "__complex__", "__float__", "__format__", "__hash__", "__index__",
    "__int__", "__round__", "__trunc__", "blocks", "item", "local", "to_numpy", "tobytes", "tolist",
})  # fmt: skip
"""By these the program itself asks for values."""


def jit(
    func: Function | None = None,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
) -> Any:
    """A version of `func` that runs as compiled loops. It has the results and the writes of `func`.

    `func` runs once for each kind of arguments, on stand-ins without values. So Python's own
    effects, such as `print`, happen only then, and it cannot branch on an array or a float. The
    arguments that `static_argnums` or `static_argnames` list keep their values instead.

    Calling it is collective. Without `func`, this returns a decorator.
    """
    if func is None:
        return functools.partial(
            jit, static_argnums=static_argnums, static_argnames=static_argnames
        )
    if not callable(func):
        raise TypeError(f"jit takes a function, not {type(func).__name__}")
    traces = _Traces(func, *_static_parameters(func, static_argnums, static_argnames))

    @functools.wraps(func)
    def call(*args: Any, **kwargs: Any) -> Any:
        if dry_runs and is_tracing():
            return func(*args, **kwargs)
        compiled, inputs = traces.find(args, kwargs)
        return func(*args, **kwargs) if compiled is None else compiled(inputs)

    return call


def _static_parameters(func: Any, numbers: Any, names: Any) -> tuple[set[int], set[str]]:
    """A parameter is static whether it is given by position or by name."""
    numbers = {operator.index(n) for n in (numbers if isinstance(numbers, Iterable) else [numbers])}
    names = {names} if isinstance(names, str) else set(names)
    if not (numbers or names):
        return numbers, names
    parameters = inspect.signature(func).parameters.values()
    kinds = {parameter.kind for parameter in parameters}
    ordered = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    most = math.inf if inspect.Parameter.VAR_POSITIONAL in kinds else len(ordered)
    unknown: set[Any] = {number for number in numbers if not -len(ordered) <= number < most}
    if inspect.Parameter.VAR_KEYWORD not in kinds:
        unknown |= names - {parameter.name for parameter in parameters}
    if unknown:
        raise ValueError(
            f"{_name_of(func)} has no parameter {unknown.pop()!r} that could be static"
        )
    numbers = {number + len(ordered) * (number < 0) for number in numbers}
    named = {name for number, name in enumerate(ordered) if number in numbers}
    return numbers | {ordered.index(name) for name in names if name in ordered}, names | named


def _name_of(func: Any) -> str:
    return getattr(func, "__name__", type(func).__name__)


class _Entry:
    """What is known for one signature."""

    def __init__(self, kept: Any) -> None:
        self.kept = kept
        """The key has the `id` of some of these, so they must live."""
        self.frozen: list[int] = []
        """The inputs that count by their values."""
        self.variants: dict[Any, Compiled | str] = {}
        """For those values: the trace, or why the function runs without one."""


class _Traces:
    def __init__(self, func: Callable[..., Any], numbers: set[int], names: set[str]) -> None:
        self._func, self._numbers, self._names = func, numbers, names
        self._captures: dict[Any, Captures] = {}
        self._entries: dict[Any, _Entry] = {}

    def find(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[Compiled | None, list[Any]]:
        inputs: list[Any] = []
        static: list[Any] = []
        given = self._wrapped(args, kwargs) if self._numbers or self._names else (args, kwargs)
        key: Any = signatures.of_arguments(
            (*given[0], given[1]) if kwargs else given[0], inputs, static
        )
        count = len(inputs)
        if static:
            static = [value.value if type(value) is _Static else value for value in static]
            key = key, signatures.of_static(static, inputs)
        key = key, bool(kwargs)
        captures = self._captures.get(key)
        entry = captures and self._entries.get(self._key(key, captures, found := inputs[:]))
        compiled = entry and entry.variants.get(
            (entry.frozen and _values_at(entry.frozen, found)) or None
        )
        if compiled is None:
            compiled, found = self._trace(given, key, inputs, count, static)
        if type(compiled) is str:
            if dry_runs and compiled:
                dry_runs[-1].schedules.append(Schedule((f"not compiled: it {compiled}",), 0, 0))
            return None, found
        return (None if _must_run_as_it_is(found) else compiled), found

    def _wrapped(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, Any]:
        args = [_Static(x) if n in self._numbers else x for n, x in enumerate(args)]
        return args, {name: _Static(x) if name in self._names else x for name, x in kwargs.items()}

    def _key(self, arguments: Any, captures: Captures, inputs: list[Any]) -> Any:
        """Appends the captured arrays to `inputs`."""
        captured = signatures.of_static(captures.values(), inputs)
        shares = [id(x._share) for x in inputs if type(x) is DistArray]
        repeats = len(set(shares)) < len(shares) and tuple(map(shares.index, shares))
        mode = bool(dry_runs) and (dry_runs[-1].device,)
        return arguments, captures, captured, repeats, mode, default_mesh(), *np.geterr().values()

    def _trace(
        self, given: tuple[Any, Any], key: Any, inputs: list[Any], count: int, static: list[Any]
    ) -> tuple[Compiled | str, list[Any]]:
        captures = Captures([self._func, *static])
        if (known := self._captures.get(key)) is not None and known.places() == captures.places():
            known.containers, captures = captures.containers, known
        _remember(self._captures, key, captures)
        self._key(key, captures, found := inputs[:])
        compiled, frozen = traced(self._func, given, found, count, captures)
        captures.containers = []
        full_key = self._key(key, captures, inputs[:])  # as Python's own effects have left it
        entry = self._entries.get(full_key) or _Entry(_without_arrays([static, captures.values()]))
        if frozen != entry.frozen:
            entry.frozen, entry.variants = frozen, {}
        _remember(entry.variants, _values_at(frozen, found) or None, compiled)
        _remember(self._entries, full_key, entry)
        return compiled, found


class _Static:
    def __init__(self, value: Any) -> None:
        self.value = value


def _values_at(positions: Sequence[int], inputs: Sequence[Any]) -> tuple[str, ...]:
    return tuple([repr(inputs[position]) for position in positions])


def _without_arrays(values: Any) -> Any:
    return signatures.rebuilt(values, lambda value: None if type(value) is DistArray else value)


def _remember(table: dict[Any, Any], key: Any, value: Any) -> None:
    table.pop(key, None)
    if len(table) >= _MOST_TRACES:
        del table[next(iter(table))]
    table[key] = value


def _must_run_as_it_is(inputs: Sequence[Any]) -> bool:
    """A write to one array may have to reach another that stands for a view of it."""
    mirrors = [
        x._storage.mirror.members
        for x in inputs
        if type(x) is DistArray and x._storage and x._storage.mirror
    ]
    return len(mirrors) > len(set(map(id, mirrors)))


def traced(
    func: Callable[..., Any],
    given: tuple[Any, Any],
    inputs: list[Any],
    count: int,
    captures: Captures,
) -> tuple[Compiled | str, list[int]]:
    """The trace and the inputs that are frozen in it; or else why `func` must run as it is.

    The first `count` of `inputs` are among the arguments, and the others are captured.
    """
    arrays = [x for x in inputs if type(x) is DistArray]
    if is_alone() or (not arrays and any(getattr(x, "ndim", 0) for x in inputs)):
        return "", []
    if dry_runs and any(x._share.device.has_values and x._whole is None and x.ndim for x in arrays):
        return "", []  # the dry run will refuse these
    snapshot, trace = Snapshot(captures), Trace(rule_for)
    try:
        with refusing_draws(), trace.running():
            compiled, variables = _run(trace, func, given, inputs, count)
            if snapshot.has_other_arrays():
                raise Untraceable(
                    "keeps arrays in other places than its results, or changes small ones"
                )
    except (Untraceable, NoValuesError) as error:
        snapshot.restore()
        return _reason(
            error, _name_of(func), arrays[0].mesh.rank if arrays else default_mesh().rank
        ), []
    except BaseException:
        snapshot.restore()
        raise
    return compiled, [n for n, variable in enumerate(variables) if variable in trace.frozen]


def _run(
    trace: Trace, func: Callable[..., Any], given: tuple[Any, Any], inputs: list[Any], count: int
) -> tuple[Compiled, list[Variable]]:
    like = next((x for x in inputs if type(x) is DistArray), None)
    known: dict[int, DistArray] = {}
    stand_ins = [
        known.setdefault(id(x), _stand_in(trace, x, like))
        if type(x) is DistArray
        else _stand_in(trace, x, like)
        for x in inputs[:count]
    ]
    variables = [trace[array].variable for array in stand_ins] + list(
        map(trace.capture, inputs[count:])
    )
    remaining = iter(stand_ins)

    def convert(value: Any) -> Any:
        if type(value) is _Static:
            return value.value
        return next(remaining) if signatures.is_input(value) else value

    args, kwargs = signatures.rebuilt((list(given[0]), dict(given[1])), convert)
    before = signatures.rebuilt((args, kwargs), id)
    returned = func(*args, **kwargs)
    if signatures.rebuilt((args, kwargs), id) != before:
        raise Untraceable("changes a list or a dict among its arguments")
    places = {(v.tiling.grid, v.device == "meta") for v in trace.variables}
    (mesh, is_meta), *others = places or [(None, False)]
    if not all(same_members(mesh, other) and is_meta == flag for other, flag in others):
        raise Untraceable("uses meshes of different ranks, or meta arrays beside real ones")
    return Compiled(
        trace, _name_of(func), variables, [*stand_ins, *inputs[count:]], returned
    ), variables


def _stand_in(trace: Trace, value: Any, like: DistArray | None) -> DistArray:
    mesh, device = (default_mesh(), None) if like is None else (like.mesh, like.device)
    if type(value) is DistArray:
        array = trace.stand_in(value)
        array._automatic = value._automatic
        trace.declare(array, is_number=value._access is Access.SCALAR)
    elif isinstance(value, float | complex | np.generic):
        array = trace.number(value, mesh, device, is_plain=True)
        trace.origins[trace[array].variable] = frozenset([trace[array].variable])
    else:
        share = Share.empty(replicated(mesh, value.shape), value.dtype, open_device(mesh, device))
        is_writable = getattr(value.flags, "writeable", True)
        array = DistArray(share, None, Access.WRITABLE if is_writable else Access.READ_ONLY)
        trace.declare(array, is_number=False, is_plain=True)
    return array


def _reason(error: BaseException, name: str, rank: int | None) -> str:
    """Why a function runs as it is, which the user is told. Raises if that is a mistake."""
    frames = [(frame, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    last = max((n for n, (frame, _) in enumerate(frames) if is_users(frame)), default=None)
    ours = [frame.f_code.co_name for frame, _ in frames[(last or 0) + 1 :]]
    line = "" if last is None else Line(frames[last][0].f_code.co_filename, frames[last][1])
    is_look = ours[:1] and (
        ours[0] in _LOOKS or ({"item", "to_numpy"} & {*ours} and "by_numpy" not in ours)
    )
    if last is not None and is_look:
        raise TypeError(
            f"{name} is compiled by jit, so its arrays and floats have no values at {line}\n"
            "For a choice use np.where, and for a function of math NumPy's. Else return the value "
            "and use it outside, or list the argument that it comes from in static_argnames."
        ) from None
    reason = str(error) if isinstance(error, Untraceable) else "makes a call that depends on values"
    reason += f" at {line}" * bool(line)
    if not dry_runs:
        note(rank, f"runs {name} without jit, since it {reason}")
    return reason
