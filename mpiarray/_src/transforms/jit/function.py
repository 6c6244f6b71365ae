"""`jit`, and how a call finds the trace for its arguments."""

import functools
import inspect
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, overload

import numpy as np

from ...array.distarray import DistArray
from ...array.taping import tapes
from ...automatic.gathering import note
from ...comm.mesh import default_mesh, is_alone
from ...diagnostics.recording import Schedule, dry_runs, is_tracing
from ...dispatch.operation import Function
from ..captures.captures import Captures
from .compiled import Compiled
from .signatures import Reading, Static, of_arguments, of_static
from .tracing.running import Call, trace_call

Numbers = int | Iterable[int]
Names = str | Iterable[str]

_MOST_TRACES = 16


@overload
def jit(func: Function, static_argnums: Numbers = (), static_argnames: Names = ()) -> Function: ...
@overload
def jit(
    func: None = None, static_argnums: Numbers = (), static_argnames: Names = ()
) -> Callable[[Function], Function]: ...
def jit(func: Any = None, static_argnums: Numbers = (), static_argnames: Names = ()) -> Any:
    """A version of `func` that runs as compiled loops. It has the results and the writes of `func`.

    `func` runs once for each kind of arguments, on stand-ins without values. So Python's own
    effects, such as `print`, happen only then, and it cannot branch on an array or a float. The
    arguments that `static_argnums` or `static_argnames` list keep their values instead.

    Calling it is collective. Without `func`, this returns a decorator.
    """
    if func is None:
        return lambda func: jit(func, static_argnums, static_argnames)
    if not callable(func):
        raise TypeError(f"jit takes a function, not {type(func).__name__}")
    traces = _Traces(func, static_argnums, static_argnames)

    @functools.wraps(func)
    def call(*args: Any, **kwargs: Any) -> Any:
        if tapes or (dry_runs and is_tracing()):
            return func(*args, **kwargs)
        result = traces.replay(args, kwargs)
        return func(*args, **kwargs) if result is NotImplemented else result

    return call


def _static_parameters(func: Any, name: str, given: Numbers, named: Names) -> set[int | str]:
    """Each by its position and by its name, since a call may give it either way."""
    numbers = set(map(operator.index, given if isinstance(given, Iterable) else [given]))
    names = {named} if isinstance(named, str) else set(named)
    parameters = inspect.signature(func).parameters.values() if numbers or names else ()
    kinds = {parameter.kind for parameter in parameters}
    ordered = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    most = math.inf if inspect.Parameter.VAR_POSITIONAL in kinds else len(ordered)
    unknown: list[int | str] = [number for number in numbers if not -len(ordered) <= number < most]
    if inspect.Parameter.VAR_KEYWORD not in kinds:
        unknown += names - {parameter.name for parameter in parameters}
    if unknown:
        raise ValueError(f"{name} has no parameter {unknown[0]!r} that could be static")
    static = names | {number + len(ordered) * (number < 0) for number in numbers}
    return static.union(*(pair for pair in enumerate(ordered) if not static.isdisjoint(pair)))


class _Entry:
    """The traces for one signature."""

    def __init__(self, frozen: tuple[int, ...]) -> None:
        self.frozen = frozen
        """The inputs that count by their values."""
        self.traces: dict[tuple[Any, ...], Compiled] = {}

    def values_in(self, inputs: Sequence[Any]) -> tuple[str, ...]:
        return tuple([repr(inputs[position]) for position in self.frozen])


class _Kind:
    """What is known for one kind of arguments."""

    def __init__(self, func: Callable[..., Any]) -> None:
        self.captures = Captures(func)
        self.entries: dict[Any, _Entry] = {}
        self.refusals: list[str] = []
        """Why the latest traces have failed. After two, the function always runs as it is."""

    def signature(self, static: list[Any], inputs: list[Any]) -> tuple[Any, Sequence[Any]]:
        """All else that a trace depends on, and the objects in that.

        Appends the captured arrays to `inputs`.
        """
        captures, count, repeats = self.captures, len(inputs), None
        captured, objects = None, list[Any]()
        if static or captures.globals or captures.cells or captures.fixed:
            reading = Reading(captures, inputs)
            captured = reading.of(static + captures.fixed), reading.of_named(captures.variables())
            objects = reading.objects
        if len(inputs) > count or len({*map(id, inputs)}) < count:
            shares = [x._share for x in inputs if type(x) is DistArray]
            repeats = len(set(shares)) < len(shares) and tuple(map(shares.index, shares))
        mode = bool(dry_runs) and (dry_runs[-1].device,)
        return (captured, repeats or None, mode, default_mesh(), *np.geterr().values()), objects


