"""While a function is traced, each of its base operations runs on stand-ins, and is noted."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ....array.distarray import DistArray
from ....automatic.operands import mapped
from ....devices.meta import allocation_hooks
from ....diagnostics.recording import Untraceable, dry_run
from ....dispatch.mirrors import is_mirrored
from ....dispatch.operation import Operation, interceptors
from .calls import note_call
from .rules import rule_for
from .trace import ALLOCATIONS, Proceed, Trace

_REPLAYABLE = "mpiarray._src.ops.", "mpiarray._src.automatic."
"""The operations of files, halos and windows have state of their own."""


@contextlib.contextmanager
def tracing(trace: Trace) -> Iterator[None]:
    hooks, allocation_hooks[:] = allocation_hooks[:], []  # a plan counts the replay's memory alone
    interceptors.append(interceptor := functools.partial(_intercept, trace))
    try:
        with dry_run(trace):
            yield
    finally:
        interceptors.remove(interceptor)
        allocation_hooks[:] = hooks


def _intercept(
    trace: Trace,
    proceed: Proceed,
    operation: Operation[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    given: dict[int, DistArray] = {}
    arrays: list[DistArray] = []

    def substitute(array: DistArray) -> DistArray:
        given[id(stand_in := trace.substituted(array))] = array
        if not stand_in._share.device.has_values:
            arrays.append(stand_in)
        return stand_in

    args = [mapped(substitute, value) for value in args]
    kwargs = {name: mapped(substitute, value) for name, value in kwargs.items()}
    counts = [array._shared_storage().writes for array in arrays]

    def written() -> list[DistArray]:
        return [x for x, n in zip(arrays, counts, strict=True) if x._shared_storage().writes != n]

    trace.is_within_operation = True
    try:
        rule = rule_for(operation)
        result = rule(trace, proceed, operation, *args, **kwargs) if rule else NotImplemented
        if result is NotImplemented:
            if not operation.function.__module__.startswith(_REPLAYABLE):
                raise Untraceable(f"calls {operation.name}")
            result = proceed(args, kwargs)
            note_call(trace, operation, (args, kwargs), arrays, written(), result)
    finally:
        trace.is_within_operation = False
    for array in written():
        _note_write(trace, array)
    return given[id(result)] if id(result) in given else mapped(trace.hand_out, result)


def _note_write(trace: Trace, array: DistArray) -> None:
    trace.writes += 1
    if is_mirrored(array):
        raise Untraceable("writes to an array of which a reshape has made a copy")
    if trace[array].variable.root in trace.copies:
        raise Untraceable("writes to an array without axes, of which it has a view")
    if trace[array].variable.root.constant is not None:
        trace.suspect = "" if ALLOCATIONS in trace.freezing else ALLOCATIONS
        raise Untraceable("writes to a small array that is not an argument")
