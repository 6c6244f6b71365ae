"""`jit`, and how a call finds the trace for its arguments."""

import functools
import inspect
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, overload

import numpy as np

from ...array.distarray import DistArray
from ...automatic.gathering import note
from ...comm.mesh import default_mesh, is_alone
from ...diagnostics.recording import Schedule, dry_runs, is_tracing
from ...dispatch.operation import Function, interceptors
from .captures import Captures
from .compiled import Compiled
from .signatures import Static, of_arguments, of_static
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
        if dry_runs and is_tracing():
            return func(*args, **kwargs)
        compiled, inputs = traces.find(args, kwargs)
        return func(*args, **kwargs) if compiled is None else compiled(inputs)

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

    def __init__(self, captures: Captures) -> None:
        self.captures = captures
        self.entries: dict[Any, _Entry] = {}

    def signature(self, inputs: list[Any]) -> Any:
        """All else that a trace depends on. Appends the captured arrays to `inputs`."""
        count, repeats = len(inputs), None
        captured = self.captures.is_empty or of_static(self.captures.values(), inputs)
        if len(inputs) > count or len({*map(id, inputs)}) < count:
            shares = [x._share for x in inputs if type(x) is DistArray]
            repeats = len(set(shares)) < len(shares) and tuple(map(shares.index, shares))
        mode = bool(dry_runs) and (dry_runs[-1].device,)
        return captured, repeats or None, mode, default_mesh(), *np.geterr().values()


class _Traces:
    def __init__(self, func: Callable[..., Any], numbers: Numbers, names: Names) -> None:
        self._func, self._name = func, getattr(func, "__name__", type(func).__name__)
        self._static = _static_parameters(func, self._name, numbers, names)
        self._kinds: dict[Any, _Kind] = {}
        self._refusals: dict[Any, str] = {}
        """For a kind of arguments, why the function runs as it is."""
        self._count = 0

    def find(
        self, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[Compiled | None, list[Any]]:
        """The trace, or None if the function must run as it is; and its inputs."""
        if self._static:
            args = [Static(x) if n in self._static else x for n, x in enumerate(args)]
            kwargs = {name: Static(x) if name in self._static else x for name, x in kwargs.items()}
        given: list[Any] = []
        static: list[Any] = []
        key: Any = of_arguments([args, kwargs] if kwargs else args, given, static)
        if static or kwargs:
            key = key, not kwargs, of_static(static, given)
        kind, inputs = self._kinds.get(key), given[:]
        entry = kind.entries.get(kind.signature(inputs)) if kind else None
        compiled = entry.traces.get(entry.frozen and entry.values_in(inputs)) if entry else None
        if compiled is None:
            return self._trace(Call(self._func, self._name, (args, kwargs), given), key, static)
        return (None if interceptors and _share_mirrors(inputs) else compiled), inputs

    def _trace(self, call: Call, key: Any, static: list[Any]) -> tuple[Compiled | None, list[Any]]:
        if key in self._refusals:
            return self._refused(key)
        kind, inputs = self._kind_for(key, static), call.inputs[:]
        kind.signature(inputs)
        if not _is_for_jit(inputs):
            return None, inputs
        outcome = trace_call(call._replace(inputs=inputs), kind.captures)
        kind.captures.containers = []
        if isinstance(outcome, str):
            _remember(self._refusals, key, outcome)
            return self._refused(key)
        compiled, frozen = outcome
        signature = kind.signature(call.inputs[:])  # after Python's own effects
        entry = kind.entries.get(signature)
        if entry is None or entry.frozen != frozen:
            entry = _Entry(frozen)
        _remember(entry.traces, entry.values_in(inputs), compiled)
        _remember(kind.entries, signature, entry)
        self._count_trace()
        return (None if _share_mirrors(inputs) else compiled), inputs

    def _kind_for(self, key: Any, static: list[Any]) -> _Kind:
        """Earlier traces stay if the function still names the same places."""
        kind, known = _Kind(Captures([self._func, *static])), self._kinds.get(key)
        if known is not None and known.captures.places() == kind.captures.places():
            kind.entries = known.entries
        _remember(self._kinds, key, kind)
        return kind

    def _refused(self, key: Any) -> tuple[None, list[Any]]:
        self._kinds.pop(key, None)
        if dry_runs:
            line = f"not compiled, since it {self._refusals[key]}"
            dry_runs[-1].schedules.append(Schedule((line,), 0, 0))
        return None, []

    def _count_trace(self) -> None:
        self._count += 1
        if self._count == 2 * _MOST_TRACES and not dry_runs:
            advice = "pass a number that changes as a float argument, and not as an int or a global"
            note(default_mesh().rank, f"has traced {self._name} {self._count} times; {advice}")


def _remember(table: dict[Any, Any], key: Any, value: Any) -> None:
    table.pop(key, None)
    if len(table) >= _MOST_TRACES:
        del table[next(iter(table))]
    table[key] = value


def _is_for_jit(inputs: Sequence[Any]) -> bool:
    """Not if its arrays are all plain; nor in a dry run if some are real, which that refuses."""
    arrays = [x for x in inputs if type(x) is DistArray]
    if is_alone() or (not arrays and any(getattr(x, "ndim", 0) for x in inputs)):
        return False
    return not (dry_runs and any(x.ndim and x._whole is None and x.has_values for x in arrays))


def _share_mirrors(inputs: Sequence[Any]) -> bool:
    """Then a write to one array must reach another before the next statement."""
    storages = {x._storage for x in inputs if type(x) is DistArray}
    families = [id(storage.mirror.members) for storage in storages if storage and storage.mirror]
    return len(set(families)) < len(families)