class _Traces:
    def __init__(self, func: Callable[..., Any], numbers: Numbers, names: Names) -> None:
        self._func, self._name = func, getattr(func, "__name__", type(func).__name__)
        self._static = _static_parameters(func, self._name, numbers, names)
        self._kinds: dict[Any, _Kind] = {}
        self._count = 0

    def replay(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """The function's result, or `NotImplemented` if it must run as it is."""
        if self._static:
            args = [Static(x) if n in self._static else x for n, x in enumerate(args)]
            kwargs = {name: Static(x) if name in self._static else x for name, x in kwargs.items()}
        inputs: list[Any] = []
        static: list[Any] = []
        key: Any = of_arguments([args, kwargs] if kwargs else args, inputs, static)
        if static or kwargs:
            key = key, not kwargs, of_static(static)
        kind, count = self._kinds.get(key) or self._new_kind(key), len(inputs)
        signature, objects = kind.signature(static, inputs)
        entry = kind.entries.get(signature)
        compiled = entry.traces.get(entry.frozen and entry.values_in(inputs)) if entry else None
        if compiled is None:
            call = Call(self._func, self._name, (args, kwargs), static, inputs[:count], [])
            return self._trace(kind, call)
        return compiled(inputs, objects)

    def _new_kind(self, key: Any) -> _Kind:
        _remember(self._kinds, key, kind := _Kind(self._func))
        return kind

    def _trace(self, kind: _Kind, call: Call) -> Any:
        if len(kind.refusals) > 1:
            return self._refuse(kind)
        if kind.captures.update(call.static):
            kind.entries.clear()
        signature, objects = kind.signature(call.static, call.inputs)
        if not _is_for_jit(call.inputs):
            return NotImplemented
        outcome = trace_call(call._replace(objects=objects), kind.captures)
        if isinstance(outcome, str):
            kind.refusals.append(outcome)
            return self._refuse(kind)
        compiled, frozen = outcome
        entry = kind.entries.get(signature)
        if entry is None or entry.frozen != frozen:
            entry = _Entry(frozen)
        _remember(entry.traces, entry.values_in(call.inputs), compiled)
        _remember(kind.entries, signature, entry)
        kind.refusals.clear()
        self._count_trace()
        return compiled(call.inputs, objects)

    def _refuse(self, kind: _Kind) -> Any:
        """A first call may only have set something up, and so the user is told at the second."""
        reason = kind.refusals[-1]
        if dry_runs:
            dry_runs[-1].schedules.append(Schedule((f"not compiled, since it {reason}",), 0, 0))
        elif len(kind.refusals) == 2:
            note(default_mesh().rank, f"runs {self._name} without jit, since it {reason}", reason)
            kind.refusals.append(reason)
        return NotImplemented

    def _count_trace(self) -> None:
        self._count += 1
        if self._count == 2 * _MOST_TRACES and not dry_runs:
            advice = "a number that changes should be a float argument, and used in arithmetic"
            note(default_mesh().rank, f"has traced {self._name} {self._count} times; {advice}")


def _remember(table: dict[Any, Any], key: Any, value: Any) -> None:
    table.pop(key, None)
    if len(table) >= _MOST_TRACES:
        del table[next(iter(table))]
    table[key] = value


def _is_for_jit(inputs: Sequence[Any]) -> bool:
    """Not if its arrays are all plain."""
    is_plain = DistArray not in map(type, inputs) and any(getattr(x, "ndim", 0) for x in inputs)
    return not (is_plain or is_alone())
